"""Real speech and real EEG.

The data folder, which RATIOLEARN_DATA names, must hold speakers/NAME/*.wav: mono speech at 8 kHz,
with one folder for each of three or more speakers.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile

from benchmarks.tasks import SEEDS, Row, solve, spread
from ratiolearn import TemporalICA, datasets
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.eeg import SPIKE_ROWS
from ratiolearn.datasets.downloads import data_folder
from ratiolearn.datasets.physiology import load_eye_state
from ratiolearn.metrics import mcc

N_SAMPLES = 56_000


def table() -> Iterator[Row]:
    speakers = sorted(data_folder().glob("speakers/*"))
    if len(speakers) < 3:
        raise SystemExit(__doc__)

    for name, draw in {
        "The book's three voices": lambda rng: datasets.load_speech().tracks,
        "Three other voices": lambda rng: _voices(speakers, rng),
        "Bursty synthetic sources": lambda rng: datasets.bursty_sources(
            N_SAMPLES, random_state=rng
        ),
    }.items():
        scores = []
        for seed in range(SEEDS[0], SEEDS[0] + 10):
            rng = np.random.default_rng(seed)
            sources, mixing = draw(rng), datasets.random_mixing(3, 2, random_state=rng)
            spoiled = datasets.replace_with_noise(sources, 0.1, scale=4, random_state=rng).values
            task = problems.Mixture(mixing(spoiled), mixing(sources), sources)
            scores.append(solve(task, TemporalICA(n_layers=2, random_state=seed))[0])
        yield {"Data": f"{name}, against the truth", "MCC": spread(scores)}

    spiked = load_eye_state()[0].channels.to_numpy()
    clean = np.delete(spiked, SPIKE_ROWS, axis=0)
    without, with_spikes = (
        [TemporalICA(n_layers=1, random_state=seed).fit(X).transform(clean) for seed in SEEDS]
        for X in (clean, spiked)
    )
    for name, others in {"two seeds": without, "with and without its spikes": with_spikes}.items():
        yield {"Data": f"EEG, {name}", "MCC": spread(map(mcc, without, others[1:]))}
    halves = [TemporalICA(n_layers=1).fit(X).transform(clean) for X in np.split(clean, 2)]
    yield {"Data": "EEG, fits to its two halves", "MCC": f"{mcc(*halves):.3f}"}


def _voices(speakers: list[Path], rng: np.random.Generator) -> NDArray[np.float64]:
    tracks = []
    for k in rng.permutation(len(speakers))[:3]:
        files = sorted(speakers[k].glob("*.wav"))
        clips = [wavfile.read(files[j])[1] for j in rng.permutation(len(files))[:30]]
        track = np.concatenate(clips)[:N_SAMPLES].astype(float)
        tracks.append((track - track.mean()) / track.std())
    return np.column_stack(tracks)
