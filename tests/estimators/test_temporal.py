import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

from ratiolearn import TemporalICA, datasets
from ratiolearn.metrics import correlations, match_components, mcc
from ratiolearn.training import DivergenceError, Recipe


def mixture(n=20_000, d=4, n_layers=2, seed=0, **settings):
    """Training data, clean test data and the test sources."""
    mixing = datasets.random_mixing(d, n_layers, random_state=seed)
    sources = datasets.autoregressive_sources(n, d, random_state=seed, **settings).values
    test = datasets.autoregressive_sources(5000, d, random_state=seed + 1000).values
    return mixing(sources), mixing(test), test


def quick(**settings):
    return TemporalICA(**{"n_layers": 2, "max_steps": 300} | settings)


@pytest.fixture(scope="module")
def X():
    return mixture(3000, 3)[0]


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("objective", ["gamma", "logistic", "dv"])
def test_recovers_a_nonlinear_mixture_that_a_linear_fit_cannot(objective):
    X, test, sources = mixture()
    deep, linear = (TemporalICA(n_layers=n, objective=objective).fit(X) for n in (2, 1))
    assert mcc(sources, deep.transform(test)) > 0.97
    assert mcc(sources, linear.transform(test)) < 0.93
    assert deep.score(test) > linear.score(test) > 0.6
    assert deep.loss_curve_[-1] < deep.loss_curve_[1]


@pytest.mark.parametrize("objective", ["nwj", "infonce"])
def test_the_torch_engine_learns_with_the_other_bounds(objective):
    X, test, sources = mixture(d=2)
    ica = TemporalICA(n_layers=2, objective=objective, max_steps=1200).fit(X)
    assert ica.engine_ == "torch"
    assert mcc(sources, ica.transform(test)) > 0.97


def test_gamma_survives_the_outliers_that_break_the_logistic_objective():
    X, test, sources = mixture(50_000, 6, contamination=0.3)
    robust, plain = (TemporalICA(n_layers=2, objective=o).fit(X) for o in ("gamma", "logistic"))
    assert mcc(sources, robust.transform(test)) > 0.96
    assert mcc(sources, plain.transform(test)) < 0.85


@pytest.mark.parametrize("seed", [10, 11, 12])
def test_bursty_sources_are_not_folded_into_magnitudes(seed):
    sources = datasets.bursty_sources(56_000, random_state=seed)
    mixing = datasets.random_mixing(3, 2, random_state=seed)
    noisy = datasets.replace_with_noise(sources, 0.1, scale=4, random_state=seed).values
    components = TemporalICA(n_layers=2).fit(mixing(noisy)).transform(mixing(sources))
    assert np.abs(match_components(sources, components).correlations).min() > 0.88


def test_the_critic_models_loudness_only_for_bursts():
    assert quick(max_steps=1).fit(datasets.load_speech().tracks).critic_ == "loudness"
    for engine in ("fused", "torch"):
        steady = quick(max_steps=100, engine=engine).fit(mixture(contamination=0.3)[0])
        assert steady.critic_ == "student"
        assert not steady.model_.critic.context_lines[1:].any()


def test_smooth_signals_give_the_same_true_sources_for_any_seed_and_despite_spikes():
    sources = datasets.autoregressive_sources(15_000, 12, rho=0.98, random_state=0).values
    X = datasets.random_mixing(12, 1, random_state=0)(sources)
    spiked = X.copy()
    spiked[[900, 7000], [2, 5]] = 1e5, 1e30
    for seed, data in enumerate([X, spiked]):
        components = TemporalICA(n_layers=1, random_state=seed).fit(data).transform(X)
        assert mcc(sources, components) > 0.98
        np.testing.assert_allclose(components.std(axis=0), 1, atol=0.01)


@pytest.mark.filterwarnings("ignore:The fit has collapsed")
def test_a_nonlinear_fit_says_when_the_pairs_are_too_easy():
    sources = datasets.autoregressive_sources(15_000, 12, rho=0.995, random_state=0).values
    with pytest.warns(ConvergenceWarning, match="too easy"):
        TemporalICA(n_layers=2, max_steps=2000).fit(sources)


