"""What to try next, cheapest first. Which fit is better is for `choice` to say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ratiolearn.unmixing.assessment.dependence import NEGLIGIBLE
from ratiolearn.unmixing.assessment.judge import lead
from ratiolearn.unmixing.assessment.trust import MOST_DEPENDENCE
from ratiolearn.unmixing.preparation.pooling import Horizon
from ratiolearn.unmixing.search.choice import (
    LARGE_GAIN,
    NOISE,
    SOME_GAIN,
    Candidate,
    choose,
    is_blind,
    is_exact,
    linear_rival,
)
from ratiolearn.unmixing.solvers.steps import (
    CausesStep,
    ChangingFlow,
    ContrastStep,
    CoupledStep,
    FlowLayer,
    LinearStep,
    NewFlow,
    Projection,
    Steps,
    depth,
    has,
)

# Steps, and the candidate that they carry on, if any. The jobs of one round are fitted together.
Job = tuple[Candidate | None, Steps]
Rounds = Iterator[list[Job]]

# A flow grows while a layer gains this many nats a component. With DEEP_GAIN over the linear fit
# and DEEP layers, it has met a deep mixing, in which flows get stuck.
GROWTH, DEEP_GAIN, DEEP, MOST_LAYERS = 0.005, 0.6, 5, 8
FIRST_STEPS, PROBING_STEPS, SHORT_STEPS, LONG_STEPS = 400, 700, 2_000, 8_000
CONTRAST_STEPS = 15_000
# For each depth from two layers on. One flow in two finds its way through four layers.
CHANGING_TRIES = 1, 2, 6, 6, 4
# Flows cost the square of their width, so wide ones are probed first, or are not tried.
MANY_COMPONENTS, MOST_COMPONENTS = 40, 128
MANY_OUTLIERS, FEW_OUTLIERS = 0.1, 0.005
# In nats. Steady sources gain less than this from a model of their level and loudness.
SOME_CHANGE = 0.008
CHANNELS_A_CAUSE, MOST_CAUSES = 4, 8
# A flow leaves up to this memory in the sensors' noise, and a source has three times as much.
FLOW_NOISE, NOISE_GAP = 0.06, 3.0


def next_rounds(tried: Sequence[Candidate], horizon: Horizon | None, counts: bool) -> Rounds:
    """``tried`` starts with a linear fit, and the caller adds each round's fits to it.

    With ``counts``, the number of components is open too. A ``horizon`` means noisy channels.
    """
    first = tried[0]
    yield from _coupled(tried)
    if horizon and not (counts and _has_sources(tried, horizon)):
        most = min(MOST_CAUSES, first.n_components // CHANNELS_A_CAUSE)
        for count in range(2, most + 1) if counts else [first.n_components]:
            yield [(None, (CausesStep(count, horizon.width, horizon.gap), LinearStep()))]
            if count > 2 and choose(tried) is not tried[-1]:
                break
    if horizon and horizon.are_discrete:  # a flow would gain without end by squeezing each value
        return
    yield from _invertible(tried, stops_at_noise=counts)
    if counts and (count := _n_sources(tried)) < first.n_components:
        yield [(None, (Projection(count), LinearStep()))]
        if linear_rival(tried) is not first:
            yield from _coupled(tried)
            yield from _invertible(tried, stops_at_noise=False)
    yield from _contrasts(tried)


def _is_settled(tried: Sequence[Candidate]) -> bool:
    """With no dependence left there is nothing to unmix, and more effort cannot pay.

    A linear fit of a nonlinear mixture can hide its dependence by taking it for outliers, or for a
    changing loudness.
    """
    best = choose(tried)
    dynamics = best.evidence.dynamics
    is_unsteady = dynamics.outlier_share > MANY_OUTLIERS or dynamics.change.mean() > SOME_CHANGE
    may_hide = depth(best.steps) == 1 and is_unsteady
    return _is_final(tried) or (best.evidence.dependence.is_negligible and not may_hide)


def _is_final(tried: Sequence[Candidate]) -> bool:
    best = choose(tried)
    return (
        has(best.steps, CausesStep) or best.finishes_a_flow or is_exact(best, linear_rival(tried))
    )


def _has_sources(tried: Sequence[Candidate], horizon: Horizon) -> bool:
    """Behind continuous noisy channels, most components would be featureless noise."""
    dynamics = choose(tried).evidence.dynamics
    have_features = np.median(dynamics.shape + dynamics.change) > SOME_GAIN
    are_free = np.median(dynamics.memory) > SOME_GAIN and _is_settled(tried)
    return not horizon.are_discrete and bool(have_features or are_free)


def _coupled(tried: Sequence[Candidate]) -> Rounds:
    linear = linear_rival(tried)
    by_lag, by_state = linear.evidence.dependence.by_lag, linear.evidence.dependence.by_state
    if linear.n_components <= MOST_COMPONENTS and by_lag.mean() > max(NEGLIGIBLE, by_state.mean()):
        yield [(None, (*linear.steps[:-1], CoupledStep()))]


def _invertible(tried: Sequence[Candidate], stops_at_noise: bool) -> Rounds:
    linear = linear_rival(tried)
    if _is_settled(tried) or linear.n_components > MOST_COMPONENTS:
        return
    if linear.n_components > MANY_COMPONENTS:
        yield _first_flows(linear, PROBING_STEPS)
        if depth(choose(tried).steps) == 1:
            return
    n_before = len(tried)
    yield _first_flows(linear, SHORT_STEPS)
    flows = list(tried[n_before:])
    # A deep mixing can hide all change from the linear fit.
    if linear.n_components <= MANY_COMPONENTS and any(map(_changes, [linear, *flows])):
        yield from _changing_flows(tried, linear.steps[:-1])
    if not has(choose(tried).steps, ChangingFlow):
        yield from _growth(tried, flows, stops_at_noise)


def _first_flows(linear: Candidate, n_steps: int) -> list[Job]:
    projection = linear.steps[:-1]
    starts: list[Steps] = [(NewFlow(FIRST_STEPS, True), FlowLayer(n_steps, True))]
    if not projection:
        starts.insert(0, (NewFlow(n_steps, True, bends_sensors=True),))
    if linear.n_components <= MANY_COMPONENTS:
        # The jumps of a square wave look like outliers, and yet they are what gives it away.
        starts.append((NewFlow(FIRST_STEPS, False), FlowLayer(n_steps, False)))
    return [(None, projection + start) for start in starts]


def _changes(candidate: Candidate) -> bool:
    dynamics = candidate.evidence.dynamics
    return bool(dynamics.change.mean() > max(SOME_CHANGE, dynamics.memory.mean() / 10))


def _changing_flows(tried: Sequence[Candidate], projection: Steps) -> Rounds:
    """Each depth starts anew. One that gains nothing ends it, if little dependence is left."""
    n_before = len(tried)
    yield [(None, (*projection, ChangingFlow(2, CHANGING_TRIES[0])))]
    if len(tried) == n_before:  # it diverged
        return
    best, shallow = choose(tried), tried[-1]
    is_close = lead(best.evidence, shallow.evidence) < LARGE_GAIN and not _is_settled(tried)
    if not (is_close or best is shallow):
        return
    for n_layers, n_tries in enumerate(CHANGING_TRIES[1:], 3):
        before = choose(tried)
        yield [(None, (*projection, ChangingFlow(n_layers, n_tries)))]
        is_near = before.evidence.dependence.total.mean() < MOST_DEPENDENCE or n_layers > 3
        if choose(tried) is before and is_near:
            return


def _growth(tried: Sequence[Candidate], flows: list[Candidate], stops_at_noise: bool) -> Rounds:
    """Add a layer to the two best flows, less one that lags far behind, for as long as that pays.

    The faults of a deep flow are too intricate to show as dependence, so it grows on even so.
    """
    linear = linear_rival(tried)
    while flows and not _is_final(tried):
        best, n_before = choose(tried), len(tried)
        if _is_settled(tried) and not (depth(best.steps) >= DEEP - 1 and _has_gained(best)):
            break
        yield [(flow, (_next_layer(flow),)) for flow in flows]
        if stops_at_noise and _n_sources(tried) < linear.n_components:
            return
        flows = [f for f in tried[n_before:] if _has_gained(f) and depth(f.steps) < MOST_LAYERS]
        flows.sort(key=lambda flow: -lead(flow.evidence, linear.evidence))
        flows = [flow for flow in flows[:2] if lead(flows[0].evidence, flow.evidence) < LARGE_GAIN]
    best = choose(tried)
    has_jumps = has(best.steps, NewFlow) and best.evidence.dynamics.outlier_share >= FEW_OUTLIERS
    if has_jumps and not best.finishes_a_flow and (is_blind(best) or _is_settled(tried)):
        yield [(best, (LinearStep(),))]


def _next_layer(flow: Candidate) -> FlowLayer:
    last = flow.steps[-1]
    assert isinstance(last, NewFlow | FlowLayer)
    return FlowLayer(last.n_steps, last.expects_outliers)


def _has_gained(flow: Candidate) -> bool:
    return flow.start is not None and lead(flow.evidence, flow.start.evidence) > GROWTH


def _contrasts(tried: Sequence[Candidate]) -> Rounds:
    """For what a flow cannot be: a map to fewer components, or one too deep to be found."""
    best, linear = choose(tried), linear_rival(tried)
    is_projected, start = has(linear.steps, Projection), None
    is_open = is_projected if best is linear else has(best.steps, NewFlow)
    if not is_open or _is_settled(tried) or linear.n_components > MOST_COMPONENTS:
        return
    gamma = 2.0 if best.evidence.dynamics.outlier_share > MANY_OUTLIERS else 1.0
    step = ContrastStep(linear.n_components, 3, CONTRAST_STEPS, gamma)
    if best is linear:  # a contrast seeks the most predictable components, and so must its rival
        yield [(None, (replace(step, n_layers=1, n_steps=SHORT_STEPS),))]
    elif (
        depth(best.steps) >= DEEP
        and lead(best.evidence, linear.evidence) > DEEP_GAIN
        and not is_projected
    ):
        n_before, layers = len(tried), (FlowLayer(LONG_STEPS, True),) * (DEEP - 2)
        yield [(None, (NewFlow(FIRST_STEPS, True), *layers))] * 2
        yield from _growth(tried, list(tried[n_before:]), stops_at_noise=False)
        if _is_settled(tried):
            return
        start, step = choose(tried), replace(step, n_layers=4, n_steps=2 * CONTRAST_STEPS)
    n_before = len(tried)
    yield [(start, (step,))]
    for contrast in tried[n_before:]:
        yield [(contrast, (LinearStep(),))]
        if choose(tried) is contrast and not _is_settled(tried):
            yield [(contrast, (replace(step, n_layers=3, is_stacked=True),))]


def _n_sources(tried: Sequence[Candidate]) -> int:
    """The components less those that are white Gaussian noise, if there are several such."""
    best, linear = choose(tried), linear_rival(tried)
    memory = best.evidence.dynamics.memory
    is_noise = best.evidence.dynamics.is_noise(*(NOISE if best is linear else (FLOW_NOISE, np.inf)))
    if not 1 < is_noise.sum() < len(memory) or not (best is linear or has(best.steps, NewFlow)):
        return linear.n_components
    has_gap = memory[~is_noise].min() > NOISE_GAP * memory[is_noise].max()
    # A flow that has half undone a deep mixing has dull components too. But noisy sensors leave
    # some to the linear fit as well.
    is_in_sensors = linear.evidence.dynamics.memory.min() < NOISE_GAP * FLOW_NOISE
    return int((~is_noise).sum()) if best is linear or (has_gap and is_in_sensors) else len(memory)
