"""Sorting the lines from the first sample on: samples, comments, and headers of later blocks."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

from ratiolearn.recordings.files.cells import is_missing, is_number
from ratiolearn.recordings.files.layout import Layout, Rows, filled, is_keyed, start_of
from ratiolearn.recordings.files.recording import SKIP_HINT, ReadOptions
from ratiolearn.recordings.files.units import stated_rate

# A spreadsheet's #N/A or #DIV/0! is a cell.
COMMENT = re.compile(r"%|#(?!N/A|[A-Z/0]+[!?])")


@dataclass
class Lines:
    """Lines by their numbers in the file. The table has a row for ``every`` one not ``dropped``.

    ``empty`` are kept lines of empty cells, ``blocks`` the first lines of repeated headers, ``odd``
    lines with too many numbers, and ``footer`` lines of text at the end. ``notes`` has the text
    that follows a line's last column. ``most_cells`` is the length of the longest kept line.
    """

    every: array = field(default_factory=lambda: array("q"))
    dropped: set[int] = field(default_factory=set)
    empty: list[int] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)
    odd: list[int] = field(default_factory=list)
    footer: list[int] = field(default_factory=list)
    notes: dict[int, str] = field(default_factory=dict)
    most_cells: int = 0


def sort_lines(
    rows: Iterable[tuple[int, list[str]]], layout: Layout, options: ReadOptions, delimiter: str
) -> Lines:
    """``rows`` has each line's number and cells."""
    lines, width = Lines(), len(layout.names)
    first, last = layout.numeric[0], layout.numeric[-1]
    starts = {start_of(cells) for cells in layout.above.values()} - layout.data_starts
    header_starts = {start for start in starts if not is_missing(start)}
    has_comments = not all(map(COMMENT.match, layout.data_starts))
    texts: Rows = {}
    for line, cells in rows:
        lines.every.append(line)
        extra = len(cells) > width and filled(cells[width:])
        has_numbers = len(cells) > last and _are_numbers(cells[first], cells[last])
        if not has_numbers and not filled(cells):
            if len(cells) < 2:
                lines.dropped.add(line)
            else:
                lines.empty.append(line)
            continue
        is_comment = (first or not has_numbers) and has_comments and COMMENT.match(cells[0])
        may_be_header = not has_numbers or (first and is_keyed(cells))
        if is_comment or (
            may_be_header and (start_of(cells) in header_starts or _is_text(cells, layout))
        ):
            texts[line] = cells
            continue
        if texts:
            _settle(texts, lines, layout, header_starts, is_last=False)
            texts = {}
        if extra:
            _settle_extra(line, cells, lines, layout, options, delimiter)
        if len(cells) > lines.most_cells:
            lines.most_cells = len(cells)
        if not line % 65_536:
            options.check_size(len(lines.every), width)
    if texts:
        _settle(texts, lines, layout, header_starts, is_last=True)
    return lines


def _are_numbers(one: str, other: str) -> bool:
    """Python's own parser is tried first, as it is many times faster."""
    try:
        float(one), float(other)
    except ValueError:
        return is_number(one) and is_number(other)
    return True


def _is_text(cells: list[str], layout: Layout) -> bool:
    """Whether words stand where numbers should, and no number does."""
    values = [cells[k] for k in layout.numeric if k < len(cells) and not is_missing(cells[k])]
    return bool(values) and not any(map(is_number, values))


def _settle(
    texts: Rows, lines: Lines, layout: Layout, header_starts: set[str], *, is_last: bool
) -> None:
    """A run of lines that are no samples. Those that stay in the table are refused later."""
    comments = {line for line, cells in texts.items() if COMMENT.match(cells[0])}
    if any(start_of(cells) in header_starts for cells in texts.values()):
        _check_block(texts, layout)
        lines.dropped.update(texts)
        lines.blocks += [] if is_last else [min(texts)]
    elif is_last:
        lines.dropped.update(texts)
        lines.footer = sorted(texts.keys() - comments)
    else:
        lines.dropped.update(comments)


def _check_block(texts: Rows, layout: Layout) -> None:
    """A later block must have the first one's columns and rate."""
    known = [_bare(cells) for cells in layout.above.values()]
    other_starts = {start_of(row) for line, row in layout.above.items() if line != layout.header}
    names = _bare(layout.above.get(layout.header, []))
    for line, cells in texts.items():
        is_like_names = start_of(cells) == start_of(names) or (
            len(_bare(cells)) == len(names) and start_of(cells) not in other_starts
        )
        if names and is_like_names and _bare(cells) not in known:
            raise ValueError(
                f"A block starts at line {line} whose columns differ from those of line "
                f"{layout.header}. Save each block as a file of its own."
            )
    rates = [stated_rate(map("\t".join, rows.values())) for rows in (layout.above, texts)]
    if all(rates) and rates[0] != rates[1]:
        raise ValueError(
            f"The block at line {min(texts)} is sampled at {rates[1]:g} Hz, and the first at "
            f"{rates[0]:g} Hz. Save each block as a file of its own."
        )


def _bare(cells: list[str]) -> list[str]:
    """Without the mark of a comment, or the byte-order mark that joining two files leaves."""
    words = [cell.strip().lstrip("#% \ufeff") for cell in filled(cells)]
    return [word for word in words if word]


def _settle_extra(
    line: int, cells: list[str], lines: Lines, layout: Layout, options: ReadOptions, delimiter: str
) -> None:
    """Text after the last column is a note. A number there means that the cells have shifted."""
    width = len(layout.names)
    extra = [cell.strip() for cell in cells[width:] if cell.strip()]
    has_shifted = width - 1 not in layout.numeric and is_number(cells[width - 1])
    if not (is_number(extra[0]) or has_shifted):
        lines.notes[line] = (" " if delimiter.isspace() else delimiter).join(extra)
    elif options.skip_odd_rows:
        lines.dropped.add(line)
        lines.odd.append(line)
    else:
        raise ValueError(
            f"Its line {line} has more than the usual {width} values. {SKIP_HINT}, or list a name "
            f"for each of its {len(filled(cells))} values with --names."
        )
