"""The engines side by side, and a default fit against the paper's recipe."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from benchmarks.tasks import SEEDS, Row, solve
from ratiolearn import AuxiliaryICA, SegmentICA, TemporalICA
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.images import N_HIDDEN_CHANNELS, NARROW, ImageTrial
from ratiolearn.estimators.contrastive import fitted_pairs
from ratiolearn.ratios.objectives import Objective, off_diagonal
from ratiolearn.ratios.training.engines import EngineName, start_engine
from ratiolearn.ratios.training.trainer import CHUNK

ROUNDS = 7


def stepper(
    estimator: Any,
    task: problems.Mixture,
    engine: EngineName,
    n_models: int = 1,
    device: str = "cpu",
) -> Callable[[], float]:
    """A function that takes a chunk of the estimator's own steps and returns the seconds a step."""
    fitted = clone(estimator).set_params(max_steps=400, device="cpu").fit(task.X, task.y)
    pairs = fitted_pairs(fitted, task.X, task.y)[0].to(torch.device(device))
    models = [clone(fitted.model_, safe=False).to(device) for _ in range(n_models)]
    running = start_engine(engine, models, pairs, replace(fitted.recipe_, head_start=0))
    rng = np.random.default_rng(0)

    def seconds_a_step() -> float:
        start = time.perf_counter()
        rows = rng.choice(pairs.anchors, (CHUNK, n_models, fitted.recipe_.batch_size))
        running.run(rows, np.full(CHUNK, 1e-3), Objective())
        return (time.perf_counter() - start) / CHUNK

    return seconds_a_step


def medians(*timers: Callable[[], float]) -> list[float]:
    """The timers take turns, so that a busy spell slows them all alike."""
    return np.median([[timer() for timer in timers] for _ in range(ROUNDS)], axis=0).tolist()


def engines() -> Iterator[Row]:
    temporal = problems.temporal(0, 3)
    square = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)

    def seconds_a_flop() -> float:
        start = time.perf_counter()
        square @ square
        return (time.perf_counter() - start) / (2 * 1024**3)

    for name, estimator, task, n_encoded in [
        ("temporal, default", TemporalICA(), temporal, 512),
        ("temporal, the paper's step", TemporalICA(recipe="paper"), temporal, 512),
        ("segments, default", SegmentICA(), problems.segments(0, 3, 10), None),
        ("auxiliary, default", AuxiliaryICA(), problems.auxiliary(0, 3, 10), None),
    ]:
        timers = [stepper(estimator, task, engine) for engine in ("torch", "fused")]
        eager, fused, flop = medians(*timers, seconds_a_flop)
        # Layers of 10 × 80, 40 × 80 and 40 × 10: forward, weight gradient, and input gradient
        # for all but the first. The critic and the optimiser count as overhead.
        flops = 2 * (3 * (800 + 3200 + 400) - 800) * (n_encoded or 0)
        yield {
            "Step": name,
            "torch, ms": f"{1e3 * eager:.2f}",
            "Fused, ms": f"{1e3 * fused:.3f}",
            "Speed-up": f"{eager / fused:.1f}",
            "Share of SGEMM rate": f"{flops * flop / fused:.2f}" if flops else "",
        }


def default_fit() -> Iterator[Row]:
    task, paper = problems.temporal(SEEDS[0], 3), TemporalICA(recipe="paper", engine="fused")
    timer = stepper(paper, task, "torch")
    TemporalICA(max_steps=400, device="cpu").fit(task.X)  # compiles what the default needs
    default = solve(task, TemporalICA(device="cpu"))
    published = solve(task, paper)
    eager = paper.recipe_.n_steps * np.mean([timer() for _ in range(15)])
    for name, (score, seconds) in {
        "the paper's recipe, torch engine (scaled from 3,000 steps)": (None, eager),
        "the paper's recipe, fused engine": published,
        "default": default,
    }.items():
        yield {
            "Fit": name,
            "MCC": "" if score is None else f"{score:.3f}",
            "Seconds": f"{seconds:.1f}",
            "Speed-up": f"{eager / seconds:.0f}",
        }


def gpu() -> Iterator[Row]:
    if not torch.cuda.is_available():
        raise SystemExit("The gpu table needs a CUDA device.")
    timer = partial(stepper, TemporalICA(), problems.temporal(0, 3))
    for n_models in (1, 10, 100):
        graphed, fused = medians(timer("torch", n_models, "cuda"), timer("fused"))
        yield {
            "Stacked runs": str(n_models),
            "ms a step a run": f"{1e3 * graphed / n_models:.4f}",
            "Speed-up over one fused core": f"{fused * n_models / graphed:.1f}",
        }


def image_step() -> Iterator[Row]:
    """A step of J's image recipe on halves of MNIST's size, against a bare loop in plain torch."""
    images = np.random.default_rng(0).random((2, 2048, 1, 14, 28), np.float32)
    estimator = ImageTrial("mnist", "gamma 5", recipe=NARROW, max_steps=1).estimator(0, "cpu", 2048)
    pairs = fitted_pairs(estimator.fit(*images), *images)[0]
    engine, objective = (
        start_engine("torch", [estimator.model_], pairs, estimator.recipe_),
        Objective(gamma=5.0),
    )
    rows = np.random.default_rng(0).integers(2048, size=(10, 1, 256))

    def encoder() -> nn.Module:
        first, second = (
            nn.Conv2d(1, N_HIDDEN_CHANNELS, 5, 2, 2),
            nn.Conv2d(N_HIDDEN_CHANNELS, 128, 5, 2, 2),
        )
        pooling = nn.GroupNorm(1, 128, affine=False), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        layers = nn.Sequential(
            first, nn.ReLU(True), second, nn.ReLU(True), *pooling, nn.Linear(128, 200)
        )
        return layers.to(memory_format=torch.channels_last)

    parts = nn.ModuleList(
        [encoder(), encoder(), nn.Linear(200, 200), nn.Linear(200, 1), nn.Linear(200, 1)]
    )
    optimiser, halves = torch.optim.Adam(parts.parameters(), 1e-4, fused=True), torch.tensor(images)

    def bare() -> None:
        for batch in rows[:, 0]:
            h, g = (parts[k](halves[k, batch]) for k in (0, 1))
            logits = parts[2](h) @ g.T + parts[3](h) + parts[4](g).T
            optimiser.zero_grad()
            objective(logits.diagonal(), off_diagonal(logits)).backward()
            optimiser.step()

    def timed(steps: Callable[[], Any]) -> float:
        start = time.process_time()
        steps()
        return (time.process_time() - start) / len(rows)

    ours = partial(engine.run, rows, np.full(len(rows), 1e-4), objective)
    plain, fused = medians(partial(timed, bare), partial(timed, ours))
    yield {
        "Bare loop, ms": f"{1e3 * plain:.0f}",
        "Ours, ms": f"{1e3 * fused:.0f}",
        "Speed-up": f"{plain / fused:.2f}",
    }
