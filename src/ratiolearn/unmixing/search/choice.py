"""Which of some judged fits is best. The answer does not depend on their order.

Gains in held-out likelihood are in nats a component.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ratiolearn.metrics import match_components
from ratiolearn.unmixing.assessment.judge import Evidence, lead
from ratiolearn.unmixing.maps.chain import Stages
from ratiolearn.unmixing.solvers.steps import (
    CausesStep,
    ChangingFlow,
    ContrastStep,
    CoupledStep,
    LinearStep,
    NewFlow,
    Projection,
    Steps,
    depth,
    describe,
    has,
)

# Fits that are closer than this are level, and the simpler one stands.
LEVEL_LIKELIHOOD, LEVEL_MEMORY, LEVEL_EXPLAINED = 0.003, 0.995, 0.92
# Any flow gains a little by bending each component to suit the judge. So it must gain a lot, or
# else gain some and also leave at most this share of the linear fit's dependence.
LARGE_GAIN, SOME_GAIN, LESS_DEPENDENCE = 0.15, 0.02, 0.75
# The judge can measure no more memory than this, so beyond it a higher likelihood means nothing.
EXACT_MEMORY = 5.0
# Components that correlate this well are the same.
SAME = 0.99
# White Gaussian noise has less memory and less shape than these, in nats.
NOISE = 0.02, 0.01
# With more dependence left than this, the innovations of coupled sources are not independent.
COUPLED_DEPENDENCE = 0.02
# A contrast needs these multiples of its rival's memory. A flow that is deep, or that starts from
# principal components, has much memory while it is still mixed, and so is a weak rival.
OVER_LINEAR, OVER_FLOW, OVER_WEAK_FLOW = 1.1, 0.97, 0.9
# Mixing adds to the memory of sources that jump between a few levels. That shows where the linear
# fit has more than a flow, or this multiple of a weak one's.
EXCESS_OF_MIXING = 2.5
MOST_REDUNDANCY = 0.15
# Causes must explain this multiple of what the linear fit does, by whether its components are
# independent. If they are not, they are no sources, and a few causes are the better account.
OVER_SOURCES, OVER_MIXTURES = 1.25, 0.25


@dataclass(frozen=True, eq=False)
class Candidate:
    """``seconds`` is the time that its own steps took, without those of its ``start``."""

    steps: Steps
    stages: Stages
    evidence: Evidence
    seconds: float = 0.0
    start: "Candidate | None" = None

    @property
    def n_components(self) -> int:
        return len(self.evidence.dynamics.memory)

    @property
    def is_linear_fit(self) -> bool:
        return all(isinstance(step, Projection | LinearStep) for step in self.steps)

    @property
    def finishes_a_flow(self) -> bool:
        return has(self.steps, NewFlow) and self.steps[-1] == LinearStep() and self.is_invertible

    @property
    def is_invertible(self) -> bool:
        return self.evidence.likelihood is not None

    def __str__(self) -> str:
        return describe(self.steps)


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """One of them must be a linear fit, which stands unless another is clearly better."""
    linear = linear_rival(candidates)
    if causes := _best_causes(candidates, linear):
        return causes
    peers = [each for each in candidates if each.n_components == linear.n_components]
    invertible = _best_invertible(peers, linear)
    return _best_contrast(peers, invertible, linear) or invertible


def linear_rival(candidates: Sequence[Candidate]) -> Candidate:
    """The linear fit with the fewest components, unless it has lost a source.

    A source that is fainter than the noise is not among the leading principal components.
    """
    fits = sorted((c for c in candidates if c.is_linear_fit), key=lambda c: c.n_components)
    fewest, most = (int(np.sum(~c.evidence.dynamics.is_noise(*NOISE))) for c in (fits[0], fits[-1]))
    return fits[0] if fewest >= min(most, fits[0].n_components) else fits[-1]


def is_exact(flow: Candidate, linear: Candidate) -> bool:
    """More layers could then gain only by stretching the gaps that noiseless sources leave."""
    ours, theirs = (each.evidence.dynamics.memory.min() for each in (flow, linear))
    return bool(flow.is_invertible and ours > EXACT_MEMORY > theirs + 1)


def is_blind(flow: Candidate) -> bool:
    """Whether two components are so predictable that their mixtures would be as likely."""
    return bool(np.sum(flow.evidence.dynamics.memory > EXACT_MEMORY) > 1)


def _best_invertible(peers: Sequence[Candidate], linear: Candidate) -> Candidate:
    rivals = [c for c in peers if c.is_invertible and not c.finishes_a_flow and _beats(c, linear)]
    if not rivals:
        return linear
    top = max(rivals, key=_likelihood).evidence
    level = [each for each in rivals if lead(top, each.evidence) <= LEVEL_LIKELIHOOD]
    best = _simplest([each for each in rivals if is_exact(each, linear)] or level)
    # The jumps of a square wave tell it from a sawtooth. A flow and the judge take them for
    # outliers, so where the linear solver then finds other components, it has the last word.
    finished = [
        each
        for each in peers
        if each.finishes_a_flow and each.start is best and _differ(each, best)
        if is_blind(best) or lead(best.evidence, each.evidence) < 0.1
    ]
    return _simplest(finished or [best])


def _beats(rival: Candidate, linear: Candidate) -> bool:
    """Sources that depend on each other, as in an EEG, let a flexible fit gain without unmixing
    them, but by less than the dependence that it leaves."""
    left, before = (each.evidence.dependence.total.mean() for each in (rival, linear))
    needed = SOME_GAIN if left < LESS_DEPENDENCE * before else LARGE_GAIN
    if lead(rival.evidence, linear.evidence) < max(left, needed):
        return False
    if has(rival.steps, CoupledStep):  # any rotation of two Gaussian innovations would do as well
        n_gaussian = int(np.sum(rival.evidence.dynamics.shape < NOISE[1]))
        return bool(left < COUPLED_DEPENDENCE) and n_gaussian < 2
    return _differ(rival, linear)


def _best_contrast(
    peers: Sequence[Candidate], rival: Candidate, linear: Candidate
) -> Candidate | None:
    """A contrast may fold, so it has no likelihood and is ranked by its memory. Where the sources
    are known by their loudness, it could score by returning that loudness in their place."""
    if has(rival.steps, ChangingFlow) or has(rival.steps, CoupledStep):
        return None
    of_linear = max(c.evidence.memory for c in peers if depth(c.steps) == 1)

    def needed(contrast: Candidate) -> float:
        is_weak = has(rival.steps, Projection) or has(contrast.steps, NewFlow)
        excess, margin = (EXCESS_OF_MIXING, OVER_WEAK_FLOW) if is_weak else (1, OVER_FLOW)
        if rival is linear or linear.evidence.memory > excess * rival.evidence.memory:
            return OVER_LINEAR * of_linear
        return margin * rival.evidence.memory

    contrasts = [
        each
        for each in peers
        if has(each.steps, ContrastStep) and depth(each.steps) > 1
        if each.evidence.memory > needed(each) and each.evidence.redundancy < MOST_REDUNDANCY
    ]
    least = LEVEL_MEMORY * max((each.evidence.memory for each in contrasts), default=0)
    return _simplest(c for c in contrasts if c.evidence.memory >= least) if contrasts else None


def _best_causes(candidates: Sequence[Candidate], linear: Candidate) -> Candidate | None:
    margin = OVER_SOURCES if linear.evidence.dependence.is_negligible else OVER_MIXTURES
    needed = max(margin * linear.evidence.explained, 0.005)
    causes = [c for c in candidates if has(c.steps, CausesStep) and c.evidence.explained > needed]
    least = LEVEL_EXPLAINED * max((each.evidence.explained for each in causes), default=0)
    return _simplest(c for c in causes if c.evidence.explained >= least) if causes else None


def _likelihood(candidate: Candidate) -> float:
    scores = candidate.evidence.likelihood
    return candidate.evidence.memory if scores is None else float(scores.mean())


def _simplest(candidates: Iterable[Candidate]) -> Candidate:
    def complexity(each: Candidate) -> tuple[int, int, bool, float, str]:
        is_finished = each.steps[-1] == LinearStep()
        return each.n_components, depth(each.steps), is_finished, -_likelihood(each), str(each)

    return min(candidates, key=complexity)


def _differ(first: Candidate, second: Candidate) -> bool:
    matching = match_components(first.evidence.sample, second.evidence.sample)
    return bool(np.abs(matching.correlations).min() < SAME)
