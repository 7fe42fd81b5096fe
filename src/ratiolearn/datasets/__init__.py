"""Sources with a known truth, ways to mix and contaminate them, and real recordings."""

from ratiolearn.datasets.conditional import (
    AuxiliarySources,
    SegmentSources,
    auxiliary_sources,
    segment_sources,
)
from ratiolearn.datasets.contamination import Contaminated, replace_with_noise
from ratiolearn.datasets.mixing import MixingNetwork, random_mixing
from ratiolearn.datasets.recordings import Speech, load_speech
from ratiolearn.datasets.subspace import SubspaceSources, subspace_sources
from ratiolearn.datasets.temporal import (
    autoregressive_sources,
    bursty_sources,
    replaced_autoregressive_sources,
)

__all__ = [
    "AuxiliarySources",
    "Contaminated",
    "MixingNetwork",
    "SegmentSources",
    "Speech",
    "SubspaceSources",
    "autoregressive_sources",
    "auxiliary_sources",
    "bursty_sources",
    "load_speech",
    "random_mixing",
    "replace_with_noise",
    "replaced_autoregressive_sources",
    "segment_sources",
    "subspace_sources",
]
