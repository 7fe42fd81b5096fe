"""Representation learning by robust density ratio estimation."""

from ratiolearn.estimators.auxiliary import AuxiliaryICA
from ratiolearn.estimators.information import mutual_information
from ratiolearn.estimators.segment import SegmentICA
from ratiolearn.estimators.subspace import ContrastiveSubspace
from ratiolearn.estimators.temporal import TemporalICA

__all__ = ["AuxiliaryICA", "ContrastiveSubspace", "SegmentICA", "TemporalICA", "mutual_information"]
