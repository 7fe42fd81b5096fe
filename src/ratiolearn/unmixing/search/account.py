"""What a search has to say of its winner."""

from collections.abc import Sequence

from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.search.choice import Candidate, linear_rival
from ratiolearn.unmixing.search.strategy import MOST_COMPONENTS
from ratiolearn.unmixing.solvers.steps import CausesStep, ChangingFlow, CoupledStep, depth, has

CLUES_OF_STEPS = {CausesStep: "slowness", CoupledStep: "coupling", ChangingFlow: "change"}


def findings_of(best: Candidate, tried: Sequence[Candidate]) -> list[Finding]:
    found, n_nonlinear = _clue(best), sum(depth(each.steps) > 1 for each in tried)
    if depth(best.steps) > 1:
        found.append(Finding("nonlinear_chosen", {"name": str(best), "n_tried": len(tried)}))
    elif n_nonlinear:
        found.append(Finding("linear_chosen", {"n_nonlinear": n_nonlinear}))
    elif best.evidence.dependence.is_negligible:
        found.append(Finding("linear_suffices"))
    elif best.n_components > MOST_COMPONENTS:
        found.append(Finding("too_wide_to_search", {"most": MOST_COMPONENTS}))
    n_sources = linear_rival(tried).n_components
    if n_noises := tried[0].n_components - n_sources:
        found.append(Finding("noise_dropped", {"n_sources": n_sources, "n_noises": n_noises}))
    return found


def _clue(best: Candidate) -> list[Finding]:
    """That of its own model, or else the one that tells the judge most, if any tells it much."""
    dynamics = best.evidence.dynamics
    nats = {
        "memory": (dynamics.memory - dynamics.change).mean(),
        "change": dynamics.change.mean(),
        "shape": dynamics.shape.mean() - dynamics.change.mean(),
    }
    clues = [clue for kind, clue in CLUES_OF_STEPS.items() if has(best.steps, kind)]
    clues += [
        clue for clue in sorted(nats, key=nats.__getitem__, reverse=True) if nats[clue] > 0.01
    ]
    return [Finding(f"clue_{clue}") for clue in clues[:1]]
