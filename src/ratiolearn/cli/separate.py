"""`ratiolearn separate`: its options. The work is in `ratiolearn.cli.separating`."""

import argparse
import shlex
import warnings
from pathlib import Path

from ratiolearn.cli.arguments import (
    OUTPUT_FORMATS,
    add_column_arguments,
    add_reading_arguments,
    count,
    rate,
    whole,
)
from ratiolearn.cli.outputs import claimed

SUMMARY = "Unmix recordings into components, a saved model and a report."
EXAMPLES = """examples:
  ratiolearn separate recording.csv --out results
  ratiolearn separate eeg.edf --out results --highpass 1
  ratiolearn separate day1.csv day2.csv --out results --drop ECG --components 10
  ratiolearn separate party.wav --out voices --format wav
  ratiolearn separate trials.xlsx --out results --segments condition

It reads CSV and other text, xlsx, Parquet, NPY, NPZ, MAT and WAV; with MNE, also EDF, FIF,
BrainVision and the rest of its formats. `ratiolearn inspect FILE` shows what would be read.
Open report.html first: it says whether to trust the result."""

CONTRASTIVE = "temporal", "segment", "auxiliary"
APPLIES_TO = {
    **dict.fromkeys(("--layers", "--objective", "--gamma", "--restarts", "--steps"), CONTRASTIVE),
    "--max-time": ("auto",),
    "--lags": ("temporal",),
    "--segments": ("segment",),
    "--segment-length": ("segment",),
    "--auxiliary": ("auxiliary",),
}
# These say what goes with each sample, which only one method can use.
NAME_THE_DATA = "--segments", "--segment-length", "--auxiliary"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="recordings of the same channels")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--format", choices=OUTPUT_FORMATS, default="csv", help="of the components (csv)")
    add("--force", action="store_true", help="replace earlier results")

    add_column_arguments(parser)

    add = parser.add_argument_group("the model").add_argument
    add(
        "--method",
        choices=("auto", "linear", *CONTRASTIVE),
        help="auto (the default) tries linear and nonlinear fits of a time series, and linear "
        "only the first; the others are the contrastive methods",
    )
    add("--components", type=count, metavar="N", help="how many to find (from the data)")
    add("--max-time", type=rate, metavar="SECONDS", help="a budget for --method auto (none)")
    add("--highpass", type=rate, metavar="HZ", help="fit to a filtered copy; EEG needs about 1")
    add("--seed", type=whole, default=0, metavar="N", help="(0)")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")

    add = parser.add_argument_group("the contrastive methods").add_argument
    objectives = "gamma", "logistic", "dv", "nwj", "infonce"
    add("--layers", type=_layers, metavar="N", help="of the encoder (3); alone, 1 is linear ICA")
    add("--objective", choices=objectives, help="(gamma; --method temporal chooses by the data)")
    add("--gamma", type=float, help="larger resists more outliers (1)")
    add("--lags", type=_lags, metavar="LIST", help="N for lags 1 to N, or a list like 1,5 (1)")
    add("--segment-length", type=count, metavar="N", help="samples in a segment (512)")
    add("--restarts", type=count, default=2, metavar="N", help="fits to pick the best of (2)")
    add("--steps", type=count, metavar="N", help="the length of training (from the data)")
    add_reading_arguments(parser)


def run(options: argparse.Namespace) -> None:
    options.method = _method(options)
    if options.objective not in (None, "gamma") and options.gamma is not None:
        warnings.warn(f"--gamma means nothing to --objective {options.objective}.", stacklevel=1)
    is_one_file = options.format == "csv" or len(options.files) == 1
    suffixes = [""] if is_one_file else [f"-{k + 1}" for k in range(len(options.files))]
    sources = [options.out / f"sources{suffix}.{options.format}" for suffix in suffixes]
    model, report = options.out / "model.safetensors", options.out / "report.html"
    with claimed([*sources, report, model], options.files, options.force):
        from ratiolearn.cli.separating import separate_files

        separate_files(options, sources, model, report)


def _method(options: argparse.Namespace) -> str:
    """The one that was named, or that the data calls for. Every other option must apply to it."""
    words = shlex.split(options.command_line)
    given = APPLIES_TO.keys() & {word.partition("=")[0] for word in words}
    if {"--segments", "--segment-length"} <= given:
        raise ValueError("--segments and --segment-length do not go together.")
    implied = [APPLIES_TO[flag][0] for flag in NAME_THE_DATA if flag in given]
    method = options.method or next(iter(implied), "linear" if options.layers == 1 else "auto")
    if options.layers is None or (method, options.layers) == ("linear", 1):
        given.discard("--layers")
    for flag in sorted(given):
        if method not in APPLIES_TO[flag]:
            fitting = " or ".join(f"--method {each}" for each in APPLIES_TO[flag])
            raise ValueError(f"{flag} does not apply to the method {method}. It needs {fitting}.")
    if method == "auxiliary" and not options.auxiliary:
        raise ValueError("--method auxiliary needs --auxiliary, to name the auxiliary columns.")
    return method


def _layers(text: str) -> int | None:
    return None if text == "auto" else count(text)


def _lags(text: str) -> int | list[int]:
    parts = text.removesuffix(",").split(",")
    return [count(part.strip()) for part in parts] if "," in text else count(text)
