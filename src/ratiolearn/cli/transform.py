"""`ratiolearn transform`: apply a saved model to a recording."""

import argparse

from ratiolearn.cli.arguments import OUTPUT_FORMATS, add_model_arguments, check_ending
from ratiolearn.cli.outputs import claimed
from ratiolearn.support.storage import replacing

SUMMARY = "Apply a saved model to another recording."
EXAMPLES = """examples:
  ratiolearn transform results/model.safetensors day3.csv --out day3-sources.csv
  ratiolearn transform results/model.safetensors bare.npy --columns 1-14 --out sources.npy

Columns are matched by name, so their order does not matter and others are ignored."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, OUTPUT_FORMATS)


def run(options: argparse.Namespace) -> None:
    check_ending(options.out, OUTPUT_FORMATS)
    with claimed([options.out], [options.model, options.file], options.force):
        from ratiolearn.cli.applying import components_of, match, open_model
        from ratiolearn.recordings.files.writing import write_components

        estimator = open_model(options)
        matched = match(estimator, options)
        components = components_of(estimator, matched)
        with replacing(options.out) as unfinished:
            write_components(unfinished, components, matched.clock, matched.recording)
    if not options.quiet:
        print(f"{matched}\nWrote {options.out}.")
