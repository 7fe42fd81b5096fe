"""The papers' figures with the papers' own recipes, as far as a few core-hours go."""

from dataclasses import replace
from itertools import product

from ratiolearn.book.experiments.segments import SegmentTrial
from ratiolearn.book.experiments.temporal import PAPERS_METHODS, TemporalTrial
from ratiolearn.book.experiments.trial import N_SEEDS, Plan, Profile, with_seeds

SEEDS = N_SEEDS | {"full": 3}
SMALL = TemporalTrial("PCL", 1, 1_000, n_sources=3, recipe="paper")


def sample_size(profile: Profile) -> Plan:
    cases = product(PAPERS_METHODS, range(1, 6), (2_000, 8_000, 32_000))
    trials = [TemporalTrial(*case, recipe="paper") for case in cases]
    return with_seeds([SMALL] if profile == "quick" else trials, SEEDS[profile])


def contamination(profile: Profile) -> Plan:
    cases = product(PAPERS_METHODS, (1, 2, 3), (0.0, 0.1, 0.3))
    trials = [TemporalTrial(m, depth, contamination=e, recipe="paper") for m, depth, e in cases]
    small = replace(SMALL, contamination=0.1)
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def replaced_samples(profile: Profile) -> Plan:
    cases = product(("PCL", "RPCL"), (0.03, 0.1))
    trials = [TemporalTrial(m, 3, 65_536, e, "replaced", recipe="supplement") for m, e in cases]
    small = replace(SMALL, contamination=0.1, outliers="replaced", recipe="supplement")
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def segments(profile: Profile) -> Plan:
    cases = product(("TCL", "RTCL"), (0.0, 0.1))
    trials = [SegmentTrial(method, 5, 2, 3, share, recipe="paper") for method, share in cases]
    small = SegmentTrial("TCL", 3, 1, 1, n_segments=4, recipe="paper")
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])
