import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader, TensorDataset

from ratiolearn import (
    AutoICA,
    AuxiliaryICA,
    ContrastiveSubspace,
    LinearICA,
    SegmentICA,
    TemporalICA,
    datasets,
    mutual_information,
)
from ratiolearn.metrics import mcc
from ratiolearn.unmixing.preparation.samples import Samples
from ratiolearn.unmixing.preparation.whitening import gamma_whitening

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SOURCES = datasets.autoregressive_sources(3000, 3, random_state=0).values
X = datasets.random_mixing(3, 1, random_state=0)(SOURCES)


def quick(kind=TemporalICA, **settings):
    return kind(**{"n_layers": 1, "max_steps": 30} | settings)


@pytest.mark.parametrize(
    "given_as",
    [
        lambda values: values.astype(np.int16),
        lambda values: (values + 2000).astype(">u2"),
        lambda values: torch.tensor(values, requires_grad=True),
        lambda values: torch.tensor(values, dtype=torch.bfloat16),
        lambda values: pd.DataFrame(values).astype("Int64"),
        lambda values: values.tolist(),
        lambda values: list(torch.tensor(values, requires_grad=True)),
    ],
)
def test_any_numeric_container_gives_the_same_components(given_as):
    values = (20 * X).round()
    data = given_as(values)
    np.testing.assert_allclose(
        quick().fit_transform(data), quick().fit_transform(values), atol=0.01
    )


@pytest.mark.parametrize("rescaled", [X * 1e-12, X * 1e6 + 1e12, X * [1e-12, 1, 1e6]])
def test_units_do_not_matter(rescaled):
    np.testing.assert_allclose(quick().fit_transform(rescaled), quick().fit_transform(X), atol=0.01)


def test_a_list_of_frames_gives_a_list_of_frames_with_their_index():
    frames = [pd.DataFrame(X[rows], rows, ["a", "b", "c"]) for rows in np.split(np.arange(3000), 2)]
    first, second = quick().set_output(transform="pandas").fit_transform(frames)
    assert list(first.columns) == ["temporalica0", "temporalica1", "temporalica2"]
    assert second.index[0] == 1500


def test_a_missing_value_is_reported_with_its_place():
    frame = pd.DataFrame(X, columns=["a", "b", "c"], copy=True)
    frame.iloc[[17, 40], 1] = np.inf
    with pytest.raises(ValueError, match=r"Recording 1: X contains infinity at row 17, column 'b'"):
        quick().fit([frame[50:], frame])
    with pytest.raises(ValueError, match=r"y contains NaN at row 5, column 0.*gaps=True"):
        quick(AuxiliaryICA).fit(X, np.where(np.arange(3000) == 5, np.nan, X[:, 0]))


def test_gaps_are_the_same_as_separate_recordings():
    holed = X.copy()
    holed[1000:1010, 1], holed[2000] = np.nan, np.inf
    ica, pieces = quick(gaps=True, lags=2).fit(holed), [X[:1000], X[1010:2000], X[2001:]]
    expected = quick(lags=2).fit(pieces)
    assert ica.n_pairs_ == 3000 - 11 - 3 * 2
    is_gap = ~np.isfinite(holed).all(axis=1)
    for method in "transform", "outlier_score":
        found = getattr(ica, method)(holed)
        np.testing.assert_array_equal(
            found[~is_gap], np.concatenate(getattr(expected, method)(pieces))
        )
        assert np.isnan(found[is_gap]).all()


