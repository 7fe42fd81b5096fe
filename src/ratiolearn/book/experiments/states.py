"""The saved state of each run that is under way, as a file beside the records."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ratiolearn.book.experiments.records import identity
from ratiolearn.book.experiments.trial import Trial
from ratiolearn.support.storage import replacing


def state_path(folder: Path, trial: Trial, seeds: Sequence[int], device: str) -> Path:
    """A state serves only the same runs on the same kind of device."""
    runs = repr([device.partition(":")[0], *(identity(trial, seed) for seed in seeds)])
    return folder / f"{trial.table}-{hashlib.sha256(runs.encode()).hexdigest()[:12]}.state"


def read_state(path: Path) -> dict[str, Any]:
    """It is empty for a run that has not paused yet."""
    try:
        return torch.load(path, weights_only=True) if path.exists() else {}
    except Exception:  # torch has no one kind of error for a spoiled file
        raise ValueError(f"{path} is damaged. Delete it, and its run starts again.") from None


def write_state(path: Path, state: dict[str, Any]) -> None:
    with replacing(path) as unfinished:
        torch.save(state, unfinished)
