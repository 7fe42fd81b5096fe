"""How much freedom a conditional density leaves to an encoder (J section 3.2).

``exponents(s, u)`` maps one vector of sources and one auxiliary vector to the vector of the
q_i(s_i, u) in log p(s | u) = Σ q_i − log Z(u). Entry i may depend on no source but s_i.
"""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import grad, jacrev, vmap

Exponents = Callable[[Tensor, Tensor], Tensor]

# A singular value below this share of the largest is rounding error.
NEGLIGIBLE = 1e-11


def rank(matrix: Tensor) -> int:
    if matrix.dtype != torch.float64:
        raise ValueError(f"A rank to rounding error needs float64, not {matrix.dtype}.")
    return int(torch.linalg.matrix_rank(matrix, rtol=NEGLIGIBLE))


def slopes_and_curvatures(exponents: Exponents, s: Tensor, u: Tensor) -> Tensor:
    """w(s, u) of J assumption B4: every q_i′, then every q_i″."""
    slopes = grad(lambda s: exponents(s, u).sum())
    return torch.cat([slopes(s), grad(lambda s: slopes(s).sum())(s)])


def local_variability(exponents: Exponents, s: Tensor, u: Tensor) -> Tensor:
    """∇_u w(s, u), the (2 D_x, D_u) matrix whose rank B4 is about."""
    return jacrev(lambda u: slopes_and_curvatures(exponents, s, u))(u)


def global_variability(exponents: Exponents, s: Tensor, auxiliary: Tensor) -> Tensor:
    """w(s, u) less its mean, with a column for each row u of ``auxiliary``.

    Rank 2 D_x is the assumption of variability of Hyvärinen, Sasaki and Turner (2019).
    """
    w = vmap(lambda u: slopes_and_curvatures(exponents, s, u))(auxiliary)
    return (w - w.mean(0)).T


def free_deformations(
    exponents: Exponents, sources: Tensor, auxiliary: Tensor, degree: int = 3
) -> int:
    """Count the ways to mix the sources slightly that a sum over components cannot notice.

    A deformation s + t ξ(s) changes log p(s | u) by t Σ ξ_i q_i′. It is free if the part of that
    change that varies with u has no cross derivative in s. The count is the dimension of the free
    ξ among polynomials of at most ``degree``, less the elementwise ones, tested at every pair of
    a row of ``sources`` and a row of ``auxiliary``. Zero is local evidence, not a proof.
    """
    d = sources.shape[1]
    if d < 2 or degree < 1:
        raise ValueError(f"Mixing needs 2 sources and degree 1 or more, not {d} and {degree}.")
    moved, powers = _mixing_monomials(d, degree)
    if len(sources) < len(moved) // d or len(auxiliary) < 2:
        raise ValueError(
            f"Telling these deformations apart needs {len(moved) // d} source points and 2 "
            f"auxiliary points, not {len(sources)} and {len(auxiliary)}."
        )
    # Each case has its own copy of s, so one backward pass differentiates them all.
    shape = len(auxiliary), len(sources), len(moved)
    in_u, in_s, field = torch.cartesian_prod(*map(torch.arange, shape)).T
    s, cases = sources[in_s].requires_grad_(), torch.arange(len(field))

    def gradient(values: Tensor) -> Tensor:
        return torch.autograd.grad(values.sum(), s, create_graph=True)[0]

    slopes = gradient(vmap(exponents)(s, auxiliary[in_u]))[cases, moved[field]]
    ladder = torch.stack([s**power for power in range(degree + 1)], dim=-1)
    monomials = math.prod(ladder[cases, i, powers[field, i]] for i in range(d))
    first = gradient(monomials * slopes)
    crossed = torch.cat([gradient(first[:, j])[:, j + 1 :] for j in range(d - 1)], dim=1)
    table = crossed.detach().reshape(*shape, -1).transpose(-1, -2)
    return len(moved) - rank((table[1:] - table[0]).flatten(0, -2))


def interaction(table: Tensor) -> Tensor:
    """What is left of a table of x against u once the best a(x) + b(u) is taken away."""
    return table - table.mean(0) - table.mean(1, keepdim=True) + table.mean()


def product_misfit(log_ratio: Tensor, features: Tensor) -> float:
    """The largest error of the least-squares critic Σ h_i(x) g_i(u) + a(x) + b(u).

    ``log_ratio`` is (n_x, n_u) and ``features``, the h_i, is (n_x, d); g, a and b are free.
    """
    if log_ratio.ndim != 2 or features.ndim != 2 or len(features) != len(log_ratio):
        raise ValueError(
            f"Expected two matrices with a row for each x, not shapes {tuple(log_ratio.shape)} "
            f"and {tuple(features.shape)}."
        )
    target, centred = interaction(log_ratio), features - features.mean(0)
    fitted = centred @ (torch.linalg.pinv(centred, rtol=NEGLIGIBLE) @ target)
    return (target - fitted).abs().max().item()


def _mixing_monomials(d: int, degree: int) -> tuple[Tensor, Tensor]:
    """Which source each deformation moves, and by which powers of all the sources."""
    pairs = [
        (i, powers)
        for i in range(d)
        for powers in itertools.product(range(degree + 1), repeat=d)
        if powers[i] < sum(powers) <= degree
    ]
    moved, powers = zip(*pairs, strict=True)
    return torch.tensor(moved), torch.tensor(powers)
