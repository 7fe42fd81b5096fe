"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ratiolearn.recordings.files.assembly import assemble
from ratiolearn.recordings.files.layout import Rows, body, filled, find_layout
from ratiolearn.recordings.files.lines import sort_lines
from ratiolearn.recordings.files.recording import ReadOptions, Recording
from ratiolearn.recordings.files.tables import HEAD_LINES
from ratiolearn.recordings.files.units import stated_rate


def read_workbook(path: Path, options: ReadOptions) -> Recording:
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if options.sheet is not None and options.sheet not in sheets:
            raise ValueError(f"It has no sheet {options.sheet!r}. Its sheets are {list(sheets)}.")
        n_rows = HEAD_LINES + max(options.header or 0, options.first_line or 0)
        names = [options.sheet] if options.sheet else sheets
        heads = {name: _head(sheets[name], n_rows) for name in names}
        with_data = [name for name, head in heads.items() if len(body(head)) > 1]
        if len(with_data) > 1:
            raise ValueError(f"The sheets {with_data} all hold numbers. Choose one with --sheet.")
        name = (with_data or list(heads))[0]
        layout = find_layout(heads[name], options)
        rows = dict(islice(_rows(sheets[name]), layout.first_line - 1, None))
    width, last = len(layout.names), max(line for line, values in rows.items() if values)
    # In a sheet, an empty row is one of empty cells.
    texts = ((line, _texts(rows[line]) or ["", ""]) for line in rows if line <= last)
    lines = sort_lines(texts, layout, options, " ")
    lines.most_cells = width
    kept = [line for line in lines.every if line not in lines.dropped]
    values = [(rows[line] + [None] * width)[:width] for line in kept]
    table = pd.DataFrame(values, kept, dtype=object).infer_objects()
    recording = assemble(path, table, layout, lines, options.decimal, "row", options)
    recording.sample_rate = stated_rate(map("\t".join, layout.above.values()))
    return recording


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number, and its values up to the last. An error such as #DIV/0! is no value."""
    from openpyxl.cell.cell import ERROR_CODES

    # The size that a sheet states is often wrong, either way.
    sheet.reset_dimensions()
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        end = max((k + 1 for k, value in enumerate(row) if value not in (None, "")), default=0)
        yield line, [float("nan") if value in ERROR_CODES else value for value in row[:end]]


def _texts(values: list[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]


def _head(sheet: Any, n_rows: int) -> Rows:
    rows = {line: _texts(values) for line, values in islice(_rows(sheet), n_rows)}
    return {line: cells for line, cells in rows.items() if filled(cells)}
