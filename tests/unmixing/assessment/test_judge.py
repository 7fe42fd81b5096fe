"""The judge's measures, on sources whose right values are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from ratiolearn.book.experiments.clue_problems import by_segment, coupled
from ratiolearn.unmixing.assessment.judge import judge, lead
from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.preparation.judged_blocks import judged_blocks
from ratiolearn.unmixing.preparation.signals import MarkedSignals

N, RHO = 12_000, 0.9
GAUSSIAN_ENTROPY = np.log(2 * np.pi * np.e) / 2
rng = np.random.default_rng(0)
LAPLACE, GAUSSIAN = (
    lfilter([1], [1, -RHO], law(size=(N, 3)), axis=0) for law in (rng.laplace, rng.normal)
)
TURN = np.array([[1, 1, 0], [1, -1, 0], [0, 0, 2**0.5]]) / 2**0.5


def judged(values, matrix=None, **options):
    marked = MarkedSignals(values.T.astype(np.float32), np.arange(N) > 0, np.zeros(N, bool))
    matrix = np.eye(3) if matrix is None else matrix
    return judge((LinearUnmixing.square(np.zeros(3), matrix),), judged_blocks(marked), **options)


@pytest.mark.parametrize("scale", [1, 100])
def test_the_measures_are_those_of_the_law_at_any_scale(scale):
    evidence = judged(GAUSSIAN, scale * np.eye(3))
    assert len(evidence.likelihood) == pytest.approx(N / 5, rel=0.02)
    assert evidence.likelihood.mean() == pytest.approx(-GAUSSIAN_ENTROPY, abs=0.03)
    assert evidence.memory == pytest.approx(-np.log(1 - RHO**2) / 2, abs=0.05)
    assert max(evidence.redundancy, *evidence.dynamics.shape, *evidence.dynamics.change) < 0.01
    assert evidence.dependence.is_negligible


def test_the_sources_lead_their_mixtures_and_not_the_other_way():
    right, wrong = judged(LAPLACE), judged(LAPLACE, TURN)
    assert lead(right, wrong) > 0.015 > 0 > lead(wrong, right)


def test_a_lead_is_the_mean_gain_less_two_standard_errors_of_whole_stretches():
    gains = np.repeat([1.0, 3.0] * 10, 50)
    ours, theirs = (SimpleNamespace(likelihood=each) for each in (gains, 0 * gains))
    assert lead(ours, theirs) == pytest.approx(2 - 2 / 19**0.5)


def test_copies_are_redundant_and_a_map_without_an_inverse_has_no_likelihood():
    assert judged(LAPLACE, np.array([[1, 0, 0], [1, 0.1, 0], [0, 0, 1]])).redundancy > 0.5
    blocks = judged_blocks(MarkedSignals(LAPLACE.T, np.arange(N) > 0, np.zeros(N, bool)))
    assert judge((np.abs,), blocks).likelihood is None


@pytest.mark.parametrize("reach", [0, 3])
def test_it_knows_sources_whose_level_and_loudness_change(reach):
    sources = by_segment(3, reach)(np.random.default_rng(1), N)
    right, wrong = judged(sources), judged(sources, TURN)
    assert right.dynamics.change.mean() > 0.1
    assert right.dynamics.outlier_share < 0.02
    assert lead(right, wrong) > 0.03


def test_it_knows_coupled_sources():
    sources = coupled(3, 1)(np.random.default_rng(1), N)
    apart, together = judged(sources), judged(sources, is_coupled=True)
    assert together.dependence.is_negligible
    assert apart.dependence.by_lag.mean() > 0.05
    assert lead(together, apart) > 0.05
    assert lead(together, judged(sources, TURN, is_coupled=True)) > 0.005


def test_outliers_are_counted_and_do_not_hide_the_memory():
    spoiled = np.where(
        np.arange(N)[:, None] // 20 % 10 == 0, 20 * rng.normal(size=(N, 3)), GAUSSIAN
    )
    evidence = judged(spoiled)
    assert 0.09 < evidence.dynamics.outlier_share < 0.14
    assert evidence.memory == pytest.approx(judged(GAUSSIAN).memory, abs=0.1)


@pytest.mark.parametrize(
    ("cause", "weight", "lag"),
    [
        ("by_lag", 0.7, 9),
        ("by_time", np.linspace(-1, 1, N), 0),
        ("by_state", np.tanh(LAPLACE[:, 2] / 3), 0),
    ],
)
def test_each_kind_of_dependence_is_told_from_the_others(cause, weight, lag):
    mixed = LAPLACE.copy()
    mixed[:, 0] += weight * np.roll(LAPLACE[:, 1], lag)
    dependence = judged(mixed).dependence
    shares = {name: getattr(dependence, name)[0] for name in ("by_lag", "by_time", "by_state")}
    assert shares.pop(cause) > 0.06 > 2 * max(shares.values())
    assert not dependence.is_negligible
