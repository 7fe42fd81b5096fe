"""What the contrastive estimators do alike: pose a task to the solver, and assess its answer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ratiolearn.estimators.base import Estimator
from ratiolearn.metrics import trimmed
from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective, ObjectiveName
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.engines import EngineName
from ratiolearn.ratios.training.stint import Stint
from ratiolearn.support.arrays import Array, subsample_rows
from ratiolearn.training import Recipe
from ratiolearn.unmixing.assessment import agreement, contrast
from ratiolearn.unmixing.assessment.chance import against_chance
from ratiolearn.unmixing.assessment.channels import channel_findings, lost_rank
from ratiolearn.unmixing.assessment.conditional import judge_given
from ratiolearn.unmixing.assessment.findings import Finding, warn_of
from ratiolearn.unmixing.assessment.trust import Trust
from ratiolearn.unmixing.maps.network import NetworkUnmixing, encode, fit_readout
from ratiolearn.unmixing.preparation.mne_objects import for_each_sample
from ratiolearn.unmixing.preparation.samples import (
    Samples,
    check_count,
    check_more_samples_than_channels,
    count_components,
    count_or,
    is_several,
)
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.preparation.whitening import Whitening, gamma_whitening
from ratiolearn.unmixing.solvers.contrastive.presets import Preset, Sizes
from ratiolearn.unmixing.solvers.contrastive.solver import (
    Observer,
    TrainedRestarts,
    TrainingTask,
    solve,
)
from ratiolearn.unmixing.solvers.contrastive.specification import Architecture, EncoderShape

FEWEST_PAIRS = 8


@dataclass(eq=False, repr=False)
class ContrastiveEstimator(Estimator):
    """A subclass says how pairs are made, which presets it has, and what model they come to."""

    n_components: int | None = None
    _: KW_ONLY
    objective: ObjectiveName | Literal["auto"] = "gamma"
    gamma: float | None = 1.0
    n_layers: int = 3
    width: int | None = None
    encoder: torch.nn.Module | None = None
    max_steps: int | None = None
    n_init: int = 1
    recipe: str | Recipe | Preset = "default"
    engine: EngineName = "auto"
    device: str = "auto"
    random_state: Any = 0
    progress: bool | None = None
    gaps: bool = False

    is_contrastive = True
    check_halves = False
    _reads_y = False
    _longest_held_out_block = 500

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        """The true pairs in ``table``, which holds the whitened samples."""
        raise NotImplementedError

    def _presets(self, sizes: Sizes) -> dict[str, Preset]:
        """Those that ``recipe`` can name, "default" among them."""
        raise NotImplementedError

    def _architecture(self, preset: Preset, pairs: Pairs) -> Architecture:
        """The preset's choices, wherever the estimator's parameters leave them open."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to (n_samples, n_channels) data, or to a list of such recordings of any lengths.

        `TemporalICA` ignores ``y``, and accepts it only so that it works in a pipeline.
        `SegmentICA` takes optional segment labels as ``y``. `AuxiliaryICA` and
        `ContrastiveSubspace` need it: it is the variable U that is paired with each sample.

        X may also be an MNE ``Raw`` or ``Epochs``, as for `LinearICA`. With ``Epochs``, ``y`` has a
        row for each epoch, which holds either its one value or a value for each of its samples.

        If the fit fails or you interrupt it, an earlier fit is left as it was.
        """
        return super().fit(X, for_each_sample(y if self._reads_y else None, X))

    def _fit(self, X: Any, y: Any) -> None:
        fit_together([self], [(X, y)])

    @property
    def unmixing_(self) -> NetworkUnmixing:
        return NetworkUnmixing(self.whitening_, self.model_.encoder, self.readout_)

    @property
    def is_linear(self) -> bool:
        return self.n_layers == 1 and self.encoder is None

    def score(self, X: Any, y: Any = None) -> float:
        """How often a true pair outscores a shuffled one: 0.5 is chance and 1 is perfect.

        It depends only on ranks, so it compares fits made with different objectives, and no
        outlier weighs more than another pair.
        """
        pairs = fitted_pairs(self, X, y)[0]
        return float(contrast.scored_ranks(self.model_, pairs).mean())

    def outlier_score(self, X: Any, y: Any = None) -> Any:
        """How surprising each sample is, as an (n_samples,) array or a list of them.

        A sample scores high if the critic finds its pairs unlikely, or if it lies far from the
        other samples. The sum of those two surprises estimates −log p(x | u), up to a constant,
        where u is what the sample x is paired with.
        """
        pairs, samples = fitted_pairs(self, X, y)
        scores = samples.spread(contrast.surprise(self.model_, pairs))
        return scores if is_several(self._recordings(X)) else scores[0]

    def _samples(self, X: Any, y: Any, fit: bool) -> Samples:
        parts = None if y is None or not self._reads_y else y if is_several(X) else [y]
        return super()._samples(X, parts, fit)

    def _new_samples(self, X: Any, y: Any) -> Samples:
        """Of any input that the fitted estimator takes, MNE's objects included."""
        tables = self._recordings(X)
        return self._samples(tables, for_each_sample(y if self._reads_y else None, X), fit=False)

    def _pose(self, X: Any, y: Any) -> tuple[TrainingTask, Samples]:
        """The task for the solver, and the samples that its pairs come from."""
        n_init = check_count(self.n_init, "n_init")
        objective = self._named_objective
        samples = self._samples(X, y, fit=True)
        self.whitening_ = self._whitening(samples.values)
        self.n_components_ = self._count_components()
        self.findings_ = self._input_findings(X, samples)
        warn_of(self.findings_)
        pairs = self._pairs(whitened_table(samples.values, self.whitening_), samples, fit=True)
        if len(pairs) < FEWEST_PAIRS:
            raise ValueError(
                f"Fitting needs at least {FEWEST_PAIRS} pairs, but data of shape "
                f"{samples.values.shape} gives {len(pairs)}. Lags and gaps use up samples."
            )
        preset = self._preset(pairs)
        self.n_pairs_, self.recipe_ = len(pairs), self._recipe(preset)
        task = TrainingTask(
            pairs,
            self._architecture(preset, pairs),
            objective,
            self.recipe_,
            preset.starts_linear,
            self.random_state,
            self.device,
            n_init,
            self._longest_held_out_block,
            self.engine,
            self.progress,
        )
        return task, samples

    @property
    def _named_objective(self) -> Objective:
        name = "gamma" if self.objective == "auto" else self.objective
        return Objective(name, 1.0 if self.gamma is None else self.gamma)

    def _keep(self, trained: TrainedRestarts, task: TrainingTask, samples: Samples) -> None:
        run, table, values = trained.best, task.pairs.x, samples.values
        self.model_, self.engine_, self.n_steps_ = run.model, trained.engine, run.kept_step
        self.objective_, self.gamma_ = task.objective.name, task.objective.gamma
        self.loss_curve_ = np.array(list(run.losses.values()))
        self.loss_steps_ = np.array(list(run.losses))
        self.held_out_curve_ = np.array(list(run.held_out_losses.items())).reshape(-1, 2)
        has_segments = task.architecture.n_segments is not None
        self.readout_ = fit_readout(run.model.encoder, table, values, magnitudes=has_segments)

        sample = table[subsample_rows(len(values), 20_000)]
        components, *rivals = self._read_out([run.model, *trained.rivals], sample)
        self.stability_ = agreement.across_restarts(components, rivals)
        judged = run.held_out if len(run.held_out) > 1 else run.pairs
        self.held_out_ranks_ = contrast.scored_ranks(run.model, judged)
        self.held_out_score_ = float(self.held_out_ranks_.mean())

        found = [against_chance(self.held_out_ranks_)]
        found += contrast.gross_spikes(table) + self._doubts(components, task.pairs)
        self._mark_reliable(task, samples, found)
        self.findings_ += found
        warn_of(found)

    def _mark_reliable(self, task: TrainingTask, samples: Samples, found: list[Finding]) -> None:
        """A fit that is in doubt already has no reliable component. ``found`` gains the verdict."""
        self.reliable_ = np.zeros(self.n_components_, bool)
        if not any(finding.level == "bad" for finding in found):
            self.reliable_, verdict = self._trust(task, samples)
            found += verdict

    def _trust(self, task: TrainingTask, samples: Samples) -> Trust:
        """By fits to two halves of the pairs, if ``check_halves`` asks for them."""
        if not self.check_halves:
            return np.zeros(self.n_components_, bool), [Finding("halves_unchecked")]
        pairs, rngs = task.pairs, np.random.default_rng(self.random_state).spawn(2)
        rows, models = subsample_rows(len(pairs), 20_000), [self.model_]
        for half, rng in zip(pairs.split(0.5, task.longest_held_out_block), rngs, strict=True):
            (trained,) = solve([replace(task, pairs=half, random_state=rng, n_init=1)])
            assert trained is not None
            models.append(trained.best.model)
        components, *others = map(trimmed, self._read_out(models, pairs.x[rows]))
        assert pairs.u is not None
        conditions = pairs.u.reshape(len(pairs.u), -1)[rows].double().numpy()
        return judge_given(components, conditions, agreement.across_halves(components, *others))

    def _read_out(self, models: Sequence[Model], table: Tensor) -> list[Array]:
        return [self.readout_(encode(model.encoder, table)) for model in models]

    def _input_findings(self, X: Any, samples: Samples) -> list[Finding]:
        rank = lost_rank(self.n_components, *self.whitening_.matrix.shape)
        return channel_findings(X, samples) + rank

    def _doubts(self, components: Array, pairs: Pairs) -> list[Finding]:
        return agreement.collapse(components)

    def _whitening(self, values: NDArray) -> Whitening:
        check_more_samples_than_channels(values)
        return gamma_whitening(values)

    def _count_components(self) -> int:
        return count_components(self.n_components, *self.whitening_.matrix.shape)

    def _preset(self, pairs: Pairs) -> Preset:
        n_layers = check_count(self.n_layers, "n_layers")
        width = None if self.width is None else check_count(self.width, "width")
        if isinstance(self.recipe, Preset):
            return self.recipe
        sizes = Sizes(len(pairs), pairs.x.shape[1], n_layers, width, self.encoder is None)
        named = self._presets(sizes)
        if isinstance(self.recipe, Recipe):
            return replace(named["default"], recipe=self.recipe)
        if self.recipe not in named:
            raise ValueError(f"recipe must be a Recipe or in {tuple(named)}, not {self.recipe!r}.")
        return named[self.recipe]

    def _recipe(self, preset: Preset) -> Recipe:
        n_steps = count_or(preset.recipe.n_steps, self.max_steps, "max_steps")
        return replace(preset.recipe, n_steps=n_steps)

    def _encoder(self, preset: Preset) -> EncoderShape:
        kind, width = "mlp" if self.encoder is None else self.encoder, self.width or preset.width
        assert width is not None
        return EncoderShape(kind, self.n_components_, self.n_layers, width)


def fit_together(
    estimators: Sequence[ContrastiveEstimator],
    data: Sequence[tuple[Any, Any]],
    observer: Observer | None = None,
    stint: Stint | None = None,
) -> None:
    """Fit estimator k to the (X, y) in ``data[k]``, all in one batched training.

    The estimators may differ only in their seeds, and the data sets only in their values. None
    chooses its objective. One whose restarts all diverge is left without a ``model_``.
    """
    with torch.inference_mode(False):
        posed = [each._pose(X, y) for each, (X, y) in zip(estimators, data, strict=True)]
        all_trained = solve([task for task, _ in posed], observer, stint)
        for estimator, trained, each in zip(estimators, all_trained, posed, strict=True):
            if trained is not None:
                estimator._keep(trained, *each)


def fitted_pairs(estimator: ContrastiveEstimator, X: Any, y: Any) -> tuple[Pairs, Samples]:
    """The true pairs of some data, whitened as the fitted estimator's own were."""
    samples = estimator._new_samples(X, y)
    table = whitened_table(samples.values, estimator.whitening_)
    return estimator._pairs(table, samples, fit=False), samples
