"""Finding the header and the first row of data among the first rows of a table or sheet."""

import re
from collections import Counter
from typing import NamedTuple

from ratiolearn.files.cells import is_missing, is_number

# Cells by the number of their line, from 1. Empty lines are left out.
Rows = dict[int, list[str]]

UNIT = re.compile(
    r"[\[(].*[\])]|units?|a\.?u\.?|%|°?[CFK]|deg|rad|sec|min|counts?|bpm|mmHg|"
    r"(micro|milli)?(volt|second)s?|[fpnuµμmck]?(V|T|A|s|g|m|S|N|Pa|Hz)([/·].+)?",
    re.IGNORECASE,
)
HEADER_HINT = "Give the line of the column names with --header LINE, or --header 0 for none."


class Layout(NamedTuple):
    """``names`` has an empty string for each column that has none."""

    names: list[str]
    first_line: int


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end, which a trailing delimiter leaves."""
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)]


def body(rows: Rows) -> list[list[str]]:
    """The later half of the rows that hold a number, which lie below any title or header."""
    numeric = [cells for cells in rows.values() if any(map(is_number, cells))]
    return numeric[len(numeric) // 2 :]


def find_layout(rows: Rows, header: int | None) -> Layout:
    """``header`` is the line of the names, 0 if there are none, or None to look for it."""
    sample = body(rows)
    if not sample:
        raise ValueError("There are no rows of numbers in it.")
    width = Counter(len(filled(cells)) for cells in sample).most_common(1)[0][0]
    counts = Counter(k for cells in sample for k, cell in enumerate(cells) if is_number(cell))
    numeric = [k for k in range(width) if 2 * counts[k] > len(sample)] or sorted(counts)
    if header and header not in rows:
        raise ValueError(f"--header is {header}, but that line is empty or too far down.")
    first = _first_data_line({n: rows[n] for n in rows if n > (header or 0)}, numeric)
    if header is None and _are_positions(rows[first], numeric, sample):
        header, first = first, min((line for line in rows if line > first), default=first + 1)
    if header is None:
        header = _header_line({line: rows[line] for line in rows if line < first}, numeric, width)
    names = filled(rows[header]) if header else []
    if len(names) == width - 1 and not _covers(names, numeric):
        names = ["", *names]  # R writes no name above its row names
    if names and len(names) < width and not _covers(names, numeric):
        raise ValueError(
            f"Line {header} has {len(names)} name(s), but the rows below have {width} values. If "
            f"commas mark both columns and decimals, export it with semicolons. {HEADER_HINT}"
        )
    return Layout(names + [""] * (width - len(names)), first)


def _covers(names: list[str], numeric: list[int]) -> bool:
    return len(names) > max(numeric)


def _cells(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[k].strip() if k < len(cells) else "" for k in columns]


def _first_data_line(rows: Rows, numeric: list[int]) -> int:
    """The first row of numbers, or the top of a run of flawed ones that leads to it."""
    start = None
    for line, cells in rows.items():
        values = _cells(cells, numeric)
        n_numbers = sum(map(is_number, values))
        n_text = sum(not is_missing(value) for value in values) - n_numbers
        if n_numbers == len(values):
            return start or line
        is_data = n_numbers > n_text or (not n_text and any(value.strip("-") for value in values))
        start = (start or line) if is_data and len(cells) > max(numeric) else None
    if start is None:
        raise ValueError(f"There is no row of numbers below its header. {HEADER_HINT}")
    return start


def _are_positions(cells: list[str], numeric: list[int], sample: list[list[str]]) -> bool:
    """Whether a row reads 0, 1, 2, … above other numbers, as pandas names unnamed columns."""
    values = [value for value in _cells(cells, numeric) if is_number(value)]
    counting = ([str(k + first) for k in range(len(values))] for first in (0, 1))
    is_whole = all(re.fullmatch(r"[-+]?\d*", v) for row in sample for v in _cells(row, numeric))
    return len(values) > 1 and values in counting and not is_whole


def _header_line(above: Rows, numeric: list[int], width: int) -> int:
    """The last line above the data that names its columns, passing over a row of units."""

    def is_names(line: int) -> bool:
        return 2 * sum(map(bool, _cells(above[line], numeric))) > len(numeric)

    def is_units(line: int) -> bool:
        cells = [cell.strip() for cell in above[line] if not is_missing(cell)]
        return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in cells) > len(cells) or not cells

    lines = list(above)
    if len(lines) > 1 and is_units(lines[-1]) and is_names(lines[-2]):
        return lines[-2]
    if not lines or len(filled(above[lines[-1]])) == 1 < width:
        return next((line for line in reversed(lines) if is_names(line)), 0)
    if sum(len(filled(above[line])) == width and is_names(line) for line in lines[-2:]) == 2:
        raise ValueError(f"Lines {lines[-2]} and {lines[-1]} both look like names. {HEADER_HINT}")
    return lines[-1]
