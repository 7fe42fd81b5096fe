"""Encoders on finite alphabets. A code is a tuple that gives each symbol a label 0, 1, …"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ratiolearn.book.theory.tables import JointTable

Code = tuple[int, ...]


def all_codes(n_symbols: int) -> list[Code]:
    """One code for each way to split the symbols into groups. Renaming labels makes no new one."""
    if n_symbols < 1:
        raise ValueError(f"n_symbols must be at least 1, not {n_symbols}.")
    codes: list[Code] = [(0,)]
    for _ in range(n_symbols - 1):
        codes = [(*code, label) for code in codes for label in range(max(code) + 2)]
    return codes


def encoded(table: JointTable, code_x: Code, code_u: Code) -> JointTable:
    """The joint distribution of the two labels."""
    if (len(code_x), len(code_u)) != table.joint.shape:
        raise ValueError(
            f"Codes of {len(code_x)} and {len(code_u)} symbols do not match a table of shape "
            f"{tuple(table.joint.shape)}."
        )
    return JointTable(_indicators(code_x).T @ table.joint @ _indicators(code_u))


def critic_basis(code_x: Code, code_u: Code) -> Tensor:
    """(n_x, n_u, n_label_pairs) indicators, which span the functions of the two labels."""
    return torch.einsum("xa,ub->xuab", _indicators(code_x), _indicators(code_u)).flatten(2)


def misfit(target: Tensor, *bases: Tensor) -> float:
    """The Euclidean distance from an (n_x, n_u) matrix to the joint span of the bases."""
    columns, values = torch.cat(bases, dim=2).flatten(0, 1), target.flatten()
    return (values - columns @ (torch.linalg.pinv(columns, rtol=1e-10) @ values)).norm().item()


def _indicators(code: Code) -> Tensor:
    return one_hot(torch.tensor(code)).double()
