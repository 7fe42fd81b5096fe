"""Fitting and judging candidates, on all cores and within a time budget."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np
from joblib import cpu_count

from ratiolearn.unmixing.assessment.agreement import across_halves
from ratiolearn.unmixing.assessment.dynamics import ORDER
from ratiolearn.unmixing.assessment.judge import Evidence, judge
from ratiolearn.unmixing.maps.chain import Stages, through
from ratiolearn.unmixing.maps.linear import LinearUnmixing, leading_components
from ratiolearn.unmixing.preparation.judged_blocks import judged_blocks
from ratiolearn.unmixing.preparation.signals import MarkedSignals
from ratiolearn.unmixing.preparation.whitening import Array
from ratiolearn.unmixing.solvers.steps import ContrastStep, Steps, describe

FEWEST_SAMPLES = 60


class OutOfTime(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Candidate:
    """``seconds`` is the time that its own steps took, without those of its ``start``."""

    plan: Steps
    stages: Stages
    evidence: Evidence
    seconds: float
    start: "Candidate | None" = None

    @property
    def n_components(self) -> int:
        return len(self.evidence.dynamics.memory)

    def __str__(self) -> str:
        return describe(self.plan)


@dataclass
class Fitter:
    """``channels`` are standardised. ``announce`` is told what is being done, and ``deadline`` is a
    reading of `time.monotonic`. ``tried`` lists every candidate."""

    channels: MarkedSignals
    rng: np.random.Generator
    device: str
    announce: Callable[[str], None] = lambda text: None
    deadline: float = np.inf
    tried: list[Candidate] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.excerpt = judged_blocks(self.channels)
        is_unfitted = self.channels.is_fault.copy()
        is_unfitted[self.excerpt.rows[self.excerpt.is_held_out]] = True
        self.training = self.channels.with_faults(is_unfitted)

    @property
    def has_enough(self) -> bool:
        """Whether each half, and the held-out part, has enough runs of samples to go by."""
        is_scored = self.excerpt.timeline.with_past(ORDER) & self.excerpt.is_held_out
        counts = [half.with_past(ORDER).sum() for half in self.channels.halves()]
        return bool(
            min(2 * is_scored.sum(), *counts) >= max(FEWEST_SAMPLES, 4 * len(self.channels.signals))
        )

    def as_stages(self, linear: LinearUnmixing, entrance: LinearUnmixing) -> Stages:
        """A linear map of the raw channels, as stages that follow ``entrance``.

        If it has fewer components, they start with the projection that the flows start with. That
        is nearly its own, and it makes their likelihoods comparable.
        """
        matrix, mean = linear.matrix @ entrance.mixing, entrance(linear.mean[None])[0]
        if len(matrix) == len(mean):
            return (LinearUnmixing.square(mean, matrix),)
        projection = leading_components(
            self.training.signals.T[~self.training.is_fault], len(matrix)
        )
        matrix = matrix @ projection.mixing
        return projection, LinearUnmixing.square(np.zeros(len(matrix)), matrix)

    def enter(self, plan: Steps, stages: Stages, seconds: float) -> Candidate:
        """A candidate that was fitted elsewhere."""
        self.tried.append(Candidate(plan, stages, judge(stages, self.excerpt), seconds))
        return self.tried[-1]

    def extend(self, jobs: Sequence[tuple[Candidate | None, Steps]]) -> list[Candidate]:
        """Carry each candidate on by some steps, or start anew. One that diverges is left out."""

        def candidate(k: int, stages: Stages, seconds: float) -> Candidate:
            return Candidate(plans[k], stages, judge(stages, self.excerpt), seconds, jobs[k][0])

        plans = [(start.plan if start else ()) + steps for start, steps in jobs]
        self.announce(describe(plans[0]))
        work = [(steps, start.stages if start else (), self.training) for start, steps in jobs]
        new = [each for each in self.fit(work, candidate) if each is not None]
        self.tried += new
        return new

    def components(self, stages: Stages) -> Array:
        """Of the excerpt's sound samples."""
        timeline = self.excerpt.timeline
        return through(stages, timeline.signals.T[~timeline.is_fault])

    def stability(self, candidate: Candidate) -> Array:
        """Fit its plan anew to each half of the data, and compare. It is NaN if time runs out."""
        self.announce("checking the halves")
        try:
            fits = self.fit([(candidate.plan, (), half) for half in self.channels.halves()])
        except OutOfTime:
            return np.full(candidate.n_components, np.nan)
        if None in fits:
            return np.zeros(candidate.n_components)
        return across_halves(*(self.components(each) for each in (candidate.stages, *fits)))

    def fit(
        self,
        jobs: Sequence[tuple[Steps, Stages, MarkedSignals]],
        finish: Callable[[int, Stages, float], Any] = lambda k, stages, seconds: stages,
    ) -> list[Any]:
        """What ``finish`` makes of each fit, or None. Results do not depend on the cores."""
        from ratiolearn.support.errors import DivergenceError
        from ratiolearn.unmixing.solvers.stages import Work, fit_plan

        rngs, interrupted = self.rng.spawn(len(jobs)), Event()

        def watch() -> None:
            if interrupted.is_set() or time.monotonic() > self.deadline:
                raise OutOfTime

        def run(k: int) -> Any:
            (steps, done, timeline), start = jobs[k], time.monotonic()
            watch()
            try:
                stages = fit_plan(steps, Work(timeline, rngs[k], self.device, watch), done)
            except DivergenceError:
                return None
            return finish(k, stages, time.monotonic() - start)

        # The contrastive trainer borrows torch's global generator, which threads cannot share.
        has_contrast = any(isinstance(step, ContrastStep) for job in jobs for step in job[0])
        if has_contrast or min(len(jobs), cpu_count()) == 1:
            return [run(k) for k in range(len(jobs))]
        with ThreadPoolExecutor(cpu_count()) as pool:
            try:
                return list(pool.map(run, range(len(jobs))))
            finally:
                interrupted.set()
