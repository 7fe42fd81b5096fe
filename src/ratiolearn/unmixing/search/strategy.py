"""What to try next, and what counts as better."""

from dataclasses import replace

import numpy as np

from ratiolearn.metrics import match_components, trimmed
from ratiolearn.unmixing.assessment.judge import lead
from ratiolearn.unmixing.search.fitter import Candidate, Fitter
from ratiolearn.unmixing.solvers.steps import (
    ContrastStep,
    FlowLayer,
    LinearStep,
    NewFlow,
    Steps,
    depth,
)

# Gains in held-out likelihood, in nats a component. A fit is better if it has GAIN, and a flow
# grows while each layer has GROWTH. To leave the linear fit takes NONLINEAR_GAIN and a fall in the
# dependence, or else LARGE_GAIN. A flow with DEEP_GAIN has met a deep mixing.
GAIN, GROWTH, NONLINEAR_GAIN, LARGE_GAIN, DEEP_GAIN = 0.003, 0.005, 0.02, 0.15, 0.6
DEPENDENCE_LEFT, SAME_COMPONENTS = 0.75, 0.99
# A contrast must have these multiples of the memory of a flow, of a contrast and of a linear fit.
OVER_FLOW, OVER_CONTRAST, OVER_LINEAR = 0.97, 1.005, 1.1
# A flow that starts from principal components, or is stuck in a deep mixing, has much memory while
# it is still mixed. So a contrast needs less to beat it, and the linear fit may have an excess.
OVER_WEAK_FLOW, PROJECTED_EXCESS, DEEP_EXCESS = 0.9, 1.25, 2.5
MOST_REDUNDANCY = 0.15
FIRST_STEPS, PROBING_STEPS, SHORT_STEPS, LONG_STEPS = 400, 700, 2_000, 8_000
CONTRAST_STEPS = 15_000
DEEP, MOST_LAYERS = 5, 8
MANY_SIGNALS, MANY_OUTLIERS = 40, 0.1
# In nats. White Gaussian noise has less memory and less shape than these. A flow leaves a little
# of the sources in its noise, and bends it. Every source has NOISE_GAP times the noise's memory.
NOISE_OF_LINEAR, NOISE_OF_FLOW, NOISE_GAP = (0.02, 0.01), (0.06, np.inf), 3.0
# With this much memory, in nats, a component is predicted about as exactly as the judge can tell.
# Short of that, a flow that is followed by linear ICA may lose POLISH_LOSS of its likelihood.
EXACT_MEMORY, POLISH_LOSS, FEW_OUTLIERS = 5.0, 0.1, 0.005


