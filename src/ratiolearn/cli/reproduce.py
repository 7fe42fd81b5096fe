"""`ratiolearn reproduce`: run an experiment of the papers and record it."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from ratiolearn.book.experiments import catalogue
from ratiolearn.cli.arguments import count

if TYPE_CHECKING:
    from ratiolearn.book.experiments.trial import Runs

SUMMARY = "Run an experiment of the papers, and record each run."
EXAMPLES = """examples:
  ratiolearn reproduce --list
  ratiolearn reproduce contamination                      a first look, in seconds
  ratiolearn reproduce contamination --profile full       what the book shows
  ratiolearn reproduce all --profile paper --scheduler tcp://HOST:8786 --device cuda

Stop it at any time. The same command carries on where it stopped."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("name", nargs="?", metavar="NAME", help='an experiment, a chapter or "all"')
    what.add_argument("--list", action="store_true", help="list the experiments")
    add = parser.add_argument
    add(
        "--profile",
        choices=catalogue.PROFILES,
        default="quick",
        help="quick (default): small data; full: the papers' data with our recipe; "
        "paper: their literal settings, on ten seeds",
    )
    add("--out", type=Path, default=Path("runs"), metavar="DIR", help="for the records (runs)")
    add("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=count, metavar="N", help="local processes (one a core, or one on a GPU)")
    where("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add(
        "--only",
        choices=("gpu", "cpu"),
        help="just the runs that can use a GPU, or just the baselines that cannot",
    )
    add("--retry-failed", action="store_true", help="run again what is recorded as failed")
    add("--dry-run", action="store_true", help="say what is left and how long it would take")


def run(options: argparse.Namespace) -> None:
    if options.list:
        for name, experiment in catalogue.EXPERIMENTS.items():
            print(f"{name:24} {experiment.chapter:21} {experiment.summary}")
        return
    plan = catalogue.plan(options.name, options.profile)
    if options.only:
        plan = [run for run in plan if run[0].uses_gpu == (options.only == "gpu")]

    from ratiolearn.book.experiments.sweep import outstanding, recorded, sweep

    if options.dry_run or not options.quiet:
        print(_forecast(plan, outstanding(plan, options.out, options.retry_failed)), flush=True)
    if options.dry_run:
        return
    sweep(
        plan,
        options.out,
        device=options.device,
        n_jobs=options.jobs,
        scheduler=options.scheduler,
        retry_failed=options.retry_failed,
        progress=not options.quiet,
    )
    if not options.quiet:
        for name in catalogue.experiments_called(options.name):
            print(f"\n{name}\n{_summary(name, options.profile, options.out)}")
        print(f"\nThe records are in {options.out}.")
    errors = [
        row["error"] for row in recorded(plan, options.out).values() if row["status"] != "done"
    ]
    if errors:
        sys.exit(
            f"ratiolearn: {len(errors)} of {len(plan)} runs are recorded as failed, and "
            f"--retry-failed runs them again. The first: {errors[0]}"
        )


def _forecast(plan: "Runs", left: "Runs") -> str:
    if not left:
        return f"All {len(plan)} runs are recorded."
    seconds = sum(trial.expected_seconds() for trial, _ in left)
    size, unit = (
        (3600, "hours") if seconds > 7200 else (60, "minutes") if seconds > 120 else (1, "seconds")
    )
    return (
        f"{len(left)} of {len(plan)} runs are left: about {seconds / size:,.0f} {unit} of one CPU "
        "core. More cores or a GPU shorten that, and the progress bar forecasts from their pace."
    )


def _summary(name: str, profile: str, folder: Path) -> str:
    """The mean over seeds of each result, by the settings that vary."""
    trial = catalogue.plan(name, profile)[0][0]
    table = catalogue.results(name, profile, folder).query("status == 'done'")
    if table.empty:
        return "No run succeeded."
    varying = [field.name for field in fields(trial) if table[field.name].nunique() > 1]
    groups = table.groupby(varying or ["status"], sort=False)
    means = groups[list(trial.measures)].mean().assign(seeds=groups.size())
    return means.reset_index().to_string(index=False, na_rep="-", float_format="{:.3g}".format)
