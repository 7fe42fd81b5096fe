import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import FastICA

from ratiolearn import AutoICA, LinearICA, SegmentICA, TemporalICA, clean, datasets
from ratiolearn.metrics import correlations
from ratiolearn.unmixing.preparation.drift import Highpass, drift_share

SOURCES = datasets.autoregressive_sources(6000, 3, random_state=0).values
MIXING = np.random.default_rng(0).normal(size=(3, 3))
X = SOURCES @ MIXING + [5, -300, 0]
TABLE = pd.DataFrame(X, columns=list("abc"))

pytestmark = pytest.mark.filterwarnings(
    "ignore::ratiolearn.unmixing.assessment.findings.FindingWarning"
)


@pytest.fixture(scope="module")
def ica():
    return LinearICA().fit(TABLE)


def first_source(model, X, sources=SOURCES):
    return int(np.abs(correlations(sources, model.transform(X))[0]).argmax())


def share_missed(cleaned, wanted, X):
    """Of what should have been removed, apart from a constant."""
    return np.sqrt(np.var(cleaned - wanted, axis=0).sum() / np.var(X - wanted, axis=0).sum())


@given(st.lists(st.booleans(), min_size=3, max_size=3))
def test_every_way_to_name_components_removes_what_the_inverse_would(ica, mask):
    removed, kept = np.flatnonzero(mask), np.flatnonzero(~np.array(mask))
    expected = ica.inverse_transform(ica.transform(TABLE) * ~np.array(mask))
    ways = [{"exclude": each} for each in (mask, removed, [f"component {k + 1}" for k in removed])]
    for way in ways + [{"keep": kept}] * bool(len(kept)):
        np.testing.assert_allclose(clean(ica, TABLE, **way), expected, atol=1e-9)


def test_other_columns_gaps_and_the_input_itself_are_left_alone(ica):
    table = TABLE[["c", "a", "b"]].assign(note="x").set_axis(np.arange(6000)[::-1])
    table.iloc[7, 1] = np.nan
    before = table.copy()
    pd.testing.assert_frame_equal(clean(ica, table, []), before, check_exact=True)
    cleaned, short = clean(ica, [table, table[:1]], 0)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(short, cleaned[:1])
    pd.testing.assert_series_equal(cleaned.iloc[7], table.iloc[7])
    pd.testing.assert_series_equal(cleaned["note"], table["note"])
    np.testing.assert_allclose(cleaned[list("abc")][8:], clean(ica, TABLE, 0)[8:])


def test_what_a_smaller_model_does_not_describe_stays_in():
    cleaned = clean(LinearICA(2).fit(X), X, [0, 1])
    assert np.linalg.matrix_rank(cleaned - cleaned.mean(axis=0), 1e-6) == 1


@pytest.mark.parametrize("channels", [np.eye(3), np.c_[np.eye(3), [1e3, 0, 1e3]]])
def test_a_linear_contrastive_fit_cleans_also_dependent_channels(channels):
    model = TemporalICA(n_layers=1, max_steps=300).fit(X @ channels)
    cleaned = clean(model, X @ channels, first_source(model, X @ channels))
    assert share_missed(cleaned, SOURCES[:, 1:] @ MIXING[1:] @ channels, X @ channels) < 0.1
    np.testing.assert_allclose(
        cleaned.mean(axis=0), (X @ channels).mean(axis=0), atol=0.1, rtol=1e-3
    )


def test_a_fit_of_magnitudes_removes_the_signed_source():
    data = datasets.segment_sources(40, 150, n_sources=3, random_state=0)
    mixed = data.values @ MIXING
    model = SegmentICA(n_layers=1, max_steps=500).fit(mixed, data.labels)
    cleaned = clean(model, mixed, first_source(model, mixed, np.abs(data.values)))
    assert share_missed(cleaned, data.values[:, 1:] @ MIXING[1:], mixed) < 0.15


@pytest.mark.parametrize("model", [AutoICA(), TemporalICA(n_layers=2, max_steps=2000)])
def test_a_nonlinear_model_cleans_better_than_a_linear_one_can(model):
    mixing = datasets.random_mixing(3, 2, random_state=0)
    mixed, wanted = mixing(SOURCES), mixing(SOURCES * [0, 1, 1])
    ours, linear = (
        share_missed(clean(fit, mixed, first_source(fit, mixed)), wanted, mixed)
        for fit in (model.fit(mixed), LinearICA().fit(mixed))
    )
    assert ours < min(0.2, linear / 2)
    assert np.array_equal(clean(model, mixed, []), mixed)
    moved, plain = (clean(model, mixed + shift, 0) - shift for shift in (1000, 0))
    assert share_missed(moved, plain, mixed) < 0.2
    with pytest.raises(ValueError, match="column 2 went flat or noisy"):
        clean(model, mixed * [1, 0, 1], 0)


def test_a_poor_inverse_is_refused():
    model = TemporalICA(1, n_layers=2, max_steps=50).fit(X)
    with pytest.raises(ValueError, match=r"cannot be undone.* by [4-9]\d%"):
        clean(model, X, 0)
    with pytest.raises(ValueError, match="takes 500 samples"):
        clean(model, X[:100], 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"exclude": 3}, "count from 0"),
        ({"exclude": -1}, "count from 0"),
        ({"exclude": "component 0"}, "count from 1 to 3"),
        ({"exclude": 1.0}, "neither"),
        ({"exclude": [True, False]}, "each of the 3"),
        ({"exclude": "blink"}, "kinds are blinks, eye-movement"),
        ({"keep": "blinks"}, "No component is marked as blinks"),
        ({"exclude": 0, "sample_rate": 0}, "positive number of hertz"),
        ({"exclude": 0, "keep": 1}, "not both"),
        ({"keep": []}, "at least one"),
        ({"X": TABLE[["a", "b"]]}, "lacks the model's channel.* c"),
        ({"model": FastICA()}, "ratiolearn's ICA"),
    ],
)
def test_a_mistake_is_named(ica, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        clean(**{"model": ica, "X": TABLE} | arguments)


def test_marks_name_what_to_keep_until_the_model_is_fitted_again():
    model = LinearICA().fit(X)
    model.artefacts_ = {"blinks": [2]}
    assert np.array_equal(clean(model, X, keep="blinks"), clean(model, X, keep=2))
    assert not hasattr(model.fit(X), "artefacts_")


def test_the_highpass_removes_drift_but_keeps_levels_spikes_and_gaps():
    times = np.arange(4000)[:, None] / 100
    fast = np.sin(2 * np.pi * times * [10, 17])
    values = fast + 50 + 5 * np.sin(times / 3)
    assert drift_share(fast, 100) < 0.01 < 0.9 < drift_share(values, 100)
    values[2000:] += 1000
    values[2000, 0], values[3000, 1] = np.nan, 1e30
    filtered = Highpass(1, 100, np.array([7.0, 8.0]))(values)
    assert np.flatnonzero(np.isnan(filtered).any(axis=1)).tolist() == [2000]
    assert filtered[3000, 1] == pytest.approx(1e30)
    assert np.abs(filtered - fast - [7, 8])[np.r_[:2000, 2001:2700, 3300:4000]].max() < 0.3
