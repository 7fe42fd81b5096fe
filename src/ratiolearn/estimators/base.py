"""What all the estimators do alike: whiten, train restarts, keep the best, and read it out."""

import copy
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ratiolearn.contrastive.encoders import MaxoutEncoder
from ratiolearn.contrastive.models import Model
from ratiolearn.contrastive.objectives import Objective, ObjectiveName
from ratiolearn.contrastive.pairs import Pairs
from ratiolearn.estimators import diagnostics
from ratiolearn.estimators.defaults import LINEAR_TETHER, default_recipe, default_width
from ratiolearn.estimators.inputs import (
    Samples,
    check_count,
    check_shapes,
    chunks,
    is_several,
    read_samples,
    recordings_in,
    warn_if_not_channels,
    whitened_table,
)
from ratiolearn.estimators.linear_start import linear_start
from ratiolearn.estimators.lists import TakesLists
from ratiolearn.estimators.outputs import encode, fit_readout
from ratiolearn.estimators.saving import save
from ratiolearn.estimators.whitening import Array, Whitening, gamma_whitening, subsample_rows
from ratiolearn.training import Recipe
from ratiolearn.training.engines import EngineName
from ratiolearn.training.trainer import Run, train

FEWEST_PAIRS = 8
# Degrees of freedom of the Student t by which `outlier_score` judges a sample on its own.
MARGINAL_TAIL = 4.0


class Prepared(NamedTuple):
    """The restarts of a fit, ready to train, and the data that they come from."""

    runs: list[Run]
    objective: Objective
    pairs: Pairs
    values: NDArray


