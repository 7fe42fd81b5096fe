"""What a reader returns, and the options that settle what a file leaves open."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ratiolearn.files.cells import is_number
from ratiolearn.limits import check_size


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a setting to the reader. Each field is the command's option of the same name."""

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None
    variable: str | None = None
    transpose: bool = False
    gaps: bool = False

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
        What the format itself says that a column is, in place of a guess from its values.
    texts
        For a numeric column, the cells that are not numbers, and are NaN in ``table``.
    units
        What a row of units says of each column.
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

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.table.index[row]}"

    def check_is_numeric(self, name: str) -> None:
        if name in self.texts:
            row, text = next(iter(self.texts[name].items()))
            remedy = "Mend or delete that row, or have `separate` --drop the column."
            remedy = "Give the decimal mark with --decimal." if is_number(text) else remedy
            raise ValueError(
                f"{self.path}: {self.row_word} {row} has {text!r} in column {name!r}, which is not "
                f"a number. {remedy}"
            )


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
