"""Recorded runs: one CSV table for each kind of trial, with a row for each run."""

import math
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ratiolearn.book.experiments.trial import Runs, Trial
from ratiolearn.support.storage import replacing

FORMAT = 1
DONE, FAILED = "done", "failed"

Record = dict[str, Any]


def identity(trial: Trial, seed: int) -> Record:
    """The columns on which a record must agree with a run, to stand for it."""
    return {"revision": trial.revision, **asdict(trial), "seed": seed}


def new_record(trial: Trial, seed: int, outcome: Mapping[str, Any] | BaseException) -> Record:
    if isinstance(outcome, BaseException):
        error = " ".join(f"{type(outcome).__name__}: {outcome}".split())
        outcome = {"status": FAILED, "error": error}
    packages = [f"{name} {version(name)}" for name in ("ratiolearn", "torch", "numpy", "numba")]
    versions = " / ".join([*packages, f"Python {platform.python_version()}"])
    return {"format": FORMAT, **identity(trial, seed), "status": DONE, **outcome} | {
        "versions": versions
    }


class RecordTable:
    """The file ``folder/name.csv``. Rows are kept as text, so that a rewrite alters none."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.csv"
        self._text = self._read() if self.path.exists() else pd.DataFrame()

    def typed(self) -> pd.DataFrame:
        return pd.DataFrame({name: _typed(column) for name, column in self._text.items()})

    def find(self, runs: Runs) -> dict[tuple[Trial, int], Record]:
        """The last record of each of these runs that has one."""
        if not runs:
            return {}
        columns = list(identity(*runs[0]))
        rows: list[Any] = self.typed().to_dict("records")
        known = {tuple(row.get(column) for column in columns): row for row in rows}
        keys = {run: tuple(identity(*run).values()) for run in runs}
        return {run: known[key] for run, key in keys.items() if key in known}

    def add(self, records: Iterable[Record]) -> None:
        rows = [{name: str(value) for name, value in record.items()} for record in records]
        text = pd.concat([self._text, pd.DataFrame(rows)], ignore_index=True).fillna("")
        with replacing(self.path) as unfinished:
            text.to_csv(unfinished, index=False, lineterminator="\n")
        self._text = text

    def _read(self) -> pd.DataFrame:
        refusal = f"{self.path} is not a table of recorded runs"
        try:
            text = pd.read_csv(self.path, dtype=str, keep_default_na=False)
        except ValueError as error:
            raise ValueError(f"{refusal}: {str(error).strip()}") from None
        if missing := {"format", "revision", "seed", "status", "versions"} - set(text.columns):
            raise ValueError(
                f"{refusal}: its first line should name comma-separated columns, and lacks "
                f"{', '.join(sorted(missing))}."
            )
        text = text[(text != "").any(axis=1)]
        for line, row in zip(text.index + 2, text.to_dict("records"), strict=True):
            if row["format"].isdigit() and int(row["format"]) > FORMAT:
                raise ValueError(
                    f"{self.path} has records of format {row['format']}, and this version reads "
                    f"up to {FORMAT}. Upgrade ratiolearn."
                )
            numbers = row["format"], row["revision"], row["seed"]
            is_whole = row["status"] in (DONE, FAILED) and row["versions"]
            if not (is_whole and all(number.isdigit() for number in numbers)):
                raise ValueError(f"{refusal}: line {line} is cut short or altered.")
        return text


def _typed(column: pd.Series) -> pd.Series:
    """Python reads each cell, so that a setting comes back to its last digit."""

    def value(text: str) -> Any:
        for kind in int, float:
            with suppress(ValueError):
                return kind(text)
        return {"true": True, "false": False, "": math.nan}.get(text.lower(), text)

    return column.map(value)
