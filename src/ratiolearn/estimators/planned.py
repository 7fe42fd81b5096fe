"""The nonlinear unmixings that `AutoICA` chooses among, as an estimator."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ratiolearn.estimators.predictive import PredictiveEstimator
from ratiolearn.unmixing.assessment import prediction
from ratiolearn.unmixing.assessment.dynamics import ORDER
from ratiolearn.unmixing.assessment.findings import Finding
from ratiolearn.unmixing.assessment.trust import judge_trust
from ratiolearn.unmixing.maps.chain import Chain, through
from ratiolearn.unmixing.maps.linear import LinearUnmixing
from ratiolearn.unmixing.maps.order import order_and_signs
from ratiolearn.unmixing.preparation.samples import Samples
from ratiolearn.unmixing.preparation.standard import standard_channels
from ratiolearn.unmixing.preparation.whitening import Array
from ratiolearn.unmixing.search.fitter import Candidate, Fitter
from ratiolearn.unmixing.solvers.steps import Steps


class PlannedICA(PredictiveEstimator):
    """Nonlinear ICA by a fixed ``plan`` of steps. It is what `AutoICA` keeps as ``best_``.

    Get one from there, and clone it to fit the same steps to other data without a search. The other
    parameters and the attributes are those of `AutoICA`.
    """

    method = "auto"

    def __init__(
        self,
        plan: Steps,
        *,
        device: str = "auto",
        random_state: Any = 0,
        gaps: bool = False,
        highpass: float | None = None,
        sample_rate: float | None = None,
    ) -> None:
        self.plan = plan
        self.device = device
        self.random_state = random_state
        self.gaps = gaps
        self.highpass = highpass
        self.sample_rate = sample_rate

    def _unmix(self, X: Any, samples: Samples) -> None:
        fitter, entrance = fitter_for(samples, self.random_state, self.device)
        if not fitter.has_enough:
            raise ValueError(f"{len(samples.values)} samples are too few for a nonlinear fit.")
        candidates = fitter.extend([(None, self.plan)])
        if not candidates:
            raise ValueError("The fit diverged. Let AutoICA choose a plan for this data.")
        self.__dict__.update(fitted_state(candidates[0], fitter, entrance))


def fitter_for(samples: Samples, random_state: Any, device: str) -> tuple[Fitter, LinearUnmixing]:
    """With the map from the channels to the bench's standardised ones."""
    channels, forward, back = standard_channels(samples)
    fitter = Fitter(channels, np.random.default_rng(random_state), device)
    return fitter, LinearUnmixing(forward.mean, forward.matrix, back, None)


def fitted_state(candidate: Candidate, fitter: Fitter, entrance: LinearUnmixing) -> dict[str, Any]:
    """The attributes of a `PlannedICA`, with the components standardised, ordered and checked."""
    excerpt, evidence = fitter.excerpt.timeline, candidate.evidence
    channels = excerpt.signals.T.astype(np.float64)
    raw, is_sound = through(candidate.stages, channels), ~excerpt.is_fault
    order, signs = order_and_signs(raw[is_sound], channels[is_sound])
    centre, scales = raw[is_sound].mean(axis=0), signs * raw[is_sound].std(axis=0)
    change = np.diag(1 / scales)[order]
    readout = LinearUnmixing.square(centre, change)
    components, is_held_out = readout(raw), fitter.excerpt.is_held_out

    decoder = None
    if evidence.likelihood is None:
        from ratiolearn.unmixing.solvers.decoder import fit_decoder

        rows = is_sound & ~is_held_out
        decoder = fit_decoder(components[rows], channels[rows], fitter.rng)
    chain = Chain(entrance, (*candidate.stages, readout), decoder)
    rows = is_sound & is_held_out
    filters = prediction.changed_filters(evidence.dynamics.filters, change, centre)
    ranks = prediction.predicted_ranks(filters, components, excerpt.with_past(ORDER) & is_held_out)
    stability = fitter.stability(candidate)[order]
    reliable, findings = judge_trust(stability, evidence.dependence.reordered(order))
    error = relative_error(entrance(chain.inverse(components[rows])), channels[rows])
    if decoder is not None:
        findings.append(Finding("inverse_fitted", {"error": error}))
    return Bunch(
        unmixing_=chain,
        filters_=filters,
        n_components_=len(order),
        stability_=stability,
        reliable_=reliable,
        findings_=findings,
        held_out_ranks_=ranks,
        held_out_score_=float(ranks.mean()),
        inverse_error_=error,
    )


def relative_error(rebuilt: Array, channels: Array) -> float:
    return float(np.sqrt(np.square(rebuilt - channels).mean() / channels.var(axis=0).mean()))
