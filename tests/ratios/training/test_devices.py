"""What can be checked of the GPU's code without one. torch's meta device stands in for it: like a
GPU's, its tensors cannot be read as arrays or mixed with the CPU's."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ratiolearn import AuxiliaryICA, ContrastiveSubspace, SegmentICA, TemporalICA, datasets
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.training import devices, engines, optimiser
from ratiolearn.ratios.training.devices import DeviceError, resolve_device
from ratiolearn.ratios.training.torch_engine import TorchEngine
from ratiolearn.training import Recipe
from ratiolearn.unmixing.preparation.signals import MarkedSignals
from ratiolearn.unmixing.solvers import decoder
from ratiolearn.unmixing.solvers.stages import Work, fit_steps
from ratiolearn.unmixing.solvers.steps import NewFlow

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
META = torch.device("meta")
X = datasets.autoregressive_sources(400, 3, random_state=0).values
IMAGES = np.random.default_rng(0).random((400, 1, 8, 8))
TIMELINE = MarkedSignals(X.T.astype(np.float32), np.arange(400) > 0, np.zeros(400, bool))


class PretendGpu(TorchDispatchMode):
    """Refuses what CUDA refuses or may fault on. What is read back from the device is all ones."""

    n_operations = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.overloadpacket.__name__, kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        if not any(each.is_meta for each in tensors):
            return function(*args, **kwargs)
        self.n_operations += 1
        if name == "_local_scalar_dense":
            return torch.ones((), dtype=args[0].dtype).item()
        if name == "_to_copy" and kwargs.get("device", META) != META:
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        assert name == "copy_" or all(each.is_meta or each.ndim == 0 for each in tensors), name
        assert "eigh" not in name
        if name == "addmm" and args[0].ndim == 1 and args[0].is_contiguous():
            assert args[0].storage_offset() % 4 == 0, "a bias is off a 16-byte boundary"
        return function(*args, **kwargs)


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (TemporalICA(lags=2, n_init=2), (X,)),
        (SegmentICA(segment_length=100), (X,)),
        (AuxiliaryICA(critic="learned"), (X, X[::-1])),
        (ContrastiveSubspace(3), (X, X[::-1])),
        (ContrastiveSubspace(3, objective="infonce"), (IMAGES, IMAGES[::-1])),
    ],
    ids=["temporal", "segment", "auxiliary", "tables", "images"],
)
def test_a_fit_keeps_to_its_device_and_comes_back(estimator, data, monkeypatch):
    monkeypatch.setattr(engines, "resolve_device", lambda _: META)
    estimator.set_params(n_layers=2, recipe=Recipe(1, 16))
    with PretendGpu() as gpu:
        estimator.fit(*data)
    assert gpu.n_operations > 100
    assert all(weights.is_cpu for weights in estimator.model_.state_dict().values())


def test_a_flow_stays_on_the_cpu_whatever_the_device():
    (stage,) = fit_steps((NewFlow(2, True),), Work(TIMELINE, np.random.default_rng(0), "cuda"))
    assert all(weights.is_cpu for weights in stage.flow.parameters())


def test_torchs_default_device_does_not_draw_the_cpus_work_away(monkeypatch):
    monkeypatch.setattr(decoder, "RECIPE", Recipe(50, 16))

    def results():
        segment = SegmentICA(segment_length=100, n_layers=1, max_steps=5, device="cpu").fit(X)
        (flow,) = fit_steps((NewFlow(2, True),), Work(TIMELINE, np.random.default_rng(0), "auto"))
        back = decoder.fit_decoder(X[:, :2], X, np.random.default_rng(0))
        return np.c_[segment.transform(X), segment.outlier_score(X), flow(X), back(X[:, :2])]

    expected = results()
    with META:
        np.testing.assert_array_equal(results(), expected)


@pytest.mark.parametrize("n_models", [1, 2])
def test_the_gaps_that_align_a_gpus_parameters_change_no_step(problem, n_models, monkeypatch):
    def trained():
        models, pairs = zip(
            *(problem("auxiliary", "learned", k) for k in range(n_models)), strict=True
        )
        engine = TorchEngine(models, pairs[0], Recipe(3, 32, l2=0.01, tether=0.1))
        rows = np.random.default_rng(0).choice(pairs[0].anchors, (3, n_models, 32))
        engine.run(rows, np.full(3, 1e-3), Objective())
        return [weights.detach() for model in models for weights in model.parameters()]

    packed = trained()
    monkeypatch.setattr(optimiser, "CPU_ALIGNMENT", optimiser.GPU_ALIGNMENT)
    aligned = trained()
    assert any(each.data_ptr() % 16 for each in packed)
    assert not any(each.data_ptr() % 16 for each in aligned)
    torch.testing.assert_close(aligned, packed)


@pytest.fixture
def listed_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.mark.usefixtures("listed_gpu")
def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_DSA")

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(UserWarning, match=r"GPU cannot be used.*no kernel image is available\.$"):
        assert resolve_device("auto").type == "cpu"
    with pytest.raises(DeviceError, match=r'no kernel image.*device="cpu"'):
        resolve_device("cuda:0")


@pytest.mark.usefixtures("listed_gpu")
@pytest.mark.parametrize(
    ("n_models", "width", "objective", "device", "expected"),
    [
        (2, 8, "gamma", "auto", ("fused", "cpu")),
        (5, 8, "gamma", "auto", ("torch", "cuda")),
        (1, 200, "gamma", "auto", ("torch", "cuda")),
        (1, 8, "infonce", "auto", ("torch", "cuda")),
        (1, 8, "gamma", "cuda", ("torch", "cuda")),
    ],
)
def test_a_few_small_models_stay_on_the_cpu(
    problem, n_models, width, objective, device, expected, monkeypatch
):
    monkeypatch.setattr(devices, "_fault_of", lambda _: None)
    monkeypatch.setattr(engines, "cpu_count", lambda: 4)
    models = [problem(n_layers=3, width=width)[0]] * n_models
    engine, chosen = engines.choose_engine("auto", device, models, Objective(objective))
    assert (engine, chosen.type) == expected
