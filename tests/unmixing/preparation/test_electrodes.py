import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_eeg import NAMES

from ratiolearn.unmixing.preparation.electrodes import (
    electrode_positions,
    head_layout,
    references_among,
    standard_position,
)


def layout(names):
    return head_layout({}, names)


def test_a_montage_and_the_standard_names_give_the_same_places():
    montage = mne.channels.make_standard_montage("brainproducts-RNP-BA-128")
    info = mne.create_info(montage.ch_names, 100, "eeg").set_montage(montage)
    numbered = [f"E{k}" for k in range(len(montage.ch_names))]
    places = electrode_positions(numbered, info)
    expected = [standard_position(name) for name in montage.ch_names]
    np.testing.assert_allclose([places[name] for name in numbered], expected, atol=0.02)


def test_the_files_montage_comes_before_the_names():
    info = mne.create_info(NAMES, 100, "eeg").set_montage("easycap-M1")
    for channel in info["chs"]:
        channel["loc"][0] *= -1
    assert electrode_positions(NAMES, info)["T7"][0] > 0.8


@pytest.mark.parametrize("name", ["P7", "p7..", "EEG P7-REF", "EEG T5-LE", "P7-A1", "T5"])
def test_a_name_is_known_as_files_spell_it(name):
    assert standard_position(name) == pytest.approx((-0.809, -0.588), abs=0.001)


@given(st.text())
def test_any_name_has_a_place_on_the_head_or_none(name):
    assert np.hypot(*(standard_position(name) or (0, 0))) < 1.3


def test_unknown_names_lose_only_their_own_places():
    assert list(layout([*NAMES, "ECG", "Fp1-F7", "photic"])) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        [f"{bank}{k}" for bank in "ABCDEFGH" for k in range(1, 33)],
        [f"C{k}" for k in range(1, 11)],
        [f"T{k}" for k in range(1, 11)],
        NAMES[:4],
    ],
)
def test_names_that_do_not_cover_a_head_give_no_layout(names):
    assert layout(names) == {}


def test_references_are_known_by_type_or_name_unless_they_are_the_signal():
    others = ["ECG ECG", "EKG2", "vEOG", "EOG left", "LOC", "chest", "geography", "block"]
    types = [""] * (len(NAMES) + 5) + ["ecg", "", ""]
    found = references_among([*NAMES, *others], types)
    assert found == dict(enumerate(["ecg", "ecg", "eog", "eog", "eog", "ecg"], len(NAMES)))
    assert references_among(["ECG I", "ECG II", "ECG III", "resp", "pulse"], [""] * 5) == {}
