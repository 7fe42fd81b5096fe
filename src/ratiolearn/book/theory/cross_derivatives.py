"""The chain rule of S section B: ∂²φ(v(y)) / ∂y_j ∂y_k = M w − M̃ w̃, for all j ≠ k.

v maps d features y to d sources, and φ is a scalar function of the sources. Ordered pairs of
distinct indices are listed row by row: (0, 1), (0, 2), ..., (1, 0), ...
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd.functional import hessian, jacobian

Function = Callable[[Tensor], Tensor]

LARGEST_CONDITION_NUMBER = 1e12


def local_inverse(encoder: Function, point: Tensor) -> Function:
    """A map with the value and first two derivatives of the inverse, at ``encoder(point)``."""
    slope = jacobian(encoder, point)
    if point.ndim != 1 or slope.shape != (len(point), len(point)):
        raise ValueError("The encoder must map a vector to a vector of the same length.")
    if not torch.linalg.cond(slope) < LARGEST_CONDITION_NUMBER:
        raise ValueError("The encoder's Jacobian is singular at this point: it has no inverse.")

    def inverse(features: Tensor) -> Tensor:
        sources = point
        # Each Newton step with a frozen Jacobian makes one more derivative exact.
        for _ in range(2):
            sources = sources - torch.linalg.solve(slope, encoder(sources) - features)
        return sources

    return inverse


def mixing_matrices(v: Function, y: Tensor) -> tuple[Tensor, Tensor]:
    """M, (d² − d, 2d), and M̃, (d² − d, d² − d), of S eq 27, at the features ``y``."""
    j, k = _distinct_pairs(len(y))
    first = jacobian(v, y)
    second = jacobian(lambda at: jacobian(v, at, create_graph=True), y)
    own = torch.cat([first[:, j] * first[:, k], second[:, j, k]])
    shared = -first[j][:, j] * first[k][:, k]
    return own.T, shared.T


def derivative_vectors(phi: Function, sources: Tensor) -> tuple[Tensor, Tensor]:
    """w, (2d,), and w̃, (d² − d,), of S eq 27: φ's derivatives in one source and across two."""
    curvature = hessian(phi, sources)
    own = torch.cat([curvature.diagonal(), jacobian(phi, sources)])
    return own, curvature[_distinct_pairs(len(sources))]


def _distinct_pairs(d: int) -> tuple[Tensor, ...]:
    return (~torch.eye(d, dtype=torch.bool)).nonzero(as_tuple=True)
