"""Representation learning by robust density ratio estimation."""

from ratiolearn.estimators.auxiliary import AuxiliaryICA
from ratiolearn.estimators.segment import SegmentICA
from ratiolearn.estimators.temporal import TemporalICA

__all__ = ["AuxiliaryICA", "SegmentICA", "TemporalICA"]
