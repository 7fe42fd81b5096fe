"""Which samples belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Rows = NDArray[np.int64]

GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Pairs:
    """True pairs, stored as rows of a table so that no sample is copied.

    For each t in ``anchors``, x[t] is paired with u[t] or, when ``u`` is None, with the stack of
    x[t − lag] over ``lags``.
    """

    x: Tensor
    anchors: Rows
    u: Tensor | None = None
    lags: Tensor | None = None

    def __len__(self) -> int:
        return len(self.anchors)

    def take(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs at some of the anchors. Lagged partners have an axis for the lag."""
        if self.u is not None:
            return self.x[rows], self.u[rows]
        assert self.lags is not None
        return self.x[rows], self.x[rows[..., None] - self.lags]

    def to(self, device: torch.device) -> "Pairs":
        u, lags = (None if part is None else part.to(device) for part in (self.u, self.lags))
        return Pairs(self.x.to(device), self.anchors, u, lags)

    def split(self, fraction: float, longest_block: int = 500) -> tuple["Pairs", "Pairs"]:
        """Training pairs, and about ``fraction`` of the pairs held out in scattered blocks.

        Neighbours in time are near copies of each other, so holding out single pairs would hide
        overfitting. The blocks follow the golden ratio: they are the same for every seed, cover
        the data evenly, and keep step with no rhythm in it.
        """
        block = int(np.clip(len(self) // 200, 1, longest_block))
        held_out = (np.arange(len(self)) // block + 1) * GOLDEN_RATIO % 1 < fraction
        return (
            replace(self, anchors=self.anchors[~held_out]),
            replace(self, anchors=self.anchors[held_out]),
        )


def aligned_pairs(x: Tensor, u: Tensor) -> Pairs:
    """Pair each row of x with the same row of u."""
    if len(x) != len(u):
        raise ValueError(f"Pairs need equally many rows on both sides, not {len(x)} and {len(u)}.")
    return Pairs(x, np.arange(len(x)), u=u)


def lagged_pairs(x: Tensor, lags: Sequence[int], lengths: Sequence[int] | None = None) -> Pairs:
    """Pair each row with the rows ``lags`` before it.

    x holds recordings of the given ``lengths`` end to end, and no pair spans two of them.
    """
    lengths = [len(x)] if lengths is None else lengths
    if sum(lengths) != len(x):
        raise ValueError(f"The lengths add up to {sum(lengths)}, but there are {len(x)} rows.")
    if not lags or min(lags) < 1:
        raise ValueError(f"lags must be one or more positive integers, not {lags!r}.")
    ends = np.cumsum(lengths)
    anchors = [np.arange(end - n + max(lags), end) for end, n in zip(ends, lengths, strict=True)]
    return Pairs(x, np.concatenate(anchors), lags=torch.tensor(list(lags), device=x.device))
