"""Denormals are the floats nearest to zero, on which a CPU can be many times slower."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def are_flushed() -> bool:
    """On this thread. torch can set the mode, but cannot tell it."""
    return sys.float_info.min / 2 == 0


@contextmanager
def flushed() -> Iterator[None]:
    """Take them for zero, on this thread alone. The weights of a dead unit decay into them."""
    were_flushed = are_flushed()
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)
