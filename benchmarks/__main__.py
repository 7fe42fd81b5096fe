"""Print the named tables, and with --record store them for the book's performance page."""

import argparse
import csv
import importlib
import os
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "book" / "results" / "benchmarks"
DEFAULT = [
    "engines",
    "fit",
    "scaling",
    "peers",
    *(f"linear-{name}" for name in ("speed", "length", "command", "ecg", "recovery", "eeg")),
]
TABLES = {
    "engines": "speed.engines",
    "fit": "speed.default_fit",
    "image-step": "speed.image_step",
    "scaling": "scaling.table",
    "peers": "peers.table",
    "recovery": "recovery.shallow",
    "depth": "recovery.deep",
    "objectives": "objectives.table",
    "recordings": "recordings.table",
    "linear-recovery": "linear.recovery",
    "linear-eeg": "linear_recordings.eeg_table",
    "linear-ecg": "linear_recordings.ecg_table",
    "linear-speed": "linear.speed",
    "linear-length": "linear.length",
    "linear-command": "linear.command",
    "auto-smooth": "auto.smooth",
    "auto-others": "auto.others",
    "auto-clues": "auto.clues",
    "auto-causes": "auto.causes",
    "auto-gaussian": "auto.gaussian",
    "auto-trust": "auto.trust",
    "auto-speed": "auto.speed",
    "auto-eeg": "auto.eeg",
    "cleaning": "cleaning.table",
    "cleaning-added": "cleaning.added",
    "cleaning-memory": "cleaning_memory.table",
    "marks": "marks.table",
    "subspace": "two_views.subspace",
    "information": "information.cases",
    "information-small": "information.small",
    "information-bmi": "information.bmi",
    **{f"ratio-{name}": f"ratios.{name}" for name in ("tuned", "untuned", "null", "speed")},
    "place-cells": "place_cells.table",
    "gpu": "speed.gpu",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {list(TABLES)}; by default {DEFAULT}")
    parser.add_argument("--record", action="store_true", help="write to book/results/benchmarks")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table called {', '.join(sorted(unknown))}")
    # Every figure is for one core, and the libraries read these when they are first imported.
    os.environ.update({f"{each}_NUM_THREADS": "1" for each in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

    for name in arguments.tables or DEFAULT:
        print(f"\n{name}", flush=True)
        module, function = TABLES[name].split(".")
        rows = list(getattr(importlib.import_module(f"benchmarks.{module}"), function)())
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)))
        if arguments.record:
            RESULTS.mkdir(parents=True, exist_ok=True)
            with (RESULTS / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    main()
