import numpy as np
import pytest
import torch

from ratiolearn.ratios.critics import ElementwiseCritic, component_critic
from ratiolearn.ratios.encoders import MaxoutEncoder
from ratiolearn.ratios.objectives import off_diagonal
from ratiolearn.ratios.segment_critic import SegmentCritic


def scrambled(module):
    rng = np.random.default_rng(0)
    for parameter in module.double().parameters():
        parameter.data = torch.tensor(rng.normal(size=parameter.shape))
    return module


def features(*shape):
    return torch.tensor(np.random.default_rng(len(shape)).normal(size=shape))


def test_the_elementwise_critic_is_eq_42_negated():
    h, g = features(6, 3), features(6, 1, 3)
    critic = scrambled(ElementwiseCritic(3))
    (a1, b), (a_bar, b_bar) = critic.feature_lines
    a2, extra = critic.context_lines[0]
    eq_42 = ((a1 * h + a2 * g[:, 0] + b + extra).abs() - (a_bar * h + b_bar) ** 2).sum(1)
    torch.testing.assert_close(critic(h, g, 0)[0], critic.offset - eq_42)
    printed = scrambled(ElementwiseCritic(3, printed_sign=True))
    torch.testing.assert_close(printed(h, g, 0)[0], critic.offset + eq_42)


@pytest.mark.parametrize("name", ["student", "loudness", "absolute", "logcosh", "learned"])
class TestEveryComponentCritic:
    def test_all_shifts_are_all_pairs(self, name):
        critic = scrambled(component_critic(name, 3, 2, np.random.default_rng(0)))
        h, g = features(5, 3), features(5, 2, 3)
        matrix = torch.stack([critic(row.expand(5, 3), g, 0)[0] for row in h])
        logits = critic(h, g, 4)
        torch.testing.assert_close(logits[0], matrix.diagonal())
        torch.testing.assert_close(logits[1:].T.sort().values, off_diagonal(matrix).sort().values)

    def test_a_component_meets_only_its_own_contexts(self, name):
        critic = scrambled(component_critic(name, 3, 1, np.random.default_rng(0)))
        hessian = torch.autograd.functional.hessian(
            lambda z: critic(z[None, :3], z[None, None, 3:], 0).sum(), features(6)
        )
        assert (hessian[~torch.eye(3, dtype=bool).repeat(2, 2)] == 0).all()
        assert hessian.abs().sum() > 0


def test_segment_logits_are_laplace_log_densities():
    critic, h = scrambled(SegmentCritic(3, 4)), features(6, 3)
    laplace = torch.distributions.Laplace(0, (-critic.weights).exp())
    expected = laplace.log_prob(h[:, :, None]).sum(1) + 3 * np.log(2) + critic.biases
    torch.testing.assert_close(critic(h), expected)


@pytest.mark.parametrize("n_layers", [1, 2, 4])
def test_an_encoder_starts_near_the_linear_map_it_is_given(n_layers):
    encoder = MaxoutEncoder(5, 3, n_layers, 20, np.random.default_rng(0))
    x, unmixing = features(200, 5), features(3, 5, 1)[..., 0]
    encoder.start_from(unmixing.numpy())
    assert (encoder(x) - x @ unmixing.T).norm() < 0.25 * (x @ unmixing.T).norm()
