"""Nonlinear ICA of nonstationary time series, by telling which segment a sample comes from."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from torch import Tensor

from ratiolearn.estimators.contrastive import ContrastiveEstimator
from ratiolearn.ratios.pairs import Pairs, aligned_pairs
from ratiolearn.support.arrays import Array, subsample_rows
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.assessment.segments import score_of_new_segments, varying_means
from ratiolearn.unmixing.preparation.samples import Samples, check_count
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.solvers.contrastive.presets import Preset, Sizes, segment_presets
from ratiolearn.unmixing.solvers.contrastive.specification import Architecture


@dataclass(eq=False, repr=False, kw_only=True)
class SegmentICA(ContrastiveEstimator):
    """Recover the magnitudes of sources whose variances change from segment to segment.

    It learns to tell which segment of the recording a sample comes from. With the logistic
    objective this is time-contrastive learning (TCL), and "gamma" gives its robust form (RTCL).
    A change of variance says nothing of a source's sign, so `transform` returns non-negative
    features that match the magnitudes.

    The second argument of `fit` may give each sample's segment, as labels of any one type.
    `outlier_score` judges samples by the segments that were fitted, so it needs either such labels
    or recordings of the same lengths as in `fit`. If the segments differ in their means, `fit`
    warns: use `AuxiliaryICA` then.

    Parameters and attributes that are not listed here are those of `TemporalICA`.

    Parameters
    ----------
    segment_length : int
        Without labels, each recording is cut into segments of this many samples. A last piece of
        less than half that joins the segment before it.
    objective : {"gamma", "logistic"}
        What training minimises. "gamma" resists outliers.
    check_halves : bool
        Also fit two halves of the samples apart, which takes about three times as long. Without
        that, ``reliable_`` marks no component.
    recipe : {"default", "paper"} or Recipe
        "paper" follows the supplement to the 2020 paper (section G.1), which trains an
        unconstrained linear classifier on the features for 1,000 epochs.

    Attributes
    ----------
    segments_ : ndarray
        The distinct labels.

    References
    ----------
    Hyvärinen and Morioka (2016) introduced TCL, and Sasaki, Takenouchi, Monti and Hyvärinen (2020)
    its robust form.

    Examples
    --------
    >>> from ratiolearn import SegmentICA, datasets, metrics
    >>> data = datasets.segment_sources(40, 256, n_sources=3, random_state=0)
    >>> X = datasets.random_mixing(3, n_layers=2, random_state=0)(data.values)
    >>> ica = SegmentICA(n_layers=2).fit(X, data.labels)
    >>> metrics.mcc(abs(data.values), ica.transform(X)) > 0.9
    True
    """

    _reads_y = True
    _longest_held_out_block = 8

    method = "segment"

    segment_length: int = 512
    check_halves: bool = False
    highpass: float | None = None
    sample_rate: float | None = None

    def score(self, X: Any, y: Any = None) -> float:
        """How often a sample fits its own segment better than another: 0.5 is chance, 1 perfect.

        The trained classifier knows only the segments that were fitted. For any others, as in
        cross-validation, each half of a segment is judged by the features' sizes in its other half.
        """
        samples = self._new_samples(X, y)
        if self._knows(samples):
            return super().score(X, y)
        segments, labels = np.unique(self._labels(samples), return_inverse=True)
        if len(segments) < 2:
            raise ValueError(
                f"The {len(labels)} samples make one new segment, and a score needs at least 2."
            )
        table = whitened_table(samples.values, self.whitening_)
        pairs = aligned_pairs(table, torch.from_numpy(labels))
        return score_of_new_segments(self.model_.encoder, pairs)

    def _labels(self, samples: Samples) -> NDArray:
        if samples.y is not None:
            return column_or_1d(samples.y)
        segment_length = check_count(self.segment_length, "segment_length")
        return _cut(samples.lengths, segment_length)[samples.kept]

    def _knows(self, samples: Samples) -> bool:
        """Whether all their segments were fitted. Other recordings may have the same lengths."""
        if samples.y is not None:
            return bool(np.isin(self._labels(samples), self.segments_).all())
        # A model of format 1 has no checksum.
        return samples.lengths == self.cut_lengths_ and (
            self.cut_checksum_ in (None, _checksum(samples))
        )

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        if fit:
            self.cut_lengths_ = samples.lengths if samples.y is None else None
            self.cut_checksum_: int | None = _checksum(samples)
        if samples.y is None and samples.lengths != self.cut_lengths_:
            raise ValueError(
                "The model knows only the segments that it was fitted on. Pass each sample's "
                "segment label, or the recordings that were fitted."
            )
        labels = self._labels(samples)
        if fit:
            self.segments_ = np.unique(labels)
            if len(self.segments_) < 2:
                raise ValueError(
                    f"The {len(labels)} samples make one segment, and at least 2 are needed. "
                    "Lower segment_length or pass labels that differ."
                )
        unknown = labels[~np.isin(labels, self.segments_)]
        if len(unknown):
            raise ValueError(f"The segment label {unknown.tolist()[0]!r} was not seen in fit.")
        return aligned_pairs(table, torch.from_numpy(np.searchsorted(self.segments_, labels)))

    def _doubts(self, components: Array, pairs: Pairs) -> list[Finding]:
        assert pairs.u is not None
        return super()._doubts(components, pairs) + varying_means(pairs.x.numpy(), pairs.u.numpy())

    def _presets(self, sizes: Sizes) -> dict[str, Preset]:
        return segment_presets(sizes)

    def _architecture(self, preset: Preset, pairs: Pairs) -> Architecture:
        if self._named_objective.name not in ("gamma", "logistic"):
            raise ValueError(f'objective must be "gamma" or "logistic", not {self.objective!r}.')
        return Architecture(self._encoder(preset), preset.critic, n_segments=len(self.segments_))


def _checksum(samples: Samples) -> int:
    some = samples.values[subsample_rows(len(samples.values), 1_000)]
    return zlib.crc32(some.astype("<f4").tobytes())


def _cut(lengths: list[int], segment_length: int) -> NDArray[np.int64]:
    labels, first = [], 0
    for length in lengths:
        n_segments = max(1, (2 * length + segment_length) // (2 * segment_length))
        labels.append(first + np.minimum(np.arange(length) // segment_length, n_segments - 1))
        first += n_segments
    return np.concatenate(labels)
