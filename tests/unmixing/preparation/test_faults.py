import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.experiments.linear_problems import linear_mixture
from ratiolearn.unmixing.preparation.faults import find_faults, flat_runs
from ratiolearn.unmixing.preparation.signals import with_past


def signals(sources):
    return linear_mixture(sources, "clean", 0).truth.T.astype(np.float32)


@pytest.mark.parametrize("sources", ["10 Gaussian rhythms", "8 Laplace", "5 rhythms and blinks"])
def test_clean_signals_have_hardly_any_faults(sources):
    assert find_faults(signals(sources)).mean() < 0.01


def test_replaced_samples_of_usual_size_are_found_in_smooth_signals():
    rng, spoiled = np.random.default_rng(0), signals("10 Gaussian rhythms")
    is_replaced = rng.random(spoiled.shape[1]) < 0.1
    spoiled[:, is_replaced] = rng.normal(size=(10, is_replaced.sum()))
    found = find_faults(spoiled)
    assert found[is_replaced].mean() > 0.995
    assert found[~is_replaced].mean() < 0.1


def test_a_pause_is_flat_and_a_square_wave_is_not():
    values = signals("8 Laplace").T
    values[500:600] = values[700:703] = 7
    values[900] = 0
    assert np.flatnonzero(flat_runs(values)).tolist() == [*range(500, 600), 900]
    assert not flat_runs(np.sign(np.sin(np.arange(5000)[:, None] / [13, 29]))).any()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.integers(0, 3))
def test_a_past_holds_no_fault_and_no_break(marks, order):
    follows, is_fault = np.transpose(marks)
    expected = [
        t >= order
        and follows[t - order + 1 : t + 1].all()
        and not is_fault[t - order : t + 1].any()
        for t in range(len(marks))
    ]
    assert with_past(follows, is_fault, order).tolist() == expected
