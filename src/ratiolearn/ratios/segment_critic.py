"""The multiclass critic of time-contrastive learning (S section F)."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from ratiolearn.ratios.encoders import parameter


class SegmentCritic(nn.Module):
    """One logit a segment, linear in the magnitudes of the features.

    With ``rates``, segment k has the logit Σ_i (θ_ik − exp(θ_ik) |h_i|) + b_k, the log density of
    Laplace sources with log rates θ. Softmax ignores what all segments share, so this spans the
    same classifiers as the free weights θ_ik of S G.1. But a nearly silent segment needs a huge
    weight, which small steps reach only on a log scale.
    """

    def __init__(self, n_components: int, n_segments: int, *, rates: bool = True) -> None:
        super().__init__()
        self.rates = rates
        self.weights = parameter(np.zeros((n_components, n_segments)))
        self.biases = parameter(np.zeros(n_segments))

    def arguments(self) -> dict[str, Any]:
        n_components, n_segments = self.weights.shape
        return {"n_components": n_components, "n_segments": n_segments, "rates": self.rates}

    def forward(self, h: Tensor) -> Tensor:
        """(n, n_components) features to (n, n_segments) logits."""
        if self.rates:
            return self.biases + self.weights.sum(0) - h.abs() @ self.weights.exp()
        return self.biases + h.abs() @ self.weights
