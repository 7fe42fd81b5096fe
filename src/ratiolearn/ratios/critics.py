"""Critics that are a sum over components, the form that identifies sources (J eq 11 and 14).

Component i sees its own feature h_i(x) and its own few contexts g_i1, g_i2, …: the same feature
at earlier times, or features of an auxiliary variable.
"""

import math
from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ratiolearn.ratios.encoders import parameter

CriticName = Literal["student", "loudness", "absolute", "logcosh", "learned"]


class Critic(nn.Module):
    """A critic gives logits to true pairs and to cyclic shifts of a batch."""

    offset: nn.Parameter

    def __init__(self) -> None:
        super().__init__()
        self.offset = parameter([0.0])

    def forward(self, h: Tensor, g: Tensor, n_negatives: int) -> Tensor:
        """(1 + n_negatives, n) logits. Row k pairs h[t] with g[(t + k) mod n].

        In a batch drawn at random each shift is a shuffle, and it costs no encoder pass.
        n − 1 shifts are all the mismatched pairs.
        """
        raise NotImplementedError


def shifts(values: Tensor, n_negatives: int) -> Tensor:
    """A new first axis, whose entry k is ``values`` shifted cyclically by k."""
    wrapped = torch.cat([values, values[:n_negatives]])
    return wrapped.unfold(0, len(values), 1).movedim(-1, 1)


class ComponentCritic(Critic):
    """r = Σ_i potential(p_i, q_i) + c, where p_i are affine in h_i and q_i in its contexts.

    ``feature_lines`` is (n_lines, 2, n_components) and ``context_lines`` is (n_lines,
    n_contexts + 1, n_components); along the middle axis the slopes come first, the intercept last.
    """

    def __init__(
        self, n_components: int, feature_lines: ArrayLike, context_lines: ArrayLike
    ) -> None:
        super().__init__()
        self.feature_lines, self.context_lines = (
            parameter(np.repeat(np.asarray(lines)[..., None], n_components, axis=-1))
            for lines in (feature_lines, context_lines)
        )

    def arguments(self) -> dict[str, Any]:
        _, n_coefficients, n_components = self.context_lines.shape
        return {"n_components": n_components, "n_contexts": n_coefficients - 1}

    def potential(self, p: Tensor, q: Tensor) -> Tensor:
        """Each component's share of the logit, from (..., n_lines, n_components) lines."""
        raise NotImplementedError

    def forward(self, h: Tensor, g: Tensor, n_negatives: int) -> Tensor:
        """h is (n, n_components); g is (n, n_contexts, n_components), or that flattened."""
        p = _affine(self.feature_lines, h[:, None])
        q = _affine(self.context_lines, g.reshape(len(g), -1, h.shape[1]))
        return self.potential(p, shifts(q, n_negatives)).sum(-1) + self.offset


class ElementwiseCritic(ComponentCritic):
    """J eq 42, negated: Σ −|a₁h + a₂g + b| + (āh + b̄)² + c.

    The first term stands for log p(s | u) and the second for −log p(s). ``smooth`` replaces |·| by
    log cosh (J 5.1.2). ``printed_sign`` gives the sign that the paper prints, with which the sum
    cannot have the concave ridge that the log ratio has.
    """

    def __init__(
        self,
        n_components: int,
        n_contexts: int = 1,
        *,
        smooth: bool = False,
        printed_sign: bool = False,
    ) -> None:
        super().__init__(n_components, [[1.0, 0.0], [0.3, 0.0]], [_line(-0.7, n_contexts)])
        self.smooth = smooth
        self.sign = -1.0 if printed_sign else 1.0

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"smooth": self.smooth, "printed_sign": self.sign < 0}

    def potential(self, p: Tensor, q: Tensor) -> Tensor:
        (own, marginal), (predicted,) = p.unbind(-2), q.unbind(-2)
        ridge = own + predicted
        size = torch.logaddexp(ridge, -ridge) - math.log(2) if self.smooth else ridge.abs()
        return self.sign * (marginal.square() - size)


class StudentCritic(ComponentCritic):
    """Σ −w₁ log(1 + e² + v²) + w₂ log(1 + m²) + w₃ log(1 + z²) + c.

    e is affine in h and g, m in h, and v and z in g. This is the log ratio of a bivariate Student
    t: eq 42 with a smooth ridge and logarithmic tails, which no extreme pair can blow up.

    With ``loudness``, a large context widens the ridge through v, as a loud moment of speech
    foretells another. A critic that cannot say so pays the encoder to output |s| in place of s.
    But on steady sources the same term can learn the loudness of the outliers instead. Without
    ``loudness``, v and z start at zero, where their gradients vanish and they stay.
    """

    def __init__(self, n_components: int, n_contexts: int = 1, *, loudness: bool = False) -> None:
        slopes = (-1.1, 0.8, 1.3) if loudness else (-1.1, 0.0, 0.0)
        context_lines = [_line(slope, n_contexts) for slope in slopes]
        super().__init__(n_components, [[1.6, 0.0], [1.3, 0.0]], context_lines)
        self.weights = parameter(np.outer([1.5, 1.0, 0.5], np.ones(n_components)))

    def potential(self, p: Tensor, q: Tensor) -> Tensor:
        (own, marginal), (predicted, loudness, context_marginal) = p.unbind(-2), q.unbind(-2)
        return (
            self.weights[1] * marginal.square().log1p()
            + self.weights[2] * context_marginal.square().log1p()
            - self.weights[0] * ((own + predicted).square() + loudness.square()).log1p()
        )


class LearnedCritic(ComponentCritic):
    """Each ψ_i is a network of one hidden layer: Σ_k w_k √(1 + (a_k h + b_k·g + c_k)²).

    Two units start as a smooth eq 42. The rest start at random, with no weight.
    """

    def __init__(
        self, n_components: int, n_contexts: int, rng: np.random.Generator, n_units: int = 8
    ) -> None:
        feature_lines = rng.standard_normal((n_units, 2))
        context_lines = rng.standard_normal((n_units, n_contexts + 1)) / math.sqrt(n_contexts + 1)
        feature_lines[:2] = [[1.5, 0.0], [1.0, 0.0]]
        context_lines[:2] = [_line(-1, n_contexts), _line(0, n_contexts)]
        super().__init__(n_components, feature_lines, context_lines)
        weights = np.pad([-1, 0.7], (0, n_units - 2))
        self.weights = parameter(np.outer(weights, np.ones(n_components)))

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"n_units": len(self.context_lines)}

    def potential(self, p: Tensor, q: Tensor) -> Tensor:
        return (self.weights * (1 + (p + q).square()).sqrt()).sum(-2)


def component_critic(
    name: CriticName, n_components: int, n_contexts: int, rng: np.random.Generator
) -> ComponentCritic:
    if name in ("student", "loudness"):
        return StudentCritic(n_components, n_contexts, loudness=name == "loudness")
    if name == "learned":
        return LearnedCritic(n_components, n_contexts, rng)
    return ElementwiseCritic(n_components, n_contexts, smooth=check_critic(name) == "logcosh")


def check_critic(name: str) -> str:
    if name not in get_args(CriticName):
        raise ValueError(f"critic must be one of {get_args(CriticName)}, not {name!r}.")
    return name


def _line(slope: float, n_contexts: int) -> list[float]:
    """A line in the first context alone."""
    return [slope] + [0.0] * n_contexts


def _affine(lines: Tensor, inputs: Tensor) -> Tensor:
    """(n, n_inputs, n_components) to (n, n_lines, n_components)."""
    return (lines[:, :-1] * inputs[:, None]).sum(2) + lines[:, -1]
