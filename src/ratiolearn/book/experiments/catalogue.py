"""The experiments by name. Listing them imports nothing heavy."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

    from ratiolearn.book.experiments.trial import Runs

PROFILES = "quick", "full", "paper"


class Experiment(NamedTuple):
    """``planner`` names a function of this package that maps a profile to runs."""

    chapter: str
    planner: str
    summary: str


EXPERIMENTS = {
    "sample-size": Experiment(
        "temporal-experiments",
        "temporal.sample_size",
        "J Figure 1: PCL, DV-PCL, RPCL on short data",
    ),
    "contamination": Experiment(
        "temporal-experiments", "temporal.contamination", "J Figure 2: the same, with outliers"
    ),
    "larger-gamma": Experiment(
        "temporal-experiments", "temporal.larger_gamma", "RPCL with γ = 2.5 on deep mixtures"
    ),
    "replaced-samples": Experiment(
        "temporal-experiments", "temporal.replaced_samples", "S G.2: samples replaced by noise"
    ),
    "literal-recipe": Experiment(
        "temporal-experiments", "temporal.literal_recipe", "J 5.1.1 to the letter, with either sign"
    ),
    "literal-sample-size": Experiment(
        "temporal-experiments", "literal.sample_size", "J Figure 1, by J's recipe"
    ),
    "literal-contamination": Experiment(
        "temporal-experiments", "literal.contamination", "J Figure 2, by J's recipe"
    ),
    "literal-replaced": Experiment(
        "temporal-experiments", "literal.replaced_samples", "Part of S G.2, by S's recipe"
    ),
    "dimensionality": Experiment(
        "ica-dimensionality", "auxiliary.dimensionality", "J Figure 3: the length of u"
    ),
    "literal-dimensionality": Experiment(
        "ica-dimensionality", "literal.dimensionality", "J Figure 3, by J's recipe"
    ),
    "segment-outliers": Experiment(
        "segment-experiments", "segments.outliers", "S G.1, Table 1: TCL against RTCL"
    ),
    "segment-ivae": Experiment(
        "segment-experiments", "segments.against_ivae", "S G.1, Table 2: RTCL against iVAE"
    ),
    "literal-segment-outliers": Experiment(
        "segment-experiments", "literal.segment_outliers", "S G.1, Table 1, by S's recipe"
    ),
    "literal-segments": Experiment(
        "segment-experiments", "literal.segments", "S G.1, Table 2, by S's recipe"
    ),
    "mnist": Experiment("image-experiments", "images.mnist", "J Figure 5 and Table 6"),
    "fashion-mnist": Experiment(
        "image-experiments", "images.fashion_mnist", "J Figure 6 and Table 6"
    ),
    "cifar-10": Experiment("image-experiments", "images.cifar_10", "J Figure 7 and Table 6"),
    "literal-mnist": Experiment("image-experiments", "literal.mnist", "MNIST, by J's recipe"),
    "literal-fashion-mnist": Experiment(
        "image-experiments", "literal.fashion_mnist", "Fashion-MNIST, by J's recipe"
    ),
    "literal-cifar-10": Experiment(
        "image-experiments", "literal.cifar_10", "CIFAR-10, by J's recipe"
    ),
    "fmri": Experiment("real-recordings", "fmri.plan", "S H: TCL and RTCL on hippocampal fMRI"),
    "foetal-ecg": Experiment(
        "real-recordings", "ecg.plan", "A foetal heartbeat in its mother's ECG"
    ),
    "eeg": Experiment("real-recordings", "eeg.plan", "EEG with real spikes and blinks"),
}


def experiments_called(name: str) -> list[str]:
    """One experiment, those of a chapter, or "all"."""
    names = [key for key, each in EXPERIMENTS.items() if name in (key, each.chapter, "all")]
    if not names:
        raise ValueError(f"There is no experiment {name!r}. There are: {', '.join(EXPERIMENTS)}.")
    return names


def plan(name: str, profile: str) -> "Runs":
    """The runs of an experiment. A run that two experiments share is listed once."""
    if profile not in PROFILES:
        raise ValueError(f"profile must be one of {PROFILES}, not {profile!r}.")
    runs = []
    for key in experiments_called(name):
        module, function = EXPERIMENTS[key].planner.split(".")
        runs += getattr(import_module(f"ratiolearn.book.experiments.{module}"), function)(profile)
    return list(dict.fromkeys(runs))


def results(name: str, profile: str, folder: Path) -> "pd.DataFrame":
    """A row for each planned run: its record, or its settings with the status "not run"."""
    import pandas as pd

    from ratiolearn.book.experiments.records import identity
    from ratiolearn.book.experiments.sweep import recorded

    runs = plan(name, profile)
    found = recorded(runs, folder)
    return pd.DataFrame([found.get(run, identity(*run) | {"status": "not run"}) for run in runs])
