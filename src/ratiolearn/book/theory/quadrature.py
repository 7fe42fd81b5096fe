"""Continuous distributions as tables on an even grid, so that integrals become exact sums.

For a smooth density that has died away at the edges, such a sum converges faster than any power
of the step, wherever the grid is placed.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ratiolearn.book.theory.tables import JointTable


def even_nodes(step: float, reach: float, through: float = 0.0) -> Tensor:
    """The nodes within ±``reach`` that are a whole number of steps from ``through``."""
    if not 0 < step <= reach < math.inf:
        raise ValueError(f"Expected 0 < step <= reach, not step={step!r} and reach={reach!r}.")
    if not abs(through) <= reach:
        raise ValueError(f"A grid of reach {reach} cannot pass through {through}.")
    below, above = (math.floor((reach + side * through) / step + 1e-9) for side in (1, -1))
    return through + step * torch.arange(-below, above + 1, dtype=torch.float64)


def normal_weights(nodes: Tensor, mean: Tensor | float = 0.0, sd: float = 1.0) -> Tensor:
    """A normal distribution on even nodes. A column of means gives a row of weights for each."""
    if not sd > 0:
        raise ValueError(f"sd must be positive, not {sd!r}.")
    return (-(((nodes - mean) / sd) ** 2) / 2).softmax(-1)


def point_weights(nodes: Tensor, value: float) -> Tensor:
    """The distribution that is certain of ``value``, which must be one of the nodes."""
    matches = (nodes - value).abs() < 1e-9
    if matches.sum() != 1:
        raise ValueError(f"{value} is not a node: make the grid pass through it.")
    return matches.double()


def quadratic_features(x: Tensor, u: Tensor) -> Tensor:
    """xu, x², u² and 1 along a new last axis, for x and u that broadcast together."""
    x, u = torch.broadcast_tensors(x, u)
    return torch.stack([x * u, x**2, u**2, torch.ones_like(x)], dim=-1)


@dataclass(frozen=True, eq=False)
class GaussianPairs:
    """Standard normal x and u of a given correlation, on a grid.

    The critic ``features @ truth`` is their log ratio. It equals ``table.log_ratio`` except
    where the edge of the grid cuts off part of p(u | x) or p(x | u).
    """

    x: Tensor
    u: Tensor
    table: JointTable
    features: Tensor
    truth: Tensor

    @classmethod
    def on_grid(
        cls,
        rho: float,
        step: float,
        reach: float,
        through: tuple[float, float] = (0.0, 0.0),
        *,
        x_step: float | None = None,
    ) -> "GaussianPairs":
        """``through`` is a pair (x, u) that must be a cell, such as the place of an outlier.

        ``x_step`` refines x alone. At a distant u the critic is steep in x, and a coarse grid
        gives the γ-cross entropy false minima.
        """
        if not -1 < rho < 1:
            raise ValueError(f"rho must lie strictly between -1 and 1, not {rho!r}.")
        x = even_nodes(step if x_step is None else x_step, reach, through[0])
        u = even_nodes(step, reach, through[1])
        noise = 1 - rho**2
        square = -(rho**2) / (2 * noise)
        truth = x.new_tensor([rho / noise, square, square, -math.log(noise) / 2])
        features = quadratic_features(x[:, None], u)
        log_density = features @ truth - (x[:, None] ** 2 + u**2) / 2
        joint = log_density.flatten().softmax(0).reshape(log_density.shape)
        return cls(x, u, JointTable(joint), features, truth)

    def point(self, x: float, u: float) -> Tensor:
        """The table of outliers that are all the pair (x, u)."""
        return torch.outer(point_weights(self.x, x), point_weights(self.u, u))
