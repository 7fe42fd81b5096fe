import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiolearn.recordings.files.clock import read_clock
from ratiolearn.recordings.files.reading import read_recording
from ratiolearn.recordings.files.selection import select_channels
from ratiolearn.recordings.files.units import stated_rate, unit_of_time

K = np.arange(600)
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(600, 2)).round(3), columns=["a", "b"])
UNIX = 1.7e9
BURSTS = K // 10 * 0.04 + K % 10 * 1e-5
STAMPS = pd.Timestamp("2024-03-05 23:59:59") + pd.to_timedelta(K * 4, "ms")
LATE = K / 250 + np.where(K % 70 == 9, 0.0039, 0) + RANDOM.uniform(0, 1e-4, 600)


@pytest.fixture
def timed(tmp_path):
    """Gives the rate, the breaks and the warnings of a table with this clock."""

    def timed(name, times, top=""):
        (path := tmp_path / "a.csv").write_text(
            top + TABLE.set_axis(pd.Index(times, name=name)).to_csv(), "utf-8"
        )
        with warnings.catch_warnings(record=True, action="always") as caught:
            recording = read_recording(path)
            assert select_channels([recording]).channels == ["a", "b"]
            rate = read_clock(recording, ["a", "b"], None).sample_rate
        return rate, recording.breaks.tolist(), " ".join(str(each.message) for each in caught)

    return timed


@pytest.mark.parametrize(
    ("names", "unit"),
    [
        (
            "milliSec|mSec|msec|millis|Time (ms)|timeMs|TIMEMS|t_milli_seconds|Zeit [in ms]|t/ms",
            1e-3,
        ),
        ("microSec|uSec|micros|Time (µs)|Time (μs)|time_us|Mikrosekunden", 1e-6),
        ("nanoSec|timestamp_ns|Time [nanoseconds]", 1e-9),
        ("sec|Time (s)|seconds_elapsed|Time 2 (sec.)|time_s|Time in seconds", 1),
        ("min|Time (minutes)", 60),
        ("time_h|Hours", 3600),
        ("centiSec|Time (ticks)|time (1/100 s)|time_10ms|Time (s x 1000)|kilo_seconds", None),
        ("tenths of seconds|Time (0.1 s)|picoSec|frame|timestamp|Time (m/s)", None),
    ],
)
def test_a_unit_is_understood_or_gives_nothing(names, unit):
    assert {name: unit_of_time(name, "") for name in names.split("|")} == dict.fromkeys(
        names.split("|"), unit
    )


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("%Sample Rate = 250 Hz", 250),
        ("# Sampling Rate (Hz):= 1000.00", 1000),
        ("Sampling frequency;2,5 kHz", 2500),
        ("Sample rate,2,kHz,,", 2000),
        ('# {"device": "x", "sampling rate": 100, "bits": 10}', 100),
        ("Rate,250,", 250),
        ("# fs=128 gain=8", 128),
        ("SampleRate: 500 samples/s", 500),
        ("Interval=\t0,004 s", 250),
        ("dt [ms]: 2", 500),
        ("0.5 msec/sample", 2000),
        ("Sample rate: 1,000 Hz", None),
        ("Sample rate: 1 000 Hz", None),
        ("Sample rate: 6 per minute", None),
        ("Sampling rate: 0", None),
        ("Interval=\t4", None),
        ("Heart rate: 70", None),
        ("Sampling: 2024-03-05", None),
        ("Sample rate: 128, Sampling rate: 32", None),
        ("sampling rate:eeg_128;mot_32", None),
    ],
)
def test_a_stated_rate_is_understood_or_gives_nothing(line, rate):
    assert stated_rate([line]) == rate


@pytest.mark.parametrize(
    ("name", "times", "rate", "breaks"),
    [
        ("milliSec", K * 4, 250, []),
        ("Time (ticks)", K / 250, None, []),
        ("stamp", UNIX + K / 250, 250, []),
        ("stamp", int(UNIX * 1e3) + K * 4, 250, []),
        ("stamp", int(UNIX * 1e9) + K * 4_000_000, 250, []),
        ("uptime", int(UNIX) + K * 4000, None, []),
        ("when", STAMPS.strftime("%d/%m/%Y %H:%M:%S.%f"), 250, []),
        ("when", STAMPS.strftime("%H:%M:%S,%f"), 250, []),
        ("time", (K / 700).round(3), 700, []),
        ("time", (100 + K / 1000).astype(np.float32), 1000, []),
        ("time", LATE, 250, []),
        ("x", UNIX + BURSTS - (K == 333) / 1000, 250, []),
        ("x", UNIX + BURSTS + RANDOM.uniform(0, 2e-5, 600), 250, []),
        ("x", UNIX + BURSTS + 60 * (K >= 300), 250, [300]),
        ("time", (K + (K >= 200)) / 250, 250, [200]),
        ("time", K % 200 / 250, 250, [200, 400]),
        ("time", K / 250 + K // 100, 250, [100, 200, 300, 400, 500]),
        ("time", K // 100 + K % 100 * 1e-5, None, [100, 200, 300, 400, 500]),
        ("time", (K + K // 20) / 250, 250, []),
        ("packet", (K + 3 * (K >= 90)) % 256, None, [90]),
    ],
)
def test_a_clock_gives_the_rate_and_the_breaks(timed, name, times, rate, breaks):
    assert timed(name, times)[:2] == (rate and pytest.approx(rate, rel=2e-3), breaks)


def test_a_clock_that_contradicts_the_header_brings_a_warning(timed):
    rate, _, said = timed("time", K / 125, "# Sample rate: 250 Hz\n")
    assert rate == 250
    assert "implies 125 Hz" in said


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    rate=st.sampled_from([10, 100, 128, 250, 256, 300]),
    row=st.integers(5, 595),
    n_lost=st.integers(3, 10**5),
    digits=st.integers(3, 9),
)
def test_lost_samples_are_a_break_and_leave_the_rate_alone(timed, rate, row, n_lost, digits):
    times = ((K + n_lost * (row <= K)) / rate).round(digits)
    assert timed("Time (s)", times)[:2] == (pytest.approx(rate, rel=1e-3), [row])
