"""Finding the header and the first row of data among the first rows of a table or sheet."""

import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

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
NEARLY_A_NUMBER = re.compile(r"([-+(]?[\d.,]+[-)%]?)?")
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
    """The lines in ``comments`` may hold names, but not data.

    Where spaces separate the cells, a name or a title may be several of them.
    """
    header, first = options.header, options.first_line
    if header and header not in rows:
        raise ValueError(f"--header is {header}, but that line is empty or too far down.")
    if first and (first not in rows or first <= (header or 0)):
        raise ValueError(
            f"--first-line is {first}, but that line is empty or not below the header."
        )
    top = first or (header or 0) + 1
    plain = {line: cells for line, cells in rows.items() if line not in comments and line >= top}
    sample = body(plain)
    if not sample:
        remedy = " If they start further down, give the line with --first-line."
        raise ValueError(f"There are no rows of numbers at its top.{remedy * (len(rows) > 100)}")
    shape = _Shape(sample)
    if not first:
        first = shape.first_data_line(plain, is_below_names=bool(header))
        if header is None and shape.counts_columns(rows[first]):
            header, first = first, min((line for line in plain if line > first), default=first + 1)
    above = {line: filled(cells) for line, cells in rows.items() if line < first}
    if header is None:
        header = 0 if options.names else _header_line(above, comments, shape, is_spaced)
    below = [cells for line, cells in above.items() if header and line > header]
    n_skipped = sum(any(map(is_number, cells)) and not is_keyed(cells) for cells in below)
    if n_skipped and not options.first_line:
        warnings.warn(
            f"{n_skipped} line(s) between the header and line {first} hold numbers, but do not "
            "look like samples, and were skipped.",
            stacklevel=2,
        )
    names = list(options.names or shape.aligned(_names(above.get(header, []), is_spaced)))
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


class _Shape:
    """What the rows of data are like."""

    def __init__(self, sample: list[list[str]]) -> None:
        self.width = Counter(len(filled(cells)) for cells in sample).most_common(1)[0][0]
        counts = Counter(k for cells in sample for k, cell in enumerate(cells) if is_number(cell))
        usual = [k for k in range(self.width) if 2 * counts[k] > len(sample)]
        self.numeric = usual or sorted(counts)
        self.is_whole = all(WHOLE.fullmatch(cell) for row in sample for cell in self.values(row))
        columns = [[cells[k] for cells in sample if k < len(cells)] for k in range(self.width)]
        self.is_clock = [_rises(column) for column in columns[:3]]
        firsts = [cell.strip() for cell in columns[0]]
        self.may_have_row_names = len(set(firsts)) == len(firsts) and (
            0 not in self.numeric or (self.is_clock[0] and all(map(str.isdecimal, firsts)))
        )
        self.starts_with_clock = 0 in self.numeric and self.is_clock[0]
        is_varied = 2 * len(set(firsts)) > len(firsts)
        self.starts_with_signal = 0 in self.numeric and is_varied and not self.is_clock[0]
        # So many columns at the left hold clocks or text, and a header may leave them unnamed.
        is_aside = [is_clock or k not in self.numeric for k, is_clock in enumerate(self.is_clock)]
        self.n_leading = [*is_aside, False].index(False)

    def values(self, cells: list[str]) -> list[str]:
        return [cells[k].strip() if k < len(cells) else "" for k in self.numeric]

    def aligned(self, cells: list[str]) -> list[str]:
        """A line's names, each over its column. If that is in doubt, they are too few."""
        if (listed := self.listed(cells)) is not None:
            n_unnamed = self.width - len(listed)
            return [""] * n_unnamed + listed if 0 < n_unnamed <= self.n_leading else listed
        if cells and len(cells) < self.width:
            first = cells[0].strip()
            names_clock = is_named_time(first) or any(map(LABEL_WORD.fullmatch, words(first)))
            if names_clock and self.n_leading == 1:
                return cells + [""] * (self.width - len(cells))
            if len(cells) == self.width - 1 and self.may_have_row_names:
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
        is_title = self.starts_with_signal and (not key or TITLE.fullmatch(key))
        return cells[1:] if is_title or is_keyed(cells) else None

    def first_data_line(self, rows: Rows, is_below_names: bool) -> int:
        """The first row of numbers, or the top of a run of flawed ones that leads to it."""
        start = None
        for line, cells in rows.items():
            values = self.values(cells)
            if all(map(is_number, values)) and not is_keyed(cells):
                return start or line
            start = (start or line) if self._is_flawed_sample(cells, is_below_names) else None
            is_below_names |= all(value and not is_number(value) for value in values[1:])
        if start is None:
            raise ValueError(f"There is no row of numbers below its header. {HEADER_HINT}")
        return start

    def counts_columns(self, cells: list[str]) -> bool:
        """Whether a row reads 0, 1, 2, … as pandas names unnamed columns."""
        values = self.values(cells)
        counting = ([str(k + first) for k in range(len(values))] for first in (0, 1))
        return len(values) > (2 if self.is_whole else 1) and values in counting

    def _is_flawed_sample(self, cells: list[str], is_below_names: bool) -> bool:
        """Metadata, and names that are numbers, have a word or nothing where the time would be."""
        if len(cells) <= max(self.numeric) or is_keyed(cells):
            return False
        values = self.values(cells)
        if is_below_names and any(values) and all(map(NEARLY_A_NUMBER.fullmatch, values)):
            return True
        is_text = [not (is_number(value) or is_missing(value)) for value in values]
        lacks_time = self.starts_with_clock and not values[0] and not is_below_names
        if self.numeric[0] == 0 and (is_text[0] or lacks_time):
            return False
        if any(is_text):
            return sum(map(is_number, values)) > sum(is_text)
        is_stamped = bool(re.search(r"\d:\d\d", cells[0])) and len(filled(cells)) > 1
        return is_stamped or any(value.strip("-") for value in values)


