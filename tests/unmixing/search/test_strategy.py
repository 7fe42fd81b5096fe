"""When a contrast displaces a flow. The merits are given, since the real fits take minutes."""

from types import SimpleNamespace

import numpy as np
import pytest

from ratiolearn.unmixing.search.strategy import Search
from ratiolearn.unmixing.solvers.steps import ContrastStep, FlowLayer, LinearStep, NewFlow

FLOW, CONTRAST = (NewFlow(1, True), *[FlowLayer(1, True)] * 5), (ContrastStep(3, 4, 1),)


def candidate(plan, memory, redundancy=0.0):
    likelihood = None if isinstance(plan[-1], ContrastStep) else np.zeros(9)
    merit = SimpleNamespace(likelihood=likelihood, memory=memory, redundancy=redundancy)
    return SimpleNamespace(plan=plan, merit=merit, n_components=3)


@pytest.mark.parametrize(
    ("contrast", "linear_memory", "wins"),
    [
        (candidate(FLOW + CONTRAST, 0.28), 0.36, True),
        (candidate(FLOW + CONTRAST, 0.24), 0.36, False),
        (candidate(FLOW + CONTRAST, 0.5, redundancy=0.4), 0.36, False),
        (candidate(FLOW + CONTRAST, 0.5), 1.0, False),
        (candidate(CONTRAST, 0.28), 0.2, False),
        (candidate(CONTRAST, 0.32), 0.2, True),
        (candidate(CONTRAST, 0.32), 0.36, False),
    ],
)
def test_a_contrast_that_carries_a_deep_flow_on_needs_less_memory(contrast, linear_memory, wins):
    search = Search(None, candidate((LinearStep(),), linear_memory), ())
    search.best = candidate(FLOW, 0.3)
    assert search._is_better(contrast) == wins
