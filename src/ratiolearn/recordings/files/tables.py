"""Delimited text, plain or compressed."""

import bz2
import csv
import gzip
import json
import lzma
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ratiolearn.recordings.files import cells
from ratiolearn.recordings.files.assembly import assemble
from ratiolearn.recordings.files.layout import WHOLE, Layout, Rows, body, filled, find_layout
from ratiolearn.recordings.files.lines import COMMENT, Lines, sort_lines
from ratiolearn.recordings.files.recording import ReadOptions, Recording, column_names
from ratiolearn.recordings.files.units import stated_rate

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
HEAD_LINES = 1_000
HEAD_CHARACTERS = 4_000_000
# In order of preference. A space stands for any run of white space.
DELIMITERS = "\t", ";", "|", ",", " "
ENCODING_HINT = (
    'Name its encoding: --encoding utf-16 for what Excel calls "Unicode text", or --encoding '
    "cp1252 for older Windows files."
)


def read_text(path: Path, options: ReadOptions) -> Recording:
    try:
        recording = _read(path, options)
    except UnicodeError:
        name = options.encoding.removesuffix("-sig").upper()
        raise ValueError(f"It is not {name} text. {ENCODING_HINT}") from None
    stem, is_tsv, _ = path.name.rpartition(".tsv")
    if is_tsv and (sidecar := path.with_name(f"{stem}.json")).is_file() and not options.transpose:
        _describe(recording, sidecar)
    return recording


def open_text(path: Path, encoding: str) -> IO[str]:
    return OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding)


def _read(path: Path, options: ReadOptions) -> Recording:
    n_above = max(options.header or 0, options.first_line or 0)
    with open_text(path, options.encoding) as file:
        head = [*islice(file, n_above), *file.readlines(HEAD_CHARACTERS)[:HEAD_LINES]]
    # In UTF-16, every other byte of a number is zero.
    if 4 * sum("\0" in line for line in head) > len(head):
        raise UnicodeError
    if damaged := [n for n, line in enumerate(head, 1) if "\0" in line.rstrip("\0")]:
        raise ValueError(f"Its line {damaged[0]} is damaged: it holds bytes of zero. Delete it.")
    delimiter = options.delimiter or _delimiter(head[n_above:])
    comments = _comments(head)
    bare = [text.lstrip("#% ") if n in comments else text for n, text in enumerate(head, 1)]
    rows = _filled_rows(bare, delimiter)
    layout = find_layout(rows, options, comments, is_spaced=delimiter == " ")
    if delimiter == "," and not (any(layout.names) or options.delimiter):
        _check_commas(body(rows))
    # The number of rows is estimated from the length of the first ones.
    share = len("".join(head).encode(options.encoding)) / path.stat().st_size
    options.check_size(round(len(head) / min(1, share)), len(layout.names))
    data = (cell for line, row in rows.items() if line >= layout.first_line for cell in row)
    decimal = options.decimal or cells.decimal_mark(data, delimiter)
    with open_text(path, options.encoding) as file:
        later = _split(islice(file, layout.first_line - 1, None), delimiter, layout.first_line)
        lines = sort_lines(later, layout, options, delimiter)
    table = _parse(path, options.encoding, delimiter, decimal or ".", layout, lines)
    recording = assemble(path, table, layout, lines, decimal, "line", options)
    recording.sample_rate = stated_rate(head[: layout.first_line - 1], decimal or ".")
    return recording


def _describe(recording: Recording, sidecar: Path) -> None:
    """BIDS keeps the names, the rate and the start of a TSV file in a JSON file of its name."""
    try:
        facts = json.loads(sidecar.read_text("utf-8-sig"))
        rate, start = (float(facts.get(key, 0)) for key in ("SamplingFrequency", "StartTime"))
        names = column_names(facts.get("Columns", ()))
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{sidecar}, which describes it, cannot be read: {error}") from None
    table = recording.table
    if names and not recording.has_names:
        if len(names) != table.shape[1]:
            raise ValueError(
                f"It has {table.shape[1]} columns, and {sidecar} names {len(names)}. List the "
                "right names with --names."
            )
        renamed = dict(zip(table.columns, names, strict=True))
        recording.texts = {renamed[name]: each for name, each in recording.texts.items()}
        recording.blanks = {renamed[name]: each for name, each in recording.blanks.items()}
        table.columns, recording.has_names = names, True
    if 0 < rate < np.inf:
        recording.sample_rate, recording.start_time = rate, start


def _comments(lines: list[str]) -> set[int]:
    """The numbers of the lines that start with # or %, unless that is how the data starts."""
    marked = {n for n, line in enumerate(lines, 1) if COMMENT.match(line)}
    has_plain_numbers = any(re.match(r"\W*\d", line) for line in lines if not COMMENT.match(line))
    return marked if has_plain_numbers or len(marked) < len(lines) / 2 else set()


def _split(lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of the line on which it starts."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t"), first
    try:
        for row in reader:
            yield line, row
            line = first + reader.line_num
    except csv.Error:
        raise ValueError(
            f"A cell of line {line} never ends. Is a quotation mark missing?"
        ) from None


def _filled_rows(lines: list[str], delimiter: str) -> Rows:
    return {line: row for line, row in _split(lines, delimiter) if filled(row)}


def _check_commas(rows: list[list[str]]) -> None:
    """Without a header, only a leading zero shows that 2,04 is one number."""
    texts = [cell for row in rows for cell in row]
    if all(map(WHOLE.fullmatch, texts)) and any(re.match(r"0\d", cell) for cell in texts):
        raise ValueError(
            "Its commas seem to mark both columns and decimals. Export it with semicolons, or pass "
            '--delimiter "," if it holds whole numbers.'
        )


def _delimiter(lines: list[str]) -> str:
    """The one that turns the largest share of the text into numbers."""
    later = lines[len(lines) // 2 :][:100]

    def merit(delimiter: str) -> tuple[bool, float]:
        try:
            rows = body(_filled_rows(later, delimiter))
        except ValueError:
            rows = []
        found = [cell for row in rows for cell in row if not cells.is_missing(cell)]
        return len(found) > len(rows), sum(map(cells.is_number, found)) / max(1, len(found))

    return max(DELIMITERS, key=merit)


def _parse(
    path: Path, encoding: str, delimiter: str, decimal: str, layout: Layout, lines: Lines
) -> pd.DataFrame:
    every = np.asarray(lines.every)
    is_dropped = np.isin(every, list(lines.dropped))
    columns = range(min(len(layout.names), lines.most_cells))
    with open_text(path, encoding) as file:
        list(islice(file, layout.first_line - 1))
        try:
            table = pd.read_csv(
                file,
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal=decimal if decimal != delimiter else ".",
                names=columns,
                usecols=columns,
                index_col=False,
                skiprows=set(np.flatnonzero(is_dropped).tolist()) or None,
                skip_blank_lines=False,
                skipinitialspace=delimiter != "\t",
                # Words such as None and NA may be labels.
                keep_default_na=False,
                na_values=["", "nan", "NaN"],
                low_memory=False,
            )
        except pd.errors.ParserError:
            raise ValueError(
                f"A cell of line {every[-1]} never ends. Is a quotation mark missing?"
            ) from None
    return table.set_axis(every[~is_dropped])
