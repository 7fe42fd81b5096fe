"""How good an unmixing is on held-out samples, by measures that need no true sources."""

from dataclasses import dataclass

import numpy as np

from ratiolearn.metrics import trimmed_correlations
from ratiolearn.unmixing.assessment.chance import standard_error
from ratiolearn.unmixing.assessment.dependence import Dependence, dependence_left
from ratiolearn.unmixing.assessment.dynamics import ORDER, Dynamics, fit_dynamics
from ratiolearn.unmixing.maps.chain import Stages, log_volumes, through
from ratiolearn.unmixing.preparation.judged_blocks import JudgedBlocks
from ratiolearn.unmixing.preparation.whitening import Array

N_STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Evidence:
    """``likelihood`` is the log density of each held-out sample given its past, in time order and
    in nats a component. It is None unless the unmixing is invertible: a fold would falsify it.

    ``memory`` is what the components' own pasts tell of them on those samples, in the same unit.
    Any unmixing has it, but copies of one source would raise it. ``redundancy`` shows those: it is
    the information that Gaussian components with the same correlations would share.
    """

    likelihood: Array | None
    memory: float
    redundancy: float
    dependence: Dependence
    dynamics: Dynamics


def judge(stages: Stages, excerpt: JudgedBlocks) -> Evidence:
    channels = excerpt.timeline.signals.T.astype(np.float64)
    components, has_past = through(stages, channels), excerpt.timeline.with_past(ORDER)
    dynamics, n_components = fit_dynamics(components.T, has_past), components.shape[1]
    rows = np.flatnonzero(has_past & excerpt.is_held_out)
    volumes = log_volumes(stages, channels[rows])
    sound = components[has_past]
    return Evidence(
        None if volumes is None else (dynamics.log_density[rows] + volumes) / n_components,
        float(np.average(dynamics.gain[rows], weights=dynamics.inlier_chance[rows] + 1e-9)),
        -np.linalg.slogdet(trimmed_correlations(sound, sound))[1] / (2 * n_components),
        dependence_left(components.T, channels.T, has_past, dynamics.inlier_chance),
        dynamics,
    )


def lead(evidence: Evidence, rival: Evidence) -> float:
    """How much higher its likelihood surely is."""
    assert evidence.likelihood is not None
    assert rival.likelihood is not None
    gains = evidence.likelihood - rival.likelihood
    return float(gains.mean() - N_STANDARD_ERRORS * standard_error(gains))
