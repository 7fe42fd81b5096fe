"""Carrying out the steps of a plan. Each gives one stage of a chain."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from ratiolearn.ratios.objectives import Objective
from ratiolearn.ratios.pairs import Pairs
from ratiolearn.ratios.training.devices import resolve_device
from ratiolearn.unmixing.maps.chain import Stacked, Stage, Stages, through
from ratiolearn.unmixing.maps.flow import Flow, FlowUnmixing
from ratiolearn.unmixing.maps.linear import LinearUnmixing, leading_components
from ratiolearn.unmixing.maps.network import NetworkUnmixing, fit_readout
from ratiolearn.unmixing.preparation.signals import MarkedSignals
from ratiolearn.unmixing.preparation.tables import whitened_table
from ratiolearn.unmixing.preparation.whitening import Array, gamma_whitening
from ratiolearn.unmixing.solvers.contrastive import solver as contrastive
from ratiolearn.unmixing.solvers.contrastive.bursts import comes_in_bursts
from ratiolearn.unmixing.solvers.contrastive.presets import default_recipe, default_width
from ratiolearn.unmixing.solvers.contrastive.specification import (
    Architecture,
    EncoderShape,
    Specification,
)
from ratiolearn.unmixing.solvers.flow import solver as flows
from ratiolearn.unmixing.solvers.linear import solver as linear
from ratiolearn.unmixing.solvers.linear.descent import Stopping
from ratiolearn.unmixing.solvers.steps import (
    ContrastStep,
    FlowLayer,
    LinearStep,
    NewFlow,
    Projection,
    Steps,
)

LARGEST_INPUT = 1e4


@dataclass(frozen=True)
class Work:
    """What every step of a fit needs. ``channels`` are standardised, and faults are not fitted.

    ``watcher`` is called often, and may raise to end the fit.
    """

    channels: MarkedSignals
    rng: np.random.Generator
    device: str
    watcher: Callable[[], None] = lambda: None


def fit_plan(plan: Steps, work: Work, done: Stages = ()) -> Stages:
    """Carry on from the stages that are ``done``, which stay as they are."""
    for step in plan:
        if isinstance(step, FlowLayer):
            *before, last = done
            assert isinstance(last, FlowUnmixing)
            done = tuple(before)
            inputs = through(done, work.channels.signals.T)
            start = flows.grown(last.flow, ["kink"], inputs[~work.channels.is_fault])
            done += (_trained(start, step, inputs, work),)
        else:
            done += (_new_stage(step, through(done, work.channels.signals.T), work),)
    return done


def _new_stage(
    step: Projection | NewFlow | ContrastStep | LinearStep, inputs: Array, work: Work
) -> Stage:
    sound = inputs[~work.channels.is_fault]
    match step:
        case ContrastStep(is_stacked=True):
            return Stacked(_contrast(step, np.hstack([inputs, work.channels.signals.T]), work))
        case ContrastStep():
            return _contrast(step, inputs, work)
        case NewFlow():
            return _trained(flows.whitening_flow(sound, step.bends_sensors), step, inputs, work)
        case Projection():
            return leading_components(sound, step.n_outputs)
    mean, stopping = sound.mean(axis=0), Stopping(0.3, 100, lambda _: work.watcher())
    matrix = linear.solve(_timeline(inputs - mean, work), stopping, work.rng).matrix
    return LinearUnmixing.square(mean, matrix)


def _timeline(inputs: Array, work: Work) -> MarkedSignals:
    signals = np.ascontiguousarray(inputs.clip(-LARGEST_INPUT, LARGEST_INPUT).T, np.float32)
    return replace(work.channels, signals=signals)


def _trained(flow: Flow, step: NewFlow | FlowLayer, inputs: Array, work: Work) -> FlowUnmixing:
    # A flow is so small that only a GPU that was asked for by name takes it from the fused steps.
    device = resolve_device("cpu" if work.device == "auto" else work.device)
    settings = step.n_steps, step.expects_outliers, work.rng, device
    return FlowUnmixing(flows.train(flow, _timeline(inputs, work), *settings, work.watcher))


def _contrast(step: ContrastStep, inputs: Array, work: Work) -> NetworkUnmixing:
    marks = work.channels
    whitening = gamma_whitening(inputs[~marks.is_fault])
    table = whitened_table(inputs, whitening)
    pairs = Pairs(table, np.flatnonzero(marks.with_past(1)), lags=torch.tensor([1], device="cpu"))
    n_outputs = min(step.n_outputs, table.shape[1])
    width = default_width(len(pairs), max(n_outputs, table.shape[1] // 2))
    specification = Specification(
        Architecture(
            EncoderShape("mlp", n_outputs, step.n_layers, width),
            "loudness" if comes_in_bursts(pairs) else "student",
        ),
        Objective("gamma", step.gamma),
        replace(default_recipe(len(pairs), step.n_layers, width), n_steps=step.n_steps),
        starts_linear=True,
        n_init=1,
        longest_held_out_block=500,
        engine="auto",
        device=work.device,
        progress=False,
    )
    problem = contrastive.TrainingTask(pairs, specification, work.rng)
    (solution,) = contrastive.solve([problem], lambda *_: work.watcher())
    assert solution is not None
    encoder = solution.best.model.encoder
    sound = torch.from_numpy(~marks.is_fault)
    readout = fit_readout(encoder, table[sound], inputs[~marks.is_fault], magnitudes=False)
    return NetworkUnmixing(whitening, encoder, readout)
