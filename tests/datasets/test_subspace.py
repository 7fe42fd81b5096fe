import numpy as np
import pytest

from ratiolearn.datasets import subspace_sources


def test_the_stated_information_is_that_of_the_gaussians_behind_the_sources():
    data = subspace_sources(100_000, 3, 1, correlation=[0.9, 0.5, -0.3], random_state=0)
    z = data.sources.copy()
    for i in (1, 2):
        z[:, i] -= np.tanh(z[:, i - 1]) / 2
    both = np.corrcoef(z.T, data.auxiliary.T)
    np.testing.assert_allclose(both[:3, :3], np.eye(3), atol=0.02)
    assert -np.linalg.slogdet(both)[1] / 2 == pytest.approx(data.information, abs=0.02)


def test_the_sources_depend_on_each_other_given_u_and_the_nuisance_on_nothing():
    data = subspace_sources(100_000, random_state=0)
    assert data.values.shape == (100_000, 10)
    near_zero = np.abs(data.auxiliary).max(axis=1) < 0.2
    assert np.corrcoef(data.sources[near_zero].T)[0, 1] > 0.25
    others = np.hstack([data.sources, data.auxiliary])
    assert np.abs(np.corrcoef(data.nuisance.T, others.T)[:8, 8:]).max() < 0.02
    np.testing.assert_allclose(data.nuisance.var(axis=0), 1, atol=0.04)


@pytest.mark.parametrize(
    "bad", [{"correlation": 1.0}, {"correlation": [0.5] * 3}, {"n_sources": 0}, {"n_nuisance": -1}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        subspace_sources(10, **bad)
