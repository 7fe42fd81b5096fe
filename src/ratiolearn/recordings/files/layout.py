"""Finding the header and the first row of data among the first rows of a table or sheet."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ratiolearn.recordings.files.cells import as_float, is_missing, is_number
from ratiolearn.recordings.files.recording import ReadOptions
from ratiolearn.unmixing.preparation.columns import LABEL_WORD, is_named_time, words

# Cells by the number of their line, from 1. Empty lines are left out.
Rows = dict[int, list[str]]

UNIT = re.compile(
    r"[\[(].*[\])]|units?|a\.?u\.?|%|°?[CFK]|deg|rad|sec|min|counts?|bpm|mmHg|"
    r"[mu]?secs?|ticks?|(micro|milli)?(volt|second|siemen)s?|"
    r"[fpnuµμmck]?(V|T|A|s|g|m|S|N|Pa|Hz)([/·].+)?",
    re.IGNORECASE,
)
WHOLE = re.compile(r"[-+]?\d*")
NEARLY_A_NUMBER = re.compile(r"[-+(]?[\d.,]+[-)%]?")
# What a line calls its list of names, as in "ChannelTitle=" or "labels:".
TITLE = re.compile(
    r"(channel|column|signal|electrode|variable)[ _]?(s|titles?|names?|labels?)?|"
    r"names|labels|titles",
    re.IGNORECASE,
)
STATEMENT = re.compile(r"\s*([^\W\d][^:=]*?)\s*[:=]\s*(.*)", re.DOTALL)
HEADER_HINT = "Give the line of the column names with --header LINE, or --header 0 for none."


class Layout(NamedTuple):
    """``names`` has an empty string for each column that has none. ``units`` may be empty.

    ``above`` has the lines before ``first_line``, of which ``header`` gave the names, or is 0.
    ``numeric`` are the columns that hold numbers, and ``data_starts`` is how samples start.
    """

    names: list[str]
    units: list[str]
    first_line: int
    header: int
    above: Rows
    numeric: list[int]
    data_starts: set[str]


def start_of(cells: list[str]) -> str:
    """What a line of a header has in common with its repeats: its first words, less any digits."""
    first = next(filter(None, (cell.strip().lstrip("#% \ufeff") for cell in cells)), "")
    return "" if is_number(first) else re.sub(r"\d+", "0", re.split("[:=]", first)[0])


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end, which a trailing delimiter leaves."""
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)]


