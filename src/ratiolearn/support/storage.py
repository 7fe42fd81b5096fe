"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path of the same name to write to, which becomes ``path`` if the block succeeds.

    Files that are written beside it, as the later parts of a large FIF are, move with it.
    """
    with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        yield unfinished
        written = [*(each for each in Path(folder).iterdir() if each != unfinished), unfinished]
        for each in written:
            with each.open("rb+") as file:
                os.fsync(file.fileno())
        for each in written:
            each.replace(path.with_name(each.name))