@pytest.mark.filterwarnings("ignore:The fit has collapsed")
def test_a_longer_lag_finds_sources_that_lag_one_cannot_see():
    sources = datasets.autoregressive_sources(12_000, 3, random_state=0).values
    interleaved = sources.reshape(2, 6000, 3).swapaxes(0, 1).reshape(-1, 3)
    X = datasets.random_mixing(3, 2, random_state=0)(interleaved)
    assert mcc(interleaved, TemporalICA(n_layers=2, lags=2).fit_transform(X)) > 0.95
    with pytest.warns(ConvergenceWarning, match="no better than chance"):
        quick(lags=[1]).fit(X)


def test_fewer_components_are_the_predictable_sources():
    sources = datasets.autoregressive_sources(30_000, 2, random_state=0).values
    noise = np.random.default_rng(0).normal(0, 0.7, (30_000, 3))
    X = datasets.random_mixing(5, 2, random_state=0)(np.c_[sources, noise])
    assert mcc(sources, TemporalICA(2, n_layers=2).fit_transform(X)) > 0.95


def test_outputs_are_standard_and_in_the_same_order_and_sign_for_any_seed():
    X = mixture()[0]
    first, second = (TemporalICA(n_layers=2, random_state=s).fit_transform(X) for s in (0, 1))
    np.testing.assert_allclose(first.std(axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(first.mean(axis=0), 0, atol=1e-6)
    assert np.diag(correlations(first, second)).min() > 0.95


def test_outlier_score_finds_replaced_samples():
    sources, is_outlier = datasets.replaced_autoregressive_sources(
        20_000, 6, contamination=0.1, random_state=0
    )
    X = datasets.random_mixing(6, 2, random_state=0)(sources)
    assert roc_auc_score(is_outlier, TemporalICA(n_layers=2).fit(X).outlier_score(X)) > 0.9


def test_restarts_keep_the_best_and_agree_on_real_sources():
    X = mixture()[0]
    fits = [TemporalICA(n_layers=2, max_steps=3000, n_init=n).fit(X) for n in (1, 2, 6)]
    one, two, six = (fit.held_out_curve_[-1, 1] for fit in fits)
    assert six <= two <= one
    assert six < one
    assert fits[2].stability_.min() > 0.9
    assert np.isnan(fits[0].stability_).all()


def test_an_overfitted_run_falls_back_on_an_earlier_state():
    X = mixture(1500, 6, 1)[0]
    ica = TemporalICA(width=48, recipe=Recipe(4000)).fit(X)
    assert ica.n_steps_ < 2000
    assert dict(ica.held_out_curve_)[ica.n_steps_] < ica.held_out_curve_[-1, 1]


@pytest.mark.parametrize("settings", [{}, {"engine": "torch"}, {"n_init": 2}], ids=str)
def test_a_seed_fixes_the_result_and_global_state_is_left_alone(X, settings):
    def state():
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002
        return pickle.dumps(generators), torch.get_num_threads(), threadpool_info()

    quick(max_steps=60, **settings).fit(X)  # loads the libraries that threadpool_info lists
    before = state()
    fits = [quick(max_steps=60, random_state=s, **settings).fit_transform(X) for s in (3, 3, 4)]
    assert state() == before
    assert np.array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


def test_a_users_encoder_is_copied_trained_and_seeded(X):
    layers = torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.1)
    encoder = torch.nn.Sequential(*layers, torch.nn.Linear(8, 3))
    start, state = encoder[0].weight.clone(), torch.get_rng_state()
    first, second = (quick(encoder=encoder, max_steps=100, n_init=2).fit(X) for _ in range(2))
    assert torch.equal(encoder[0].weight, start)
    assert not torch.equal(first.model_.encoder[0].weight, start)
    assert np.array_equal(first.transform(X), second.transform(X))
    assert torch.equal(state, torch.get_rng_state())


def test_a_list_of_recordings_gives_a_list(X):
    recordings = [X[:1000], X[1000:1001], X[1001:]]
    ica = quick().fit(recordings)
    np.testing.assert_allclose(np.concatenate(ica.transform(recordings)), ica.transform(X))
    assert [len(scores) for scores in ica.outlier_score(recordings)] == [1000, 1, 1999]
    with pytest.raises(ValueError, match="gives 0"):
        quick().fit(list(X[:50, None]))


def test_works_in_a_pipeline_with_data_frames(X):
    pipeline = make_pipeline(StandardScaler(), quick()).set_output(transform="pandas")
    frame = pd.DataFrame(X, columns=list("abc"))
    assert list(pipeline.fit_transform(frame)) == ["temporalica0", "temporalica1", "temporalica2"]
    assert pipeline.score(frame) > 0.6


def test_dependent_channels_are_reported(X):
    with pytest.warns(UserWarning, match="4 channels have rank 3"):
        assert quick().fit_transform(np.c_[X, X.sum(axis=1)]).shape == X.shape


def test_a_collapsed_fit_warns(X):
    bottleneck = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Linear(1, 3))
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        quick(encoder=bottleneck).fit(X)


