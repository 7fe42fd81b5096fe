"""Auxiliary variables that hold labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn import AuxiliaryICA, ContrastiveSubspace, SegmentICA, datasets, load
from ratiolearn.metrics import mcc
from ratiolearn.unmixing.preparation.categories import coded, find_categories, with_indicators

NUMBERS = np.arange(6000) // 300
NAMES = np.array([f"task {k:02}" for k in NUMBERS])
RNG = np.random.default_rng(0)
SOURCES = RNG.laplace(size=(6000, 3)) * RNG.uniform(0.3, 1, (20, 3))[NUMBERS]
SOURCES += RNG.uniform(-3, 3, (20, 3))[NUMBERS]
X = datasets.random_mixing(3, 1, random_state=0)(SOURCES)


def quick(kind=AuxiliaryICA, **settings):
    return kind(**{"n_layers": 1, "max_steps": 30} | settings)


def test_labels_give_signed_sources_whose_means_vary():
    assert mcc(SOURCES, AuxiliaryICA(n_layers=1).fit_transform(X, NAMES)) > 0.95


def test_every_container_of_labels_gives_the_same_fit():
    expected = quick().fit_transform(X, NAMES)
    for same in (
        NAMES.tolist(),
        NAMES[:, None].astype(bytes),
        pd.Series(NAMES, dtype="string"),
        pd.Categorical(NUMBERS + 10),
        pd.DataFrame({"task": NUMBERS + 10.0}, dtype="category"),
    ):
        assert np.array_equal(quick().fit_transform(X, same), expected)
    in_two = quick().fit([X[:900], X[900:]], [NAMES[:900], NAMES[900:]])
    assert np.array_equal(in_two.transform(X), expected)


@pytest.mark.parametrize("kind", [AuxiliaryICA, ContrastiveSubspace])
def test_a_saved_model_knows_its_labels(kind, tmp_path):
    u = pd.DataFrame({"task": NAMES, "time": np.linspace(0, 1, 6000), "hand": ["L", "R"] * 3000})
    fitted = quick(kind).fit(X, u)
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.context_categories_[1:] == [None, ["L", "R"]]
    assert loaded.score(X[900:], u[900:]) == fitted.score(X[900:], u[900:])
    with pytest.raises(ValueError, match="label 'both' was not seen"):
        loaded.score(X, u.assign(hand="both"))


def test_a_missing_label_is_a_gap_and_a_word_for_nothing_is_a_label():
    labels = NAMES.astype(object)
    labels[:300], labels[300:600], labels[700] = "None", "NA", None
    with pytest.raises(ValueError, match="y contains NaN at row 700"):
        quick().fit(X, labels)
    fitted = quick(ContrastiveSubspace, gaps=True).fit(X, labels)
    assert fitted.context_categories_[0][:2] == ["NA", "None"]
    assert np.flatnonzero(np.isnan(fitted.transform_auxiliary(labels)[:, 0])).tolist() == [700]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["rest"] * 6000, "constant"), (X[:, 0].astype(str), "6,000 different labels.*convert")],
    ids=["one", "all different"],
)
def test_labels_that_say_nothing_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(X, labels)


@given(st.lists(st.text("aB1. é", max_size=2), min_size=1, max_size=12))
def test_two_samples_share_an_indicator_only_if_they_share_a_label(labels):
    labels = np.array(2 * labels, dtype=object)
    categories = find_categories([labels])
    indicators = with_indicators(coded(labels, categories).to_numpy(), categories)
    assert np.array_equal(indicators @ indicators.T, labels[:, None] == labels)


@pytest.mark.parametrize("kind", [SegmentICA, AuxiliaryICA])
@pytest.mark.parametrize("is_solvable", [True, False])
def test_only_a_mixing_that_is_undone_has_reliable_components(kind, is_solvable):
    rng = np.random.default_rng(200)
    if kind is SegmentICA:
        y, sources = NAMES, rng.laplace(size=(6000, 3)) * rng.uniform(0.1, 1, (20, 3))[NUMBERS]
    else:
        y = rng.uniform(-1, 1, (6000, 3))
        sources = rng.laplace(size=(6000, 3)) / 2 + 2 * y
    mixed = datasets.random_mixing(3, 1 if is_solvable else 3, random_state=200)(sources)
    ica = quick(kind, max_steps=None, check_halves=True).fit(mixed, y)
    truth = np.abs(sources) if kind is SegmentICA else sources
    assert (mcc(truth, ica.transform(mixed)) > 0.95) == is_solvable
    assert ica.reliable_.tolist() == [is_solvable] * 3
    assert not quick(kind).fit(mixed, y).reliable_.any()
