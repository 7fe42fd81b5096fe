import pickle

import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from ratiolearn import ContrastiveSubspace
from ratiolearn.datasets import random_mixing, subspace_sources
from ratiolearn.ratios.view_critics import BilinearCritic
from ratiolearn.training import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DATA = subspace_sources(4000, 2, 3, random_state=0)
X, U = random_mixing(5, 1, random_state=0)(DATA.values), DATA.auxiliary
QUICK = Recipe(100, batch_size=64, learning_rate=0.04)


def explained(features, truth):
    predicted = LinearRegression().fit(features, truth).predict(features)
    return r2_score(truth, predicted, multioutput="raw_values")


def halves(n):
    """Two noisy images that share only the column of a bright bar."""
    rng = np.random.default_rng(0)
    column = rng.integers(8, size=n)
    images = rng.normal(100, 10, (2, n, 1, 4, 8))
    images[:, np.arange(n), :, :, column] += 50
    return *images, column


@parametrize_with_checks([ContrastiveSubspace(1, n_layers=1, max_steps=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_features_follow_the_sources_of_a_nonlinear_mixture_and_not_the_nuisance():
    data = subspace_sources(12_000, 2, 4, random_state=1)
    mixed = random_mixing(6, 2, random_state=1)(data.values)
    model = ContrastiveSubspace(n_layers=2, max_steps=1000)
    features = model.fit(mixed[:10_000], data.auxiliary[:10_000]).transform(mixed[10_000:])
    assert explained(features, data.sources[10_000:]).min() > 0.9
    assert explained(features, data.nuisance[10_000:]).max() < 0.05


@pytest.mark.parametrize("objective", ["gamma", "logistic", "dv", "nwj", "infonce"])
@pytest.mark.parametrize(("critic", "negatives"), [("bilinear", "all"), ("mlp", "shuffled")])
def test_every_objective_finds_a_linear_subspace(objective, critic, negatives):
    model = ContrastiveSubspace(
        objective=objective, n_layers=1, critic=critic, negatives=negatives, recipe=QUICK
    )
    assert explained(model.fit_transform(X, U), DATA.sources).min() > 0.85
    assert model.recipe_.n_negatives == {"all": 63, "shuffled": 2}[negatives]


def test_the_second_view_has_its_own_transform():
    model = ContrastiveSubspace(n_layers=1, n_context_components=2, recipe=QUICK).fit(U, X)
    features = model.transform_auxiliary(X)
    assert explained(features, DATA.sources).min() > 0.85
    np.testing.assert_allclose(features.std(axis=0), 1, atol=1e-3)
    np.testing.assert_allclose(model.transform_auxiliary([X[:3], X[3:8]])[1], features[3:8])
    with pytest.raises(ValueError, match="2 columns, but had 5"):
        model.transform_auxiliary(U)
    with pytest.raises(NotFittedError):
        ContrastiveSubspace().transform_auxiliary(X)


def test_it_feeds_a_regression_in_a_pipeline_with_a_one_dimensional_u():
    subspace = ContrastiveSubspace(1, n_layers=1, recipe=QUICK)
    pipeline = make_pipeline(StandardScaler(), subspace, LinearRegression()).fit(X, U[:, 0])
    assert pipeline.score(X, U[:, 0]) == pytest.approx(0.8**2, abs=0.05)


def test_independent_views_get_a_warning():
    with pytest.warns(ConvergenceWarning, match="chance"):
        ContrastiveSubspace(n_layers=1, recipe=QUICK).fit(X, U[::-1])


@pytest.mark.parametrize("encoder", ["auto", "mlp"])
def test_image_halves_give_what_they_share(encoder):
    top, bottom, column = halves(600)
    model = ContrastiveSubspace(
        8, encoder=encoder, n_layers=1, recipe=Recipe(100, batch_size=32, n_negatives=31)
    ).fit(top[:400], bottom[:400])
    assert model.score(top[400:], bottom[400:]) > 0.9  # 15/16 at best, as one rival in 8 matches
    features = model.transform_auxiliary(bottom)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).transform_auxiliary(bottom), features
    )
    reader = KNeighborsClassifier().fit(model.transform(top[:400]), column[:400])
    assert reader.score(model.transform(top[400:]), column[400:]) > 0.9
    assert model.outlier_score(top, bottom).shape == (600,)
    with pytest.raises(ValueError, match=r"was images of shape \(1, 4, 8\)"):
        model.transform(top.swapaxes(2, 3))


@pytest.mark.parametrize("choice", [{"critic": "mlp"}, {"encoder": "pooled-conv"}])
def test_a_second_stacked_restart_cannot_make_the_fit_worse(choice):
    top, bottom, _ = halves(60)
    recipe = Recipe(3, batch_size=16, n_negatives=15, learning_rate=1e-4)
    alone, stacked = (
        ContrastiveSubspace(**choice, recipe=recipe, n_init=n).fit(top, bottom) for n in (1, 2)
    )
    assert np.isfinite(stacked.stability_).all()
    assert stacked.held_out_curve_[:, 1].min() <= alone.held_out_curve_[:, 1].min() + 1e-4


def test_a_users_modules_are_copied_and_get_images_in_their_shape():
    top, _, column = halves(300)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for_images, for_columns = (
            nn.Sequential(nn.Conv2d(1, 2, (4, 8)), nn.Flatten()),
            nn.Linear(1, 3),
        )
    before = for_columns.weight.clone()
    model = ContrastiveSubspace(
        encoder=for_images, context_encoder=for_columns, n_context_components=3, recipe=QUICK
    ).fit(top, column)
    assert model.score(top, column) > 0.8
    assert model.transform_auxiliary(column).shape == (300, 3)
    assert torch.equal(for_columns.weight, before)


@pytest.mark.parametrize(
    ("name", "rate", "n_epochs"), [("paper", 1e-4, 300), ("paper-cifar", 1e-5, 1200)]
)
def test_the_papers_recipes_are_there_by_name(name, rate, n_epochs):
    top, bottom, _ = halves(20)
    model = ContrastiveSubspace(gamma=5.0, recipe=name, max_steps=1).fit(top, bottom)
    recipe, critic = model.recipe_, model.model_.critic
    assert (recipe.learning_rate, recipe.n_negatives) == (rate, 255)
    assert recipe.gamma_ramp[:2] == (0.1, 5.0)
    assert n_epochs / len(recipe.gamma_ramp) == 10
    assert type(critic) is BilinearCritic
    assert critic.a.is_linear
    assert model.model_.encoder.pooled


@pytest.mark.parametrize(
    ("options", "views", "message"),
    [
        ({"critic": "cubic"}, (X, U), "critic must be"),
        ({"negatives": "some"}, (X, U), "negatives must be"),
        ({"encoder": "resnet"}, (X, U), "An encoder must be"),
        ({"context_encoder": "conv"}, (X, U), "needs images"),
        ({"context_encoder": nn.Linear(2, 7)}, (X, U), "number of outputs"),
        ({"n_components": 6}, (X, U), "more than the data can give"),
        ({"n_context_components": 0}, (X, U), "n_context_components"),
        ({"engine": "fused"}, (X, U), "fused engine cannot"),
        ({}, (X, U[:-1]), "a row for each sample"),
        ({}, (X, np.ones(len(X))), "constant"),
        ({}, (np.ones((20, 4, 4)), U[:20]), "grey images"),
        ({}, (np.ones((20, 1, 4, 4)), U[:20]), "all alike"),
    ],
)
def test_bad_input_is_named(options, views, message):
    with pytest.raises(ValueError, match=message):
        ContrastiveSubspace(**options, max_steps=1).fit(*views)
