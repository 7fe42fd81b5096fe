import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ratiolearn import SegmentICA, datasets
from ratiolearn.metrics import mcc


@pytest.fixture(scope="module")
def X():
    return datasets.segment_sources(10, 100, 2, random_state=0).values


def quick(**settings):
    return SegmentICA(**{"segment_length": 100, "n_layers": 1, "max_steps": 300} | settings)


@pytest.mark.parametrize("law", ["laplace", "mixture"])
def test_recovers_magnitudes_and_finds_outliers_where_tcl_does_worse(law):
    data = datasets.segment_sources(80, 512, 4, contamination=0.1, outliers=law, random_state=0)
    mixing = datasets.random_mixing(4, 2, random_state=0)
    X, clean = mixing(data.values), mixing(data.clean)
    robust, plain = (SegmentICA(n_layers=2, objective=o).fit(X) for o in ("gamma", "logistic"))
    features = robust.transform(clean)
    assert features.min() >= 0
    assert mcc(np.abs(data.clean), features) > 0.95
    assert mcc(np.abs(data.clean), plain.transform(clean)) < mcc(np.abs(data.clean), features)
    assert roc_auc_score(data.is_outlier, robust.outlier_score(X)) > 0.9


def test_labels_of_any_type_equal_cutting_by_length(X):
    expected = quick().fit_transform(X)
    numbers = np.arange(1000) // 100
    for labels in (numbers * 7 - 3, numbers / 2, [f"trial {k}" for k in numbers]):
        assert np.array_equal(quick().fit_transform(X, labels), expected)


@pytest.mark.parametrize(
    ("lengths", "n_segments"), [([949], 9), ([950], 10), ([420, 30, 550], 11)], ids=str
)
def test_a_short_tail_joins_its_neighbour_within_its_recording(X, lengths, n_segments):
    recordings = np.split(X, np.cumsum(lengths))[:-1]
    assert len(quick().fit(recordings).segments_) == n_segments


def test_scoring_needs_the_segments_that_were_fitted(X):
    ica, labels = quick().fit(X), np.arange(1000) // 100
    assert ica.score(X) == ica.score(X, labels) > 0.6 > ica.score(X, np.arange(1000) % 10)
    with pytest.raises(ValueError, match="only the segments"):
        ica.score(X[:500])
    with pytest.raises(ValueError, match="label 10 was not seen"):
        ica.score(X, labels + 1)


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"segment_length": 900}, None, "one segment"),
        ({"objective": "dv"}, None, "objective must be"),
        ({}, np.arange(999), "a row for each sample"),
        ({}, np.full(1000, np.nan), "NaN"),
    ],
)
def test_bad_input_is_refused(X, settings, labels, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(X, labels)
