import pytest
import torch

from ratiolearn.book.theory import minimise


def vector(*entries):
    return torch.tensor(entries, dtype=torch.float64)


def test_follows_a_curved_valley_to_rounding_error():
    found = minimise(lambda p: (1 - p[0]) ** 2 + 100 * (p[1] - p[0] ** 2) ** 2, vector(-1.2, 1))
    assert (found - 1).abs().max() < 1e-13


def test_goes_downhill_where_the_loss_is_concave():
    assert minimise(lambda p: p.cos().sum(), vector(0.1)).item() == pytest.approx(torch.pi)


def test_does_not_move_along_a_flat_direction():
    found = minimise(lambda p: (p[0] - p[1] - 1).cosh(), vector(5, 5))
    assert (found - vector(5.5, 4.5)).abs().max() < 1e-13


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda p: p.sum(), "No minimum"),
        (lambda p: p[0] ** 2 - p[1] ** 2, "saddle"),
        (lambda p: p.log().sum(), "not finite"),
    ],
)
def test_raises_rather_than_return_a_point_that_is_no_minimum(loss, message):
    with pytest.raises(RuntimeError, match=message):
        minimise(loss, vector(1, 0), max_steps=10)


def test_refuses_single_precision():
    with pytest.raises(ValueError, match="float64"):
        minimise(torch.sum, torch.zeros(2))
