import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from ratiolearn import AutoICA, LinearICA, load
from ratiolearn.book.experiments import smooth_problems as problems
from ratiolearn.book.experiments.smooth_problems import (
    HOPELESS,
    Kind,
    autoregressions,
    layers,
    mixture,
)
from ratiolearn.unmixing.assessment.findings import DoubtfulFitWarning
from ratiolearn.unmixing.search import fitter

pytestmark = pytest.mark.filterwarnings(
    "ignore::ratiolearn.unmixing.assessment.findings.FindingWarning"
)
SMOOTH = Kind(autoregressions(3, 0.97), layers(2), 6_000)


def kinds(estimator):
    return {finding.kind for finding in estimator.findings_}


@pytest.fixture(scope="module")
def task():
    return mixture(SMOOTH, 0)


@pytest.fixture(scope="module")
def flow(task):
    return AutoICA().fit(task.X)


def test_a_flow_recovers_smooth_sources_that_the_linear_fit_does_not(task, flow):
    assert task.recovery(flow) > 0.99 > 0.95 > task.recovery(LinearICA().fit(task.X))
    assert flow.reliable_.all()
    assert {"all_reliable", "nonlinear_chosen"} <= kinds(flow)
    winner = flow.candidates_.query("chosen")
    assert "flow" in winner["candidate"].item()
    assert winner["held_out_likelihood"].item() > flow.candidates_["held_out_likelihood"][0] + 0.1
    with pytest.raises(ValueError, match="nonlinear"):
        flow.to_mne(None)


@settings(max_examples=20)
@given(seed=st.integers(0, 2**31), size=st.floats(1e-3, 1e3))
def test_a_flows_inverse_is_exact_far_from_the_data_too(flow, seed, size):
    X = size * np.random.default_rng(seed).normal(size=(20, 3))
    np.testing.assert_allclose(
        flow.inverse_transform(flow.transform(X)), X, 1e-5, 1e-6 * (1 + size)
    )


def test_it_keeps_what_programs_use_of_the_other_estimators(task, flow):
    spoiled = task.test.copy()
    spoiled[500] = task.test[5_000]
    assert flow.outlier_score(spoiled)[500] > np.quantile(flow.outlier_score(task.test), 0.99)
    assert flow.score(task.test) == pytest.approx(flow.held_out_score_, abs=0.03)
    assert flow.score(np.random.default_rng(0).permutation(task.test)) < 0.55 < flow.held_out_score_
    assert flow.stability_.min() > 0.95


def test_it_is_saved_whole_and_its_winner_can_be_fitted_again(task, flow, tmp_path):
    flow.save(tmp_path / "model")
    after = load(tmp_path / "model")
    np.testing.assert_array_equal(after.transform(task.test), flow.transform(task.test))
    assert after.candidates_.equals(flow.candidates_)
    assert after.findings_ == flow.findings_
    other = mixture(SMOOTH, 1)
    assert other.recovery(clone(after.best_).fit(other.X)) > 0.98


def test_the_result_does_not_depend_on_the_cores(task, flow, monkeypatch):
    other_count = 1 if fitter.cpu_count() > 1 else 3
    monkeypatch.setattr(fitter, "cpu_count", lambda: other_count)
    np.testing.assert_array_equal(AutoICA().fit(task.X).transform(task.X), flow.transform(task.X))


def test_a_linear_mixture_comes_out_linear_with_nothing_else_tried():
    task = mixture(Kind(problems.rhythms(4), layers(1), 10_000), 0)
    auto = AutoICA().fit(task.X)
    assert isinstance(auto.best_, LinearICA)
    assert len(auto.candidates_) == 1
    assert task.recovery(auto) > 0.99
    assert auto.reliable_.all()
    assert auto.inverse_error_ < 1e-6


def test_bursts_gaps_and_several_recordings_do_no_harm():
    task = mixture(SMOOTH, 2, has_bursts=True)
    task.X[100:130] = np.nan
    auto = AutoICA(gaps=True).fit(np.array_split(task.X, 3))
    assert task.recovery(auto) > 0.98
    assert np.isnan(auto.transform(task.X)).any(axis=1).sum() == 30


def test_the_noise_of_spare_sensors_is_counted_and_dropped():
    sensors = problems.noisy_sensors(layers(1), 8, 0)
    task = mixture(Kind(autoregressions(3, 0.9), sensors, 10_000), 0)
    auto = AutoICA().fit(task.X)
    assert auto.n_components_ == 3
    assert "noise_dropped" in kinds(auto)
    assert task.recovery(auto) > 0.98
    assert 0.03 < auto.inverse_error_ < 0.15


