"""Finding the header and the first row of data among the first rows of a table or sheet."""

import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from ratiolearn.files.cells import is_missing, is_number

# Cells by the number of their line, from 1. Empty lines are left out.
Rows = dict[int, list[str]]

UNIT = re.compile(
    r"[\[(].*[\])]|units?|a\.?u\.?|%|°?[CFK]|deg|rad|sec|min|counts?|bpm|mmHg|"
    r"(micro|milli)?(volt|second)s?|[fpnuµμmck]?(V|T|A|s|g|m|S|N|Pa|Hz)([/·].+)?",
    re.IGNORECASE,
)
WHOLE = re.compile(r"[-+]?\d*")
HEADER_HINT = "Give the line of the column names with --header LINE, or --header 0 for none."


class Layout(NamedTuple):
    """``names`` has an empty string for each column that has none. ``units`` may be empty."""

    names: list[str]
    units: list[str]
    first_line: int


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end, which a trailing delimiter leaves."""
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)]


def body(rows: Rows) -> list[list[str]]:
    """The later half of the rows that hold a number, which lie below any title or header."""
    numeric = [cells for cells in rows.values() if any(map(is_number, cells))]
    return numeric[len(numeric) // 2 :]


def find_layout(
    rows: Rows, header: int | None, comments: Collection[int] = (), *, is_spaced: bool = False
) -> Layout:
    """``header`` is the line of the names, 0 if there are none, or None to look for it.

    The lines in ``comments`` may hold names, but not data. Where spaces separate the cells, a name
    or a title may be several of them.
    """
    plain = {line: cells for line, cells in rows.items() if line not in comments}
    shape = _Shape(body(plain))
    if header and header not in rows:
        raise ValueError(f"--header is {header}, but that line is empty or too far down.")
    first = shape.first_data_line({n: cells for n, cells in plain.items() if n > (header or 0)})
    if header is None and shape.counts_columns(rows[first]):
        header, first = first, min((line for line in plain if line > first), default=first + 1)
    above = {line: filled(cells) for line, cells in rows.items() if line < first}
    if header is None:
        header = _header_line(above, comments, shape, is_spaced)
    below = [cells for line, cells in above.items() if header and line > header]
    if n_skipped := sum(any(map(is_number, cells)) for cells in below):
        warnings.warn(
            f"{n_skipped} line(s) between the header and line {first} hold numbers, but do not "
            "look like samples, and were skipped.",
            stacklevel=2,
        )
    names = _names(above.get(header, []), is_spaced)
    if len(names) == shape.width - 1 > 0 and shape.may_have_row_names:
        names = ["", *names]  # R writes no name above them
    if names and len(names) <= max(shape.numeric):
        raise ValueError(_mismatch(header, names, shape))
    units = next(filter(_are_units, below), [])
    return Layout(names + [""] * (shape.width - len(names)), units, first)


class _Shape:
    """What the rows of data are like."""

    def __init__(self, sample: list[list[str]]) -> None:
        if not sample:
            raise ValueError("There are no rows of numbers in it.")
        self.width = Counter(len(filled(cells)) for cells in sample).most_common(1)[0][0]
        counts = Counter(k for cells in sample for k, cell in enumerate(cells) if is_number(cell))
        usual = [k for k in range(self.width) if 2 * counts[k] > len(sample)]
        self.numeric = usual or sorted(counts)
        self.is_whole = all(WHOLE.fullmatch(cell) for row in sample for cell in self.values(row))
        firsts = [cells[0].strip() for cells in sample]
        self.may_have_row_names = len(set(firsts)) == len(firsts) and all(
            cell.isdecimal() or not is_number(cell) for cell in firsts
        )
        # Zero-padded, so that the order of the texts is that of the numbers.
        wholes = [re.split(r"[.,]", cell)[0].zfill(20) for cell in firsts]
        self.starts_with_clock = 0 in self.numeric and len(firsts) > 5 and wholes == sorted(wholes)

    def values(self, cells: list[str]) -> list[str]:
        return [cells[k].strip() if k < len(cells) else "" for k in self.numeric]

    def first_data_line(self, rows: Rows) -> int:
        """The first row of numbers, or the top of a run of flawed ones that leads to it."""
        start = None
        for line, cells in rows.items():
            if all(map(is_number, self.values(cells))):
                return start or line
            start = (start or line) if self._is_flawed_sample(cells) else None
        if start is None:
            raise ValueError(f"There is no row of numbers below its header. {HEADER_HINT}")
        return start

    def counts_columns(self, cells: list[str]) -> bool:
        """Whether a row reads 0, 1, 2, … as pandas names unnamed columns."""
        values = self.values(cells)
        counting = ([str(k + first) for k in range(len(values))] for first in (0, 1))
        return len(values) > (2 if self.is_whole else 1) and values in counting

    def _is_flawed_sample(self, cells: list[str]) -> bool:
        """Metadata, and names that are numbers, have a word or nothing where the time would be."""
        if len(cells) <= max(self.numeric):
            return False
        values = self.values(cells)
        is_text = [not (is_number(value) or is_missing(value)) for value in values]
        if self.numeric[0] == 0 and (is_text[0] or (self.starts_with_clock and not values[0])):
            return False
        if any(is_text):
            return sum(map(is_number, values)) > sum(is_text)
        is_stamped = bool(re.search(r"\d:\d\d", cells[0])) and len(filled(cells)) > 1
        return is_stamped or any(value.strip("-") for value in values)


def _header_line(above: Rows, comments: Collection[int], shape: _Shape, is_spaced: bool) -> int:
    """The one line that could name the columns, or 0."""

    def could_be_names(line: int) -> bool:
        names = _names(above[line], is_spaced)
        if line in comments and any(is_number(name) or name[-1:] in "=:" for name in names):
            return False
        if len(names) == shape.width - 1 > 1 and shape.may_have_row_names:
            return not any(map(is_number, names))
        if is_spaced or line in comments:
            return len(names) == shape.width
        return len(names) > max(shape.numeric) and 2 * sum(map(bool, shape.values(names))) > len(
            shape.numeric
        )

    candidates = [line for line in above if could_be_names(line)]
    candidates[1:] = [line for line in candidates[1:] if not _are_units(above[line])]
    plain = [line for line in candidates if line not in comments]
    # Lines such as "Rate,250" above a line of words are no rivals of it.
    if plain and not any(map(is_number, above[plain[-1]])):
        plain = [line for line in plain if not any(map(is_number, above[line]))]
    if len(plain) > 1:
        raise ValueError(f"Lines {plain[0]} and {plain[1]} both look like names. {HEADER_HINT}")
    if candidates:
        return (plain or candidates)[-1]
    last = max(above, default=0)
    if last and last not in comments and len(above[last]) > 1:
        raise ValueError(_mismatch(last, _names(above[last], is_spaced), shape))
    return 0


def _names(cells: list[str], is_spaced: bool) -> list[str]:
    """Between spaces, a unit in brackets belongs to the name before it."""
    if not is_spaced or _are_units(cells):
        return cells
    groups = itertools.accumulate(not cell.startswith(("(", "[")) for cell in cells)
    pairs = itertools.groupby(zip(groups, cells, strict=True), lambda pair: pair[0])
    return [" ".join(cell for _, cell in group) for _, group in pairs]


def _are_units(cells: list[str]) -> bool:
    given = [cell.strip() for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in given) > len(given) or not given


def _mismatch(line: int, names: list[str], shape: _Shape) -> str:
    commas = "If commas mark both columns and decimals, export it with semicolons. "
    return (
        f"Line {line} has {len(names)} name(s), but the rows below have {shape.width} values. "
        f"{commas if shape.is_whole and shape.width > len(names) else ''}{HEADER_HINT}"
    )
