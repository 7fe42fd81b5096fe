import numpy as np
import pytest
import torch

from ratiolearn.ratios.critics import ElementwiseCritic, component_critic
from ratiolearn.ratios.encoders import MaxoutEncoder, ReluEncoder
from ratiolearn.ratios.models import RatioModel, SegmentModel
from ratiolearn.ratios.pairs import aligned_pairs, lagged_pairs
from ratiolearn.ratios.segment_critic import SegmentCritic


def build_problem(
    kind="lagged", critic="loudness", seed=0, d=3, n_layers=2, width=7, contexts=1, relu=False
):
    """A model away from its symmetric start, and pairs that are the same for every seed."""
    data = np.random.default_rng(0)
    walk = data.laplace(size=(601, d + 1))
    x = torch.tensor(walk[1:] + 0.7 * walk[:-1], dtype=torch.float32) / 2
    rng = np.random.default_rng(seed)
    encoder = (ReluEncoder if relu else MaxoutEncoder)(d + 1, d, n_layers, width, rng)
    if kind == "segments":
        model = SegmentModel(encoder, SegmentCritic(d, 5, rates=critic != "linear"))
        pairs = aligned_pairs(x, torch.arange(600) // 120)
    else:
        if critic == "printed":
            head = ElementwiseCritic(d, contexts, printed_sign=True)
        else:
            head = component_critic(critic, d, contexts, rng)
        if kind == "lagged":
            model, pairs = RatioModel(encoder, head), lagged_pairs(x, [1, 2, 5][:contexts])
        else:
            model = RatioModel(encoder, head, MaxoutEncoder(2, d * contexts, 2, 5, rng))
            pairs = aligned_pairs(x, x[:, :2] + torch.tensor(data.normal(size=(600, 2))).float())
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.tensor(rng.normal(0, 0.1, parameter.shape))
    return model, pairs


@pytest.fixture(scope="session")
def problem():
    return build_problem
