"""The two contamination models of J section 4.3, on joint tables.

Both mix the clean table with a table of outliers, δ(x, u). In model 2 that can be any table. In
model 1 it keeps one of the clean marginals: `outliers_in_u` and `outliers_in_x` make such tables.
"""

import torch
from torch import Tensor

from ratiolearn.book.theory.tables import JointTable


def contaminate(table: JointTable, outliers: Tensor, contamination: float) -> JointTable:
    """(1 − ε) p(x, u) + ε δ(x, u), J eq 26. Shuffled pairs follow the contaminated marginals."""
    if not 0 <= contamination < 1:
        raise ValueError(f"contamination must be at least 0 and below 1, not {contamination!r}.")
    if outliers.shape != table.joint.shape:
        raise ValueError(
            f"Outliers of shape {tuple(outliers.shape)} do not match a table of shape "
            f"{tuple(table.joint.shape)}."
        )
    _check_distributions(outliers.flatten(), "outliers")
    return JointTable((1 - contamination) * table.joint + contamination * outliers)


def outliers_in_u(table: JointTable, conditional: Tensor) -> Tensor:
    """p(x) δ(u | x): the outliers of J's model 1, eq 25, which leave x clean.

    ``conditional`` is (n_x, n_u) with a distribution in each row, or (n_u,) if it ignores x.
    """
    return _keep_marginal(table.marginal_x, conditional, len(table.marginal_u))


def outliers_in_x(table: JointTable, conditional: Tensor) -> Tensor:
    """δ(x | u) p(u): the outliers of S's model A, which leave u clean.

    ``conditional`` is (n_u, n_x) with a distribution in each row, or (n_x,) if it ignores u.
    """
    return _keep_marginal(table.marginal_u, conditional, len(table.marginal_x)).T


def point_mass(shape: int | tuple[int, ...], *index: int) -> Tensor:
    """The distribution that is certain of one symbol, or of one cell of a table: J eq 27."""
    mass = torch.zeros(shape, dtype=torch.float64)
    if len(index) != mass.ndim:
        raise ValueError(f"The index {index} does not name one entry of shape {shape}.")
    mass[index] = 1
    return mass


def _keep_marginal(marginal: Tensor, conditional: Tensor, n_symbols: int) -> Tensor:
    if conditional.shape not in [(n_symbols,), (len(marginal), n_symbols)]:
        raise ValueError(
            f"conditional must have shape ({n_symbols},) or ({len(marginal)}, {n_symbols}), "
            f"not {tuple(conditional.shape)}."
        )
    _check_distributions(conditional, "each row of conditional")
    return marginal[:, None] * conditional


def _check_distributions(rows: Tensor, name: str) -> None:
    if rows.dtype != torch.float64:
        raise ValueError(f"Expected {name} to be float64, not {rows.dtype}.")
    if not ((rows >= 0).all() and ((rows.sum(-1) - 1).abs() < 1e-12).all()):
        raise ValueError(f"Expected {name} to be non-negative and sum to 1.")
