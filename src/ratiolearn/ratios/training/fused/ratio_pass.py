"""The loss and gradient of a `RatioModel`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ratiolearn.ratios.critics import ElementwiseCritic, LearnedCritic
from ratiolearn.ratios.models import RatioModel
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training.fused import objectives, potentials
from ratiolearn.ratios.training.fused.encoder import FusedEncoder
from ratiolearn.ratios.training.fused.lines import FusedLines
from ratiolearn.ratios.training.fused.optimiser import FusedOptimiser
from ratiolearn.ratios.training.fused.simd import buffer
from ratiolearn.ratios.training.recipe import Recipe


class RatioPass:
    """Calling it returns the loss on a batch and writes the gradient into the optimiser."""

    def __init__(
        self, model: RatioModel, pairs: Pairs, recipe: Recipe, optimiser: FusedOptimiser
    ) -> None:
        values, gradients = optimiser.values, optimiser.gradients
        self._n = n = recipe.batch_size
        d = values["critic.feature_lines"].shape[2]
        if pairs.u is None:
            assert pairs.lags is not None
            encoder = FusedEncoder(optimiser, "encoder", pairs.x, n, pairs.lags.tolist())
            self._encoders, layout = [encoder], (0, encoder.block, encoder.block)
        else:
            sides = [("encoder", pairs.x), ("context_encoder", pairs.u)]
            self._encoders = [FusedEncoder(optimiser, name, table, n) for name, table in sides]
            layout = (d, 0, 0)
        p, q = [
            FusedLines(values[name], gradients[name], source, place, n, n_wrapped)
            for name, source, place, n_wrapped in [
                ("critic.feature_lines", self._encoders[0], (0, 0, 0), 0),
                ("critic.context_lines", self._encoders[-1], layout, recipe.n_negatives),
            ]
        ]
        self._logits = buffer(1 + recipe.n_negatives, n)
        self._offset, self._offset_gradient = values["critic.offset"], gradients["critic.offset"]

        critic, weights = model.critic, values.get("critic.weights")
        own: tuple[Any, ...]
        if isinstance(critic, ElementwiseCritic):
            forward, backward = potentials.ridge, potentials.ridge_backward
            own, outputs = (d, critic.smooth, critic.sign), [p.errors, q.errors]
        else:
            outputs = [p.errors, q.errors, gradients["critic.weights"]]
            if isinstance(critic, LearnedCritic):
                forward, backward, own = potentials.learned, potentials.learned_backward, (weights,)
            else:
                forward, backward = potentials.student, potentials.student_backward
                own = weights, buffer((3 + recipe.n_negatives) * d, n + recipe.n_negatives)
        inputs = p.values, q.values, self._logits, n, *own
        self._forward: list[Callable[[], None]] = [p.forward, q.forward, partial(forward, *inputs)]
        self._backward: list[Callable[[], None]] = [
            partial(backward, *inputs, *outputs),
            p.backward,
            q.backward,
            *(encoder.backward for encoder in self._encoders),
        ]

    def __call__(self, rows: Rows, objective: Objective) -> float:
        for encoder in self._encoders:
            encoder.forward(rows)
        self._logits.fill(self._offset[0])
        for stage in self._forward:
            stage()
        if objective.name == "dv":
            loss = objectives.donsker_varadhan(self._logits, self._n)
        else:
            loss = objectives.gamma_cross_entropy(self._logits, objective.effective_gamma, self._n)
        self._offset_gradient[0] = objectives.total_error(self._logits, self._n)
        for stage in self._backward:
            stage()
        return loss
