"""What is known of a fit, as typed values. Every warning and report is worded from these."""

import inspect
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sklearn.exceptions import ConvergenceWarning

Level = Literal["good", "note", "warning", "bad"]


class FindingWarning(UserWarning):
    """A finding, raised as a warning by `fit`."""


class DoubtfulFitWarning(FindingWarning, ConvergenceWarning):
    """A finding that casts doubt on the components."""


class Wording(NamedTuple):
    """``detail`` is filled in from a finding's facts and from the names of the remedies."""

    level: Level
    headline: str
    detail: str
    category: type[FindingWarning] | None = None


REMEDIES_IN_PYTHON = {
    "one_layer": "n_layers=1",
    "longer_lag": "lags=[10]",
    "automatic": "AutoICA",
    "halves": "check_halves=True",
    "pieces": "a list",
    "given_labels": "AuxiliaryICA with the segments' labels as a pandas.Categorical",
    "iterate_longer": "Raise max_iter, or fit fewer components",
}

_RANKS = (
    "It ranks a true pair of samples above a shuffled one {score:.1%} of the time, judged on "
    "{n_pairs:,} pairs. Chance is 50%."
)
_RELIABLE = (
    "{n_reliable} of {n_components} components came back from both halves of the data, and are "
    "not explained by the others."
)
_BEYOND = (
    "{share:.0%} of the numerator's rows lie where the denominator has next to none, so no weights "
    "can make the denominator stand for them."
)

