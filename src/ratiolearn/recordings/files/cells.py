"""Numbers as people write them in the cells of a table."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

NEVER_LABELS = {"", "#n/a", "#n/a n/a", "#na", "<na>", "nan", "-nan"}
NEVER_LABELS |= {f"{sign}1.#{kind}" for sign in ("", "-") for kind in ("ind", "qnan")}
MISSING = NEVER_LABELS | {"na", "n/a", "null", "none", "-", "?"}
SPACES = " \u00a0\u202f\u2009'’"


def _number(decimal: str) -> re.Pattern[str]:
    mark, grouping = re.escape(decimal), re.escape(SPACES + ("," if decimal == "." else "."))
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:e[-+−]?[0-9]+)?"
    return re.compile(rf"[-+−]?(?:{digits}|inf|infinity)", re.IGNORECASE)


NUMBER = {decimal: _number(decimal) for decimal in ".,"}
TO_PYTHON = {
    ".": str.maketrans("−", "-", SPACES + ","),
    ",": str.maketrans("−,", "-.", SPACES + "."),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip()) for pattern in NUMBER.values())


def as_float(cell: str, decimal: str) -> float | None:
    text = cell.strip()
    return float(text.translate(TO_PYTHON[decimal])) if NUMBER[decimal].fullmatch(text) else None


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str | None:
    """The mark under which more of the cells are numbers, if any. 1,234 alone could be either."""
    texts = [cell.strip() for cell in cells if is_number(cell)]
    only = {
        mark: sum(not NUMBER[other].fullmatch(text) for text in texts)
        for mark, other in (".,", ",.")
    }
    if only["."] != only[","]:
        return "." if only["."] > only[","] else ","
    # Where semicolons separate the columns, a point often groups thousands.
    marks = ".," if delimiter == ";" else ","
    if doubtful := next((text for text in texts if any(mark in text for mark in marks)), None):
        raise ValueError(
            f"In {doubtful!r} the mark could be a decimal one or could group thousands. Say which "
            'is the decimal mark, with --decimal "," or --decimal "."'
        )
    return None


def as_numbers(column: pd.Series, decimal: str) -> tuple[pd.Series, pd.Series]:
    """A column of text or of mixed cells as floats, and the cells that hold something else."""

    def value(cell: object) -> float | None:
        if isinstance(cell, int | float):
            return cell
        return np.nan if is_missing(str(cell)) else as_float(str(cell), decimal)

    # Each distinct cell is read once, and pandas reads the plain numbers among them.
    codes, distinct = pd.factorize(column.astype(object))
    cells = pd.Series(distinct, dtype=object)
    plain = cells.astype(str).str.translate(
        {ord(","): ".", ord("."): ","} if decimal == "," else {}
    )
    values = pd.to_numeric(plain, errors="coerce").to_numpy(float, copy=True)
    unread = np.flatnonzero(np.isnan(values))
    read = [value(cell) for cell in cells.iloc[unread]]
    values[unread] = np.array(read, dtype=float)
    is_other = np.isin(codes, unread[np.array([each is None for each in read], bool)])
    return pd.Series(np.append(values, np.nan)[codes], column.index), column[is_other]
