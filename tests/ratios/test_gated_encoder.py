import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.ratios.gated_encoder import GatedEncoder


@given(n_inputs=st.integers(2, 8), n_layers=st.integers(1, 4), seed=st.integers(0, 99))
def test_it_starts_near_a_copy_of_the_first_inputs(n_inputs, n_layers, seed):
    rng = np.random.default_rng(seed)
    x = torch.tensor(rng.standard_normal((200, n_inputs)), dtype=torch.float32)
    change = GatedEncoder(n_inputs, 2, n_layers, 6, rng)(x) - x[:, :2]
    assert 0 < change.std() < 0.2
