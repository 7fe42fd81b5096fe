"""From a training task to a trained model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch

from ratiolearn.ratios.encoders import MaxoutEncoder
from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.engines import EngineName
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.ratios.training.stint import Stint
from ratiolearn.ratios.training.trainer import Run, train
from ratiolearn.unmixing.solvers.contrastive.linear_start import linear_start
from ratiolearn.unmixing.solvers.contrastive.specification import Architecture, build_model

# It is told the number of a task, one of its models, and the steps that the model has taken.
Observer = Callable[[int, Model, int], None]


@dataclass(frozen=True)
class TrainingTask:
    """All that decides a fit. With ``starts_linear``, a maxout encoder starts from linear ICA."""

    pairs: Pairs
    architecture: Architecture
    objective: Objective
    recipe: Recipe
    starts_linear: bool
    random_state: Any
    device: str
    n_init: int = 1
    longest_held_out_block: int = 500
    engine: EngineName = "auto"
    progress: bool | None = False


@dataclass(frozen=True)
class TrainedRestarts:
    """The restart with the lowest loss, and the models of the others that did not diverge."""

    best: Run
    rivals: list[Model]
    engine: EngineName


def solve(
    tasks: Sequence[TrainingTask], observer: Observer | None = None, stint: Stint | None = None
) -> list[TrainedRestarts | None]:
    """Train the restarts of all tasks as one batched model, which is what suits a GPU.

    Each task meets the batches that it would meet alone. They may differ only in their seeds
    and in the values of their pairs. One whose restarts all diverge gives None, and if that
    befalls every task, `DivergenceError` is raised.
    """
    table = tasks[0].pairs
    if len(tasks) > 1:
        us = [each.pairs.u for each in tasks if each.pairs.u is not None]
        x = torch.cat([each.pairs.x for each in tasks])
        table = replace(table, x=x, u=torch.cat(us) if us else None)
    restarts, first_row = [_restarts(task) for task in tasks], 0
    for k, (task, runs) in enumerate(zip(tasks, restarts, strict=True)):
        for run in runs:
            run.pairs = replace(table, anchors=run.pairs.anchors + first_row)
            run.held_out = replace(table, anchors=run.held_out.anchors + first_row)
            if observer is not None:
                run.observer = partial(observer, k, run.model)
        first_row += len(task.pairs.x)

    shared = tasks[0]
    engine = train(
        [run for runs in restarts for run in runs],
        shared.objective,
        shared.recipe,
        engine=shared.engine,
        device=shared.device,
        progress=shared.progress,
        stint=stint,
    )
    return [_survivors(runs, engine) for runs in restarts]


def _restarts(task: TrainingTask) -> list[Run]:
    """Restart k is the same whatever the number of restarts."""
    encoder = task.architecture.encoder
    training, held_out = task.pairs.split(task.recipe.held_out, task.longest_held_out_block)
    entropy = np.random.default_rng(task.random_state).integers(2**63)
    runs = []
    for restart, rng in enumerate(np.random.default_rng(entropy).spawn(task.n_init)):
        model = build_model(task.architecture, training, rng)
        if task.starts_linear and encoder.kind == "mlp":
            unmixing = linear_start(training, rng if restart else None)
            cast(MaxoutEncoder, model.encoder).start_from(unmixing[: encoder.n_outputs])
        runs.append(Run(model, training, held_out, rng))
    return runs


def _survivors(runs: Sequence[Run], engine: EngineName) -> TrainedRestarts | None:
    survivors = sorted((run for run in runs if not run.diverged), key=lambda run: run.loss)
    if not survivors:
        return None
    return TrainedRestarts(survivors[0], [run.model for run in survivors[1:]], engine)
