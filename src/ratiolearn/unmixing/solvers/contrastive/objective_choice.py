"""Choosing the objective for a time series, by what a short and very robust fit makes of it."""

from dataclasses import replace

import torch

from ratiolearn.ratios.models import Model
from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.held_out import pair_ranks, shuffled_batches
from ratiolearn.unmixing.solvers.contrastive.presets import AMPLE
from ratiolearn.unmixing.solvers.contrastive.solver import TrainingTask, solve

FIRM = Objective("gamma", 2.5)
MOST_TRIAL_STEPS, MOST_JUDGED_PAIRS = 1_500, 10_000
IMPLAUSIBLE_LOGIT, MANY_OUTLIERS = -2.0, 0.15
# The Donsker-Varadhan objective has no optimum once the critic sorts every pair rightly.
NEARLY_SORTED = 0.985
HEAVY_TAILED_CRITICS = "student", "loudness"


def objective_for(task: TrainingTask, is_linear: bool) -> Objective:
    """The trial is firm because a fit with γ = 1 may learn the outliers, and then sees none."""
    n_steps = min(MOST_TRIAL_STEPS, -(-task.recipe.n_steps // 4))
    recipe = replace(task.recipe, n_steps=n_steps, held_out=0.0)
    (trial,) = solve([replace(task, objective=FIRM, recipe=recipe, random_state=0, n_init=1)])
    assert trial is not None
    model, pairs = trial.best.model, task.pairs
    if outlier_share(model, pairs) > MANY_OUTLIERS:
        return FIRM
    if is_linear or len(pairs) >= AMPLE or task.architecture.critic not in HEAVY_TAILED_CRITICS:
        return Objective()
    is_easy = pair_ranks(model, pairs, MOST_JUDGED_PAIRS, 4).mean() > NEARLY_SORTED
    return Objective() if is_easy else Objective("dv")


@torch.no_grad()
def outlier_share(model: Model, pairs: Pairs) -> float:
    """The share of true pairs with a low logit, less the share that the model itself expects.

    If the logits are the log ratio, shuffled pairs that are weighted by it stand for true ones.
    """
    batches = shuffled_batches(pairs, MOST_JUDGED_PAIRS)
    true, shuffled = torch.cat([model.logits(*pairs.take(rows), 1) for rows in batches], dim=1)
    expected = torch.where(shuffled < IMPLAUSIBLE_LOGIT, shuffled.exp(), 0).mean()
    return float((true < IMPLAUSIBLE_LOGIT).float().mean() - expected)
