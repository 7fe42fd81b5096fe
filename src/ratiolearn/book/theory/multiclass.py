"""The population value of the multiclass γ-cross entropy on a finite table."""

import torch
from torch import Tensor

from ratiolearn.ratios.objectives import multiclass_gamma_cross_entropy


def multiclass_loss(logits: Tensor, joint: Tensor, gamma: float) -> Tensor:
    """S eq 54, for matrices with a row for each x and a column for each class.

    ``joint`` holds p(x, u) and is not normalised, so a part of a distribution, such as its
    outliers, gives that part's share of the sum inside the logarithm.
    """
    if logits.ndim != 2 or logits.shape != joint.shape:
        raise ValueError(
            f"logits and joint must be matrices of one shape, not {tuple(logits.shape)} and "
            f"{tuple(joint.shape)}."
        )
    if not ((joint >= 0).all() and joint.sum() > 0):
        raise ValueError("The entries of joint must be non-negative, and not all zero.")
    n_x, n_classes = logits.shape
    labels = torch.arange(n_classes, device=logits.device).repeat(n_x)
    return multiclass_gamma_cross_entropy(
        logits.repeat_interleave(n_classes, dim=0), labels, gamma, weights=joint.flatten()
    )
