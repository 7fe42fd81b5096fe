"""From the parsed cells of a text file or a sheet to a recording."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api import types

from ratiolearn.recordings.files import cells
from ratiolearn.recordings.files.layout import Layout
from ratiolearn.recordings.files.lines import Lines
from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.unmixing.preparation.columns import role


def assemble(
    path: Path,
    table: pd.DataFrame,
    layout: Layout,
    lines: Lines,
    decimal: str | None,
    word: str,
    options: ReadOptions,
) -> Recording:
    """``table`` has a row for each kept line, and its number as the index. ``word`` names one."""
    table = table.reindex(columns=range(len(layout.names)))
    if lines.notes:
        table[table.shape[1]] = pd.Series(lines.notes, dtype=object)
    names = column_names([*layout.names, ""])[: table.shape[1]]
    table = _without_empty_rows(path, table.set_axis(names, axis=1), lines.empty, word, options)
    recording = Recording(path, table, word, any(layout.names))
    recording.units = dict(zip(names, layout.units, strict=False))
    recording.break_before([*lines.blocks, *lines.odd])
    _read_numbers(recording, decimal)

    if lines.blocks:
        recording.warn(
            f"Its header comes again {len(lines.blocks)} time(s), first at {word} "
            f"{lines.blocks[0]}. Each block is a stretch of its own."
        )
    if lines.footer:
        recording.warn(f"The text from {word} {lines.footer[0]} to the end was skipped.")
    if lines.odd:
        recording.warn(
            f"{len(lines.odd)} row(s) with too many values were skipped, the first at {word} "
            f"{lines.odd[0]}."
        )
    if lines.most_cells < len(layout.names):
        recording.warn(
            f"It has {len(layout.names)} names, but no more than {lines.most_cells} values in a "
            f"row. The first value was taken for {names[0]!r}. If that is wrong, pass --names."
        )
    return recording


def _without_empty_rows(
    path: Path, table: pd.DataFrame, empty: list[int], word: str, options: ReadOptions
) -> pd.DataFrame:
    """Among the data, a row of empty cells may be a spacer or a lost sample: ``gaps`` decides."""
    if not empty:
        return table
    last = table.index.difference(empty).max()
    inner = [row for row in empty if row < last]
    if inner and not options.gaps:
        warnings.warn(
            f"{path}: {len(inner)} empty row(s) were skipped, the first at {word} {inner[0]}. If "
            "they stand for lost samples, pass --gaps.",
            stacklevel=2,
        )
    return table.drop([row for row in empty if row > last or not options.gaps])


def _read_numbers(recording: Recording, decimal: str | None) -> None:
    """Turn the columns that are mostly numbers into floats, and set their other cells aside."""
    table = recording.table
    unread = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    if decimal is None:
        marked = (c for c in unread.to_numpy().flat if isinstance(c, str) and re.search("[.,]", c))
        decimal = cells.decimal_mark(marked, None) or "."
    for name, column in unread.items():
        numbers, others = cells.as_numbers(column, decimal)
        words = column[numbers.isna()].drop(others.index).dropna().astype(str).str.strip()
        words = words[~words.str.lower().isin(cells.NEVER_LABELS)]
        if 4 * numbers.count() >= len(others) and (numbers.count() or words.nunique() < 2):
            table[name] = numbers
            if len(words):
                recording.blanks[name] = words
        elif not types.is_numeric_dtype(column) and role(name, column) == "time":
            # Under dates, a word such as Mean shows a row that is no sample.
            has_digit = others.astype(str).str.contains(r"\d").to_numpy(bool)
            others = others[~has_digit] if np.mean(has_digit) > 0.5 else others[:0]
        else:
            continue
        if len(others):
            recording.texts[name] = others.astype(str)
