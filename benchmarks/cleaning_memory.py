"""The memory and the processor time of `ratiolearn clean`, on a real EEG that is repeated."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np

from benchmarks.tasks import Row
from ratiolearn import LinearICA
from ratiolearn.datasets.physiology import MOTOR_EEG

EXCLUDE = "blinks,heartbeat,line-noise,9"
CASES = ("fif", 10**6), ("edf", 10**6), ("fif", 10**7)
SHORT, PADDING = 2000, 80
# A child starts with the peak memory of its parent, so a small process stands between.
MEASURE = """import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, sys.argv[1:]), 0)
print(status, 1024 * used.ru_maxrss, used.ru_utime + used.ru_stime)"""


def _cost(folder: Path, raw: mne.io.BaseRaw, kind: str, n_samples: int) -> tuple[int, float]:
    values = raw.get_data()[:, np.arange(n_samples) % (raw.n_times - PADDING)]
    long, path = mne.io.RawArray(values, raw.info), folder / f"long_raw.{kind}"
    long.save(path, overwrite=True) if kind == "fif" else long.export(path, overwrite=True)
    del long, values
    clean = f"-m ratiolearn clean model {path.name} --exclude {EXCLUDE} --out out_raw.{kind}"
    command = [sys.executable, "-c", MEASURE, sys.executable, *clean.split(), "--force", "--quiet"]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    status, peak, seconds = said.stdout.split()
    if int(status):
        raise RuntimeError(said.stderr)
    return int(peak), float(seconds)


def table() -> Iterator[Row]:
    mne.set_log_level("error")
    MOTOR_EEG.read()
    raw = mne.io.read_raw(MOTOR_EEG.path, preload=True).pick(range(0, 64, 2))
    with TemporaryDirectory() as name:
        LinearICA(highpass=1).fit(raw).save((folder := Path(name)) / "model")
        for kind, n_samples in CASES:
            start_up, long = (_cost(folder, raw, kind, n) for n in (SHORT, n_samples))
            yield {
                "Format": kind.upper(),
                "Samples": f"{n_samples:,}",
                "Bytes a value": f"{(long[0] - start_up[0]) / (32 * n_samples):.1f}",
                "Seconds": f"{long[1] - start_up[1]:.0f}",
            }
