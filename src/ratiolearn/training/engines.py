"""Choosing an engine and a device."""

import re
from collections.abc import Sequence
from typing import Literal, Protocol, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from ratiolearn.contrastive.models import Model
from ratiolearn.contrastive.objectives import Objective
from ratiolearn.contrastive.pairs import Pairs, Rows
from ratiolearn.training.fused.engine import FusedEngine, why_not_fused
from ratiolearn.training.recipe import Recipe
from ratiolearn.training.torch_engine import TorchEngine

EngineName = Literal["auto", "fused", "torch"]


class Engine(Protocol):
    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        """Take a step on each of (n_steps, n_models, batch_size) rows; return the mean losses."""


def resolve_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise ValueError(f'device must be "auto", "cpu", "cuda" or "cuda:N", not {device!r}.')
    device = torch.device(device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f'device="{device}" was asked for, but torch {torch.__version__} finds '
            f'{torch.cuda.device_count()} CUDA devices. Use device="cpu" or "auto".'
        )
    return device


def choose_engine(
    engine: EngineName, device: str | torch.device, model: Model, objective: Objective
) -> tuple[EngineName, torch.device]:
    """Resolve "auto": CUDA if there is a GPU, else the fused engine wherever it applies."""
    if engine not in get_args(EngineName):
        raise ValueError(f"engine must be one of {get_args(EngineName)}, not {engine!r}.")
    device = resolve_device("cpu" if (engine, device) == ("fused", "auto") else device)
    obstacle = "it runs on the CPU" if device.type != "cpu" else why_not_fused(model, objective)
    if engine == "fused" and obstacle:
        raise ValueError(f'The fused engine cannot be used: {obstacle}. Use engine="torch".')
    return "torch" if engine == "torch" or obstacle else "fused", device


def start_engine(name: EngineName, models: Sequence[Model], pairs: Pairs, recipe: Recipe) -> Engine:
    if name == "fused":
        return FusedEngine(models, pairs, recipe)
    if all(type(part).__module__.startswith("ratiolearn.") for part in models[0].children()):
        return TorchEngine(models, pairs, recipe, graph=pairs.x.is_cuda)
    return _InTurn([TorchEngine([model], pairs, recipe) for model in models])


def seed_device(device: torch.device, seed: int) -> None:
    """Seed the generators that ``fork_rng`` restores. ``torch.manual_seed`` seeds every GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


class _InTurn:
    """One engine a model. A user's module may keep state or draw random numbers, so it is neither
    stacked nor recorded as a graph."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines = engines

    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        return np.concatenate(
            [
                engine.run(rows[:, k : k + 1], learning_rates, objective)
                for k, engine in enumerate(self._engines)
            ]
        )