WORDINGS = {
    "not_a_channel": Wording(
        "warning",
        "",
        "Column {name} looks like {role} column, and is being unmixed as a channel. Drop it if it "
        "is not one.",
        FindingWarning,
    ),
    "low_rank": Wording(
        "warning",
        "",
        "The {n_channels} channels have rank {rank}, as some are constant or combinations of "
        "others. Fitting {rank} components.",
        FindingWarning,
    ),
    "flat_channel": Wording(
        "warning",
        "",
        "Channel {name} is flat from sample {start:,} to {end:,}{place} (counting from 0) while "
        "other channels move, as when a sensor comes loose.{others} No one unmixing suits both "
        "that stretch and the rest, so drop the channel or cut the stretch out.",
        FindingWarning,
    ),
    "recordings_disagree": Wording(
        "bad",
        "The recordings disagree.",
        "Recordings {first} and {second} (counting from 0) seem to be mixed differently, as those "
        "of two subjects are. Fitted apart, their components correlate at {across:.2f}, and those "
        "from two parts of one recording at {within:.2f}. Fit each recording by itself.",
        DoubtfulFitWarning,
    ),
    "drift": Wording(
        "warning",
        "",
        "There is much slow drift: {share:.0%} of a typical channel's variance lies below "
        "{hertz:g} Hz. Unless that is your signal, filter it out with --highpass {hertz:g}.",
    ),
    "reading": Wording("warning", "", "{text}"),
    "gross_spikes": Wording(
        "warning",
        "",
        "{share:.0%} of the samples are over {size:.0f} times the size of the rest, and were taken "
        "for gross spikes. If they are the signal, cut out the silence and pass the pieces as "
        "{pieces}.",
        DoubtfulFitWarning,
    ),
    "faults": Wording(
        "note",
        "Some samples were left out of the fit.",
        "{share:.1%} of them are spikes, glitches or noise, or lie next to such faults. They are "
        "unmixed like the rest.",
    ),
    "not_converged": Wording(
        "bad",
        "The fit did not converge.",
        "It was still moving after {n_iter} iterations, so some components may be mixtures. "
        "{iterate_longer}.",
        DoubtfulFitWarning,
    ),
    "at_chance": Wording(
        "bad",
        "The fit is unreliable: it is no better than chance.",
        f"{_RANKS} The recording is too short, or lacks the dependence that this method needs. "
        "Do not use the components.",
        DoubtfulFitWarning,
    ),
    "above_chance": Wording("good", "The model found real structure.", _RANKS),
    "too_easy": Wording(
        "bad",
        "The fit is unreliable.",
        "The pairs are too easy: {score:.2%} of true ones outscore shuffled ones, so many "
        "unmixings fit equally well and the nonlinear layers are not pinned down. Use {one_layer}, "
        "a longer lag such as {longer_lag}, or {automatic}.",
        DoubtfulFitWarning,
    ),
    "collapsed": Wording(
        "bad",
        "The fit is unreliable.",
        "It has collapsed: a component is constant or nearly a combination of the others. Try "
        "fewer components, fewer layers or more restarts.",
        DoubtfulFitWarning,
    ),
    "nearly_dependent": Wording(
        "bad",
        "The fit is unreliable.",
        "The components are nearly linear combinations of each other: their condition number is "
        "{condition:,.0f}, and independent ones have 1. Try another objective, or {automatic}.",
        DoubtfulFitWarning,
    ),
    "means_vary": Wording(
        "bad",
        "The segments differ in their means.",
        "The means make up {share:.0%} of the variance in one direction. This method "
        "expects only the variances to change, so its components may be mixtures. Use "
        "{given_labels}, or subtract each segment's mean.",
        DoubtfulFitWarning,
    ),
    "halves_unchecked": Wording(
        "note", "Reliability was not tested.", "No component is marked. That takes {halves}."
    ),
    "halves_unfinished": Wording(
        "note",
        "Reliability was not tested.",
        "The time ran out before the halves of the data were compared, so no component is marked.",
    ),
    "all_reliable": Wording("good", "Every component passed the checks.", _RELIABLE),
    "some_reliable": Wording("note", "Some components are not reliable.", _RELIABLE),
    "some_repeat": Wording(
        "note",
        "Some components repeat in both halves of the data.",
        "{n_repeating} of {n_components} do, so the data pins them down. {n_reliable} of them are "
        "also independent of the rest, which the sources of an EEG seldom are.",
    ),
    "few_reliable": Wording("bad", "Most components are not reliable.", _RELIABLE),
    "none_reliable": Wording(
        "bad",
        "No component is reliable.",
        "None of the {n_components} can be shown to be one source by itself.",
    ),
    "halves_disagree": Wording(
        "note",
        "The halves of the data disagree.",
        "{count} component(s) did not come back from both, at a correlation of 0.95 or more. The "
        "data does not pin them down, or the fit has not found them.",
    ),
    "rotation_fits": Wording(
        "note",
        "Other components would fit as well.",
        "{count} came back from both halves, but mixtures of them are as likely, as they are for "
        "Gaussian sources with one spectrum.",
    ),
    "dependence_left": Wording(
        "note",
        "Some components repeat, but depend on others.",
        "{count} came back from both halves, but depend on other components {how}. Each may be a "
        "mixture of sources, or a part of one. It can still serve to remove an artefact that you "
        "recognise in it.",
    ),
    "too_short_to_test": Wording(
        "note",
        "The recording is too short to test for dependence.",
        "So the {count} component(s) that came back from both halves are not marked as reliable.",
    ),
    "clue_memory": Wording(
        "note", "The clue was memory.", "Each component is predicted by its own past."
    ),
    "clue_change": Wording(
        "note", "The clue was change.", "Each component's level or loudness changes with time."
    ),
    "clue_shape": Wording(
        "note", "The clue was shape.", "The components' values are far from Gaussian."
    ),
    "clue_coupling": Wording(
        "note",
        "The clue was coupling.",
        "The components drive one another, and what is new in each is independent of the rest.",
    ),
    "clue_slowness": Wording(
        "note",
        "The clue was slowness.",
        "The channels are noisy views of a few slow causes. The components span those causes "
        "together, and each pools several samples. None is one source, so none is marked reliable.",
    ),
    "linear_sensors": Wording(
        "note",
        "The fit is linear.",
        "EEG and MEG sensors add up their sources, so no other was tried.",
    ),
    "nonlinear_chosen": Wording(
        "note",
        "The mixing is nonlinear.",
        "Of {n_tried} fits, held-out samples led to this one: {name}.",
    ),
    "linear_chosen": Wording(
        "note", "The fit is linear.", "None of {n_nonlinear} nonlinear fits was clearly better."
    ),
    "linear_suffices": Wording(
        "note",
        "The fit is linear.",
        "Its components show no dependence that a nonlinear fit could remove, so none was tried.",
    ),
    "too_short_to_search": Wording(
        "note",
        "The fit is linear.",
        "There are too few runs of consecutive samples to fit and judge a nonlinear one.",
    ),
    "too_wide_to_search": Wording(
        "note",
        "The fit is linear.",
        "Nonlinear fits are tried only for up to {most} components.",
    ),
    "noise_dropped": Wording(
        "note",
        "There are fewer sources than channels.",
        "{n_sources} components were kept. The other {n_noises} look like white sensor noise.",
    ),
    "out_of_time": Wording(
        "note",
        "The time ran out.",
        "This is the best fit so far, and a longer search might find a better one.",
    ),
    "inverse_fitted": Wording(
        "note",
        "The way back to the channels is approximate.",
        "On held-out samples its error is {error:.0%} of the channels' standard deviation.",
    ),
    "no_difference": Wording(
        "note",
        "No difference was found.",
        "Two samples of one law would differ as much with a probability of {p_value:.2g}.",
    ),
    "samples_differ": Wording(
        "good",
        "The samples differ.",
        "The p-value is {p_value:.2g}, and the divergence is {estimate:.3f} ± {stderr:.3f} nats. "
        "The difference lies in {columns}.",
    ),
    "ratio_extrapolated": Wording(
        "warning",
        "The samples hardly overlap.",
        _BEYOND + " Each sample looks normal, and the ratio there is that of the two normal laws. "
        "It is right only if they stay normal where there are no rows to show it.",
        FindingWarning,
    ),
    "no_overlap": Wording(
        "bad",
        "Some rows have no ratio that can be known.",
        _BEYOND + " The ratio there is large, but its size is a guess, and the divergence may be "
        "infinite.",
        FindingWarning,
    ),
    "few_effective_rows": Wording(
        "warning",
        "A few rows carry the weights.",
        "The denominator's {n_rows:,} rows are worth {n_effective:.0f} once they are weighted.",
        FindingWarning,
    ),
    "lacking_label": Wording(
        "bad",
        "",
        "In column {name!r}, {share:.0%} of the numerator's rows hold {label} or the like, which "
        "the denominator never does. Check that both are coded alike.",
        FindingWarning,
    ),
    "unknown_values": Wording(
        "bad",
        "",
        "In column {name!r}, {share:.1%} of these rows hold {label} or the like, which the fit did "
        "not learn, so their ratio is a guess. Check that they are coded as the fitted rows were.",
        FindingWarning,
    ),
    "rare_labels": Wording(
        "warning",
        "",
        "In column {name!r}, {share:.0%} of the rows have labels too rare to learn from, which "
        "were taken as one. Drop it if it names the rows.",
        FindingWarning,
    ),
    "not_assessed": Wording(
        "note",
        "The model has no findings.",
        "It was saved in a format that did not store them. Fit it again to get them.",
    ),
}


