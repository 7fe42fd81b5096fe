"""The papers' figures by the papers' own recipes, on grids that one processor core can fill."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import cast

from ratiolearn.book.experiments import segments as by_segment
from ratiolearn.book.experiments.auxiliary import AuxiliaryTrial
from ratiolearn.book.experiments.images import CONTAMINATION, METHODS, NARROW, ImageTrial
from ratiolearn.book.experiments.segments import SegmentTrial
from ratiolearn.book.experiments.temporal import PAPERS_METHODS, TemporalTrial
from ratiolearn.book.experiments.trial import N_SEEDS, Profile, Runs, Trial, with_seeds
from ratiolearn.datasets.images import ImageSet

SEEDS = N_SEEDS | {"full": 3}
DEPTHS = range(1, 6)
SMALL = TemporalTrial("PCL", 1, 1_000, n_sources=3, recipe="paper")
# The objectives that J's claims on outliers turn on. They run first, and on more than MNIST.
RIVALS = "gamma 5", "nwj", "logistic"


def sample_size(profile: Profile) -> Runs:
    cases = product(PAPERS_METHODS, DEPTHS, (2_000, 8_000, 32_000, 100_000))
    trials = [TemporalTrial(*case, recipe="paper") for case in cases]
    return with_seeds([SMALL] if profile == "quick" else trials, SEEDS[profile])


def contamination(profile: Profile) -> Runs:
    cases = product(PAPERS_METHODS, DEPTHS, (0.0, 0.1, 0.3))
    trials = [TemporalTrial(m, depth, contamination=e, recipe="paper") for m, depth, e in cases]
    small = replace(SMALL, contamination=0.1)
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def replaced_samples(profile: Profile) -> Runs:
    cases = product(("PCL", "RPCL"), (0.03, 0.1))
    trials = [TemporalTrial(m, 3, 65_536, e, "replaced", recipe="supplement") for m, e in cases]
    small = replace(SMALL, contamination=0.1, outliers="replaced", recipe="supplement")
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def dimensionality(profile: Profile) -> Runs:
    sizes = [(5, 1), (5, 3), (5, 5), (5, 10), (10, 1), (10, 6), (10, 10), (10, 20)]
    small = AuxiliaryTrial("dv", 1, 2, 2, False, 2_000, recipe="paper")
    trials = [
        AuxiliaryTrial(objective, n_layers, *size, False, recipe="paper")
        for objective in ("dv", "gamma")
        for n_layers, size in product((1, 2, 3), sizes)
    ]
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def _segments(table: Callable[[Profile], Runs], profile: Profile) -> Runs:
    trials = list(dict.fromkeys(trial for trial, _ in table("paper")))
    small = replace(cast(SegmentTrial, trials[0]), n_sources=3, n_layers=1, n_segments=4)
    return with_seeds([small] if profile == "quick" else trials, SEEDS[profile])


def _images(dataset: ImageSet, profile: Profile) -> Runs:
    base = ImageTrial(dataset, "untrained", recipe=NARROW)
    if profile == "quick":
        return with_seeds([replace(base, method="gamma 5", n_images=2_000, max_steps=20)], 1)

    def trials(methods: Iterable[str], share: float = CONTAMINATION) -> list[Trial]:
        return [replace(base, method=method, contamination=share) for method in methods]

    everything = [base, *trials(RIVALS), *trials(METHODS), *trials(METHODS, 0.0)]
    if profile == "paper":
        return with_seeds(everything, SEEDS[profile])
    if dataset == "mnist":
        return with_seeds(everything, 1) + with_seeds([base, *trials(RIVALS)], 2)
    # On Fashion-MNIST J has DV level with γ, so its main claim does not turn on DV.
    rivals = [each for each in METHODS if each != "dv"]
    if dataset == "cifar-10":
        rivals = ["gamma 5", "logistic"]
    return with_seeds([base, *trials(rivals)], 1)


segment_outliers = partial(_segments, by_segment.outliers)
segments = partial(_segments, by_segment.against_ivae)
mnist = partial(_images, "mnist")
fashion_mnist = partial(_images, "fashion-mnist")
cifar_10 = partial(_images, "cifar-10")
