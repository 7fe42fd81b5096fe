"""The affine maps that a `ComponentCritic` applies to each component before pairing."""

from ratiolearn.ratios.training.fused.encoder import FusedEncoder
from ratiolearn.ratios.training.fused.simd import (
    LANES,
    Floats,
    add_to,
    buffer,
    fill,
    kernel,
    load,
    store,
    total,
)

# Input c of component i for sample t is at row i + c · row_step, column start + c · step + t.
Layout = tuple[int, int, int]


class FusedLines:
    """``values`` has a row for each line and component, and ``errors`` the same.

    Each row ends with a copy of its first ``n_wrapped`` samples, so that a cyclic shift of the
    batch is a load from a later column.
    """

    def __init__(
        self,
        lines: Floats,
        gradient: Floats,
        encoder: FusedEncoder,
        layout: Layout,
        batch_size: int,
        n_wrapped: int,
    ) -> None:
        shape = lines.shape[0] * lines.shape[2], encoder.block + n_wrapped
        self.values, self.errors = buffer(*shape), buffer(*shape)
        self._shared = lines, encoder.features, *layout, batch_size, n_wrapped
        self._backward = self.errors, gradient, encoder.feature_errors

    def forward(self) -> None:
        _forward(*self._shared, self.values)

    def backward(self) -> None:
        _backward(*self._shared, *self._backward)


@kernel
def _forward(
    lines: Floats,
    features: Floats,
    row_step: int,
    start: int,
    step: int,
    n: int,
    n_wrapped: int,
    values: Floats,
) -> None:
    n_lines, n_terms, d = lines.shape
    for j in range(n_lines):
        for i in range(d):
            for t in range(0, n, LANES):
                value = fill(lines[j, n_terms - 1, i])
                for c in range(n_terms - 1):
                    value += lines[j, c, i] * load(features, i + c * row_step, start + c * step + t)
                store(values, j * d + i, t, value)
            for t in range(n_wrapped):
                values[j * d + i, n + t] = values[j * d + i, t]


@kernel
def _backward(
    lines: Floats,
    features: Floats,
    row_step: int,
    start: int,
    step: int,
    n: int,
    n_wrapped: int,
    errors: Floats,
    gradient: Floats,
    feature_errors: Floats,
) -> None:
    """Leaves ``errors`` at zero, ready for the next step to add to."""
    n_lines, n_terms, d = lines.shape
    for i in range(d):
        for j in range(n_lines):
            row = j * d + i
            for t in range(n_wrapped):
                errors[row, t] += errors[row, n + t]
                errors[row, n + t] = 0
            for c in range(n_terms - 1):
                slope, slope_gradient = lines[j, c, i], fill(0)
                for t in range(0, n, LANES):
                    place, error = (i + c * row_step, start + c * step + t), load(errors, row, t)
                    slope_gradient += error * load(features, *place)
                    if j == 0:
                        store(feature_errors, place[0], place[1], slope * error)
                    else:
                        add_to(feature_errors, place[0], place[1], slope * error)
                gradient[j, c, i] = total(slope_gradient)
            intercept_gradient = fill(0)
            for t in range(0, n, LANES):
                intercept_gradient += load(errors, row, t)
                store(errors, row, t, fill(0))
            gradient[j, n_terms - 1, i] = total(intercept_gradient)
