"""Influence functions measured by contaminating a table and fitting again, with no formula."""

from collections.abc import Callable

from torch import Tensor

from ratiolearn.book.theory.contamination import contaminate
from ratiolearn.book.theory.tables import JointTable


def measure_influence(
    fit: Callable[[JointTable], Tensor], table: JointTable, outliers: Tensor, *, step: float = 1e-6
) -> Tensor:
    """The limit of (θ* − θ_ε) / ε, J eq 28, where θ_ε is ``fit`` of the contaminated table.

    Mind the sign: most texts define the influence function as the negative of this.

    The difference is one-sided, because a rare cell has no mass to give up to a negative ε. Its
    error is of order ``step``², plus the error of ``fit`` divided by ``step``, so ``fit`` must be
    exact to rounding, as `minimise` is. An outlier with a large influence needs a shorter step.
    """
    if not 0 < step < 0.5:
        raise ValueError(f"step must lie between 0 and 0.5, not {step!r}.")
    clean, once, twice = (fit(contaminate(table, outliers, n * step)) for n in range(3))
    return (3 * clean - 4 * once + twice) / (2 * step)
