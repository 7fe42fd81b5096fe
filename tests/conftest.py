from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("repeatable")

# These train networks, start processes or open a browser, so `make check` leaves them out.
SLOW = (
    "unmixing/assessment/test_doubtful_data",
    *(f"book/test_{name}" for name in ("examples", "movable", "mutations", "pages", "runner")),
    "recordings/cleaning/",
    *(f"cli/test_{name}" for name in ("clean", "reproduce", "separate")),
    *(f"estimators/test_{name}" for name in ("aux", "linear", "segment", "subspace", "temporal")),
    *(f"estimators/test_{name}" for name in ("auto", "information", "labels", "together")),
    "book/experiments/",
    "recordings/report/",
)


def pytest_collection_modifyitems(items):
    slow = tuple(str(Path(__file__).parent / start) for start in SLOW)
    for item in items:
        if str(item.path).startswith(slow):
            item.add_marker(pytest.mark.slow)


def pytest_addoption(parser):
    parser.addoption(
        "--require-browser",
        action="store_true",
        help="fail the browser tests, rather than skip them, without Chromium or a built book",
    )