@pytest.mark.parametrize("kind", [SegmentICA, AuxiliaryICA, ContrastiveSubspace])
def test_a_gap_may_be_in_either_argument(kind):
    holed, y = X.copy(), np.arange(3000) // 500 * 1.0
    holed[3, 0] = y[700] = np.nan
    fitted = quick(kind, gaps=True).fit(holed, y)
    assert np.flatnonzero(np.isnan(fitted.outlier_score(holed, y))).tolist() == [3, 700]
    kept = np.delete(np.arange(3000), [3, 700])
    np.testing.assert_array_equal(
        fitted.transform(X), quick(kind).fit(X[kept], y[kept]).transform(X)
    )


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=4))
def test_stretches_end_at_every_gap_and_every_recording(recordings):
    kept = np.concatenate(recordings)
    samples = Samples(np.zeros((kept.sum(), 1)), None, [len(each) for each in recordings], kept)
    text = " ".join("".join("x" if row else " " for row in each) for each in recordings)
    assert samples.stretches == [len(word) for word in text.split()]


def test_a_time_or_text_column_is_not_unmixed_in_silence():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.warns(UserWarning, match="Column clock looks like a time column"):
        quick().fit(frame.assign(clock=np.arange(3000) / 128))
    with pytest.warns(UserWarning, match="Column eyes looks like a label column"):
        quick().fit(frame.assign(eyes=np.arange(3000) // 400 % 2))
    with pytest.raises(ValueError, match=r"\['note'\] do not hold numbers"):
        quick().fit(frame.assign(note="fine"))


@pytest.mark.parametrize(
    "rounded",
    [
        lambda values: values.round(2),
        lambda values: (values / 0.195).round() * 0.195,
        np.vectorize(lambda value: float(f"{value:.4g}")),
    ],
)
def test_an_average_reference_is_seen_through_rounding(rounded):
    four = np.c_[X, X @ [0.3, -1, 0.5]] * 20
    referenced = rounded(four - four.mean(axis=1, keepdims=True))
    with pytest.warns(UserWarning, match="4 channels have rank 3"):
        assert mcc(SOURCES, quick(max_steps=300).fit_transform(referenced)) > 0.97
    faint = np.random.default_rng(0).normal(size=(3000, 1)) * 0.3
    assert (
        len(gamma_whitening(rounded(four - four.mean(axis=1, keepdims=True) + faint)).matrix) == 4
    )


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((64, 20_000), "64 sample.* 20,000 channels.*transposed"),
        ((10**8, 64), "limit is 2,000,000,000 values"),
        ((3, 30), "3 sample.* 30 channels.*transposed"),
    ],
)
def test_a_wrong_shape_is_refused_before_memory_is_taken(shape, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(np.broadcast_to(np.int8(1), shape))


def test_a_tensor_that_requires_grad_is_taken_wherever_an_array_is():
    x, u = (
        torch.tensor(part[:200], requires_grad=True) for part in (X, SOURCES[:, 0] + X[::-1, 0])
    )
    arrays = x.detach().numpy(), u.detach().numpy()
    assert mutual_information(x, u, max_steps=2) == mutual_information(*arrays, max_steps=2)
    assert mcc(x, 2 * x) == pytest.approx(1)
    subspace = quick(ContrastiveSubspace, n_components=1).fit(x, u)
    assert subspace.score(x, u) == subspace.score(*arrays)
    linear = LinearICA().fit(x)
    components = torch.tensor(linear.transform(x), requires_grad=True)
    np.testing.assert_allclose(linear.inverse_transform(components), arrays[0], atol=1e-9)


@pytest.mark.parametrize(
    "batches",
    [DataLoader(X, 100), TensorDataset(torch.tensor(X)), iter(X)],
    ids=lambda b: type(b).__name__,
)
def test_batches_are_refused_with_what_to_pass_instead(batches):
    kinds = LinearICA, AutoICA, TemporalICA, SegmentICA, AuxiliaryICA, ContrastiveSubspace
    for call in *(kind().fit for kind in kinds), mutual_information:
        with pytest.raises(
            TypeError, match=f"{type(batches).__name__} cannot.*one array or tensor"
        ):
            call(batches, X[:, 0])
    with pytest.raises(TypeError, match="one array or tensor"):
        AuxiliaryICA().fit(X, batches)