class ContrastiveEstimator(TakesLists):
    """A subclass says how pairs are made, which model tells them apart, and by what recipes."""

    n_components: int | None
    objective: ObjectiveName
    gamma: float
    n_layers: int
    width: int | None
    encoder: Any
    max_steps: int | None
    n_init: int
    recipe: str | Recipe
    engine: EngineName
    device: str
    random_state: Any
    progress: bool | None
    gaps: bool

    _starts_from_linear_ica = False
    _outputs_magnitudes = False
    _reads_y = False
    _longest_held_out_block = 500

    def _pairs(self, table: Tensor, samples: Samples, fit: bool) -> Pairs:
        """The true pairs in ``table``, which holds the whitened samples."""
        raise NotImplementedError

    def _model(self, pairs: Pairs, rng: np.random.Generator) -> Model:
        raise NotImplementedError

    def _recipes(self, n_pairs: int) -> dict[str, Recipe]:
        """The recipes that can be asked for by name, "default" among them."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to (n_samples, n_channels) data, or to a list of such recordings of any lengths.

        ``y`` is the estimator's second argument, if it has one: segment labels or U. An error or
        Ctrl-C leaves an earlier fit whole.
        """
        fitted = copy.copy(self)
        with torch.inference_mode(False):
            prepared = fitted._prepare(X, y)
            fitted._finish(prepared, fitted._train(prepared.runs, prepared.objective))
        self.__dict__ = fitted.__dict__
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, for `ratiolearn.load`. It replaces ``path``."""
        check_is_fitted(self)
        save(self, Path(path))

    def score(self, X: Any, y: Any = None) -> float:
        """How often a true pair outscores a shuffled one: 0.5 is chance and 1 is perfect.

        It depends only on ranks, so it compares fits made with different objectives, and no
        outlier weighs more than another pair.
        """
        pairs = self._fitted_pairs(X, y)[0]
        return float(diagnostics.scored_ranks(self.model_, pairs).mean())

    def outlier_score(self, X: Any, y: Any = None) -> Any:
        """How surprising each sample is, as an (n_samples,) array or a list of them.

        Since −log p(x | u) = −r(x, u) − log p(x), it adds the surprise of the sample's pairs under
        the critic to that of the whitened sample under a heavy-tailed law.
        """
        pairs, samples = self._fitted_pairs(X, y)
        flat = pairs.x.flatten(1)
        radii = torch.linalg.vector_norm(flat, dim=1).double().numpy()
        scores = (MARGINAL_TAIL + flat.shape[1]) / 2 * np.log1p(radii**2 / MARGINAL_TAIL)
        scores -= self._sample_logits(pairs)
        return samples.spread(scores) if is_several(X) else samples.spread(scores)[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.gaps
        return tags

    def _samples(self, X: Any, y: Any, fit: bool) -> Samples:
        parts = None if y is None or not self._reads_y else y if is_several(X) else [y]
        return read_samples(self, X, parts, gaps=self.gaps, reset=fit)

    def _prepare(self, X: Any, y: Any) -> Prepared:
        n_init = check_count(self.n_init, "n_init")
        objective = Objective(self.objective, self.gamma)
        check_shapes(X)
        samples = self._samples(X, y, fit=True)
        values = samples.values
        self.whitening_ = self._whitening(values)
        self._check_channels(recordings_in(X)[0], values[: samples.lengths[0]])
        self.n_components_ = self._choose_n_components()
        pairs = self._pairs(whitened_table(values, self.whitening_), samples, fit=True)
        if len(pairs) < FEWEST_PAIRS:
            raise ValueError(
                f"Fitting needs at least {FEWEST_PAIRS} pairs, but data of shape {values.shape} "
                f"gives {len(pairs)}. Lags and gaps use up samples."
            )
        self.n_pairs_ = len(pairs)
        self.recipe_ = self._choose_recipe(len(pairs))

        training, held_out = pairs.split(self.recipe_.held_out, self._longest_held_out_block)
        runs = [
            Run(self._start(training, rng, restart), training, held_out, rng)
            for restart, rng in enumerate(_generators(self.random_state, n_init))
        ]
        return Prepared(runs, objective, pairs, values)

    def _train(self, runs: Sequence[Run], objective: Objective) -> EngineName:
        return train(
            runs,
            objective,
            self.recipe_,
            engine=self.engine,
            device=self.device,
            progress=self.progress,
        )

    def _finish(self, prepared: Prepared, engine: EngineName) -> None:
        self.engine_ = engine
        survivors = (run for run in prepared.runs if not run.diverged)
        best, *others = sorted(survivors, key=lambda run: run.loss)
        self._keep(best, [run.model for run in others], prepared.pairs, prepared.values)

    def _start(self, pairs: Pairs, rng: np.random.Generator, restart: int) -> Model:
        model = self._model(pairs, rng)
        if self._starts_from_linear_ica and self.encoder is None and not self._follows_a_paper:
            unmixing = linear_start(pairs, rng if restart else None)
            cast(MaxoutEncoder, model.encoder).start_from(unmixing[: self.n_components_])
        return model

    def _keep(self, run: Run, others: Sequence[Model], pairs: Pairs, values: NDArray) -> None:
        self.model_ = run.model
        self.loss_curve_ = np.array(list(run.losses.values()))
        self.loss_steps_ = np.array(list(run.losses))
        self.held_out_curve_ = np.array(list(run.held_out_losses.items())).reshape(-1, 2)
        self.n_steps_ = run.kept_step
        self.readout_ = fit_readout(run.model.encoder, pairs.x, values, self._outputs_magnitudes)

        sample = pairs.x[subsample_rows(len(values), 20_000)]
        components, *rivals = (
            self.readout_(encode(model.encoder, sample)) for model in (run.model, *others)
        )
        self.stability_ = diagnostics.stability(components, rivals)
        judged = run.held_out if len(run.held_out) > 1 else run.pairs
        self.held_out_ranks_ = ranks = diagnostics.scored_ranks(run.model, judged)
        self.held_out_score_ = float(ranks.mean())
        diagnostics.warn_if_clipped(pairs.x)
        diagnostics.warn_if_at_chance(ranks)
        self._check_components(components)

    def _check_channels(self, recording: Any, values: NDArray) -> None:
        warn_if_not_channels(recording, values)

    def _check_components(self, components: Array) -> None:
        diagnostics.warn_if_collapsed(components)

    def _whitening(self, values: NDArray) -> Whitening:
        n_samples, n_channels = values.shape
        if n_samples <= n_channels:
            raise ValueError(
                f"The data has {n_samples} sample(s) of {n_channels} channels, and needs more "
                "samples than channels. Is it transposed? Rows must be samples."
            )
        return gamma_whitening(values)

    def _choose_n_components(self) -> int:
        rank, n_channels = self.whitening_.matrix.shape
        if self.n_components is None:
            if rank < n_channels:
                warnings.warn(
                    f"The {n_channels} channels have rank {rank}, as some are constant or "
                    f"combinations of others. Fitting {rank} components.",
                    stacklevel=4,
                )
            return rank
        if check_count(self.n_components, "n_components") > rank:
            raise ValueError(
                f"n_components={self.n_components} is more than the data can give: it has "
                f"n_features={n_channels} of rank {rank}."
            )
        return int(self.n_components)

    def _choose_recipe(self, n_pairs: int) -> Recipe:
        check_count(self.n_layers, "n_layers")
        recipe = self.recipe
        if not isinstance(recipe, Recipe):
            named = self._recipes(n_pairs)
            if recipe not in named:
                raise ValueError(f"recipe must be a Recipe or in {tuple(named)}, not {recipe!r}.")
            recipe = named[recipe]
        if self.max_steps is None:
            return recipe
        return replace(recipe, n_steps=check_count(self.max_steps, "max_steps"))

    def _default_recipe(self, n_pairs: int) -> Recipe:
        recipe = default_recipe(n_pairs, self.n_layers, self._width)
        if self._starts_from_linear_ica and self.n_layers == 1 and self.encoder is None:
            return replace(recipe, tether=LINEAR_TETHER)
        return recipe

    @property
    def _follows_a_paper(self) -> bool:
        return isinstance(self.recipe, str) and self.recipe != "default"

    @property
    def _width(self) -> int:
        if self.width is not None:
            return check_count(self.width, "width")
        n_inputs = len(self.whitening_.matrix)
        return 4 * n_inputs if self._follows_a_paper else default_width(self.n_pairs_, n_inputs)

    def _encoder(self, pairs: Pairs, rng: np.random.Generator) -> nn.Module:
        if self.encoder is None:
            n_inputs = pairs.x.shape[1]
            return MaxoutEncoder(n_inputs, self.n_components_, self.n_layers, self._width, rng)
        return copy_of_users_encoder(self.encoder, pairs.x[:2], self.n_components_)

    def _components(self, X: Any) -> Array:
        check_is_fitted(self)
        samples = self._samples(X, None, fit=False)
        components = np.empty((len(samples.values), self.n_components_))
        for rows in chunks(len(components)):
            features = encode(self.model_.encoder, self.whitening_(samples.values[rows]))
            components[rows] = self.readout_(features)
        return samples.spread(components)[0]

    def _fitted_pairs(self, X: Any, y: Any) -> tuple[Pairs, Samples]:
        check_is_fitted(self)
        samples = self._samples(X, y, fit=False)
        table = whitened_table(samples.values, self.whitening_)
        return self._pairs(table, samples, fit=False), samples

    def _sample_logits(self, pairs: Pairs) -> Array:
        """For each row of the table, the logit of the pair that it is in."""
        return diagnostics.pair_logits(self.model_, pairs)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_


def copy_of_users_encoder(encoder: Any, example: Tensor, n_outputs: int) -> nn.Module:
    """A float32 copy to train, once it is seen to map ``example`` to the right shape."""
    if not isinstance(encoder, nn.Module):
        raise TypeError(f"An encoder must be a torch.nn.Module, not {type(encoder).__name__}.")
    own = copy.deepcopy(encoder).float().cpu().eval()
    try:
        # A lazy module draws its weights in this first call.
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            shape = tuple(own(example).shape)
    except RuntimeError as error:
        raise ValueError(
            f"The encoder failed on a batch of shape {tuple(example.shape)}: {error}"
        ) from error
    if shape != (len(example), n_outputs):
        raise ValueError(
            f"The encoder maps {len(example)} samples to shape {shape}, but there are "
            f"{n_outputs} components. Set n_components to its number of outputs."
        )
    return own


def _generators(random_state: Any, count: int) -> list[np.random.Generator]:
    """Independent streams. Restart k is the same whatever the number of restarts."""
    entropy = np.random.default_rng(random_state).integers(2**63)
    return np.random.default_rng(entropy).spawn(count)
