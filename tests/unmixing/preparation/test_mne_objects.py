import mne
import numpy as np
import pytest

from ratiolearn import LinearICA
from ratiolearn.unmixing.preparation.mne_objects import as_tables

VALUES = np.random.default_rng(0).laplace(size=(2, 300))
INFO = mne.create_info(2, 100, "eeg")


@pytest.mark.parametrize("text", ["New Segment/", "boundary", "EDGE boundary"])
def test_no_pair_of_samples_crosses_a_join(text):
    raw = mne.io.RawArray(VALUES, INFO, first_samp=70, verbose="error")
    raw.set_annotations(mne.Annotations([0, 1.5, 2], 0, [text, text, "cue"]))
    table = as_tables(raw, None, blank_bad_spans=True)
    assert np.flatnonzero(table.isna().any(axis=1)).tolist() == [150]


def test_an_evoked_is_refused_with_what_to_pass():
    with pytest.raises(ValueError, match="Pass the Raw or the Epochs"):
        LinearICA().fit(mne.EvokedArray(VALUES, INFO, verbose="error"))
