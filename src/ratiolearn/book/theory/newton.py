"""Newton's method by autograd, for minimisers that are exact to float64 rounding."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd.functional import hessian, jacobian

# Convergence is quadratic, so what remains after a step this short is rounding error.
FINAL_STEP = 1e-9
# Relative to the largest curvature, and to the loss or 1, whichever is larger.
NEGLIGIBLE_CURVATURE = 1e-12
ROUNDING_ERROR = 1e-14


def minimise(
    loss: Callable[[Tensor], Tensor],
    start: Tensor,
    *,
    max_steps: int = 200,
    longest_step: float = 1.0,
) -> Tensor:
    """The local minimiser of a smooth scalar ``loss`` that is reached downhill from ``start``.

    ``start`` is a small float64 tensor of any shape. No step moves along a direction in which
    the loss is flat to rounding error, such as the constant of the Donsker-Varadhan critic.
    ``longest_step`` bounds the change of each entry, which keeps the γ objectives off their
    plateaus. Raises RuntimeError rather than return a saddle or an unfinished descent.
    """
    if start.dtype != torch.float64:
        raise ValueError(f"start must be float64, not {start.dtype}.")

    def flat_loss(point: Tensor) -> Tensor:
        return loss(point.reshape(start.shape))

    point = start.detach().flatten()
    for _ in range(max_steps):
        value, gradient = flat_loss(point).item(), jacobian(flat_loss, point)
        curvature = hessian(flat_loss, point, vectorize=True)
        if not (value + gradient.sum() + curvature.sum()).isfinite():
            raise RuntimeError("The loss or one of its first two derivatives is not finite.")
        noise = ROUNDING_ERROR * max(1.0, abs(value))
        step, curves_down = _newton_step(gradient, curvature, noise)
        length = step.abs().max().item()
        if length < FINAL_STEP:
            if curves_down:
                raise RuntimeError("Stopped at a saddle or a maximum: try another start.")
            return (point + step).reshape(start.shape)
        step = step * min(1.0, longest_step / length)
        while not flat_loss(point + step) <= value + 0.1 * (gradient @ step) + noise:
            step = step / 2
        point = point + step
    raise RuntimeError(f"No minimum after {max_steps} Newton steps: the loss may have none.")


def _newton_step(gradient: Tensor, curvature: Tensor, noise: float) -> tuple[Tensor, bool]:
    """A downhill step, by the absolute curvature, and whether any direction curves down."""
    eigenvalues, directions = torch.linalg.eigh(curvature)
    floor = max(NEGLIGIBLE_CURVATURE * eigenvalues.abs().max().item(), noise)
    slopes = directions.T @ gradient
    flat = (eigenvalues.abs() < floor) & (slopes.abs() < noise)
    lengths = (slopes / eigenvalues.abs().clamp(min=floor)).masked_fill(flat, 0)
    # Near a flat direction the computed curvature is only as small as the last step was short.
    return -directions @ lengths, bool(
        eigenvalues[0] < -(FINAL_STEP**0.5) * eigenvalues.abs().max()
    )
