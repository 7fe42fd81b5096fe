"""The fast CPU engine: the built-in models, with hand-written gradients in compiled kernels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from torch import Tensor

from ratiolearn.ratios.critics import ElementwiseCritic, LearnedCritic, StudentCritic
from ratiolearn.ratios.encoders import MaxoutEncoder, ReluEncoder
from ratiolearn.ratios.models import Model, RatioModel, SegmentModel
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.segment_critic import SegmentCritic
from ratiolearn.ratios.training import denormals
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.ratio_pass import RatioPass
from ratiolearn.ratios.training.fused.segment_pass import SegmentPass
from ratiolearn.ratios.training.recipe import Recipe

FUSED_ENCODERS = MaxoutEncoder, ReluEncoder
FUSED_PARTS = (*FUSED_ENCODERS, ElementwiseCritic, StudentCritic, LearnedCritic, SegmentCritic)
# For each kind of model, what gives its loss and gradient. A module elsewhere may add its own.
PASSES: dict[type, Callable[..., Callable[[Rows, Objective], float]]] = {
    RatioModel: RatioPass,
    SegmentModel: SegmentPass,
}


def why_not_fused(model: Model, objective: Objective) -> str | None:
    """What keeps the fused engine from training this model, or None."""
    if type(model) not in PASSES:
        return f"it has no kernels for a {type(model).__name__}"
    bounds = () if isinstance(model, SegmentModel) else ("dv",)
    if objective.name not in ("gamma", "logistic", *bounds):
        return f"it has no {objective.name} objective"
    for name, part in model.named_children():
        if type(part) not in FUSED_PARTS:
            return f"it has no kernels for the {name} {type(part).__name__}"
    if not all(parameter.requires_grad for parameter in model.parameters()):
        return "it cannot hold parameters frozen"
    return None


class FusedEngine:
    """Trains each model on one thread, and several models on as many cores as there are."""

    def __init__(self, models: Sequence[Model], pairs: Pairs, recipe: Recipe) -> None:
        self.optimisers = [FusedOptimiser(model, recipe) for model in models]
        self.passes = [
            PASSES[type(model)](model, pairs, recipe, optimiser)
            for model, optimiser in zip(models, self.optimisers, strict=True)
        ]
        self._n_threads = min(len(models), cpu_count())
        self._has_run = False

    def state(self) -> list[Tensor]:
        return [tensor for optimiser in self.optimisers for tensor in optimiser.state()]

    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        """Take a step on each of (n_steps, n_models, batch_size) rows; return the mean losses."""
        interrupted = Event()
        for optimiser in self.optimisers:
            optimiser.read_state()

        def run_model(k: int) -> float:
            total = 0.0
            # Divergence shows in the loss, where the trainer reports it once.
            with np.errstate(all="ignore"), denormals.flushed():
                for batch, rate in zip(rows[:, k], learning_rates.tolist(), strict=True):
                    if interrupted.is_set():
                        break
                    total += self.passes[k](batch, objective)
                    self.optimisers[k].step(rate)
            return total / len(rows)

        # The first steps compile the kernels, which Ctrl-C can stop only on the main thread.
        if self._n_threads == 1 or not self._has_run:
            self._has_run = True
            losses = [run_model(k) for k in range(len(self.passes))]
        else:
            with ThreadPoolExecutor(self._n_threads) as pool:
                try:
                    losses = list(pool.map(run_model, range(len(self.passes))))
                finally:
                    interrupted.set()
        for optimiser in self.optimisers:
            optimiser.refresh()
        return np.array(losses)
