"""Progress bars, which redraw themselves for somebody who watches, and write few lines to a log."""

import sys
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 30


def progress_bar(wanted: bool | None, **settings: Any) -> tqdm:
    """A bar on stderr with tqdm's ``settings``. None wants it only in a terminal or a notebook."""
    if sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"):
        return tqdm(disable=wanted is not None and not wanted, **settings)
    return tqdm(
        disable=not wanted, file=_Log(), mininterval=SECONDS_BETWEEN_LINES, miniters=0, **settings
    )


class _Log:
    """Takes what tqdm would draw over one line, and gives each state a line of its own."""

    def __init__(self) -> None:
        self._last = ""

    def write(self, text: str) -> None:
        if (line := text.strip()) and line != self._last:
            print(line, file=sys.stderr, flush=True)
            self._last = line
