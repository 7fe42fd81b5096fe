import _thread
import signal
import threading
import time

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.training.recipe import published_recipe
from ratiolearn.ratios.training.torch_engine import TorchEngine
from ratiolearn.ratios.training.trainer import Run, train
from ratiolearn.training import DivergenceError, Recipe

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
KINDS = ["lagged", "auxiliary", "segments"]


def runs_of(problem, seeds, kind="lagged"):
    built = [problem(kind, "logcosh", seed, width=4) for seed in seeds]
    return [
        Run(model, *pairs.split(0), np.random.default_rng(seed))
        for seed, (model, pairs) in zip(seeds, built, strict=True)
    ]


def weights(run):
    return torch.nn.utils.parameters_to_vector(run.model.parameters()).detach()


def steps(engine, pairs, n_models, objective):
    rows = np.random.default_rng(0).choice(pairs.anchors, (2, 5, n_models, 32))
    return [engine.run(chunk, np.full(5, 3e-3), objective) for chunk in rows]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_runs_side_by_side_equal_runs_alone(problem, kind, engine):
    together, recipe = runs_of(problem, [0, 1, 2], kind), Recipe(30, 32, learning_rate=3e-3)
    settings = {"engine": engine, "device": "cpu"}
    train(together, Objective(), recipe, **settings)
    for seed in (0, 2):
        (alone,), (start,) = (runs_of(problem, [seed], kind) for _ in range(2))
        train([alone], Objective(), recipe, **settings)
        assert together[seed].losses == pytest.approx(alone.losses, rel=1e-3)
        moved = (weights(alone) - weights(start)).norm()
        assert (weights(together[seed]) - weights(alone)).norm() < 0.01 * moved


def test_without_preconditioning_the_optimiser_is_adam(problem):
    (ours, pairs), (theirs, _) = problem(), problem()
    rows = np.random.default_rng(0).choice(pairs.anchors, (8, 1, 32))
    recipe = Recipe(8, 32, l2=0.01, precondition=False, clip=0)
    TorchEngine([ours], pairs, recipe).run(rows, np.full(8, 1e-2), Objective())
    adam = torch.optim.Adam(theirs.parameters(), lr=1e-2)
    for batch in torch.tensor(rows[:, 0]):
        adam.zero_grad()
        penalty = sum(p.square().sum() for p in theirs.parameters() if p.ndim > 1)
        (theirs(*pairs.take(batch), Objective(), 2) + 0.01 * penalty).backward()
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_models", [1, 2])
def test_a_step_never_asks_for_a_value(problem, kind, n_models):
    """Each of these operations would make a GPU wait, and break a CUDA graph."""
    seen = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.add(function.overloadpacket.__name__)
            return function(*args, **(kwargs or {}))

    runs = runs_of(problem, range(n_models), kind)
    engine = TorchEngine([run.model for run in runs], runs[0].pairs, Recipe(1, 32))
    with Recorder():
        engine._step(Objective())
    assert "maximum" in seen
    assert not seen & {"_local_scalar_dense", "nonzero", "masked_select", "is_nonzero", "equal"}


@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_the_encoder_waits_out_the_head_start(problem, engine):
    for head_start, moves in [(1.0, False), (0.5, True)]:
        (run,), (start,) = runs_of(problem, [0]), runs_of(problem, [0])
        train([run], Objective(), Recipe(20, 32, head_start=head_start), engine=engine)
        assert torch.equal(run.model.encoder.layers[0], start.model.encoder.layers[0]) != moves
        assert not torch.equal(run.model.critic.feature_lines, start.model.critic.feature_lines)


@pytest.fixture
def ctrl_c_raises():
    """A process started in the background inherits an order to ignore Ctrl-C."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c_raises")
@pytest.mark.parametrize(("engine", "n_runs"), [("torch", 1), ("fused", 1), ("fused", 3)])
def test_ctrl_c_stops_an_endless_fit_and_its_threads(problem, engine, n_runs):
    train(runs_of(problem, [0]), Objective(), Recipe(1), engine=engine)
    runs, before = runs_of(problem, range(n_runs)), set(threading.enumerate())

    def press_once_training():
        while not runs[0].losses:
            time.sleep(0.01)
        _thread.interrupt_main()

    presser = threading.Thread(target=press_once_training, daemon=True)
    presser.start()
    with pytest.raises(KeyboardInterrupt):
        train(runs, Objective(), Recipe(100_000), engine=engine)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert max(runs[0].losses) < 50_000


@pytest.mark.parametrize("engine", ["torch", "fused"])
def test_one_diverged_run_spares_the_others_and_all_are_an_error(problem, engine):
    runs = runs_of(problem, [0, 1])
    runs[0].model.encoder.layers[0].data[0, 0] = np.nan
    train(runs, Objective(), Recipe(20, 32), engine=engine)
    assert [run.diverged for run in runs] == [True, False]
    with pytest.raises(DivergenceError, match="diverged"):
        train(runs_of(problem, [0]), Objective("dv"), Recipe(60, learning_rate=1e30), engine=engine)


def test_the_published_recipe_has_the_papers_length_rate_and_ramp():
    recipe = published_recipe(100_000, 1600, ramp=(0, 5))
    assert recipe.n_steps == 625_000
    assert set(recipe.learning_rates(0, 625_000)) == {1e-3}
    gammas = [recipe.objective_at(step, Objective()).gamma for step in (0, 39_062, 39_063, 624_999)]
    assert gammas == pytest.approx([0, 0, 1 / 3, 5])


def test_the_default_rate_warms_up_holds_and_decays():
    rates = Recipe(10_000, learning_rate=1).learning_rates(0, 10_000)
    assert rates[[0, 199, 4000, 7000, 9999]] == pytest.approx([0.005, 1, 1, 0.5, 1 / 6000])


@pytest.mark.parametrize("setting", [{"n_negatives": 256}, {"l2": -1}, {"held_out": 0.9}])
def test_a_bad_recipe_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Recipe(10, **setting)


@needs_cuda
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_models", [1, 3])
@pytest.mark.parametrize("graph", [False, True])
def test_cuda_takes_the_same_steps_as_the_cpu(problem, kind, n_models, graph):
    losses = []
    for device in map(torch.device, ("cpu", "cuda")):
        runs = runs_of(problem, range(n_models), kind)
        models, pairs = [run.model.to(device) for run in runs], runs[0].pairs.to(device)
        engine = TorchEngine(models, pairs, Recipe(10, 32), graph=graph and device.type == "cuda")
        losses.append(steps(engine, pairs, n_models, Objective()))
    np.testing.assert_allclose(*losses, rtol=1e-3)


@needs_cuda
def test_cuda_training_returns_cpu_models_and_leaves_the_generator_alone(problem):
    runs, state = runs_of(problem, [0, 1]), torch.cuda.get_rng_state()
    train(runs, Objective(), Recipe(400, gamma_ramp=(0.5, 1)), device="cuda")
    assert runs[0].losses[400] < runs[0].losses[10]
    assert weights(runs[0]).device.type == "cpu"
    assert torch.equal(state, torch.cuda.get_rng_state())
