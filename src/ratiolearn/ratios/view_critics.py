"""Critics of two whole feature vectors: r = ψ(h, g) + a(h) + b(g), J eq 3.

Nothing ties a feature of one view to a feature of the other, so these identify a subspace and not
its components.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from ratiolearn.ratios.critics import Critic, shifts
from ratiolearn.ratios.encoders import parameter


class SideTerm(nn.Module):
    """a or b: a quadratic plus a hidden layer, or with no units a linear map (J 5.2).

    It starts at zero. The quadratic is all that Gaussian features need.
    """

    def __init__(self, n_features: int, n_units: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.slopes = parameter(np.zeros(n_features))
        self.is_linear = n_units == 0
        if not self.is_linear:
            self.curvature = parameter(np.zeros((n_features, n_features)))
            self.hidden = _random_layer(n_units, n_features, rng)
            self.biases = parameter(rng.standard_normal(n_units))
            self.weights = parameter(np.zeros(n_units))

    def forward(self, h: Tensor) -> Tensor:
        """(n, n_features) to (n,)."""
        if self.is_linear:
            return h @ self.slopes
        quadratic = (h * linear(h, self.curvature, self.slopes)).sum(-1)
        return quadratic + silu(linear(h, self.hidden, self.biases)) @ self.weights


class BilinearCritic(Critic):
    """ψ = hᵀWg. All the pairs of a batch cost one matrix product."""

    def __init__(
        self, n_features: int, n_contexts: int, rng: np.random.Generator, n_side_units: int = 16
    ) -> None:
        super().__init__()
        self.coupling = parameter(np.eye(n_features, n_contexts) / (4 * math.sqrt(n_features)))
        self.a = SideTerm(n_features, n_side_units, rng)
        self.b = SideTerm(n_contexts, n_side_units, rng)

    def arguments(self) -> dict[str, Any]:
        n_side_units = 0 if self.a.is_linear else len(self.a.weights)
        n_features, n_contexts = self.coupling.shape
        return {"n_features": n_features, "n_contexts": n_contexts, "n_side_units": n_side_units}

    def factors(self, h: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        """Rows whose inner products are hᵀWg + a(h) + b(g) and the offset."""
        a, b = (self.a(h) + self.offset)[:, None], self.b(g)[:, None]
        return (
            torch.cat([h @ self.coupling, a, torch.ones_like(a)], dim=1),
            torch.cat([g, torch.ones_like(b), b], dim=1),
        )

    def forward(self, h: Tensor, g: Tensor, n_negatives: int) -> Tensor:
        left, right = self.factors(h, g)
        if (1 + n_negatives) * right.shape[1] < len(right):
            return (left * shifts(right, n_negatives)).sum(-1)
        partners = shifts(torch.arange(len(g), device=g.device), n_negatives)
        return (right @ left.T).gather(0, partners)


class NetworkCritic(BilinearCritic):
    """ψ = hᵀWg plus a hidden layer on (h, g), which can bend to any continuous function.

    Its cost grows with the number of pairs times ``n_units``.
    """

    def __init__(
        self, n_features: int, n_contexts: int, rng: np.random.Generator, n_units: int = 32
    ) -> None:
        super().__init__(n_features, n_contexts, rng)
        self.from_features = _random_layer(n_units, n_features, rng)
        self.from_contexts = _random_layer(n_units, n_contexts, rng)
        self.biases = parameter(rng.standard_normal(n_units))
        self.weights = parameter(rng.standard_normal(n_units) / n_units)

    def arguments(self) -> dict[str, Any]:
        n_features, n_contexts = self.coupling.shape
        return {"n_features": n_features, "n_contexts": n_contexts, "n_units": len(self.weights)}

    def forward(self, h: Tensor, g: Tensor, n_negatives: int) -> Tensor:
        own = linear(h, self.from_features, self.biases)
        hidden = silu(own + shifts(linear(g, self.from_contexts), n_negatives))
        return super().forward(h, g, n_negatives) + hidden @ self.weights


def _random_layer(n_units: int, n_inputs: int, rng: np.random.Generator) -> nn.Parameter:
    return parameter(rng.standard_normal((n_units, n_inputs)) / math.sqrt(n_inputs))
