"""J Figures 1 and 2, and S G.2: sources that depend on their past."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from ratiolearn import TemporalICA, datasets
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.trial import N_SEEDS, PosedRun, Profile, Runs, Trial, with_seeds
from ratiolearn.ratios.objectives import ObjectiveName
from ratiolearn.unmixing.solvers.contrastive.presets import Preset, Sizes, temporal_presets

OBJECTIVES: dict[str, ObjectiveName] = {
    "PCL": "logistic",
    "DV-PCL": "dv",
    "RPCL": "gamma",
    "RPCL ramp": "gamma",
}
PAPERS_METHODS = "PCL", "DV-PCL", "RPCL ramp"
GENERATORS = {
    "transitions": datasets.autoregressive_sources,
    "replaced": datasets.replaced_autoregressive_sources,
}


@dataclass(frozen=True)
class TemporalTrial(Trial):
    """ "RPCL" holds ``gamma`` throughout, and "RPCL ramp" raises γ from 0 to 5 as J does.

    ``outliers`` are the "transitions" of J eq 41 or the "replaced" samples of S G.2. ``critic`` is
    one of `TemporalICA`'s, or "printed" for J eq 42 with the sign that it is printed with.
    """

    table: ClassVar[str] = "temporal"

    method: str
    n_layers: int
    n_samples: int = 100_000
    contamination: float = 0.0
    outliers: str = "transitions"
    n_sources: int = 10
    gamma: float = 1.0
    recipe: str = "default"
    critic: str = "auto"

    def pose(self, seed: int, device: str) -> PosedRun:
        sizes = self.n_layers, self.contamination, self.n_samples, self.n_sources
        data = problems.temporal(seed, *sizes, GENERATORS[self.outliers])
        estimator = TemporalICA(
            objective=OBJECTIVES[self.method],
            gamma=self.gamma,
            n_layers=self.n_layers,
            device=device,
            random_state=seed,
        ).set_params(recipe=self._preset())
        return PosedRun(
            estimator,
            data.X,
            None,
            lambda: {"mcc": data.recovery(estimator), "score": estimator.held_out_score_},
        )

    def expected_seconds(self) -> float:
        recipe = self._preset().recipe
        step = problems.maxout_step_seconds(self.n_layers, self.n_sources) * recipe.batch_size / 256
        return 1 + recipe.n_steps * step * (1 if recipe.precondition else 0.75)

    def _preset(self) -> Preset:
        named = temporal_presets(Sizes(self.n_samples - 1, self.n_sources, self.n_layers))
        preset = named[self.recipe]
        ramp = named["paper"].recipe.gamma_ramp if self.method == "RPCL ramp" else ()
        critic = preset.critic if self.critic == "auto" else self.critic
        return replace(preset, recipe=replace(preset.recipe, gamma_ramp=ramp), critic=critic)


def sample_size(profile: Profile) -> Runs:
    if profile == "quick":
        trials = [TemporalTrial(m, 2, n, n_sources=5) for m in OBJECTIVES for n in (500, 20_000)]
        return with_seeds(trials, 1)
    sizes = 2_000, 8_000, 32_000, 100_000
    return _grid(profile, "n_samples", sizes, deep_values=(2_000, 32_000, 100_000))


def contamination(profile: Profile) -> Runs:
    if profile == "quick":
        cases = product(OBJECTIVES, (0.0, 0.3))
        return with_seeds([TemporalTrial(m, 2, 20_000, e, n_sources=5) for m, e in cases], 1)
    shares = 0.0, 0.1, 0.2, 0.3
    plan = _grid(profile, "contamination", shares, deep_values=(0.0, 0.1, 0.3))
    if profile == "full":
        # Our critic resists outliers by itself, so the paper's is run as a control.
        cases = product(OBJECTIVES, shares)
        controls = [TemporalTrial(m, 2, contamination=e, critic="absolute") for m, e in cases]
        plan += with_seeds(controls, 5)
    return plan


def larger_gamma(profile: Profile) -> Runs:
    if profile == "quick":
        return with_seeds([TemporalTrial("RPCL", 2, 20_000, 0.3, n_sources=5, gamma=2.5)], 1)
    recipe, n_seeds = ("paper", 10) if profile == "paper" else ("default", 3)
    trials = [
        TemporalTrial("RPCL", n_layers, contamination=share, gamma=2.5, recipe=recipe)
        for n_layers, share in product((4, 5), (0.0, 0.3))
    ]
    return with_seeds(trials, n_seeds)


def replaced_samples(profile: Profile) -> Runs:
    base, shares = TemporalTrial("PCL", 3, 65_536, outliers="replaced"), (0.0, 0.03, 0.1, 0.2)
    if profile == "quick":
        base, shares = replace(base, n_layers=2, n_samples=20_000, n_sources=5), (0.1,)  # type: ignore[assignment]
    if profile == "paper":
        base = replace(base, recipe="supplement")
    methods = [("PCL", 1.0), ("RPCL", 1.0), ("RPCL", 2.5)]
    trials = [
        replace(base, method=method, gamma=gamma, contamination=share)
        for (method, gamma), share in product(methods, shares)
    ]
    return with_seeds(trials, N_SEEDS[profile])


def literal_recipe(profile: Profile) -> Runs:
    base = TemporalTrial("PCL", 3, recipe="paper")
    if profile == "quick":
        base = replace(base, n_layers=1, n_samples=4_000, n_sources=5)
    cases = product(OBJECTIVES, (0.0, 0.3))
    trials = [replace(base, method=method, contamination=share) for method, share in cases]
    trials.append(replace(base, critic="printed"))
    return with_seeds(trials, N_SEEDS[profile])


def _grid(profile: Profile, setting: str, values: tuple, deep_values: tuple) -> Runs:
    """J's five depths. In "full", the two deepest have fewer values and seeds."""
    plan = []
    for n_layers in range(1, 6):
        if profile == "paper":
            methods, grid, n_seeds, recipe = PAPERS_METHODS, values, 10, "paper"
        else:
            grid, n_seeds = (values, 5) if n_layers <= 3 else (deep_values, 3)
            methods, recipe = tuple(OBJECTIVES), "default"  # type: ignore[assignment]
        trials = [
            TemporalTrial(method, n_layers, recipe=recipe, **{setting: value})
            for method, value in product(methods, grid)
        ]
        plan += with_seeds(trials, n_seeds)
    return plan
