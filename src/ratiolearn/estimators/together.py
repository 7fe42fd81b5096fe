"""Fitting like estimators to different data as one batched model, which is what suits a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ratiolearn.contrastive.models import Model
from ratiolearn.estimators.base import ContrastiveEstimator


def fit_together(
    estimators: Sequence[ContrastiveEstimator],
    data: Sequence[tuple[Any, Any]],
    observer: Callable[[int, Model, int], None] | None = None,
) -> None:
    """Fit estimator k to the (X, y) in ``data[k]``, on the batches that its own `fit` would draw.

    The estimators may differ only in their seeds, and the data sets only in their values. One
    whose restarts all diverge is left without a ``model_``. ``observer`` is called with k, a model
    of that estimator and the number of steps that it has taken.
    """
    prepared = [each._prepare(X, y) for each, (X, y) in zip(estimators, data, strict=True)]
    table = prepared[0].pairs
    if len(prepared) > 1:
        x = torch.cat([each.pairs.x for each in prepared])
        us = [each.pairs.u for each in prepared if each.pairs.u is not None]
        table = replace(table, x=x, u=torch.cat(us) if us else None)
    first_row = 0
    for k, each in enumerate(prepared):
        for run in each.runs:
            run.pairs = replace(table, anchors=run.pairs.anchors + first_row)
            run.held_out = replace(table, anchors=run.held_out.anchors + first_row)
            if observer is not None:
                run.observer = partial(observer, k, run.model)
        first_row += len(each.pairs.x)
    runs = [run for each in prepared for run in each.runs]
    engine = estimators[0]._train(runs, prepared[0].objective)
    for estimator, each in zip(estimators, prepared, strict=True):
        if not all(run.diverged for run in each.runs):
            estimator._finish(each, engine)
