"""Training on a time series by the objective that its pairs call for."""

from contextlib import suppress
from dataclasses import replace

import torch

from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.held_out import pair_ranks, shuffled_batches
from ratiolearn.ratios.training.trainer import Run
from ratiolearn.support.errors import DivergenceError
from ratiolearn.unmixing.solvers.contrastive.presets import AMPLE
from ratiolearn.unmixing.solvers.contrastive.solver import TrainedRestarts, TrainingTask, solve

MODERATE, FIRM = Objective("gamma", 1.0), Objective("gamma", 2.5)
MOST_TRIAL_STEPS, MOST_JUDGED_PAIRS, N_RIVALS = 1_500, 10_000, 32
IMPLAUSIBLE_LOGIT, MANY_OUTLIERS = -2.0, 0.15
# The Donsker-Varadhan objective has no defence against outliers but the critic's tails.
HEAVY_TAILED_CRITICS = "student", "loudness"

Solved = tuple[TrainedRestarts, TrainingTask]


def solve_choosing(task: TrainingTask, is_linear: bool) -> Solved:
    """With the task as it was solved. Scores cannot choose γ: learning outliers raises them."""
    if _has_many_outliers(task):
        return _solved(task, FIRM)
    robust = _solved(task, MODERATE)
    may_try = task.architecture.critic in HEAVY_TAILED_CRITICS and len(robust[0].best.held_out) > 1
    if may_try and not is_linear and len(task.pairs) < AMPLE:
        with suppress(DivergenceError):
            thrifty = _solved(task, Objective("dv"))
            if _outscores(thrifty[0].best, robust[0].best):
                return thrifty
    return robust


def _solved(task: TrainingTask, objective: Objective) -> Solved:
    task = replace(task, objective=objective)
    (trained,) = solve([task])
    assert trained is not None
    return trained, task


def _has_many_outliers(task: TrainingTask) -> bool:
    """The trial is firm because a moderate fit may learn the outliers, and then sees none."""
    n_steps = min(MOST_TRIAL_STEPS, -(-task.recipe.n_steps // 4))
    recipe = replace(task.recipe, n_steps=n_steps, held_out=0.0)
    trial, _ = _solved(replace(task, recipe=recipe, random_state=0, n_init=1), FIRM)
    return outlier_share(trial.best.model, task.pairs) > MANY_OUTLIERS


def _outscores(run: Run, rival: Run) -> bool:
    """On the held-out pairs, and by more than a standard error."""
    ours, theirs = (
        pair_ranks(each.model, each.held_out, MOST_JUDGED_PAIRS, N_RIVALS) for each in (run, rival)
    )
    lead = ours - theirs
    return bool(lead.mean() > lead.std() / len(lead) ** 0.5)


@torch.no_grad()
def outlier_share(model: Model, pairs: Pairs) -> float:
    """The share of true pairs with a low logit, less the share that the model itself expects.

    If the logits are the log ratio, shuffled pairs that are weighted by it stand for true ones.
    """
    batches = shuffled_batches(pairs, MOST_JUDGED_PAIRS)
    true, shuffled = torch.cat([model.logits(*pairs.take(rows), 1) for rows in batches], dim=1)
    expected = torch.where(shuffled < IMPLAUSIBLE_LOGIT, shuffled.exp(), 0).mean()
    return float((true < IMPLAUSIBLE_LOGIT).float().mean() - expected)