def test_divergence_is_an_error_and_leaves_the_earlier_fit_whole(X):
    ica = quick().fit(X)
    before = ica.transform(X)
    with pytest.raises(DivergenceError):
        ica.set_params(recipe=Recipe(100, learning_rate=1e30)).fit(2 * X[:, :2])
    assert np.array_equal(ica.transform(X), before)


def test_the_papers_recipe_is_there_by_name(X):
    ica = quick(recipe="paper", max_steps=640).fit(X)
    assert (ica.recipe_.gamma_ramp[-1], ica.recipe_.learning_rate) == (5, 1e-3)
    assert type(ica.model_.critic).__name__ == "ElementwiseCritic"


@pytest.mark.parametrize("progress", [True, False])
def test_the_progress_bar_shows_when_asked(X, capsys, progress):
    quick(progress=progress).fit(X)
    assert ("300/300" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "hinge"}, "objective must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"n_layers": 0}, "n_layers must be"),
        ({"n_components": 4}, "n_components=4"),
        ({"lags": 0}, "lags must be"),
        ({"lags": [1.5]}, "lags must be"),
        ({"lags": [5000]}, "pairs"),
        ({"critic": "mlp"}, "critic must be"),
        ({"max_steps": 0}, "max_steps must be"),
        ({"recipe": "fast"}, "recipe must be"),
        ({"engine": "jax"}, "engine must be"),
        ({"engine": "fused", "objective": "nwj"}, "no nwj objective"),
        ({"engine": "fused", "encoder": torch.nn.Linear(3, 3)}, "no kernels"),
        ({"encoder": torch.nn.Linear(3, 2)}, "Set n_components"),
        ({"device": "tpu"}, "device must be"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "CUDA devices"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(X, settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(X)


def test_bad_data_is_refused(X):
    with pytest.raises(ValueError, match="transposed"):
        quick().fit(X.T)
    with pytest.raises(ValueError, match=r"Recording 1: .*NaN"):
        quick().fit([X, X * np.nan])
    with pytest.raises(ValueError, match=r"Recording 1: .*2 features"):
        quick().fit([X, X[:, :2]])


def with_pauses(share):
    sources = datasets.autoregressive_sources(20_000, 3, random_state=0).values
    sources[np.arange(20_000) % 1000 < 1000 * share] = 0
    floor = np.random.default_rng(0).normal(0, 1e-4, sources.shape)
    return sources, datasets.random_mixing(3, 1, random_state=0)(sources) + floor


def test_long_pauses_are_not_taken_for_the_signal():
    sources, X = with_pauses(0.55)
    components = TemporalICA(n_layers=1).fit_transform(X)
    assert mcc(sources, components) > 0.98
    np.testing.assert_allclose(components.std(axis=0), 1, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The fit")
def test_a_recording_that_is_mostly_pause_is_reported():
    with pytest.warns(ConvergenceWarning, match="gross spikes"):
        quick().fit(with_pauses(0.8)[1])


def test_linear_restarts_do_not_agree_on_noise():
    sources = datasets.autoregressive_sources(10_000, 2, random_state=0).values
    X = np.c_[sources, np.random.default_rng(0).normal(size=(10_000, 6))]
    stability = np.sort(TemporalICA(n_layers=1, n_init=3).fit(X).stability_)
    assert stability[:6].mean() < 0.9 < 0.99 < stability[6]


def test_a_frozen_part_stays_frozen_and_a_lazy_one_is_seeded(X):
    frozen = torch.nn.BatchNorm1d(3).requires_grad_(False)
    ica = quick(encoder=torch.nn.Sequential(frozen, torch.nn.LazyLinear(3)), max_steps=30)
    with torch.inference_mode():
        assert np.array_equal(ica.fit_transform(X), ica.fit_transform(X))
    assert (ica.model_.encoder[0].running_mean == 0).all()