@dataclass(frozen=True)
class Finding:
    """One thing that is known of a fit or of its data. ``str(finding)`` is its sentence.

    Attributes
    ----------
    kind : str
        What was found, as a name that a program can test, such as "low_rank" or "not_converged".
    facts : dict
        The numbers and names behind it.
    level : {"good", "note", "warning", "bad"}
        "warning" is about the data, and "bad" means that the components are in doubt.
    sentence : str
        The finding in words.

    References
    ----------
    :doc:`/book/reference/estimators` lists the findings that cast doubt on a fit, with their
    remedies.

    Examples
    --------
    >>> from ratiolearn import LinearICA, datasets
    >>> X = datasets.autoregressive_sources(2000, 2, random_state=0).values
    >>> finding = LinearICA().fit(X).findings_[-1]
    >>> finding.kind, finding.level
    ('all_reliable', 'good')
    """

    kind: str
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return WORDINGS[self.kind].level

    @property
    def sentence(self) -> str:
        return " ".join(worded(self)).strip()

    def __str__(self) -> str:
        return self.sentence


def worded(finding: Finding, remedies: Mapping[str, str] = REMEDIES_IN_PYTHON) -> tuple[str, str]:
    """Its headline, which may be empty, and its detail."""
    wording = WORDINGS[finding.kind]
    return wording.headline, wording.detail.format(**remedies, **finding.facts)


def warn_of(findings: Iterable[Finding], doubts: Collection[str] = ()) -> None:
    """Warn of those that call for it or are of the kinds ``doubts``, at the caller's first line
    outside this package."""
    package, frame, level = str(Path(__file__).parents[2]), inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    for finding in findings:
        if (
            category := DoubtfulFitWarning
            if finding.kind in doubts
            else WORDINGS[finding.kind].category
        ):
            warnings.warn(finding.sentence, category, stacklevel=level)
