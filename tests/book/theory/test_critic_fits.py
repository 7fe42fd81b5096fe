import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ratiolearn.book.theory.critic_fits import best_elementwise_logits

U = torch.linspace(-2, 2, 15, dtype=torch.float64)[:, None]
S = U[:, None]


def error_of_best_fit(target, **form):
    logits = best_elementwise_logits(lambda r: (r - target).square().mean(), S, U, **form)
    return (logits - target).abs().max()


@settings(max_examples=6)
@given(st.floats(0.4, 1.2), st.sampled_from([-1, 1]), st.booleans())
def test_a_critic_of_the_family_is_found_on_either_diagonal(slope, side, printed_sign):
    negated = ((0.4 * S) ** 2 - (1.2 * S + side * slope * U).cosh().log() + 0.5)[..., 0]
    target = -negated if printed_sign else negated
    assert error_of_best_fit(target, smooth=True, printed_sign=printed_sign) < 0.02


def test_only_the_negated_sign_can_make_a_ridge():
    ridge = ((0.3 * S) ** 2 - (2 * S - 1.1 * U).abs())[..., 0]
    assert error_of_best_fit(ridge) < 0.02
    assert error_of_best_fit(ridge, printed_sign=True) > 0.5


def test_single_precision_is_refused():
    with pytest.raises(ValueError, match="float64"):
        best_elementwise_logits(torch.mean, S.float(), U)


def test_a_loss_that_is_not_a_number_is_reported():
    with pytest.raises(RuntimeError, match="diverged"):
        best_elementwise_logits(lambda r: 0 * r.mean() + torch.nan, S, U)
