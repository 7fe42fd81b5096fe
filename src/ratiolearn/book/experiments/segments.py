"""S G.1: sources whose variances change from segment to segment."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from ratiolearn import SegmentICA
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.ivae import IdentifiableVAE
from ratiolearn.book.experiments.trial import (
    N_SEEDS,
    PosedRun,
    Profile,
    Results,
    Runs,
    Trial,
    with_seeds,
)
from ratiolearn.metrics import mcc
from ratiolearn.ratios.encoders import ReluEncoder
from ratiolearn.unmixing.solvers.contrastive.presets import default_recipe

SEGMENT_LENGTH = 512
CONTAMINATIONS = 0.01, 0.03, 0.1
LAWS = "laplace", "mixture"
# S's recipe with the ReLU units that it gives every method in its comparison with iVAE.
RELU = "paper-relu"


@dataclass(frozen=True)
class SegmentTrial(Trial):
    """``method`` is "TCL", "RTCL" or "iVAE". Every one is graded against the magnitudes |s|.

    ``n_layers`` is the depth of the mixing, and ``encoder_layers`` that of the method's networks.
    """

    table: ClassVar[str] = "segments"

    method: str
    n_sources: int
    n_layers: int
    encoder_layers: int
    contamination: float = 0.0
    outliers: str = "laplace"
    n_segments: int = 256
    recipe: str = "default"

    @property
    def uses_gpu(self) -> bool:
        return self.method != "iVAE"

    def pose(self, seed: int, device: str) -> PosedRun:
        sizes = self.n_layers, self.n_sources, self.contamination
        data = problems.segments(seed, *sizes, outliers=self.outliers, n_segments=self.n_segments)
        shared: dict[str, Any] = {
            "n_layers": self.encoder_layers,
            "max_steps": self._n_steps,
            "random_state": seed,
        }
        if self.method == "iVAE":
            estimator = IdentifiableVAE(**shared)
            if self.recipe != "default":
                estimator.set_params(learning_rate=1e-3, decay=False)
        else:
            objective: Any = {"TCL": "logistic", "RTCL": "gamma"}[self.method]
            estimator = SegmentICA(objective=objective, recipe=self.recipe, device=device, **shared)
            if self.recipe == RELU:
                d, rng = self.n_sources, np.random.default_rng([seed, 1])
                encoder = ReluEncoder(d, d, self.encoder_layers, 4 * d, rng)
                estimator.set_params(recipe="paper", encoder=encoder)

        def grade() -> Results:
            features = estimator.transform(data.test)
            if self.method == "iVAE":
                # Its latents are signed, and its prior does not say exactly where zero is.
                features = np.abs(features - np.median(estimator.transform(data.X), axis=0))
            return {"mcc": mcc(data.truth, features)}

        return PosedRun(estimator, data.X, data.y, grade)

    def expected_seconds(self) -> float:
        if self.method == "iVAE":
            return 1 + 1.2e-4 * self._n_steps
        step = problems.maxout_step_seconds(self.encoder_layers, self.n_sources)
        return 1 + self._n_steps * (step / 2 + 6e-7 * self.n_segments)

    @property
    def _n_steps(self) -> int:
        n_samples = self.n_segments * SEGMENT_LENGTH
        if self.recipe != "default":
            is_long = self.contamination >= 0.1 and self.n_sources == 10
            return (3000 if is_long else 1000) * n_samples // 256
        if self.method == "iVAE":
            return n_samples // 8
        return default_recipe(n_samples, self.encoder_layers, 4 * self.n_sources).n_steps


def outliers(profile: Profile) -> Runs:
    if profile == "quick":
        return _plan(profile, SegmentTrial("TCL", 5, 2, 2, n_segments=64), ("TCL", "RTCL"))
    recipe = "paper" if profile == "paper" else "default"
    return _plan(profile, SegmentTrial("TCL", 10, 3, 3, recipe=recipe), ("TCL", "RTCL"))


def against_ivae(profile: Profile) -> Runs:
    base = SegmentTrial("TCL", 5, 2, 3)
    if profile == "paper":
        return _plan(profile, replace(base, recipe=RELU), ("RTCL", "iVAE"))
    if profile == "quick":
        base = replace(base, encoder_layers=2, n_segments=64)
    return _plan(profile, base, ("TCL", "RTCL", "iVAE"))


def _plan(profile: Profile, base: SegmentTrial, methods: tuple[str, ...]) -> Runs:
    spoiled = [(0.1, "laplace")] if profile == "quick" else product(CONTAMINATIONS, LAWS)
    trials = [
        replace(base, method=method, contamination=share, outliers=law)
        for (share, law), method in product([(0.0, "laplace"), *spoiled], methods)
    ]
    return with_seeds(trials, N_SEEDS[profile])
