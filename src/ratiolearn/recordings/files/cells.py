"""Numbers as people write them in the cells of a table."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

BLANK = {"", "#n/a", "#n/a n/a", "#na", "<na>", "nan", "-nan"}
BLANK |= {f"{sign}1.#{kind}" for sign in ("", "-") for kind in ("ind", "qnan")}
MISSING = BLANK | {"na", "n/a", "null", "none", "-", "?"}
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
    text = cell.strip()
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def as_float(cell: str, decimal: str) -> float | None:
    text = cell.strip()
    return float(text.translate(TO_PYTHON[decimal])) if NUMBER[decimal].fullmatch(text) else None


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str | None:
    """The mark under which more of the cells are numbers, if any. 1,234 alone could be either."""
    texts = [cell.strip() for cell in cells if ("." in cell or "," in cell) and is_number(cell)]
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


def as_numbers(cells: Sequence[str], decimal: str) -> NDArray:
    """NaN where a cell is no number. Arrow reads plain numbers, and is many times faster."""
    text = compute.ascii_trim_whitespace(pa.array(cells, pa.string()))
    if decimal == ",":
        text = compute.replace_substring(compute.replace_substring(text, ".", " "), ",", ".")
    try:
        values = text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return np.array([as_float(cell, decimal) if cell else None for cell in cells], float)
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.int64()).to_numpy() if (values == values.round()).all() else values
    return values
