"""The training loop that every method shares."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from ratiolearn.ratios.models import Model, RatioModel
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.engines import (
    Engine,
    EngineName,
    choose_engine,
    seed_device,
    start_engine,
)
from ratiolearn.ratios.training.held_out import Monitor, resume_training
from ratiolearn.ratios.training.recipe import Recipe
from ratiolearn.ratios.training.stint import Paused, Stint
from ratiolearn.support.errors import DivergenceError
from ratiolearn.support.progress import progress_bar

# The engines run this many steps between two refreshes of the optimiser's eigenbases.
CHUNK = 200
N_CHECKPOINTS = 16


@dataclass(eq=False)
class Run:
    """A model to train in place, with its pairs and the generator that draws its batches.

    Runs that train together share one table of samples, and may have different anchors in it.
    ``held_out`` may be empty. ``observer`` is told the number of steps taken, before the first and
    after each chunk of them. Training fills in the other fields; losses are keyed by step.
    """

    model: Model
    pairs: Pairs
    held_out: Pairs
    rng: np.random.Generator
    observer: Callable[[int], None] = lambda step: None
    losses: dict[int, float] = field(default_factory=dict)
    held_out_losses: dict[int, float] = field(default_factory=dict)
    kept_step: int = 0

    @property
    def loss(self) -> float:
        """The held-out loss of the state that was kept or, without one, the last training loss."""
        return self.held_out_losses.get(self.kept_step, self.losses[max(self.losses)])

    @property
    def diverged(self) -> bool:
        return not np.isfinite(list(self.losses.values())).all() or not all(
            parameter.isfinite().all() for parameter in self.model.parameters()
        )


def train(
    runs: Sequence[Run],
    objective: Objective,
    recipe: Recipe,
    *,
    engine: EngineName = "auto",
    device: str | torch.device = "auto",
    progress: bool | None = False,
    stint: Stint | None = None,
) -> EngineName:
    """Train the runs side by side and leave their models on the CPU, in evaluation mode.

    Returns the name of the engine used, and raises `DivergenceError` if every run diverges.
    With ``progress=None`` a bar shows in a terminal or a notebook. When a ``stint`` is over, it
    raises `Paused`; call it again with runs that were made alike, and the same stint.
    """
    engine, device = choose_engine(engine, device, [run.model for run in runs], objective)
    stint, table = stint or Stint(), runs[0].pairs.to(device)
    last_objective = recipe.objective_at(recipe.n_steps - 1, objective)
    monitors = {
        run: Monitor(run.model, replace(table, anchors=run.held_out.anchors), last_objective)
        for run in runs
        if len(run.held_out) > 1
    }
    # A user's module may draw from torch's global generator, as dropout does.
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        progress_bar(progress, total=recipe.n_steps, desc="Training", unit="step") as bar,
    ):
        for run in runs:
            seed_device(device, int(run.rng.integers(2**63)))
            first = torch.as_tensor(run.rng.choice(run.pairs.anchors, 1024), device=device)
            run.model.to(device).eval()
            if isinstance(run.model, RatioModel):
                run.model.calibrate(*table.take(first))
            resume_training(run.model)
            if "step" not in stint.state:
                run.observer(0)
        stepper = start_engine(engine, [run.model for run in runs], table, recipe)
        bar.set_postfix_str("the first fit compiles its kernels" if engine == "fused" else "")
        chunks, first_step = _chunks(recipe), stint.state.get("step", 0)
        if first_step:
            _restore(stint.state, runs, monitors, stepper, device)
            bar.update(first_step)
        deadline = time.monotonic() + stint.seconds
        for count, (start, stop) in enumerate(chunks, 1):
            if start < first_step:
                continue
            if start > first_step and time.monotonic() > deadline:
                stint.state.update(_saved(runs, monitors, stepper, device), step=start)
                raise Paused
            shape = stop - start, recipe.batch_size
            rows = np.stack([run.rng.choice(run.pairs.anchors, shape) for run in runs], axis=1)
            current = recipe.objective_at(start, objective)
            losses = stepper.run(rows, recipe.learning_rates(start, stop), current)
            for run, loss in zip(runs, losses, strict=True):
                run.losses[stop] = float(loss)
                run.observer(stop)
            if not np.isfinite(losses).any():
                break
            if count % -(-len(chunks) // N_CHECKPOINTS) == 0 or stop == recipe.n_steps:
                for monitor in monitors.values():
                    monitor.record(stop)
            bar.set_postfix(loss=f"{np.nanmin(losses):.4f}", refresh=False)
            bar.update(stop - start)
    if all(run.diverged for run in runs):
        raise DivergenceError(
            f"Training diverged by step {stop} with the {objective.name} objective. Outliers or "
            'a high learning rate can cause this: try objective="gamma" or a lower rate.'
        )
    for run in runs:
        run.kept_step = recipe.n_steps
        if run in monitors and not run.diverged:
            run.kept_step, run.held_out_losses = monitors[run].settle(), monitors[run].losses
        for parameter in run.model.parameters():
            parameter.data = parameter.data.clone()  # no longer a view of the optimiser's memory
        run.model.cpu().eval()
    return engine


def minimise(
    loss: nn.Module, pairs: Pairs, recipe: Recipe, rng: np.random.Generator, stint: Any = None
) -> Run:
    """Train, on the CPU, a module that is no model of a ratio and gives a loss of its own.

    It is called with the two sides of a batch, and with further arguments that it may ignore.
    """
    run = Run(cast(Model, loss), pairs, replace(pairs, anchors=pairs.anchors[:0]), rng)
    train([run], Objective(), recipe, device="cpu", stint=stint)
    return run


def _saved(
    runs: Sequence[Run], monitors: dict[Run, Monitor], stepper: Engine, device: torch.device
) -> dict[str, Any]:
    return {
        "tensors": [tensor.detach().cpu().clone() for tensor in stepper.state()],
        "runs": [(run.rng.bit_generator.state, run.losses) for run in runs],
        "monitors": [(each.losses, each.best) for each in monitors.values()],
        "random": _generator(device).get_state(),
    }


def _restore(
    saved: dict[str, Any],
    runs: Sequence[Run],
    monitors: dict[Run, Monitor],
    stepper: Engine,
    device: torch.device,
) -> None:
    for tensor, values in zip(stepper.state(), saved["tensors"], strict=True):
        tensor.copy_(values)
    for run, each in zip(runs, saved["runs"], strict=True):
        run.rng.bit_generator.state, run.losses = each
    for monitor, state in zip(monitors.values(), saved["monitors"], strict=True):
        monitor.losses, monitor.best = state
    _generator(device).set_state(saved["random"])


def _generator(device: torch.device) -> torch.Generator:
    if device.type != "cuda":
        return torch.default_generator
    return torch.cuda.default_generators[torch.empty(0, device=device).get_device()]


def _chunks(recipe: Recipe) -> list[tuple[int, int]]:
    """Ranges of steps over which the objective does not change. The first are short."""
    n_stages = max(1, len(recipe.gamma_ramp))
    stages = [-(-k * recipe.n_steps // n_stages) for k in range(n_stages)]
    starts = {*range(0, recipe.n_steps, CHUNK), 10, 50, 100, recipe.first_encoder_step, *stages}
    edges = [*sorted(start for start in starts if start < recipe.n_steps), recipe.n_steps]
    return list(itertools.pairwise(edges))
