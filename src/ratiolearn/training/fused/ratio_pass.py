"""The loss and gradient of a `RatioModel`."""

from collections.abc import Callable
from functools import partial

from ratiolearn.contrastive.critics import ElementwiseCritic, LearnedCritic
from ratiolearn.contrastive.models import RatioModel
from ratiolearn.contrastive.objectives import Objective
from ratiolearn.contrastive.pairs import Pairs, Rows
from ratiolearn.training.fused import objectives, potentials
from ratiolearn.training.fused.encoder import FusedEncoder
from ratiolearn.training.fused.lines import FusedLines
from ratiolearn.training.fused.optimiser import FusedOptimiser
from ratiolearn.training.fused.simd import buffer
from ratiolearn.training.recipe import Recipe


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

        shared, errors = (p.values, q.values, self._logits, n), (p.errors, q.errors)
        critic = model.critic
        terms: list[tuple] = []
        if isinstance(critic, ElementwiseCritic):
            terms += [
                (potentials.ridge, potentials.ridge_backward, (d, critic.smooth, critic.sign), ())
            ]
        elif isinstance(critic, LearnedCritic):
            weights, gradient = (
                values["critic.weights"].ravel(),
                gradients["critic.weights"].ravel(),
            )
            terms += [(potentials.learned, potentials.learned_backward, (weights,), (gradient,))]
        else:
            logs = buffer((3 + recipe.n_negatives) * d, n + recipe.n_negatives)
            own, gradient = (values["critic.weights"], logs), gradients["critic.weights"]
            terms += [(potentials.ridge, potentials.ridge_backward, (d, False, 1.0), ())]
            terms += [(potentials.student, potentials.student_backward, own, (gradient,))]
        self._forward = [p.forward, q.forward]
        self._forward += [partial(kernel, *shared, *own) for kernel, _, own, _ in terms]
        self._backward: list[Callable[[], None]] = [
            partial(back, *shared, *own, *errors, *out) for _, back, own, out in terms
        ]
        self._backward += [p.backward, q.backward, *(each.backward for each in self._encoders)]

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
