"""What a reader returns, and the options that settle what a file leaves open."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ratiolearn.recordings.files.cells import is_number
from ratiolearn.support.limits import check_size

SKIP_HINT = "Pass --skip-odd-rows to treat such rows as gaps"


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a setting to the reader. Each field is the command's option of the same name.

    ``columns`` and ``drop`` tell a reader which channels matter, as when a file has two rates.
    """

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None
    variable: str | None = None
    transpose: bool = False
    gaps: bool = False
    first_line: int | None = None
    names: Sequence[str] | None = None
    skip_odd_rows: bool = False
    columns: Sequence[str] = ()
    drop: Sequence[str] = ()

    @property
    def wanted(self) -> set[str]:
        return _names_in(self.columns)

    @property
    def unwanted(self) -> set[str]:
        return _names_in(self.drop)

    def check_size(self, n_rows: int, n_columns: int) -> None:
        n_samples, n_channels = (n_columns, n_rows) if self.transpose else (n_rows, n_columns)
        check_size(n_samples, n_channels, "It")


@dataclass
class Recording:
    """One file's columns, with a row for each sample.

    Attributes
    ----------
    table
        Its index is the number by which the user would find a row, and ``row_word`` its name.
    has_names
        False if the file gave no names, and the columns are called "column 1" and so on.
    roles
        What each column is: as the format says, or else as `read_recording` takes it to be.
    texts
        For a numeric column, the cells that are not numbers, and are NaN in ``table``.
    blanks
        Likewise the cells such as NA and None, which are missing numbers but may be labels.
    start_time
        In seconds, where the file states a rate and no times.
    units
        What a row of units says of each column.
    source
        The MNE Raw or Epochs as it was read, or None for other formats. Column j of ``table`` is
        its channel j, in the same units. Row k is sample k of a Raw. Epochs lie end to end, so
        that with n samples in each, row k is sample k % n of epoch k // n. The Raw of an EDF+D
        file has its records end to end too, and only ``times`` shows the pauses between them.
    unread
        Channels of the file that are in neither ``table`` nor ``source``, and why. They are those
        of an EDF, BDF or GDF file whose rate is not the main one.
    breaks
        The rows, counted from 0, that do not follow the row before in time: the first of each
        later trial or block, and the first after each pause.
    bad_rows
        The rows, counted from 0, that the file marks as bad. ``table`` holds their values as they
        were saved, and `selection.numbers` gives NaN for them, so that they are gaps.
    times
        Columns that say when each row was taken, if the format knows more than its rate: "time"
        in seconds and, for epochs, "trial" from 1. They are not in ``table``, and have its index.
    positions
        Where electrodes sit on the head seen from above, with the nose at (0, 1).
    """

    path: Path
    table: pd.DataFrame
    row_word: str = "row"
    has_names: bool = True
    sample_rate: float | None = None
    roles: dict[str, str] = field(default_factory=dict)
    texts: dict[str, pd.Series] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    source: Any = None
    unread: dict[str, str] = field(default_factory=dict)
    breaks: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    bad_rows: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    times: pd.DataFrame | None = None
    blanks: dict[str, pd.Series] = field(default_factory=dict)
    start_time: float = 0.0

    @property
    def has_gaps(self) -> bool:
        """Whether the file itself marks any, so that an estimator needs ``gaps=True``."""
        return bool(len(self.breaks) or len(self.bad_rows))

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.table.index[row]}"

    def warn(self, text: str) -> None:
        warnings.warn(f"{self.path}: {text}", stacklevel=2)

    def break_before(self, places: ArrayLike) -> None:
        """Add a break at the first row whose index is at least each of these."""
        rows = np.union1d(self.breaks, self.table.index.searchsorted(places)).astype(np.intp)
        self.breaks = rows[(rows > 0) & (rows < len(self.table))]

    def remove(self, is_removed: NDArray[np.bool_]) -> None:
        """Take rows out of a table. The rows on either side then follow one another."""
        places, self.breaks = self.table.index[self.breaks], self.breaks[:0]
        self.table = self.table[~is_removed]
        self.break_before(places)
        self.texts, self.blanks = self._in_table(self.texts), self._in_table(self.blanks)

    def _in_table(self, cells: dict[str, pd.Series]) -> dict[str, pd.Series]:
        kept = {name: each[each.index.isin(self.table.index)] for name, each in cells.items()}
        return {name: each for name, each in kept.items() if len(each)}

    def check_is_numeric(self, name: str) -> None:
        if name not in self.texts:
            return
        texts = self.texts[name]
        row, text = next(iter(texts.items()))
        remedy = f"{SKIP_HINT}, or have `separate` --drop the column."
        if is_number(text) and len(texts) > self.table[name].count():
            remedy = "Give the decimal mark with --decimal."
        elif 4 * len(texts) > len(self.table):
            remedy = f"Nor are {len(texts) - 1} more. Mend them, or have `separate` --drop it."
        elif not self.has_names and row < self.table.index[0] + 20 and len(self.texts) > 1:
            remedy = f"If it names the columns, pass --header {row}. {remedy}"
        raise ValueError(
            f"{self.path}: {self.row_word} {row} has {text!r} in column {name!r}, which is not a "
            f"number. {remedy}"
        )


def _names_in(items: Sequence[str]) -> set[str]:
    """An item may be a list with commas."""
    return {plain_name(name) for item in items for name in (item, *item.split(","))}


def plain_name(name: object) -> str:
    """A name as it would be typed: single spaces, and accents composed."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def column_names(given: Iterable[object]) -> list[str]:
    """Distinct names. An empty one becomes "column 3", and a repeat "name (2)"."""
    names: list[str] = []
    seen: Counter[str] = Counter()
    for position, each in enumerate(given, 1):
        name = base = plain_name(each) or f"column {position}"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names