def _rises(cells: list[str]) -> bool:
    """Whichever the decimal mark is."""
    for mark in ".,":
        numbers = [value for cell in cells if (value := as_float(cell, mark)) is not None]
        steps = [b - a for a, b in itertools.pairwise(numbers) if a != b]
        are_enough = len(numbers) > max(5, 0.9 * sum(map(is_number, cells)))
        if are_enough and 10 * sum(step > 0 for step in steps) > 9 * len(steps):
            return True
    return False


def is_keyed(cells: list[str]) -> bool:
    """Whether the first cell only says what the others are, as "Range=" does."""
    return bool(cells) and cells[0].strip().endswith(("=", ":"))


def _is_metadata(cells: list[str]) -> bool:
    """Whether the cells state different things, as in "subject:p1, sampling:128"."""
    statements = [each for each in map(STATEMENT.fullmatch, cells) if each and each[2]]
    keys = {re.sub(r"\d+", "", each[1]) for each in statements}
    return 3 * len(keys) > 2 * len(cells) and any(each[2][0].isdigit() for each in statements)


def _header_line(above: Rows, comments: Collection[int], shape: _Shape, is_spaced: bool) -> int:
    """The one line that could name the columns, or 0."""

    def could_be_names(line: int) -> bool:
        cells = _names(above[line], is_spaced)
        names = shape.aligned(cells)
        if shape.listed(cells) is not None:
            are_values = 2 * sum(bool(re.match(r"\W*\d", name)) for name in names) >= len(cells) - 1
            return len(names) == shape.width and not are_values and not _are_units(names)
        if _is_metadata(cells) or (is_keyed(cells) and any(re.match(r"\W*\d", c) for c in cells)):
            return False
        if line in comments and any(is_number(name) or name[-1:] in "=:" for name in cells):
            return False
        if len(names) > len(cells):
            is_near = len(cells) > 1 and 2 * len(cells) > shape.width
            return is_near and not any(map(is_number, cells))
        if is_spaced or line in comments:
            return len(names) == shape.width
        return len(names) > max(shape.numeric) and 2 * sum(map(bool, shape.values(names))) > len(
            shape.numeric
        )

    candidates = [line for line in above if could_be_names(line)]
    candidates[1:] = [line for line in candidates[1:] if not _are_units(above[line])]
    lists = [line for line in candidates if shape.listed(above[line]) is not None]
    titled = [line for line in lists if TITLE.fullmatch(start_of(above[line]))] or lists
    plain = [line for line in candidates if line not in (*comments, *lists)]
    # Lines such as "Rate,250" above a line of words are no rivals of it.
    if plain and not any(map(is_number, above[plain[-1]])):
        plain = [line for line in plain if not any(map(is_number, above[line]))]
    # Nor are lines that say the same of most columns.
    plain = [n for n in plain if 2 * len(set(above[n])) > len(above[n]) + 1] or plain
    plain = [line for line in plain if not is_keyed(above[line])] or titled or plain
    if len(plain) > 1:
        words_in = [value for value in shape.values(above[plain[1]]) if not is_number(value)]
        if len(words_in) == 1 < len(shape.numeric) - 1:
            raise ValueError(
                f"Line {plain[1]} has {words_in[0]!r} among its numbers, so it may be a spoiled "
                f"sample or the names. If the names are in line {plain[0]}, pass "
                f"--header {plain[0]}."
            )
        raise ValueError(f"Lines {plain[0]} and {plain[1]} both look like names. {HEADER_HINT}")
    if candidates:
        return (plain or candidates)[-1]
    for line, cells in above.items():
        if len(listed := shape.listed(cells) or []) == shape.width - 1 > 1 and is_keyed(cells):
            raise ValueError(_mismatch(line, listed, shape))
    last = max(above, default=0)
    cells = above.get(last, [])
    if len(cells) > 1 and last not in comments and not (is_keyed(cells) or _is_metadata(cells)):
        raise ValueError(_mismatch(last, _names(cells, is_spaced), shape))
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
        f"{commas if shape.is_whole and shape.width > len(names) else ''}List a name for each "
        f"value with --names, or pass --header 0 for no names, or --header LINE for other ones."
    )