def test_a_nonlinear_mixture_on_noisy_sensors_goes_to_the_contrast():
    """A flow from the principal components has more memory here, but recovers under 0.8."""
    task = mixture(problems.OTHERS["6 sources on 24 noisy channels, 2 layers, bent"], 2)
    auto = AutoICA(random_state=2).fit(task.X)
    assert auto.n_components_ == 6
    assert task.recovery(auto) > 0.87


@pytest.mark.parametrize("seed", [10, 13])
def test_a_square_wave_is_told_from_a_sawtooth_by_its_jumps(seed):
    task = mixture(Kind(problems.waves, layers(2), 10_000), seed)
    assert task.recovery(AutoICA(random_state=seed).fit(task.X)) > 0.98


def test_a_contrast_that_only_mixes_does_not_replace_a_right_flow():
    def switches(rng, n):
        levels = np.cumsum(rng.random((n, 4)) < 0.02, axis=0) % 2 + 0.1 * rng.normal(size=(n, 4))
        return problems.lfilter([1], [1, -0.7], levels, axis=0)

    task = mixture(Kind(switches, problems.saturating, 15_000), 1)
    assert task.recovery(AutoICA().fit(task.X)) > 0.98


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Gaussian, one spectrum, linear", "halves_disagree"),
        ("7 rhythms on 4 channels", "dependence_left"),
        ("Rhythms with delays", "dependence_left"),
        ("A mixing that changes often", "dependence_left"),
    ],
)
def test_no_wrong_component_of_a_hopeless_problem_is_marked(name, cause):
    task = mixture(HOPELESS[name], 0)
    ica = LinearICA().fit(task.X)
    nearest = np.abs(np.corrcoef(ica.transform(task.test).T, task.truth.T)[:4, 4:]).max(axis=1)
    assert nearest.min() < 0.9
    assert np.all(nearest[ica.reliable_] > 0.9)
    assert cause in kinds(ica)


def test_spare_sources_with_one_spectrum_show_in_the_sizes_of_the_innovations():
    kind = Kind(autoregressions(6, 0.9), problems.too_few_sensors(layers(1), 3), 20_000)
    ica = LinearICA().fit(mixture(kind, 1).X)
    assert ica.stability_.min() > 0.95
    assert not ica.reliable_.any()
    assert any("more sources than channels" in str(finding) for finding in ica.findings_)


@pytest.mark.parametrize("n_samples", [40, 300])
def test_too_little_data_is_warned_of(task, n_samples):
    with pytest.warns(DoubtfulFitWarning):
        auto = AutoICA().fit(task.X[:n_samples])
    assert not auto.reliable_.any()
    assert auto.candidates_["chosen"].sum() == 1


def test_a_spent_budget_keeps_the_linear_fit_and_says_so(task):
    auto = AutoICA(max_time=1e-3).fit(task.X)
    assert auto.n_layers == 1
    assert "out_of_time" in kinds(auto)


def test_a_fit_whose_check_runs_out_of_time_marks_nothing(task, monkeypatch):
    stability = fitter.Fitter.stability

    def late(self, candidate):
        self.deadline = 0
        return stability(self, candidate)

    monkeypatch.setattr(fitter.Fitter, "stability", late)
    auto = AutoICA().fit(task.X)
    assert task.recovery(auto) > 0.99
    assert not auto.reliable_.any()
    assert "halves_unfinished" in kinds(auto)


@pytest.mark.parametrize("budget", [0, -1, np.nan, "soon"])
def test_a_budget_that_is_no_time_is_refused(task, budget):
    with pytest.raises(ValueError, match="max_time"):
        AutoICA(max_time=budget).fit(task.X)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X * [1e-12, 1, 1e9] + [0, 1e6, 0],
        lambda X: np.c_[X, X[:, 0] - X[:, 1], np.ones(len(X))],
        lambda X: np.round(3000 * X / X.std()).astype(np.int16),
    ],
    ids=["units", "repeated and constant channels", "integers"],
)
def test_the_form_of_the_channels_does_not_matter(task, spoil):
    X, test = np.split(spoil(np.vstack([task.X, task.test])), [len(task.X)])
    assert problems.Mixture(X, test, task.truth).recovery(AutoICA().fit(X)) > 0.99
