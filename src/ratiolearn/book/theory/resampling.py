"""The sampling distribution of a fit, by drawing many data sets from a table and fitting each."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.func import grad, jacrev, vmap

from ratiolearn.book.theory.tables import JointTable

# Relative to how far the samples move the minimiser.
FINAL_STEP = 1e-4
MAX_STEPS = 30


def refit_samples(
    loss: Callable[[Tensor, Tensor, Tensor], Tensor],
    start: Tensor,
    table: JointTable,
    *,
    n_pairs: int,
    n_repeats: int,
    seed: int | np.random.Generator,
) -> Tensor:
    """The minimisers of ``loss`` on ``n_repeats`` independent data sets, one in each row.

    A data set is ``n_pairs`` true pairs and as many independent shuffled ones, held as the share
    that fell in each cell, so its size costs nothing. ``loss(theta, true, shuffled)`` takes those
    shares. ``start`` is the population minimiser, a vector. All fits share its curvature, which
    suits large samples only: RuntimeError is raised if they do not converge.
    """
    if n_pairs < 1 or n_repeats < 1:
        raise ValueError(f"n_pairs and n_repeats must be positive, not {n_pairs} and {n_repeats}.")
    rng = np.random.default_rng(seed)

    def draw(distribution: Tensor) -> Tensor:
        counts = rng.multinomial(n_pairs, distribution.flatten().numpy(), size=n_repeats)
        return torch.from_numpy(counts / n_pairs).reshape(n_repeats, *distribution.shape)

    true, shuffled = draw(table.joint), draw(table.product)
    inverse_curvature = jacrev(grad(loss))(start, table.joint, table.product).inverse()
    gradients = vmap(grad(loss), chunk_size=100)
    fits = start.expand(n_repeats, -1)
    for _ in range(MAX_STEPS):
        steps = gradients(fits, true, shuffled) @ inverse_curvature
        fits = fits - steps
        if steps.abs().max() < FINAL_STEP * (fits - start).abs().max():
            return fits
    raise RuntimeError(f"The fits did not converge with {n_pairs} pairs: use more.")
