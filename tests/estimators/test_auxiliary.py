import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from ratiolearn import AuxiliaryICA, datasets
from ratiolearn.metrics import mcc


@pytest.fixture(scope="module")
def drifting():
    rng = np.random.default_rng(0)
    u = rng.integers(0, 5, 1000)
    return rng.laplace(size=(1000, 2)) + u[:, None] * [1, -0.5], u


def quick():
    return AuxiliaryICA(n_layers=1, max_steps=300)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"context": "full", "critic": "learned"},
        {"context": "elementwise", "critic": "learned", "objective": "dv"},
        {"context": "elementwise", "critic": "logcosh", "n_context_layers": 1},
    ],
    ids=str,
)
def test_recovers_the_sources_of_eq_43(settings):
    sources, u = datasets.auxiliary_sources(40_000, 3, 8, signal_variance=1, random_state=0)
    X = datasets.random_mixing(3, 2, random_state=0)(sources)
    assert mcc(sources, AuxiliaryICA(n_layers=2, **settings).fit_transform(X, u)) > 0.97


def test_recovers_signed_sources_whose_variance_follows_time():
    time = np.linspace(0, 1, 40_000)
    loudness = np.exp(np.sin(time[:, None] * [5, 9, 14] + [0, 2, 4]))
    sources = np.random.default_rng(0).laplace(0, loudness)
    X = datasets.random_mixing(3, 2, random_state=0)(sources)
    assert mcc(sources, AuxiliaryICA(n_layers=2, n_init=2).fit_transform(X, time)) > 0.9


def test_the_shape_and_dtype_of_u_change_nothing(drifting):
    X, u = drifting
    expected = quick().fit_transform(X, u)
    for same in (u[:, None], u.astype(np.float32), u.astype(np.uint8), u.tolist()):
        assert np.array_equal(quick().fit_transform(X, same), expected)
    assert np.array_equal(
        quick().fit([X[:400], X[400:]], [u[:400], u[400:]]).transform(X), expected
    )


def test_an_unrelated_u_is_reported(drifting):
    X, u = drifting
    with pytest.warns(ConvergenceWarning, match="no better than chance"):
        quick().fit(X, u[::-1])


@pytest.mark.parametrize(
    ("u", "message"),
    [
        (None, "requires y"),
        (np.ones(1000), "constant"),
        (np.arange(10), "a row for each sample"),
        (np.full(1000, np.inf), "infinity"),
    ],
)
def test_a_bad_u_is_refused(drifting, u, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(drifting[0], u)


@pytest.mark.filterwarnings("error")
def test_a_rare_event_does_not_undo_the_linear_start():
    rng = np.random.default_rng(0)
    u = rng.random(40_000) < 0.02
    sources = rng.laplace(size=(40_000, 3)) * (1 + u[:, None] * [0, 1, 3])
    X = datasets.random_mixing(3, 1, random_state=0)(sources)
    assert mcc(sources, AuxiliaryICA(n_layers=1).fit_transform(X, u)) > 0.98


def test_reordered_columns_of_u_are_refused(drifting):
    X, u = drifting
    frame = pd.DataFrame({"level": u, "trial": np.arange(len(u))})
    with pytest.raises(ValueError, match="has the columns"):
        quick().fit(X, frame).score(X, frame[["trial", "level"]])
