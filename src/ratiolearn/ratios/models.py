"""An encoder and a critic, joined into a model of the log density ratio (J eq 3)."""

import torch
from torch import Tensor, nn

from ratiolearn.ratios.critics import Critic, shifts
from ratiolearn.ratios.objectives import Objective, multiclass_gamma_cross_entropy
from ratiolearn.ratios.segment_critic import SegmentCritic


class RatioModel(nn.Module):
    """r(x, u) = critic(encoder(x), context_encoder(u)). Calling it gives the loss on a batch.

    Without a ``context_encoder``, u is a stack of earlier samples and shares the encoder.
    """

    def __init__(
        self, encoder: nn.Module, critic: Critic, context_encoder: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.encoder, self.critic, self.context_encoder = encoder, critic, context_encoder

    def logits(self, x: Tensor, u: Tensor, n_negatives: int) -> Tensor:
        """(1 + n_negatives, n): the true pairs, then cyclic shifts of u."""
        if self.context_encoder is not None:
            return self.critic(self.encoder(x), self.context_encoder(u), n_negatives)
        features = self.encoder(torch.cat([x, u.flatten(0, 1)]))
        h, g = features.split([len(x), len(features) - len(x)])
        return self.critic(h, g.unflatten(0, u.shape[:2]), n_negatives)

    def forward(self, x: Tensor, u: Tensor, objective: Objective, n_negatives: int) -> Tensor:
        logits = self.logits(x, u, n_negatives)
        return objective(logits[0], logits[1:].T)

    @torch.no_grad()
    def calibrate(self, x: Tensor, u: Tensor) -> None:
        """Set the offset so that logit 0 lies between true and shuffled pairs.

        From a wrong offset, training spends one of the encoder's outputs on a constant.
        """
        self.critic.offset.sub_(self.logits(x, u, 1).quantile(0.5, dim=1).mean())


class SegmentModel(nn.Module):
    """A classifier of the segment that a sample comes from; u holds the labels 0, 1, …"""

    def __init__(self, encoder: nn.Module, critic: SegmentCritic) -> None:
        super().__init__()
        self.encoder, self.critic = encoder, critic

    def logits(self, x: Tensor, u: Tensor, n_negatives: int) -> Tensor:
        """(1 + n_negatives, n): the log posterior of the true labels, then of shifted ones."""
        log_posterior = self.critic(self.encoder(x)).log_softmax(-1)
        return log_posterior.T.gather(0, shifts(u, n_negatives))

    def forward(self, x: Tensor, u: Tensor, objective: Objective, n_negatives: int) -> Tensor:
        """Every other segment is a negative, so ``n_negatives`` plays no part."""
        if objective.name not in ("gamma", "logistic"):
            raise ValueError(f'Segments take "gamma" or "logistic", not {objective.name!r}.')
        logits = self.critic(self.encoder(x))
        return multiclass_gamma_cross_entropy(logits, u, objective.effective_gamma)


Model = RatioModel | SegmentModel
