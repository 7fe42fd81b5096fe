"""`ratiolearn clean`: its options. The work is in `ratiolearn.cli.cleaning`."""

import argparse
import re
from argparse import ArgumentTypeError

from ratiolearn.cli.arguments import CLEANED_FORMATS, add_model_arguments, check_ending, rate
from ratiolearn.cli.outputs import claimed
from ratiolearn.support.limits import MOST_CHANNELS

SUMMARY = "Write a recording without some artefacts or components."
EXAMPLES = """examples:
  ratiolearn clean results/model.safetensors eeg.edf --exclude blinks --out cleaned_raw.fif
  ratiolearn clean results/model.safetensors day3.csv --exclude 2,8 --out day3-cleaned.csv
  ratiolearn clean results/model.safetensors party.wav --keep 1 --out one-voice.wav

The name of an artefact removes it only when it occurs, and only in its band: blinks, eye-movement,
heartbeat, line-noise or muscle. A number, from 1 as in the report, removes that whole component."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    listed = {"type": _components, "action": "extend", "metavar": "LIST"}
    add("--exclude", **listed, help="what to remove, as blinks,heartbeat or 2,8 or 3-5")  # type: ignore[arg-type]
    add("--keep", **listed, help="remove all the components but these")  # type: ignore[arg-type]
    parser.add_argument(
        "--insist", action="store_true", help="clean a recording that the model does not fit"
    )
    parser.add_argument(
        "--max-inverse-error",
        type=rate,
        metavar="SHARE",
        help="how inexact a nonlinear model's way back to the channels may be (0.3)",
    )
    add_model_arguments(parser, CLEANED_FORMATS)


def run(options: argparse.Namespace) -> None:
    check_ending(options.out, CLEANED_FORMATS)
    with claimed([options.out], [options.model, options.file], options.force):
        from ratiolearn.cli.cleaning import clean_file

        clean_file(options)


def _components(text: str) -> list[str]:
    """As the names that `ratiolearn.clean` takes."""
    names = []
    for item in (part.strip().lower() for part in text.split(",")):
        if span := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", item):
            first, last = int(span[1]), int(span[2] or span[1])
            if not 0 <= last - first <= MOST_CHANNELS:
                raise ArgumentTypeError(f"{item} is not a range of components")
            names += [f"component {number}" for number in range(first, last + 1)]
        elif item not in ("", "none"):
            names.append(item)
    return names
