"""A pytest plugin that makes nbval compare numbers with a tolerance, not as text."""

from functools import partial
from typing import Any

from nbformat import NotebookNode

from ratiolearn.book.outputs import ABSOLUTE_TOLERANCE, differences


def pytest_collection_modifyitems(items: list[Any]) -> None:
    for item in items:
        if item.path.suffix == ".ipynb":
            item.compare_outputs = partial(_compare_outputs, item)


def _compare_outputs(item: Any, fresh: list[NotebookNode], recorded: list[NotebookNode]) -> bool:
    tolerance = item.cell.metadata.get("tolerance", ABSOLUTE_TOLERANCE)
    item.comparison_traceback = differences(recorded, fresh, tolerance)
    return not item.comparison_traceback
