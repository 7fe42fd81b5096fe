"""Putting the columns of two samples on scales at which simple models fit them.

A density ratio is the same on any scale that both samples share, so the scale is free to choose.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import boxcox, logsumexp

from ratiolearn.measuring.table import (
    FEW_VALUES,
    RAREST_LABEL,
    Table,
    atoms_of,
    common_labels,
    grain,
    is_text,
    label_codes,
)
from ratiolearn.ratios.pairs import Rows
from ratiolearn.support.arrays import Array, Mask

POWERS = 0.5, 0.3, 0.0, -0.5
# Of the range of the middle half. Beyond such a distance, the scale becomes logarithmic.
WIDTHS = 1.5, 0.5, 0.1
N_QUANTILES = 200
# In nats. A bend that gains less may only be making up for a poor mixture.
WORTH_BENDING = 5.0


@dataclass(frozen=True)
class Bend:
    """Box and Cox's power for positive numbers, asinh for heavy tails, or else no change."""

    power: float | None = None
    centre: float = 0.0
    width: float | None = None

    def __call__(self, values: Array) -> Array:
        if self.power is not None:
            return boxcox(np.maximum(values / self.centre, 1e-100), self.power)
        shifted = values - self.centre
        return shifted if self.width is None else np.arcsinh(shifted / self.width)

    def log_slope(self, values: Array) -> Array:
        if self.power is not None:
            return (self.power - 1) * np.log(values / self.centre) - np.log(self.centre)
        if self.width is None:
            return np.zeros_like(values)
        return -np.log(np.hypot(values - self.centre, self.width))


@dataclass(frozen=True)
class Coding:
    """How one column becomes a number and a label. It is text if it has ``labels``.

    Otherwise each of its ``atoms`` is a label, and so is a missing value. A column with a ``bend``
    has a continuum of other values too. In fresh rows like the fitted ones, the share of unknown
    values should be at most ``unknown_by_chance``.
    """

    labels: list[str] | None = None
    atoms: tuple[float, ...] = ()
    has_missing: bool = False
    bend: Bend | None = None
    fences: tuple[float, float] = -np.inf, np.inf
    mean: float = 0.0
    scale: float = 1.0
    unknown_by_chance: float = 1.0

    @property
    def size(self) -> int:
        if self.labels is not None:
            return len(self.labels) + 2
        return max(1, len(self.atoms) + (self.bend is not None) + self.has_missing)

    def __call__(self, column: pd.Series) -> tuple[Array, Rows]:
        if self.labels is not None:
            return np.zeros(len(column)), label_codes(column, self.labels)
        values = column.to_numpy(float)
        is_missing, atoms = np.isnan(values), np.array(self.atoms)
        if self.bend is None:
            codes = np.searchsorted((atoms[1:] + atoms[:-1]) / 2, values)
            values = codes.astype(float)
        else:
            codes = np.isin(values, atoms).astype(int)
            values = np.where(codes, np.nan, self.bend(values).clip(*self.fences))
        numbers = np.where(is_missing, 0, np.nan_to_num((values - self.mean) / self.scale))
        return numbers, np.where(is_missing, self.has_missing * (self.size - 1), codes)

    def is_unknown(self, column: pd.Series) -> Mask:
        """Which values have no code of their own, and so borrow one."""
        is_known = self.bend is not None or column.isin(self.labels or self.atoms)
        return ~np.where(column.isna(), self.has_missing, is_known)


def encode(frame: pd.DataFrame, codings: Sequence[Coding]) -> Table:
    coded = [coding(frame[name]) for name, coding in zip(frame, codings, strict=True)]
    numbers, labels = (np.column_stack(part) for part in zip(*coded, strict=True))
    sizes = np.array([coding.size for coding in codings])
    return Table(numbers, labels, sizes, np.array([c.bend is not None for c in codings]))


def fit_coding(*samples: pd.Series) -> Coding:
    coding = _coding(samples)
    # Fresh rows also hold labels that were too rare to turn up here, so the count is raised.
    shares = [(2 * coding.is_unknown(each).sum() + RAREST_LABEL) / len(each) for each in samples]
    return replace(coding, unknown_by_chance=min(1.0, float(max(shares))))