def body(rows: Rows) -> list[list[str]]:
    """The later half of the rows that hold a number, which lie below any title or header."""
    numeric = [cells for cells in rows.values() if any(map(is_number, cells))]
    return numeric[len(numeric) // 2 :]


def find_layout(
    rows: Rows, options: ReadOptions, comments: Collection[int] = (), *, is_spaced: bool = False
) -> Layout:
    """The lines in ``comments`` may hold names, but not data."""
    header, first = options.header, options.first_line
    if header and header not in rows:
        raise ValueError(f"--header is {header}, but that line is empty or too far down.")
    if first and (first not in rows or first <= (header or 0)):
        raise ValueError(f"--first-line is {first}, which is empty or not below the header.")
    top = first or (header or 0) + 1
    plain = {line: cells for line, cells in rows.items() if line not in comments and line >= top}
    sample = body(plain)
    if not sample and plain and not options.in_time:
        return _layout_of_text(rows, plain, options)
    if not sample:
        remedy = " If they start further down, give the line with --first-line."
        raise ValueError(f"There are no rows of numbers at its top.{remedy * (len(rows) > 100)}")
    shape = _Shape(sample, is_spaced)
    # The first line that is surely a sample. Flawed ones may lie between it and the header.
    sure = first or next((n for n, cells in plain.items() if shape.is_complete(cells)), max(plain))
    if header is None and not first and shape.counts_columns(rows[sure]):
        header, sure = sure, min((line for line in plain if line > sure), default=sure + 1)
    above = {line: filled(cells) for line, cells in rows.items() if line < sure}
    if header is None:
        header = 0 if options.names else _header_line(above, comments, shape)
    is_flawed = shape.may_follow_header if header else shape.may_be_sample
    flawed = (n for n in above if n > header and n in plain and is_flawed(rows[n]))
    first = first or next(flawed, sure)
    above = {line: cells for line, cells in above.items() if line < first}
    below = [cells for line, cells in above.items() if header and line > header]
    names = list(options.names or shape.aligned(above.get(header, [])))
    if options.names and len(names) < shape.width:
        raise ValueError(f"--names has {len(names)} name(s), but a row has {shape.width} values.")
    if names and len(names) <= max(shape.numeric):
        raise ValueError(_mismatch(header, names, shape))
    units = next((shape.aligned(cells) for cells in below if _are_units(cells)), [])
    names += [""] * (shape.width - len(names))
    # A later block's header may be among these rows, so only a usual start is that of a sample.
    starts = Counter(
        cells[0][:1] if cells[0][:1] in ("#", "%") else start_of(cells) for cells in sample
    )
    usual = {start for start, count in starts.items() if 10 * count > len(sample)}
    return Layout(names, units, first, header, above, shape.numeric, usual)


def _layout_of_text(rows: Rows, plain: Rows, options: ReadOptions) -> Layout:
    """Nothing sets names apart from other words, so they are the first line of the usual width."""
    width = Counter(len(filled(cells)) for cells in plain.values()).most_common(1)[0][0]
    widest = min(line for line, cells in plain.items() if len(filled(cells)) == width)
    header = (0 if options.names else widest) if options.header is None else options.header
    first = options.first_line or min((line for line in plain if line > header), default=header + 1)
    names = list(options.names or rows.get(header, [""] * width))
    return Layout(names, [], first, header, {}, [], set())


class _Shape:
    """What the rows of data are like."""

    def __init__(self, sample: list[list[str]], is_spaced: bool) -> None:
        self.is_spaced = is_spaced
        self.width = Counter(len(filled(cells)) for cells in sample).most_common(1)[0][0]
        counts = Counter(k for cells in sample for k, cell in enumerate(cells) if is_number(cell))
        usual = [k for k in range(self.width) if 2 * counts[k] > len(sample)]
        self.numeric = usual or sorted(counts)
        self.is_whole = all(WHOLE.fullmatch(cell) for row in sample for cell in self.values(row))
        columns = [[cells[k] for cells in sample if k < len(cells)] for k in range(self.width)[:3]]
        # So many columns at the left hold clocks or text, and a header may leave them unnamed.
        is_aside = [k not in self.numeric or _rises(column) for k, column in enumerate(columns)]
        self.n_leading = [*is_aside, False].index(False)
        are_names = 0 not in self.numeric or all(map(WHOLE.fullmatch, columns[0]))
        self.has_row_names = is_aside[0] and are_names and len(set(columns[0])) == len(sample)

    def values(self, cells: list[str]) -> list[str]:
        return [cells[k].strip() if k < len(cells) else "" for k in self.numeric]

    def is_complete(self, cells: list[str]) -> bool:
        return all(map(is_number, self.values(cells))) and not is_keyed(cells)

    def may_be_sample(self, cells: list[str]) -> bool:
        """Whether it has a time of day, or more numbers and marks of missing ones than words."""
        if len(cells) <= max(self.numeric) or is_keyed(cells):
            return False
        if not (values := [value for value in self.values(cells) if value.strip("-")]):
            return bool(re.search(r"\d:\d\d", cells[0]) and filled(cells[1:]))
        are_fit = (is_number(v) or is_missing(v) or NEARLY_A_NUMBER.fullmatch(v) for v in values)
        return 2 * sum(map(bool, are_fit)) > len(values)

    def may_follow_header(self, cells: list[str]) -> bool:
        """Below the names, one number is enough to make a sample of a row that lacks no value."""
        values = self.values(cells)
        is_full = all(values) and not (is_keyed(cells) or _are_units(cells))
        return (is_full and any(map(is_number, values))) or self.may_be_sample(cells)

    def counts_columns(self, cells: list[str]) -> bool:
        """Whether a row reads 0, 1, 2, … as pandas names unnamed columns."""
        values = self.values(cells)
        counting = ([str(k + first) for k in range(len(values))] for first in (0, 1))
        return len(values) > (2 if self.is_whole else 1) and values in counting

    def aligned(self, cells: list[str]) -> list[str]:
        """A line's names, each over its column. If that is in doubt, they are too few."""
        if self.is_spaced and not _are_units(cells):
            cells = re.split(r"\0(?![(\[])", "\0".join(cells))  # a unit goes with its name
            cells = [cell.replace("\0", " ") for cell in cells]
        if (listed := self.listed(cells)) is not None:
            n_unnamed = self.width - len(listed)
            return [""] * n_unnamed + listed if 0 < n_unnamed <= self.n_leading else listed
        if cells and len(cells) < self.width:
            first = cells[0].strip()
            names_clock = is_named_time(first) or any(map(LABEL_WORD.fullmatch, words(first)))
            if names_clock and self.n_leading == 1:
                return cells + [""] * (self.width - len(cells))
            if len(cells) == self.width - 1 and self.has_row_names:
                return ["", *cells]  # R writes no name above them
        return cells

    def listed(self, cells: list[str]) -> list[str] | None:
        """The names after a key, as in "Channels: a,b", or in one cell, as in "labels:a b"."""
        for k, cell in enumerate(cells):
            statement = STATEMENT.fullmatch(cell)
            if statement and TITLE.fullmatch(statement[1]):
                inside = re.findall(r"[^\s,;|]+", statement[2])
                if len(inside) > 1 and self.width - self.n_leading <= len(inside) <= self.width:
                    return inside
                if k == 0 and not _is_metadata(cells) and not is_number(statement[2]):
                    return [statement[2]] * bool(statement[2]) + cells[1:]
        if len(cells) != self.width + 1 or is_named_time(key := cells[0].strip()):
            return None
        # Otherwise the name that is left over is that of an empty last column.
        is_title = not self.n_leading and (not key or TITLE.fullmatch(key))
        return cells[1:] if is_title or is_keyed(cells) else None


def _rises(cells: list[str]) -> bool:
    """Whichever the decimal mark is."""
    readings = (np.array([as_float(cell, mark) for cell in cells], float) for mark in ".,")
    steps = np.diff(max((each[np.isfinite(each)] for each in readings), key=len))
    return bool(len(steps) >= 5 and np.sum(steps > 0) > 0.9 * np.sum(steps != 0))


def is_keyed(cells: list[str]) -> bool:
    """Whether the first cell only says what the others are, as "Range=" does."""
    return bool(cells) and cells[0].strip().endswith(("=", ":"))


def _is_metadata(cells: list[str]) -> bool:
    """Whether the cells state different things, as in "subject:p1, sampling:128"."""
    statements = [each for each in map(STATEMENT.fullmatch, cells) if each and each[2]]
    keys = {re.sub(r"\d+", "", each[1]) for each in statements}
    return 3 * len(keys) > 2 * len(cells) and any(each[2][0].isdigit() for each in statements)


def _header_line(above: Rows, comments: Collection[int], shape: _Shape) -> int:
    """The line that is most like a list of the columns' names, or 0."""

    def likeness(line: int) -> tuple[bool, ...]:
        """Nothing, if it cannot be one."""
        cells, names = above[line], shape.aligned(above[line])
        values, is_list = shape.values(names), shape.listed(cells) is not None
        is_plain = not (is_list or line in comments or is_keyed(cells))
        if is_plain:
            # Names may be numbers if a word or nothing stands above the clock.
            names_clock = shape.n_leading and not (is_number(names[0]) or names[0] in ("NaN", "NA"))
            fits = (names_clock and 0 in shape.numeric) or not shape.may_be_sample(names)
            fits = fits and len(names) > max(shape.numeric) and 2 * values.count("") < len(values)
        else:
            fits = 2 * sum(bool(re.match(r"\W*\d", name)) for name in names) < len(names)
            fits = fits and (is_list or not any(is_number(n) or n[-1:] in "=:" for n in names))
        is_aligned = len(names) == shape.width or (is_plain and not shape.is_spaced)
        if not (fits and is_aligned) or (_is_metadata(cells) and not is_list):
            return ()
        are_words, are_varied = not any(map(is_number, names)), 2 * len(set(names)) > len(names) + 1
        is_titled = is_list and bool(TITLE.fullmatch(start_of(cells)))
        return not _are_units(names), is_plain, are_words, are_varied, is_titled, is_list

    scores = {line: each for line in above if (each := likeness(line))}
    best = [line for line, each in scores.items() if each == max(scores.values())]
    if len(best) > 1 and best[0] not in comments:
        raise ValueError(f"Lines {best[0]} and {best[1]} both look like names. {HEADER_HINT}")
    if best:
        return best[-1]
    others = [line for line, cells in above.items() if not shape.may_be_sample(cells)]
    for line in others:
        cells, listed = above[line], shape.listed(above[line]) or []
        is_text = line in comments or is_keyed(cells) or _is_metadata(cells)
        if len(listed) == shape.width - 1 > 1 or (line == others[-1] and cells[1:] and not is_text):
            raise ValueError(_mismatch(line, shape.aligned(cells), shape))
    return 0


def _are_units(cells: list[str]) -> bool:
    given = [cell.strip() for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in given) > len(given) or not given


def _mismatch(line: int, names: list[str], shape: _Shape) -> str:
    commas = "If commas mark both columns and decimals, export it with semicolons. "
    return (
        f"Line {line} has {len(names)} name(s), but the rows below have {shape.width} values. "
        f"{commas if shape.is_whole and shape.width > len(names) else ''}List a name for each "
        f"value with --names, or pass --header 0 for no names, or --header LINE for other ones."
    )
