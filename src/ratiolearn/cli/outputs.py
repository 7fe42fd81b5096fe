"""Guarding what is already on the disk."""

import os
from collections.abc import Sequence
from pathlib import Path


def check_outputs(paths: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    """Refuse, before any work is done, what could not or should not be written."""
    for path in paths:
        if path.is_dir():
            raise ValueError(f"{path} is a folder, and the output must be a file.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise ValueError(f"{path} is an input too. Choose another --out.")
        if path.exists() and not force:
            raise ValueError(f"{path} already exists. Choose another --out, or pass --force.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{path} cannot be written: {folder} is not a folder open to you.")
