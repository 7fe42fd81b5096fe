from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn import TemporalICA, datasets
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments import smooth_problems as smooth
from ratiolearn.ratios.pairs import aligned_pairs
from ratiolearn.training import Recipe
from ratiolearn.unmixing.solvers.contrastive.objective_choice import outlier_share

MODERATE, FIRM, DV = ("gamma", 1), ("gamma", 2.5), ("dv", 1)


def choice(X, **settings):
    ica = TemporalICA(**{"n_layers": 2, "max_steps": 2000} | settings).fit(X)
    return ica.objective_, ica.gamma_


def series(n_samples, contamination=0.0):
    return problems.temporal(10, 2, contamination, n_samples, 6).X


@pytest.mark.parametrize("seed", [10, 11])
def test_the_default_bears_many_outliers_better_than_a_gamma_of_one(seed):
    data = problems.temporal(seed, 2, 0.3, generator=datasets.replaced_autoregressive_sources)
    default, moderate = (TemporalICA(n_layers=2, gamma=g).fit(data.X) for g in (None, 1))
    assert data.recovery(default) > data.recovery(moderate) + 0.03


def test_the_default_unmixes_a_series_that_is_too_short_for_gamma():
    data = problems.temporal(10, 2, n_samples=2000)
    default, robust = (TemporalICA(n_layers=2, objective=o).fit(data.X) for o in ("auto", "gamma"))
    assert data.recovery(default) > 0.95 > 0.9 > data.recovery(robust)


@pytest.mark.parametrize(
    ("n_samples", "contamination", "settings", "expected"),
    [
        (20_000, 0.0, {}, MODERATE),
        (20_000, 0.05, {}, MODERATE),
        (20_000, 0.3, {}, FIRM),
        (20_000, 0.3, {"recipe": Recipe(2000)}, FIRM),
        (3000, 0.3, {}, FIRM),
        (3000, 0.0, {}, DV),
        (3000, 0.0, {"n_layers": 1}, MODERATE),
        (3000, 0.0, {"critic": "absolute"}, MODERATE),
        (3000, 0.0, {"recipe": Recipe(2000, held_out=0)}, MODERATE),
        (3000, 0.0, {"gamma": 2}, ("gamma", 2)),
        (3000, 0.3, {"objective": "gamma"}, MODERATE),
        (3000, 0.3, {"objective": "dv"}, DV),
        (3000, 0.3, {"recipe": "supplement"}, MODERATE),
        (3000, 0.0, {"recipe": Recipe(2000, gamma_ramp=(1, 2))}, MODERATE),
    ],
)
def test_only_what_is_left_open_is_chosen(n_samples, contamination, settings, expected):
    assert choice(series(n_samples, contamination), **settings) == expected


@pytest.mark.parametrize(
    ("sources", "has_bursts"), [(smooth.shot_noise, False), (smooth.autoregressions(8, 0.7), True)]
)
def test_short_series_that_mislead_donsker_varadhan_keep_gamma(sources, has_bursts):
    data = smooth.mixture(smooth.Kind(sources, smooth.layers(2), 4000), 2, has_bursts)
    default, thrifty = (TemporalICA(n_layers=2, objective=o).fit(data.X) for o in ("auto", "dv"))
    assert data.recovery(default) > data.recovery(thrifty) + 0.1


def test_naming_the_choice_gives_the_same_fit():
    X = series(3000, 0.3)
    chosen = TemporalICA(n_layers=2, max_steps=2000, random_state=np.random.default_rng(3)).fit(X)
    named = replace(chosen, gamma=chosen.gamma_, random_state=np.random.default_rng(3)).fit(X)
    np.testing.assert_array_equal(chosen.transform(X), named.transform(X))


class GaussianRatio:
    def __init__(self, rho):
        self.rho = rho

    def logits(self, x, u, n_negatives):
        u, rest = torch.stack([u, u.roll(1, 0)]), 1 - self.rho**2
        return (x**2 - (x - self.rho * u) ** 2 / rest - np.log(rest)).sum(-1) / 2


@given(rho=st.floats(0.3, 0.9), share=st.floats(0, 0.4), seed=st.integers(0, 100))
def test_the_true_ratio_counts_the_pairs_that_contradict_it(rho, share, seed):
    rng = np.random.default_rng(seed)
    u, noise = rng.normal(size=(2, 10_000, 4))
    x, is_outlier = rho * u + np.sqrt(1 - rho**2) * noise, rng.random(10_000) < share
    u[is_outlier], x[is_outlier] = 6, -6
    pairs = aligned_pairs(torch.tensor(x), torch.tensor(u))
    assert outlier_share(GaussianRatio(rho), pairs) == pytest.approx(is_outlier.mean(), abs=0.015)