def _coding(samples: Sequence[pd.Series]) -> Coding:
    pooled = pd.concat(samples)
    has_missing = bool(pooled.isna().any())
    if is_text(pooled):
        return Coding(common_labels(pooled), has_missing=has_missing)
    counts = pooled.value_counts()
    if len(counts) <= FEW_VALUES:
        atoms = tuple(sorted(counts.index))
        codes = np.searchsorted(atoms, pooled.dropna()) if atoms else np.zeros(1)
        return Coding(None, atoms, has_missing, mean=codes.mean(), scale=codes.std() or 1.0)
    atoms = atoms_of(pooled)
    parts = [each[each.notna() & ~each.isin(atoms)].to_numpy() for each in samples]
    parts = [part for part in parts if len(part)]
    bend = _best_bend(parts)
    # A few wild values, such as 9999 for "unknown", must not set the scale.
    lows, highs = np.transpose([np.quantile(bend(part), [0.02, 0.98]) for part in parts])
    reach = 2 * (highs - lows).max() or np.inf
    fences = lows.min() - reach, highs.max() + reach
    bent = bend(np.concatenate(parts)).clip(*fences)
    coding = Coding(None, atoms, has_missing, bend, fences)
    return replace(coding, mean=bent.mean(), scale=bent.std() or 1.0)


def _best_bend(parts: list[Array]) -> Bend:
    """The one after which each sample is likeliest as one bell or as a few, by the BIC."""
    pooled = np.concatenate(parts)
    low, centre, high = np.quantile(pooled, [0.25, 0.5, 0.75])
    bends = [Bend(centre=centre)]
    bends += [Bend(centre=centre, width=each * (high - low)) for each in WIDTHS if high > low]
    bends += [Bend(power, centre) for power in POWERS if pooled.min() > 0]
    merits = np.zeros(len(bends))
    for part in parts:
        quantiles = _quantiles(part, n := min(len(part), N_QUANTILES))
        if np.ptp(quantiles):
            bent = np.stack([bend(quantiles) for bend in bends])
            fits = [_likelihood(bent, k) - 1.5 * k * np.log(n) for k in (1, 2, 3)]
            merits += np.max(fits, axis=0) + [bend.log_slope(quantiles).sum() for bend in bends]
    merits[0] += WORTH_BENDING
    return bends[int(merits.argmax())]


def _quantiles(values: Array, n: int) -> Array:
    """Tied values are spread over their step, or a narrow bell on each would seem to fit well."""
    levels = (np.arange(n) + 0.5) / n
    if not grain(values):
        return np.quantile(values, levels, method="hazen")
    points, counts = np.unique(values, return_counts=True)
    edges = np.r_[points[0], (points[1:] + points[:-1]) / 2, points[-1]]
    return np.interp(levels, np.r_[0, counts.cumsum()] / len(values), edges)


def _likelihood(rows: Array, n_bells: int) -> Array:
    """Of each sorted row under a mixture of normal laws, which starts from its widest gaps."""
    n, spread = rows.shape[1], rows.std(axis=1, keepdims=True)
    x = (rows - rows.mean(axis=1, keepdims=True)) / spread
    cuts = np.argsort(-np.diff(x[:, 2:-2], prepend=x[:, 2:3]), axis=1)[:, : n_bells - 1] + 2
    part = (np.arange(n) >= cuts[..., None]).sum(axis=1)
    shares = (part == np.arange(n_bells)[:, None, None]) + 1e-6
    for _ in range(1 if n_bells == 1 else 12):
        counts = shares.sum(axis=2, keepdims=True) + 1e-9
        squares = (x - (shares * x).sum(axis=2, keepdims=True) / counts) ** 2
        variances = ((shares * squares).sum(axis=2, keepdims=True) + 0.02) / counts
        joint = np.log(counts / n) - (squares / variances + np.log(variances)) / 2
        shares = np.exp(joint - (total := logsumexp(joint, axis=0)))
    return total.sum(axis=1) - n * np.log(spread[:, 0])
