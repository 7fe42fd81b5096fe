"""The best that an elementwise critic can do when its features are given."""

from collections.abc import Callable

import torch
from torch import Tensor

from ratiolearn.ratios.critics import ElementwiseCritic

# The ridge starts along each diagonal in turn, since descent seldom carries it to the other.
CONTEXT_SLOPES = (-0.7, 0.7)
MAX_ITERATIONS = 60


def best_elementwise_logits(
    loss: Callable[[Tensor], Tensor],
    features: Tensor,
    contexts: Tensor,
    *,
    smooth: bool = False,
    printed_sign: bool = False,
) -> Tensor:
    """Fit an `ElementwiseCritic` to minimise ``loss(logits)``, and return those logits.

    ``features`` and ``contexts`` are float64 and broadcast to (..., n_components); the logits have
    the leading shape. The search is L-BFGS, which copes with the kink that Newton's method cannot.
    """
    if features.dtype != torch.float64 or contexts.dtype != torch.float64:
        raise ValueError(f"Expected float64, not {features.dtype} and {contexts.dtype}.")
    features, contexts = torch.broadcast_tensors(features, contexts)
    *shape, d = features.shape
    h, g = features.reshape(-1, d), contexts.reshape(-1, d)

    def fit(context_slope: float) -> Tensor:
        critic = ElementwiseCritic(d, smooth=smooth, printed_sign=printed_sign).to(h)
        critic.context_lines.data[0, 0] = context_slope
        search = torch.optim.LBFGS(
            critic.parameters(), max_iter=MAX_ITERATIONS, line_search_fn="strong_wolfe"
        )

        def evaluate() -> Tensor:
            search.zero_grad()
            value = loss(critic(h, g, 0).reshape(shape))
            value.backward()
            return value.detach()

        search.step(evaluate)
        return critic(h, g, 0).detach().reshape(shape)

    fits = [fit(slope) for slope in CONTEXT_SLOPES]
    losses = torch.stack([loss(logits) for logits in fits])
    if not losses.isfinite().all():
        raise RuntimeError("The search diverged: the loss may have no minimum.")
    return fits[int(losses.argmin())]
