"""What a separation shows, in plain words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratiolearn.estimators.diagnostics import is_at_chance
from ratiolearn.separation import Separation

# What prints as 0.90.
STABLE = 0.895
FRONTAL = re.compile(r"(eeg )?(fp[12z]|af[3478z]|.*eog.*)\W*(ref)?", re.IGNORECASE)


class Finding(NamedTuple):
    """``level`` is "good", "note", "bad", or "warning" for one about the input."""

    level: str
    headline: str
    detail: str


def findings(separation: Separation, is_depth_chosen: bool) -> list[Finding]:
    fit = separation.chosen
    found = [_against_chance(separation)]
    if found[0].level != "bad":
        found += [
            _against_linear(separation, is_depth_chosen),
            _stability(fit.estimator.stability_),
        ]
    for warning in fit.warnings:
        if "no better than chance" not in warning:
            is_serious = "collapsed" in warning or "too easy" in warning
            kind = ("bad", "The fit is unreliable.") if is_serious else ("warning", "")
            found.append(Finding(*kind, warning))
    return sorted(found, key=lambda finding: finding.level != "bad")


def looks_like_blinks(
    component: NDArray, strongest: Sequence[tuple[str, float]], slow_share: float
) -> bool:
    """Slow, rare and large bumps that show most at an electrode above the eyes."""
    usual, rare = np.nanquantile(np.abs(component - np.nanmedian(component)), [0.5, 0.99])
    is_frontal = any(FRONTAL.fullmatch(name) and abs(r) > 0.5 for name, r in strongest)
    # For a Gaussian the ratio is 3.8.
    return bool(is_frontal and rare > 6 * usual and slow_share > 0.6)


def _against_chance(separation: Separation) -> Finding:
    fit = separation.chosen
    evidence = (
        f"On data kept from training, it ranks a true pair above a shuffled one {fit.score:.1%} of "
        f"the time, over {len(fit.estimator.held_out_ranks_):,} pairs. Chance is 50%."
    )
    if is_at_chance(fit.estimator.held_out_ranks_):
        return Finding(
            "bad",
            "The fit is unreliable: it is no better than chance.",
            f"{evidence} The recording is too short, or lacks the dependence that this method "
            "needs. Do not use the components.",
        )
    return Finding("good", "The model found real structure.", evidence)


def _against_linear(separation: Separation, is_depth_chosen: bool) -> Finding:
    linear, nonlinear = separation.linear, separation.nonlinear
    if nonlinear is None and is_depth_chosen:
        return Finding(
            "note",
            "Nonlinearity could buy nothing here, so the fit is linear.",
            f"A linear unmixing already scores {linear.score:.2%}, as it does on most smooth "
            "signals, and leaves nothing from which to learn a nonlinear one. So high a score also "
            "says little of how well the sources are separated: go by their stability.",
        )
    if nonlinear is None:
        return Finding("note", "The fit is linear, as asked.", "No nonlinear one was tried.")
    scores = f"It scores {nonlinear.score:.2%}, and a linear one {linear.score:.2%}."
    if separation.nonlinearity_helps:
        return Finding("good", "The nonlinear fit beats a linear one.", scores)
    advice = (
        "The linear fit was kept."
        if separation.chosen is linear
        else "A linear fit (--layers 1) is simpler and more repeatable."
    )
    return Finding("note", "Nonlinearity bought nothing.", f"{scores} {advice}")


def _stability(stability: NDArray) -> Finding:
    if np.isnan(stability).all():
        return Finding("note", "Stability was not tested.", "That takes --restarts 2 or more.")
    n_stable, n_all = int((stability >= STABLE).sum()), len(stability)
    detail = (
        f"{n_stable} of {n_all} components came back, at a correlation of {STABLE:.1f} or more, "
        "when the fit was started again from elsewhere."
    )
    if n_stable == n_all:
        return Finding("good", "Every component is stable.", detail)
    advice = f"{detail} The others are mixtures that the data does not pin down."
    if 2 * n_stable < n_all:
        return Finding("bad", "Most components are unreliable: use only the stable ones.", advice)
    return Finding("note", "Some components are unreliable.", advice)
