import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.training.fused.engine import FusedEngine
from ratiolearn.ratios.training.fused.simd import kernel
from ratiolearn.ratios.training.torch_engine import TorchEngine
from ratiolearn.training import Recipe

OBJECTIVES = [Objective("logistic"), Objective("dv")] + [
    Objective("gamma", gamma) for gamma in (0, 1e-6, 1, 5, 50)
]


def assert_equals_autograd(model, pairs, objective, batch_size=40, n_negatives=2):
    recipe = Recipe(1, batch_size, n_negatives=n_negatives)
    reference = copy.deepcopy(model).double()
    engine = FusedEngine([model], pairs, recipe)
    rng = np.random.default_rng(1)
    engine.passes[0](rng.choice(pairs.anchors, batch_size), objective)  # must leave nothing behind
    rows = rng.choice(pairs.anchors, batch_size)
    loss = engine.passes[0](rows, objective)

    x, u = pairs.take(torch.tensor(rows))
    expected = reference(
        x.double(), u.double() if u.is_floating_point() else u, objective, n_negatives
    )
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4, abs=1e-5)
    scale = max(parameter.grad.abs().max().item() for parameter in reference.parameters())
    for name, parameter in reference.named_parameters():
        gradient = engine.optimisers[0].gradients[name]
        np.testing.assert_allclose(gradient, parameter.grad, atol=3e-4 * scale + 1e-9, err_msg=name)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("critic", ["loudness", "absolute", "logcosh", "learned", "printed"])
@pytest.mark.parametrize("kind", ["lagged", "auxiliary"])
def test_loss_and_gradient_equal_autograd(problem, kind, critic, objective):
    assert_equals_autograd(*problem(kind, critic, contexts=2), objective)


@pytest.mark.parametrize("objective", [o for o in OBJECTIVES if o.name != "dv"], ids=str)
@pytest.mark.parametrize("critic", ["rates", "linear"])
def test_segment_loss_and_gradient_equal_autograd(problem, critic, objective):
    assert_equals_autograd(*problem("segments", critic), objective)


@settings(max_examples=60)
@given(
    kind=st.sampled_from(["lagged", "auxiliary", "segments"]),
    critic=st.sampled_from(["loudness", "logcosh", "learned"]),
    d=st.integers(1, 9),
    n_layers=st.integers(1, 4),
    width=st.integers(1, 20),
    contexts=st.integers(1, 3),
    batch_size=st.integers(2, 70),
    share_of_negatives=st.floats(0, 1),
    relu=st.booleans(),
)
def test_any_shape_equals_autograd(
    problem, kind, critic, d, n_layers, width, contexts, batch_size, share_of_negatives, relu
):
    model, pairs = problem(kind, critic, 0, d, n_layers, width, contexts, relu)
    n_negatives = 1 + int(share_of_negatives * (batch_size - 2))
    assert_equals_autograd(model, pairs, Objective(), batch_size, n_negatives)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("offset", [-1e4, 1e4])
def test_huge_logits_equal_autograd(problem, objective, offset):
    model, pairs = problem()
    reference = copy.deepcopy(model).double()
    model.critic.offset.data += offset
    reference.critic.offset.data += offset
    engine, rows = FusedEngine([model], pairs, Recipe(1, 40)), pairs.anchors[:40]
    expected = reference(*(side.double() for side in pairs.take(torch.tensor(rows))), objective, 2)
    assert engine.passes[0](rows, objective) == pytest.approx(expected.item(), rel=1e-4, abs=5e-3)
    assert all(np.isfinite(each).all() for each in engine.optimisers[0].gradients.values())


@pytest.mark.parametrize("precondition", [False, True])
@pytest.mark.parametrize("kind", ["lagged", "auxiliary", "segments"])
def test_both_engines_take_the_same_steps(problem, kind, precondition):
    # Smooth and of full rank, so that rounding neither flips a kink nor picks an eigenbasis.
    recipe = Recipe(
        30, 64, l2=1e-3, tether=0.1, head_start=1 / 3, clip=1.05, precondition=precondition
    )
    (fused, pairs), (eager, _), (start, _) = (problem(kind, "logcosh", width=4) for _ in range(3))
    engines = FusedEngine([fused], pairs, recipe), TorchEngine([eager], pairs, recipe)
    for rows in np.random.default_rng(0).choice(pairs.anchors, (3, 10, 1, 64)):
        losses = [engine.run(rows, np.full(10, 3e-3), Objective()) for engine in engines]
        assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    flat = [torch.nn.utils.parameters_to_vector(m.parameters()) for m in (fused, eager, start)]
    assert (flat[0] - flat[1]).norm() < 0.01 * (flat[1] - flat[2]).norm()


def test_a_kernel_runs_where_it_cannot_be_cached():
    names = {}
    exec("def double(x): return 2 * x", names)  # with no file, numba finds no place for a cache
    assert kernel(names["double"])(21) == 42
