"""Choosing and starting an engine."""

from collections.abc import Sequence
from typing import Literal, Protocol, get_args

import numpy as np
import torch
from joblib import cpu_count
from numpy.typing import NDArray
from torch import Tensor

from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs, Rows
from ratiolearn.ratios.training.devices import resolve_device
from ratiolearn.ratios.training.fused.engine import FusedEngine, why_not_fused
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.ratios.training.torch_engine import TorchEngine

EngineName = Literal["auto", "fused", "torch"]

# A step of a smaller model is too little work to pay for the launches of its GPU kernels.
MOST_WEIGHTS_PREFERRING_CPU = 30_000


class Engine(Protocol):
    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        """Take a step on each of (n_steps, n_models, batch_size) rows; return the mean losses."""

    def state(self) -> list[Tensor]:
        """Overwrite these between two runs, and training goes on from where they came."""


def choose_engine(
    engine: EngineName, device: str | torch.device, models: Sequence[Model], objective: Objective
) -> tuple[EngineName, torch.device]:
    """Resolve "auto": the fused engine for a few small models, else a GPU if there is one, else
    the fused engine wherever it applies."""
    if engine not in get_args(EngineName):
        raise ValueError(f"engine must be one of {get_args(EngineName)}, not {engine!r}.")
    obstacle = why_not_fused(models[0], objective)
    n_weights = sum(parameter.numel() for parameter in models[0].parameters())
    is_small = len(models) <= cpu_count() and n_weights <= MOST_WEIGHTS_PREFERRING_CPU
    wants_fused = engine == "fused" or (engine == "auto" and is_small and not obstacle)
    device = resolve_device("cpu" if wants_fused and device == "auto" else device)
    if device.type != "cpu":
        obstacle = "it runs on the CPU"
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

    def state(self) -> list[Tensor]:
        return [tensor for engine in self._engines for tensor in engine.state()]

    def run(
        self, rows: Rows, learning_rates: NDArray[np.float64], objective: Objective
    ) -> NDArray[np.float64]:
        return np.concatenate(
            [
                engine.run(rows[:, k : k + 1], learning_rates, objective)
                for k, engine in enumerate(self._engines)
            ]
        )