class Search:
    """``best`` is at all times the best candidate so far. ``projection`` is empty unless fewer
    components are wanted than there are channels, and then ``linear`` begins with it."""

    def __init__(self, fitter: Fitter, linear: Candidate, projection: Steps) -> None:
        self.fitter, self.linear, self.best, self.projection = fitter, linear, linear, projection
        self.n_components, self.is_final = linear.n_components, False

    @property
    def is_settled(self) -> bool:
        """With no dependence left there is nothing to unmix, and more effort cannot pay.

        A linear fit of a nonlinear mixture can hide its dependence by taking it for outliers.
        """
        evidence = self.best.evidence
        may_hide = self.best is self.linear and evidence.dynamics.outlier_share > MANY_OUTLIERS
        return self.is_final or (evidence.dependence.is_negligible and not may_hide)

    @property
    def _may_grow(self) -> bool:
        """The faults of a deep flow are too intricate to show as dependence, so it grows on for as
        long as it gains."""
        best = self.best
        is_deep = depth(best.plan) >= DEEP - 1
        is_gaining = best.start is not None and lead(best.evidence, best.start.evidence) > GROWTH
        return not self.is_settled or (is_deep and is_gaining and not self.is_final)

    @property
    def n_sources(self) -> int:
        """The components less those that are white Gaussian noise, if there are several such."""
        dynamics, is_linear = self.best.evidence.dynamics, self.best is self.linear
        is_noise = dynamics.is_noise(*(NOISE_OF_LINEAR if is_linear else NOISE_OF_FLOW))
        if not 1 < is_noise.sum() < self.n_components:
            return self.n_components
        has_gap = dynamics.memory[~is_noise].min() > NOISE_GAP * dynamics.memory[is_noise].max()
        # A flow that has half undone a deep mixing has dull components too. But noisy sensors leave
        # some to the linear fit as well.
        is_in_sensors = self.linear.evidence.dynamics.memory.min() < NOISE_GAP * NOISE_OF_FLOW[0]
        is_sure = is_linear or (has_gap and is_in_sensors)
        return int((~is_noise).sum()) if is_sure else self.n_components

    def run_flows(self, may_stop_at_noise: bool) -> None:
        """Start each kind of flow, and grow the promising ones for as long as that pays."""
        if self.is_settled:
            return
        if self.n_components > MANY_SIGNALS:
            self._start_flows(PROBING_STEPS)
            if self.best is self.linear:
                return
        flows = self._start_flows(SHORT_STEPS)
        while flows and self._may_grow:
            flows = self._grown(flows)
            if may_stop_at_noise and self.n_sources < self.n_components:
                return
        self._polish_flow()

    def run_contrasts(self) -> None:
        """For what a flow cannot be: a map to fewer components, or one too deep to be found."""
        if self.is_settled or (self.best is self.linear and not self.projection):
            return
        has_outliers = self.best.evidence.dynamics.outlier_share > MANY_OUTLIERS
        step = ContrastStep(self.n_components, 3, CONTRAST_STEPS, 2.0 if has_outliers else 1.0)
        is_deep = (
            depth(self.best.plan) >= DEEP
            and lead(self.best.evidence, self.linear.evidence) > DEEP_GAIN
        )
        if is_deep and not self.projection:
            self._run_long_flows()
            self._polish_flow()
            self._run_contrast(self.best, replace(step, n_layers=4, n_steps=2 * CONTRAST_STEPS))
        else:
            self._run_contrast(None, step)

    def _start_flows(self, n_steps: int) -> list[Candidate]:
        starts: list[Steps] = [(NewFlow(FIRST_STEPS, True), FlowLayer(n_steps, True))]
        if not self.projection:
            starts.insert(0, (NewFlow(n_steps, True, bends_sensors=True),))
        # The jumps of a square wave look like outliers, and yet they are what gives it away.
        if self.n_components <= MANY_SIGNALS:
            starts.append((NewFlow(FIRST_STEPS, False), FlowLayer(n_steps, False)))
        return self._try([(None, self.projection + start) for start in starts])

    def _polish_flow(self) -> None:
        """Between its jumps, a square wave is as predictable as any mixture of it with a sawtooth.
        A flow that takes the jumps for outliers cannot choose among those mixtures, and nor can the
        judge. The linear solver can, because it lets one component jump alone."""
        flow = self.best
        if flow is self.linear or flow.evidence.dynamics.outlier_share < FEW_OUTLIERS:
            return
        is_blind = np.sum(flow.evidence.dynamics.memory > EXACT_MEMORY) > 1
        if not (is_blind or self.is_settled):
            return
        for polished in self.fitter.extend([(flow, (LinearStep(),))]):
            is_level = is_blind or lead(flow.evidence, polished.evidence) < POLISH_LOSS
            if is_level and self._differ(flow, polished):
                self.best, self.is_final = polished, True

    def _run_long_flows(self) -> None:
        layers = (FlowLayer(LONG_STEPS, True),) * (DEEP - 2)
        flows = self._try([(None, (NewFlow(FIRST_STEPS, True), *layers))] * 2)
        while flows and self._may_grow:
            flows = self._grown(flows)

    def _run_contrast(self, start: Candidate | None, step: ContrastStep) -> None:
        if self.is_settled:
            return
        if self.best is self.linear:
            # A contrast seeks the most predictable components, and so must its linear rival.
            self.fitter.extend([(None, (replace(step, n_layers=1, n_steps=SHORT_STEPS),))])
        for contrast in self._try([(start, (step,))]):
            self._try([(contrast, (LinearStep(),))])
            if self.best is contrast and not self.is_settled:
                self._try([(contrast, (replace(step, n_layers=3, is_stacked=True),))])

    def _grown(self, flows: list[Candidate]) -> list[Candidate]:
        """Add a layer to each. Return the two best of those that gained from it, less one that
        lags far behind."""
        jobs = []
        for flow in flows:
            last = flow.plan[-1]
            assert isinstance(last, NewFlow | FlowLayer)
            jobs.append((flow, (FlowLayer(last.n_steps, last.expects_outliers),)))
        gaining = [
            new
            for new in self._try(jobs)
            if new.start and lead(new.evidence, new.start.evidence) > GROWTH
            if depth(new.plan) < MOST_LAYERS
        ]
        gaining.sort(key=lambda flow: -lead(flow.evidence, self.linear.evidence))
        return [
            flow for flow in gaining[:2] if lead(gaining[0].evidence, flow.evidence) < LARGE_GAIN
        ]

    def _try(self, jobs: list) -> list[Candidate]:
        new = self.fitter.extend(jobs)
        for candidate in new:
            if self._is_better(candidate):
                self.best = candidate
        # More layers could only gain by stretching the gaps that noiseless sources leave empty.
        if exact := [each for each in new if self._is_exact_flow(each)]:
            self.best, self.is_final = exact[0], True
        return new

    def _is_exact_flow(self, candidate: Candidate) -> bool:
        ours, linear = (each.evidence.dynamics.memory.min() for each in (candidate, self.linear))
        is_flow = candidate.evidence.likelihood is not None
        return is_flow and ours > EXACT_MEMORY > linear + 1 and self._beats_linear(candidate)

    def _is_better(self, candidate: Candidate) -> bool:
        ours, best = candidate.evidence, self.best.evidence
        if ours.likelihood is not None:
            return self._beats_linear(candidate) and lead(ours, best) > GAIN
        if self.best is self.linear:
            rivals = (
                c
                for c in self.fitter.tried
                if depth(c.plan) == 1 and c.n_components == self.n_components
            )
            needed = OVER_LINEAR * max(rival.evidence.memory for rival in rivals)
        else:
            is_deep = isinstance(candidate.plan[0], NewFlow)
            over_flow = OVER_WEAK_FLOW if self.projection or is_deep else OVER_FLOW
            needed = best.memory * (OVER_CONTRAST if best.likelihood is None else over_flow)
            # Mixing can add to the memory of sources that jump between a few levels.
            excess = DEEP_EXCESS if is_deep else PROJECTED_EXCESS if self.projection else 1
            if self.linear.evidence.memory > excess * best.memory:
                needed = OVER_LINEAR * self.linear.evidence.memory
        return ours.memory > needed and ours.redundancy < MOST_REDUNDANCY

    def _beats_linear(self, flow: Candidate) -> bool:
        """A flow can gain likelihood by merely bending each component to suit its model of a
        source, so it must also show that it has unmixed something. Sources that depend on each
        other, as in an EEG or an ECG, let it gain more, but less than the dependence it leaves."""
        gain = lead(flow.evidence, self.linear.evidence)
        left, before = (each.evidence.dependence.total.mean() for each in (flow, self.linear))
        if gain < max(left, NONLINEAR_GAIN if left < DEPENDENCE_LEFT * before else LARGE_GAIN):
            return False
        return self._differ(self.linear, flow)

    def _differ(self, *pair: Candidate) -> bool:
        first, second = (trimmed(self.fitter.components(each.stages)) for each in pair)
        return bool(np.abs(match_components(first, second).correlations).min() < SAME_COMPONENTS)
