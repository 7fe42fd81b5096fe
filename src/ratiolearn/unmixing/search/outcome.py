"""The whole search: from a linear fit to the best unmixing, and the check of it on two halves."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.maps.chain import Stages
from ratiolearn.unmixing.search.fitter import Candidate, Fitter, OutOfTime
from ratiolearn.unmixing.search.strategy import NOISE_OF_LINEAR, Search
from ratiolearn.unmixing.solvers.steps import LinearStep, Projection, Steps, depth

# Of the time that is left, the search may use this share. The rest is for checking its result.
SEARCH_SHARE = 0.6
MOST_COMPONENTS = 128


@dataclass(frozen=True)
class Outcome:
    """``linear`` is the linear fit with as many components as ``best``, and ``n_noises``
    counts those that were dropped as noise."""

    best: Candidate
    linear: Candidate
    ran_out_of_time: bool
    n_noises: int


def search(
    fitter: Fitter, fit_linear: Callable[[int | None], Stages], n_components: int | None
) -> Outcome:
    """``fit_linear`` gives the stages of a linear fit, which start with a projection if it has
    fewer components than the channels. Without ``n_components``, noise is counted and dropped."""

    def begun(count: int | None) -> Search:
        start = time.monotonic()
        stages = fit_linear(count)
        projection: Steps = (Projection(count),) if count and len(stages) > 1 else ()
        linear = fitter.enter((*projection, LinearStep()), stages, time.monotonic() - start)
        return Search(fitter, linear, projection)

    first = current = begun(n_components)
    deadline, is_finished = fitter.deadline, False
    fitter.deadline = time.monotonic() + SEARCH_SHARE * (deadline - time.monotonic())
    with suppress(OutOfTime):
        if current.n_components <= MOST_COMPONENTS:
            current.run_flows(may_stop_at_noise=n_components is None)
        if n_components is None and current.n_sources < current.n_components:
            fewer = begun(current.n_sources)
            # A source that is fainter than the noise is not among the leading principal components.
            if _sources_in(fewer.linear) >= min(_sources_in(current.linear), current.n_sources):
                current = fewer
                current.run_flows(may_stop_at_noise=False)
        if current.n_components <= MOST_COMPONENTS:
            current.run_contrasts()
        is_finished = True
    fitter.deadline = deadline
    return Outcome(
        current.best, current.linear, not is_finished, first.n_components - current.n_components
    )


def findings_of(outcome: Outcome, fitter: Fitter) -> list[Finding]:
    best, found = outcome.best, []
    n_nonlinear = sum(depth(each.plan) > 1 for each in fitter.tried)
    if best is not outcome.linear:
        found.append(Finding("nonlinear_chosen", {"name": str(best), "n_tried": len(fitter.tried)}))
    elif n_nonlinear:
        found.append(Finding("linear_chosen", {"n_nonlinear": n_nonlinear}))
    elif best.evidence.dependence.is_negligible:
        found.append(Finding("linear_suffices"))
    elif best.n_components > MOST_COMPONENTS:
        found.append(Finding("too_wide_to_search", {"most": MOST_COMPONENTS}))
    if outcome.n_noises:
        found.append(
            Finding("noise_dropped", {"n_sources": best.n_components, "n_noises": outcome.n_noises})
        )
    return found + [Finding("out_of_time")] * outcome.ran_out_of_time


def _sources_in(linear: Candidate) -> int:
    return int(np.sum(~linear.evidence.dynamics.is_noise(*NOISE_OF_LINEAR)))
