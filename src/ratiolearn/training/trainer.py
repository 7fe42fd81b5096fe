"""The training loop that every method shares."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from tqdm import tqdm

from ratiolearn.contrastive.models import Model
from ratiolearn.contrastive.objectives import Objective
from ratiolearn.contrastive.pairs import Pairs
from ratiolearn.training.engines import EngineName, choose_engine, seed_device, start_engine
from ratiolearn.training.recipe import Recipe

# The engines run this many steps between two refreshes of the optimiser's eigenbases.
CHUNK = 200
N_CHECKPOINTS = 25
LARGEST_EVALUATION = 8192
EVALUATION_BATCH = 1024
EVALUATION_NEGATIVES = 4


class DivergenceError(RuntimeError):
    """Training ran into infinite or undefined numbers."""


@dataclass
class Run:
    """A model to train in place, with its pairs and the generator that draws its batches.

    Runs that train together share one table of samples, and may have different anchors in it.
    ``held_out`` may be empty. Training fills in the other fields.
    """

    model: Model
    pairs: Pairs
    held_out: Pairs
    rng: np.random.Generator
    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    held_out_losses: dict[int, float] = field(default_factory=dict)
    kept_step: int = 0

    @property
    def loss(self) -> float:
        """The held-out loss of the state that was kept or, without one, the last training loss."""
        return self.held_out_losses.get(self.kept_step, self.losses[-1])

    @property
    def diverged(self) -> bool:
        return not np.isfinite(self.losses).all() or not all(
            parameter.isfinite().all() for parameter in self.model.parameters()
        )


def train(
    runs: Sequence[Run],
    objective: Objective,
    recipe: Recipe,
    *,
    engine: EngineName = "auto",
    device: str | torch.device = "auto",
    progress: bool = False,
) -> str:
    """Train the runs side by side and leave their models on the CPU, in evaluation mode.

    A run with held-out pairs ends in the checkpoint that did best on them. Returns the name of the
    engine used, and raises `DivergenceError` if every run diverges.
    """
    engine, device = choose_engine(engine, device, runs[0].model, objective)
    table = runs[0].pairs.to(device)
    checkpoints = [_Checkpoints(run, table) for run in runs]
    # A user's module may draw from torch's global generator, as dropout does.
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        seed_device(device, int(runs[0].rng.integers(2**63)))
        for run in runs:
            first = torch.as_tensor(run.rng.choice(run.pairs.anchors, 1024), device=device)
            run.model.to(device).eval().calibrate(*table.take(first))
            run.model.train()
        stepper = start_engine(engine, [run.model for run in runs], table, recipe)
        chunks = _chunks(recipe)
        interval = -(-len(chunks) // N_CHECKPOINTS)
        with tqdm(total=recipe.n_steps, desc="Training", unit="step", disable=not progress) as bar:
            for count, (start, stop) in enumerate(chunks, 1):
                shape = stop - start, recipe.batch_size
                rows = np.stack([run.rng.choice(run.pairs.anchors, shape) for run in runs], axis=1)
                current = recipe.objective_at(start, objective)
                losses = stepper.run(rows, recipe.learning_rates(start, stop), current)
                for run, loss in zip(runs, losses, strict=True):
                    run.steps.append(stop)
                    run.losses.append(float(loss))
                if not np.isfinite(losses).any():
                    break
                if count % interval == 0 or stop == recipe.n_steps:
                    for checkpoint in checkpoints:
                        checkpoint.consider(recipe.objective_at(recipe.n_steps - 1, objective))
                bar.set_postfix(loss=f"{np.nanmin(losses):.4f}", refresh=False)
                bar.update(stop - start)
    if all(run.diverged for run in runs):
        raise DivergenceError(
            f"Training diverged by step {stop} with the {objective.name} objective. Outliers or "
            'a high learning rate can cause this: try objective="gamma" or a lower rate.'
        )
    for checkpoint in checkpoints:
        checkpoint.finish()
    return engine


def _chunks(recipe: Recipe) -> list[tuple[int, int]]:
    """Ranges of steps over which the objective does not change. The first are short."""
    n_stages = max(1, len(recipe.gamma_ramp))
    stages = [-(-k * recipe.n_steps // n_stages) for k in range(n_stages)]
    starts = {*range(0, recipe.n_steps, CHUNK), 10, 50, 100, *stages}
    edges = [*sorted(start for start in starts if start < recipe.n_steps), recipe.n_steps]
    return list(itertools.pairwise(edges))


class _Checkpoints:
    """Follows a run's held-out loss and keeps its best state."""

    def __init__(self, run: Run, table: Pairs) -> None:
        self._run, self._table = run, table
        # The same shuffle for every run, so that restarts are compared on the same negatives.
        rows = np.random.default_rng(0).permutation(run.held_out.anchors)[:LARGEST_EVALUATION]
        n_batches = -(-len(rows) // EVALUATION_BATCH)
        rows_on_device = torch.as_tensor(rows, device=table.x.device)
        self._batches = rows_on_device.tensor_split(n_batches) if len(rows) > 1 else ()
        self._best_loss = np.inf
        self._best_state: dict[str, torch.Tensor] | None = None

    @torch.no_grad()
    def consider(self, objective: Objective) -> None:
        run = self._run
        if not self._batches:
            return
        run.model.eval()
        n_negatives = min(EVALUATION_NEGATIVES, len(self._batches[-1]) - 1)
        losses = [run.model(*self._table.take(b), objective, n_negatives) for b in self._batches]
        run.model.train()
        run.held_out_losses[run.steps[-1]] = loss = float(torch.stack(losses).mean())
        if loss < self._best_loss:
            self._best_loss, run.kept_step = loss, run.steps[-1]
            self._best_state = copy.deepcopy(run.model.state_dict())

    def finish(self) -> None:
        run = self._run
        if self._best_state is None:
            run.kept_step = run.steps[-1]
        else:
            run.model.load_state_dict(self._best_state)
        for parameter in run.model.parameters():
            parameter.data = parameter.data.clone()  # no longer a view of the optimiser's memory
        run.model.cpu().eval()
