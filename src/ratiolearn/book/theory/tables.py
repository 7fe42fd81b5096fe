"""Joint distributions on finite alphabets, where every expectation is an exact sum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ratiolearn.ratios.objectives import infonce


@dataclass(frozen=True, eq=False)
class JointTable:
    """p(x, u) as a float64 matrix, with a row for each x and a column for each u.

    A critic is a matrix of the same shape, so it can express any function of the pair.
    """

    joint: Tensor

    def __post_init__(self) -> None:
        if self.joint.ndim != 2 or self.joint.dtype != torch.float64:
            raise ValueError(
                f"A joint table is a float64 matrix, not {self.joint.dtype} "
                f"of shape {tuple(self.joint.shape)}."
            )
        if not ((self.joint >= 0).all() and abs(self.joint.sum() - 1) < 1e-12):
            raise ValueError("The entries of a joint table must be non-negative and sum to 1.")
        if (self.product == 0).any():
            raise ValueError("A row or column of zeros has no density ratio: remove that symbol.")

    @classmethod
    def random(cls, n_x: int, n_u: int, seed: int | np.random.Generator) -> "JointTable":
        """A table whose entries are all positive and within a factor of 25 of one another."""
        weights = np.random.default_rng(seed).uniform(0.2, 1, (n_x, n_u)) ** 2
        return cls(torch.from_numpy(weights / weights.sum()))

    @property
    def marginal_x(self) -> Tensor:
        return self.joint.sum(1)

    @property
    def marginal_u(self) -> Tensor:
        return self.joint.sum(0)

    @property
    def product(self) -> Tensor:
        """p(x) p(u), the distribution of shuffled pairs."""
        return torch.outer(self.marginal_x, self.marginal_u)

    @property
    def log_ratio(self) -> Tensor:
        """log p(x, u) / (p(x) p(u)), J eq 2. It is −inf on a pair that never occurs."""
        return (self.joint / self.product).log()

    @property
    def mutual_information(self) -> float:
        """I(X; U) in nats."""
        return torch.xlogy(self.joint, self.joint / self.product).sum().item()

    def loss(
        self,
        objective: Callable[..., Tensor],
        critic: Tensor,
        *,
        negatives: Tensor | None = None,
        **options: float,
    ) -> Tensor:
        """The population value of a binary objective, such as `logistic`, at ``critic``.

        ``negatives`` replaces `product` as the weights of the shuffled pairs, and ``options``,
        such as ``gamma``, go to the objective.
        """
        weights = self.product if negatives is None else negatives
        return objective(
            critic, critic, positive_weights=self.joint, negative_weights=weights, **options
        )

    def infonce_loss(
        self, critic: Tensor, batch_size: int, *, rivals: Tensor | None = None
    ) -> Tensor:
        """The population value of `infonce`, minus J eq 44, summed over n_x n_u^batch_size cases.

        ``rivals`` replaces `marginal_u` as the distribution of the other u in the batch.
        """
        if batch_size < 2:
            raise ValueError(f"batch_size must be at least 2, not {batch_size}.")
        if critic.shape != self.joint.shape:
            raise ValueError(
                f"A critic of shape {tuple(critic.shape)} does not match a table of shape "
                f"{tuple(self.joint.shape)}."
            )
        rivals = self.marginal_u if rivals is None else rivals
        n_x, n_u = self.joint.shape
        cases = torch.cartesian_prod(torch.arange(n_x), *[torch.arange(n_u)] * batch_size)
        x, u, others = cases[:, 0], cases[:, 1], cases[:, 2:]
        weights = self.joint[x, u] * rivals[others].prod(1)
        return infonce(critic[x, u], critic[x[:, None], others], weights=weights)
