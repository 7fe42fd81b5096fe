import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratiolearn.book.experiments import place_cells as cells
from ratiolearn.datasets.physiology import TRACK_FILES, Track, load_linear_track
from ratiolearn.metrics import correlations

TIMES = np.arange(2000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_recording_has_cells_that_fire_at_places(need_data):
    need_data(TRACK_FILES)
    track = load_linear_track()
    session = cells.binned(track)
    assert (len(track.spikes), session.counts.shape) == (31, (3440, 21))
    assert 100 < session.position.min() < session.position.max() < 500
    # Only clocks that agree give this.
    aligned, shifted = (
        np.abs(correlations(np.roll(session.position, k)[:, None], session.rates)).max()
        for k in (0, 1000)
    )
    assert aligned > 1.5 * shifted


def test_spikes_fall_in_their_bins_and_quiet_cells_are_dropped():
    busy = np.r_[cells.START - 1, np.full(cells.FEWEST_SPIKES, cells.START + 0.6), cells.END + 1]
    times = np.array([0.0, 1000.0])
    session = cells.binned(Track([busy[2:], busy], times, np.c_[2 * times, times]))
    assert session.counts.shape[1] == 1
    assert session.counts[2, 0] == session.counts.sum() == cells.FEWEST_SPIKES
    assert session.position[2] == pytest.approx(2 * (cells.START + 0.625))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(100, 400), st.integers(0, cells.N_QUARTERS - 1))
def test_no_held_out_spike_reaches_a_training_rate(n_bins, quarter):
    rows = cells.split(n_bins, quarter)
    counts = np.zeros((n_bins, 1))
    counts[rows.held_out] = 1
    assert not cells.smoothed(counts)[rows.training].any()
    assert len(rows.training) >= n_bins - len(rows.held_out) - 2 * cells.MARGIN


def test_the_lag_outlasts_the_smoothing_however_slow_the_cells_are(rng):
    counts = rng.poisson(3 + 3 * np.sin(TIMES[:, None] / np.arange(50, 70)))
    # Smoothed white noise has the autocorrelation exp(−lag² / 4).
    expected = np.ceil(2 * np.sqrt(-np.log(cells.NEGLIGIBLE_MEMORY)))
    assert cells.shortest_lag(counts, rng) == expected


def test_slow_features_find_the_slow_source_and_so_does_the_choice_of_components(rng):
    sources = np.c_[rng.normal(size=(len(TIMES), 3)), np.sin(TIMES / 40)]
    mixed = sources @ rng.normal(size=(4, 4))
    for features in (
        cells.slow_features(mixed, 4)(mixed),
        cells.slowest_of(lambda x: x, sources, 4)(sources),
    ):
        assert abs(correlations(sources[:, 3:], features)[0, 0]) > 0.99


def test_only_quadratic_features_find_a_slow_radius(rng):
    radius, angle = 2 + np.sin(TIMES / 40), rng.uniform(0, 2 * np.pi, len(TIMES))
    plane = np.c_[radius * np.cos(angle), radius * np.sin(angle)]
    linear, quadratic = (
        abs(correlations(radius[:, None], method(plane, 4)(plane))[0, 0])
        for method in (cells.slow_features, cells.quadratic_slow_features)
    )
    assert linear < 0.2 < 0.95 < quadratic


def test_the_read_out_never_sees_the_held_out_position():
    position, rows = np.sin(TIMES / 40), cells.split(len(TIMES), 1)
    components = np.c_[position, np.cos(TIMES / 40)]
    assert min(cells.scores(components, position, rows).values()) > 0.99
    position[rows.held_out] *= -1
    assert max(cells.scores(components, position, rows).values()) < -0.99
