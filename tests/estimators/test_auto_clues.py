"""AutoICA on sources that are known by something other than their own memory."""

import mne
import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from ratiolearn import AutoICA, LinearICA, load
from ratiolearn.book.experiments import clue_problems as clues
from ratiolearn.book.experiments.smooth_problems import (
    Kind,
    autoregressions,
    layers,
    mixture,
    rhythms,
    saturating,
)
from ratiolearn.estimators.planned import fitter_for
from ratiolearn.unmixing.preparation.samples import Samples

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FIELD = Kind(clues.wandering(2, 40), clues.tuned_cells(30, 0.6, 1.0), 3_000)


def kinds(estimator):
    return {finding.kind for finding in estimator.findings_}


def saved_and_loaded(auto, tmp_path):
    auto.save(tmp_path / "model")
    return load(tmp_path / "model")


@pytest.mark.parametrize(
    ("kind", "clue"),
    [
        (Kind(clues.by_segment(3, length=200), layers(2), 8_000), "change"),
        (Kind(clues.by_hidden_state(3), layers(2), 8_000), "change"),
        (Kind(clues.coupled(4, 2), layers(1), 8_000), "coupling"),
    ],
)
def test_it_finds_the_sources_and_names_the_clue(kind, clue, tmp_path):
    task = mixture(kind, 0)
    auto = saved_and_loaded(AutoICA().fit(task.X), tmp_path)
    assert task.recovery(auto) > 0.98 > task.recovery(LinearICA(check_halves=False).fit(task.X))
    assert f"clue_{clue}" in kinds(auto)
    assert auto.is_linear == (clue == "coupling")
    np.testing.assert_allclose(
        auto.inverse_transform(auto.transform(task.test)), task.test, atol=1e-5
    )


def test_slow_causes_are_found_behind_counts_and_are_not_called_sources(tmp_path):
    task = mixture(FIELD, 0)
    silent = np.c_[task.X, np.zeros(len(task.X))]
    with pytest.warns(UserWarning, match="rank 30"):
        auto = saved_and_loaded(AutoICA(gaps=True).fit(silent), tmp_path)
    test = np.c_[task.test, np.zeros(len(task.test))]
    components = auto.transform(test)
    assert LinearRegression().fit(components, task.truth).score(components, task.truth) > 0.8
    assert auto.n_components_ <= 3
    assert "clue_slowness" in kinds(auto)
    assert not auto.reliable_.any()
    assert clone(auto.best_).plan == auto.best_.plan

    test[100] = np.nan
    np.testing.assert_allclose(auto.transform(test)[101:], auto.transform(test[101:]))


@pytest.mark.parametrize(
    ("kind", "has_bursts", "is_noisy"),
    [
        (FIELD, False, True),
        (Kind(autoregressions(12, 0.95), saturating, 6_000), True, False),
        (Kind(clues.by_hidden_state(12), layers(2), 6_000), False, False),
    ],
)
def test_only_noisy_channels_are_pooled(kind, has_bursts, is_noisy):
    X = mixture(kind, 0, has_bursts).X
    fitter = fitter_for(Samples(X, None, [len(X)], np.ones(len(X), bool)), 0, "cpu")[0]
    fitter.look_for_causes(None)
    assert bool(fitter.horizon) == is_noisy


def test_many_sources_in_uncorrelated_channels_are_not_taken_for_a_few_causes():
    def turned(rng, d):
        return lambda sources: sources @ ortho_group.rvs(d, random_state=0)

    task = mixture(Kind(rhythms(12), turned, 6_000), 0)
    assert task.recovery(auto := AutoICA().fit(task.X)) > 0.99
    assert auto.n_components_ == 12


def test_an_eeg_goes_to_the_linear_fit_at_once():
    X = mixture(Kind(autoregressions(3, 0.9), layers(2), 3_000), 0).X
    raw = mne.io.RawArray(1e-5 * X.T, mne.create_info(3, 100, "eeg"), verbose="error")
    auto = AutoICA().fit(raw)
    assert auto.candidates_["candidate"].tolist() == ["linear ICA"]
    assert "linear_sensors" in kinds(auto)
