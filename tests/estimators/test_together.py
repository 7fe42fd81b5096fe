import numpy as np
import pytest
import torch
from sklearn.base import clone

from ratiolearn import AuxiliaryICA, ContrastiveSubspace, SegmentICA, TemporalICA
from ratiolearn.estimators.contrastive import fit_together

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def draw(seed, kind):
    rng = np.random.default_rng(seed)
    X = rng.laplace(size=(400, 1, 4, 4) if kind == "images" else (400, 3))
    return X, {"none": None, "labels": np.arange(400) // 100}.get(
        kind, X + rng.normal(size=X.shape)
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("none", TemporalICA(lags=2, objective="gamma")),
        ("labels", SegmentICA()),
        ("table", AuxiliaryICA(n_init=2)),
        ("images", ContrastiveSubspace()),
    ],
)
def test_stacked_fits_to_different_data_equal_single_ones(kind, estimator, device):
    base = clone(estimator).set_params(max_steps=8, n_layers=2, engine="torch")
    stacked = [clone(base).set_params(random_state=seed, device=device) for seed in (1, 2)]
    data, seen = [draw(seed, kind) for seed in (1, 2)], []
    fit_together(stacked, data, lambda k, model, step: seen.append((k, step)))
    assert set(seen) >= {(0, 0), (1, 0), (0, 8), (1, 8)}
    for fitted, (X, y) in zip(stacked, data, strict=True):
        alone = clone(fitted).set_params(device="cpu").fit(X, y)
        np.testing.assert_allclose(fitted.transform(X), alone.transform(X), atol=0.02)
        assert fitted.held_out_score_ == pytest.approx(alone.held_out_score_, abs=0.02)
