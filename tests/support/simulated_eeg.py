"""A simulated EEG of 19 electrodes, with one source of each kind of artefact."""

import mne
import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from ratiolearn.unmixing.preparation.electrodes import standard_position

NAMES = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split()  # noqa: SIM905
PLACES = np.array([standard_position(name) for name in NAMES])
RATE = 200.0
ARTEFACTS = "blinks", "eye-movement", "heartbeat", "line-noise", "muscle"


def pulses(times, at, width):
    return np.exp(-(((times[:, None] - at) / width) ** 2) / 2).sum(axis=1)


def heartbeat(times, rng, per_minute=70):
    beats = np.cumsum(60 / per_minute * rng.normal(1, 0.03, int(times[-1] * per_minute / 50)))
    q, r, s, t = (pulses(times, beats + lag, width) for lag, width in WAVES)
    return r - 0.15 * q - 0.25 * s + 0.25 * t


WAVES = (-0.03, 0.01), (0, 0.01), (0.03, 0.01), (0.22, 0.04)


def brain(n_samples, n_sources, rng):
    """Rhythms of 4 to 25 Hz that wax and wane, on a background that falls with frequency."""
    sources = []
    for hertz in rng.uniform(4, 25, n_sources):
        noise, carrier, loudness = rng.normal(size=(3, n_samples))
        band = butter(1, (0.9 * hertz, 1.1 * hertz), "bandpass", fs=RATE, output="sos")
        waxing = np.exp(0.06 * lfilter([1], [1, -0.99], loudness))
        sources.append(lfilter([0.3], [1, -0.95], noise) + 2 * waxing * sosfilt(band, carrier))
    return np.transpose(sources)


def around(x, y, width):
    return np.exp(-np.square(PLACES - (x, y)).sum(axis=1) / width**2 / 2)


def simulate(seed, seconds=40):
    """The sources and their (n_channels, n_sources) maps in microvolts. `ARTEFACTS` come first."""
    rng, times = np.random.default_rng(seed), np.arange(int(seconds * RATE)) / RATE
    blinks = pulses(times, np.cumsum(rng.uniform(1.5, 6, seconds)), rng.uniform(0.05, 0.1))
    glances = rng.normal(size=len(times))[np.cumsum(rng.random(len(times)) < 1 / RATE)]
    is_tense = (rng.random(seconds) < 0.3)[times.astype(int)]
    fast = sosfilt(butter(2, 20, "highpass", fs=RATE, output="sos"), rng.normal(size=len(times)))
    artefacts = [
        (blinks, 150 * around(0, 1.1, 0.5)),
        (glances, 30 * (around(-0.8, 0.8, 0.4) - around(0.8, 0.8, 0.4))),
        (heartbeat(times, rng, rng.uniform(50, 100)), 25 * PLACES @ (0.8, 0.6)),
        (np.sin(2 * np.pi * rng.choice([50, 60]) * times), rng.normal(0, 4, len(NAMES))),
        (fast * (0.3 + is_tense), 20 * around(rng.choice([-1, 1]), 0, 0.25)),
    ]
    centres = PLACES[5:] + rng.normal(0, 0.1, (len(NAMES) - 5, 2))
    sources = np.c_[np.transpose([s for s, _ in artefacts]), brain(len(times), len(centres), rng)]
    sources += rng.normal(0, 0.02, sources.shape)
    maps = np.transpose([m for _, m in artefacts] + [10 * around(*at, 0.4) for at in centres])
    return sources, maps + rng.normal(0, 0.5, maps.shape)


def as_raw(microvolts, names=NAMES, types="eeg", rate=RATE):
    info = mne.create_info(list(names), rate, types)
    return mne.io.RawArray(1e-6 * microvolts.T, info, verbose="error")
