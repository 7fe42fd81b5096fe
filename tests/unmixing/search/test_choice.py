"""Which candidate wins. The evidence is given, since the real fits take minutes."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.unmixing.search.choice import Candidate, choose
from ratiolearn.unmixing.solvers.steps import (
    CausesStep,
    ChangingFlow,
    ContrastStep,
    CoupledStep,
    FlowLayer,
    LinearStep,
    NewFlow,
    Projection,
    has,
)

LINEAR, CONTRAST = (LinearStep(),), (ContrastStep(3, 3, 1),)
CAUSES = (CausesStep(2, 3.0, 3), LinearStep())


def flow(n_layers):
    return (NewFlow(1, True), *[FlowLayer(1, True)] * (n_layers - 1))


def fit(steps, likelihood=0.0, *, count=3, start=None, like=None, **given):
    facts = dict(memory=0.3, redundancy=0.0, explained=np.nan, left=0.0, shape=0.1) | given
    dynamics = SimpleNamespace(
        memory=np.full(count, facts["memory"]),
        shape=np.full(count, facts["shape"]),
        is_noise=lambda *_: np.arange(count) >= given.get("n_sources", count),
    )
    left = facts["left"]
    evidence = SimpleNamespace(
        **facts,
        likelihood=None if has(steps, ContrastStep | CausesStep) else np.full(40, likelihood),
        dependence=SimpleNamespace(total=np.full(count, left), is_negligible=left < 0.007),
        dynamics=dynamics,
        sample=np.random.default_rng(list(str(like or steps).encode())).normal(size=(50, count)),
    )
    return Candidate(steps, (), evidence, start=start)


def winner(*candidates):
    (best,) = {choose(order) for order in permutations(candidates)}
    return candidates.index(best)


@given(
    st.lists(
        st.tuples(st.integers(0, 7), *[st.sampled_from([0, 0.002, 0.004, 0.3])] * 3),
        max_size=4,
        unique_by=lambda each: each[0],
    )
)
def test_the_winner_does_not_depend_on_the_order(draws):
    kinds = [*map(flow, (2, 3, 4)), (ChangingFlow(2, 1),), (CoupledStep(),), CAUSES]
    kinds += [CONTRAST, (*CONTRAST, LinearStep())]
    others = [
        fit(kinds[k], 0.2 + gain, memory=0.3 + memory, left=left, explained=gain)
        for k, gain, memory, left in draws
    ]
    assert winner(fit(LINEAR, left=0.1, explained=0.1), *others) in range(1 + len(others))


@pytest.mark.parametrize(
    ("gain", "left", "like", "wins"),
    [
        (0.03, 0.01, None, True),
        (0.01, 0.0, None, False),
        (0.1, 0.09, None, False),
        (0.2, 0.09, None, True),
        (0.2, 0.3, None, False),
        (0.5, 0.0, LINEAR, False),
    ],
)
def test_a_flow_must_show_that_it_has_unmixed_something(gain, left, like, wins):
    assert winner(fit(LINEAR, left=0.1), fit(flow(2), gain, left=left, like=like)) == wins


def test_of_level_flows_the_shallowest_stands():
    flows = [fit(flow(2 + k), 0.5 + 0.002 * k) for k in range(3)]
    assert winner(fit(LINEAR, left=0.1), *flows) == 2


def test_no_layer_is_added_to_a_flow_that_is_exact():
    assert winner(fit(LINEAR), fit(flow(2), 1, memory=6), fit(flow(3), 2, memory=6)) == 1


@pytest.mark.parametrize(("memory", "loss", "wins"), [(6, 1, True), (1, 0.05, True), (1, 1, False)])
def test_linear_ica_finishes_a_flow_that_is_blind_or_no_likelier(memory, loss, wins):
    start = fit(flow(2), 2, memory=memory)
    assert winner(fit(LINEAR), start, fit((*flow(2), *LINEAR), 2 - loss, start=start)) == 1 + wins


@pytest.mark.parametrize(
    ("contrast", "linear_memory", "wins"),
    [
        (fit(flow(6) + CONTRAST, memory=0.28), 0.36, True),
        (fit(flow(6) + CONTRAST, memory=0.24), 0.36, False),
        (fit(flow(6) + CONTRAST, memory=0.5, redundancy=0.4), 0.36, False),
        (fit(flow(6) + CONTRAST, memory=0.5), 1.0, False),
        (fit(CONTRAST, memory=0.28), 0.2, False),
        (fit(CONTRAST, memory=0.32), 0.2, True),
        (fit(CONTRAST, memory=0.32), 0.36, False),
    ],
)
def test_a_contrast_that_carries_a_deep_flow_on_needs_less_memory(contrast, linear_memory, wins):
    assert winner(fit(LINEAR, memory=linear_memory), fit(flow(6), 1), contrast) == 1 + wins


def test_a_contrast_cannot_win_by_the_loudness_of_changing_sources():
    assert winner(fit(LINEAR), fit((ChangingFlow(4, 6),), 1), fit(CONTRAST, memory=2)) == 1


@pytest.mark.parametrize(
    ("facts", "wins"), [({}, True), ({"shape": 0}, False), ({"left": 0.05}, False)]
)
def test_coupled_sources_need_independent_innovations_that_are_not_gaussian(facts, wins):
    assert winner(fit(LINEAR, left=0.5), fit((CoupledStep(),), 0.4, **facts)) == wins


@pytest.mark.parametrize(
    ("left", "explained", "wins"),
    [(0, 0.11, False), (0, 0.2, True), (1, 0.05, True), (1, 0.01, False)],
)
def test_causes_must_explain_more_where_the_linear_fit_has_found_sources(left, explained, wins):
    causes = fit(CAUSES, count=2, explained=explained)
    assert winner(fit(LINEAR, left=left, explained=0.1), causes) == wins


@pytest.mark.parametrize(("n_kept", "wins"), [(3, True), (2, False)])
def test_fewer_components_win_unless_they_lose_a_source(n_kept, wins):
    fewer = fit((Projection(3), *LINEAR), n_sources=n_kept)
    assert winner(fit(LINEAR, count=8, n_sources=3), fewer) == wins
