import math
from functools import partial

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.ratios.objectives import (
    Objective,
    donsker_varadhan,
    gamma_cross_entropy,
    infonce,
    logistic,
    multiclass_gamma_cross_entropy,
    nwj,
    off_diagonal,
)


def naive_logistic(p, n):
    return -(p.exp() / (1 + p.exp())).log().mean() - (1 / (1 + n.exp())).log().mean()


def naive_gamma(p, n, gamma):
    top, bottom, k = ((1 + gamma) * p).exp(), ((1 + gamma) * n).exp(), gamma / (1 + gamma)
    printed = -(((top / (1 + top)) ** k).mean() + ((1 / (1 + bottom)) ** k).mean()).log() / gamma
    return 2 * (printed + math.log(2) / gamma)


def naive_infonce(p, n):
    return -(p.exp() / torch.cat([p[:, None], n], 1).exp().mean(1)).log().mean()


def naive_multiclass(logits, labels, gamma):
    r = logits.exp()
    chosen = r[torch.arange(len(r)), labels]
    return (
        -(chosen**gamma / (r ** (1 + gamma)).sum(1) ** (gamma / (1 + gamma))).mean().log() / gamma
    )


NAIVE = {
    "logistic": (logistic, naive_logistic),
    "dv": (donsker_varadhan, lambda p, n: -p.mean() + n.exp().mean().log()),
    "nwj": (nwj, lambda p, n: -p.mean() + (n - 1).exp().mean()),
    "infonce": (infonce, naive_infonce),
} | {
    f"gamma {g}": (partial(gamma_cross_entropy, gamma=g), partial(naive_gamma, gamma=g))
    for g in (1e-4, 0.3, 1, 5, 50)
}
GAMMAS = [0, 1e-30, 1e-8, 1e-3, 1, 50]
seeds = st.integers(0, 2**32 - 1)


def draw(seed, scale=2.0, dtype=torch.float64):
    values = np.random.default_rng(seed).uniform(-scale, scale, (12, 4)).astype(np.float32)
    return torch.tensor(values[:, 0], dtype=dtype), torch.tensor(values[:, 1:], dtype=dtype)


def value_and_gradient(function, *inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    value = function(*inputs)
    gradients = torch.autograd.grad(value, inputs)
    return value.item(), torch.cat([each.flatten() for each in gradients]).double().numpy()


def assert_agree(actual, expected, tolerance):
    assert actual[0] == pytest.approx(expected[0], rel=tolerance, abs=tolerance)
    assert np.abs(actual[1] - expected[1]).max() <= tolerance * (1 + np.abs(expected[1]).max())


@pytest.mark.parametrize("name", NAIVE)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-5)])
@given(seed=seeds)
def test_value_and_gradient_equal_the_naive_formula(name, dtype, tolerance, seed):
    ours, naive = NAIVE[name]
    expected = value_and_gradient(naive, *draw(seed))
    assert_agree(value_and_gradient(ours, *draw(seed, dtype=dtype)), expected, tolerance)


@pytest.mark.parametrize("gamma", [1e-4, 1, 50])
@given(seed=seeds)
def test_multiclass_equals_the_naive_formula(gamma, seed):
    logits, labels = draw(seed)[1], torch.arange(12) % 3
    ours = partial(multiclass_gamma_cross_entropy, labels=labels, gamma=gamma)
    expected = value_and_gradient(partial(naive_multiclass, labels=labels, gamma=gamma), logits)
    assert_agree(value_and_gradient(ours, logits), expected, 1e-10)
    assert_agree(value_and_gradient(ours, logits.float()), expected, 1e-5)


