"""Copying a text file or a workbook with new numbers in some cells, and all else as it was.

A recording's index has the line or row of each sample. Each function checks that it finds the old
numbers there. If it does not, as when a quoted cell spans lines, it writes nothing and gives False.
"""

import io
import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from ratiolearn.recordings.files.recording import ReadOptions, Recording

# A line's number, and for each cell to change there: its column from 0, its old and its new value.
Edits = Iterator[tuple[int, list[tuple[int, float, float]]]]

# A space stands for any run of white space.
DELIMITERS = "\t", ";", "|", ",", " "
N_LINES_TRIED = 200


def rewrite_text(
    path: Path, recording: Recording, cleaned: pd.DataFrame, options: ReadOptions
) -> bool:
    content = recording.path.read_bytes()
    encoding = options.encoding
    if encoding == "utf-8-sig" and not content.startswith("\ufeff".encode()):
        encoding = "utf-8"
    lines = io.StringIO(content.decode(encoding), newline="").readlines()
    head = "".join(lines[recording.table.index[0] - 1 :][:N_LINES_TRIED])
    for delimiter, decimal in product(options.delimiter or DELIMITERS, options.decimal or ",."):
        # Whole numbers could be read with either mark, and the comma is taken only if it is seen.
        is_unseen = decimal == "," and (delimiter == "," or not re.search(r"\d,\d", head))
        if is_unseen and not options.decimal:
            continue
        edited = _edited(lines, _edits(recording, cleaned), delimiter, decimal)
        if edited is not None:
            path.write_bytes("".join(edited).encode(encoding))
            return True
    return False


def rewrite_workbook(
    path: Path, recording: Recording, cleaned: pd.DataFrame, options: ReadOptions
) -> bool:
    """A formula becomes its value, since openpyxl cannot save both, and programs read the value."""
    import openpyxl

    workbook = openpyxl.load_workbook(recording.path, data_only=True)
    for sheet in [workbook[options.sheet]] if options.sheet else workbook.worksheets:
        rows = list(sheet.iter_rows(values_only=True))
        if all(
            line <= len(rows)
            and k < len(rows[line - 1])
            and _holds(str(rows[line - 1][k]).replace(",", "."), old)
            for line, changes in _edits(recording, cleaned)
            for k, old, _ in changes
        ):
            for line, changes in _edits(recording, cleaned):
                for k, _, new in changes:
                    sheet.cell(line, k + 1).value = new
            workbook.save(content := io.BytesIO())
            path.write_bytes(content.getvalue())
            return True
    return False


def _edits(recording: Recording, cleaned: pd.DataFrame) -> Edits:
    columns = recording.table.columns.get_indexer(cleaned.columns).tolist()
    before, after = recording.table[cleaned.columns].to_numpy(float), cleaned.to_numpy()
    for row in np.flatnonzero(((before != after) & np.isfinite(after)).any(axis=1)):
        changes = zip(columns, before[row].tolist(), after[row].tolist(), strict=True)
        yield int(cleaned.index[row]), [each for each in changes if each[1] != each[2]]


def _edited(lines: list[str], edits: Edits, delimiter: str, decimal: str) -> list[str] | None:
    mark = re.escape(delimiter)
    cell = re.compile(
        r'"(?:[^"]|"")*"|\S+'
        if delimiter == " "
        else rf'(?:^|(?<={mark})) *(?:"(?:[^"]|"")*")?[^{mark}\r\n]*'
    )
    lines = lines.copy()
    for number, changes in edits:
        line = lines[number - 1] if number <= len(lines) else ""
        spans = [found.span() for found in cell.finditer(line)]
        # From the right, so that the places of the other cells still hold.
        for k, old, new in sorted(changes, reverse=True):
            text = line[slice(*spans[k])].strip('" ') if k < len(spans) else ""
            if not _holds(text.replace(decimal, "."), old):
                return None
            start = line.index(text, spans[k][0])
            line = line[:start] + repr(new).replace(".", decimal) + line[start + len(text) :]
        lines[number - 1] = line
    return lines


def _holds(text: str, value: float) -> bool:
    try:
        return math.isclose(float(text), value, rel_tol=1e-9)
    except ValueError:
        return False