@pytest.mark.parametrize("gamma", GAMMAS[2:])
@pytest.mark.parametrize("shift", [-9e3, 0, 9e3])
def test_huge_logits_equal_arbitrary_precision(gamma, shift):
    positive, negative = draw(0, 1e3 if shift else 1e4, torch.float32)
    positive, negative = positive + shift, negative - shift
    with mpmath.workdps(50):
        g = mpmath.mpf(gamma)
        means = [
            mpmath.fsum((1 + mpmath.exp(-(1 + g) * m)) ** (-g / (1 + g)) for m in side) / len(side)
            for side in (positive.tolist(), (-negative).flatten().tolist())
        ]
        expected = float(-2 / g * mpmath.log(sum(means) / 2))
    assert gamma_cross_entropy(positive, negative, gamma).item() == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    "objective",
    [Objective("gamma", gamma) for gamma in GAMMAS] + [Objective("dv"), Objective("infonce")],
    ids=str,
)
@given(seed=seeds)
def test_float32_holds_for_huge_logits(objective, seed):
    expected = value_and_gradient(objective, *draw(seed, 1e4))
    assert_agree(value_and_gradient(objective, *draw(seed, 1e4, torch.float32)), expected, 1e-4)


@pytest.mark.parametrize("gamma", GAMMAS)
@given(seed=seeds)
def test_multiclass_float32_holds_for_huge_logits(gamma, seed):
    logits = draw(seed, 1e4)[1]
    ours = partial(multiclass_gamma_cross_entropy, labels=torch.arange(12) % 3, gamma=gamma)
    assert_agree(value_and_gradient(ours, logits.float()), value_and_gradient(ours, logits), 1e-4)


def test_nwj_stays_finite_and_pushes_huge_logits_down():
    value, gradient = value_and_gradient(nwj, torch.full((256,), -1e4), torch.full((256,), 1e4))
    assert math.isfinite(value)
    assert np.isfinite(gradient).all()
    assert (gradient[256:] > 0).all()


@pytest.mark.parametrize("gamma", [0, 1e-40, 1e-13, 1e-11, 1e-7, 1e-4, 1e-2])
def test_gamma_meets_the_logistic_objective(gamma):
    logits, labels = draw(0, dtype=torch.float32), torch.arange(12) % 3
    binary = partial(gamma_cross_entropy, gamma=gamma)
    tolerance = 1e-6 + 2 * gamma
    assert_agree(
        value_and_gradient(binary, *logits), value_and_gradient(logistic, *logits), tolerance
    )
    assert_agree(
        value_and_gradient(lambda z: multiclass_gamma_cross_entropy(z, labels, gamma), logits[1]),
        value_and_gradient(lambda z: torch.nn.functional.cross_entropy(z, labels), logits[1]),
        tolerance,
    )


@pytest.mark.parametrize("name", ["logistic", "dv", "nwj", "gamma 1"])
def test_weights_count_like_repeats_and_zero_weights_like_absence(name):
    objective, counts = NAIVE[name][0], torch.tensor([3, 0, 1, 2])
    positive, negative = torch.tensor([[0.3, 1e4, -1, 2], [1, 60, 0.5, -2]], dtype=torch.float64)
    weights = counts.double() / counts.sum()
    weighted = objective(positive, negative, positive_weights=weights, negative_weights=weights)
    repeated = objective(positive.repeat_interleave(counts), negative.repeat_interleave(counts))
    assert weighted.item() == pytest.approx(repeated.item(), rel=1e-12)


def test_all_pairs_give_the_double_sums_of_the_paper():
    scores = torch.tensor(np.random.default_rng(0).normal(size=(5, 5)))
    dv = -scores.trace() / 5 + (scores.exp().sum() / 25).log()
    assert donsker_varadhan(scores.diagonal(), scores).item() == pytest.approx(dv.item())
    nce = (scores.diagonal().exp() / scores.exp().mean(1)).log().mean()
    assert infonce(scores.diagonal(), off_diagonal(scores)).item() == pytest.approx(-nce.item())


@pytest.mark.parametrize("gamma", [-1, math.nan, math.inf])
def test_bad_gamma_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma must be"):
        gamma_cross_entropy(*draw(0), gamma)


@pytest.mark.parametrize("name", ["gamma", "logistic", "dv", "nwj", "infonce"])
def test_float16_logits_give_the_float32_value_and_a_gradient(name):
    generator = torch.Generator().manual_seed(0)
    positive = (torch.randn(1024, generator=generator) + 2).half().requires_grad_()
    negative = (torch.randn(1024, 256, generator=generator) - 2).half()
    loss = Objective(name)(positive, negative)
    torch.testing.assert_close(loss, Objective(name)(positive.float(), negative.float()))
    assert torch.autograd.grad(loss, positive)[0].sum() < -0.01
