import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest

from ratiolearn import AuxiliaryICA, LinearICA, SegmentICA, TemporalICA, clean
from ratiolearn.book.experiments.linear_problems import linear_mixture
from ratiolearn.metrics import correlations, mcc

TASK = linear_mixture("5 rhythms and blinks", "clean", 0)
NAMES = ["Fp1", "Fp2", "C3", "C4", "O1", "O2"]


@pytest.fixture
def raw():
    """Six good EEG channels, among a bad one, an EOG and a trigger."""
    noise = np.random.default_rng(0).normal(size=len(TASK.X))
    values = 1e-5 * np.c_[noise, TASK.X + 2, TASK.truth[:, -1], np.zeros(len(noise))]
    info = mne.create_info(["Cz", *NAMES, "EOG", "STI"], 250, ["eeg"] * 7 + ["eog", "stim"])
    info["bads"] = ["Cz"]
    return mne.io.RawArray(values.T, info, verbose="error").set_montage("easycap-M1")


def test_a_raw_gives_its_good_data_channels_and_its_bad_spans_are_not_fitted(raw):
    clean = raw.copy()
    # Smooth and loud, so that only the annotation can keep it out.
    raw[1, 2500:5000] = 1e-3 * np.sin(np.arange(2500) / 30)
    assert mcc(TASK.truth, LinearICA().fit(raw).transform(clean)) < 0.99
    ica = LinearICA().fit(raw.set_annotations(mne.Annotations(10, 10, "BAD_movement")))
    assert ica.feature_names_in_.tolist() == NAMES
    assert mcc(TASK.truth, ica.transform(clean.reorder_channels(NAMES[::-1]))) > 0.99
    assert np.isfinite(ica.transform(raw)).all()
    with pytest.raises(ValueError, match=r"lacks the model's channel.* O2"):
        ica.transform(raw.drop_channels("O2"))


def test_a_channel_that_is_bad_in_any_recording_is_left_out_of_all(raw):
    other = raw.copy().reorder_channels(raw.ch_names[::-1])
    other.info["bads"] = ["O2"]
    assert LinearICA().fit([raw, other]).feature_names_in_.tolist() == NAMES[:-1]


def test_epochs_are_separate_recordings(raw):
    epochs = mne.make_fixed_length_epochs(raw, 2.0, verbose="error")
    ica = LinearICA().fit(epochs)
    assert ica.n_pairs_ == 20 * 499
    assert mcc(TASK.truth, np.vstack(ica.transform(epochs))) > 0.99
    assert len(ica.outlier_score([epochs, raw])) == 21


@pytest.mark.filterwarnings("ignore:The 6 channels have rank")
@pytest.mark.parametrize(("n_components", "is_referenced"), [(None, 0), (None, 1), (4, 0), (1, 1)])
def test_mne_removes_what_we_would_also_after_saving(raw, tmp_path, n_components, is_referenced):
    if is_referenced:
        raw.set_eeg_reference(verbose="error")
    ica = LinearICA(n_components).fit(raw)
    components = ica.transform(raw)
    ica.to_mne(raw.info).save(tmp_path / "ours-ica.fif", verbose="error")
    expected = raw.get_data(NAMES) - np.outer(ica.mixing_[:, 0], components[:, 0])
    for theirs in ica.to_mne(raw.info), mne.preprocessing.read_ica(tmp_path / "ours-ica.fif"):
        np.testing.assert_allclose(theirs.get_sources(raw).get_data().T, components, atol=1e-6)
        assert (theirs.n_samples_, theirs.n_iter_) == (raw.n_times, ica.n_iter_)
        cleaned = theirs.apply(raw.copy(), exclude=[0], verbose="error")
        np.testing.assert_allclose(cleaned.get_data(NAMES), expected, atol=1e-11)


def test_mne_finds_and_draws_our_blink(raw):
    ica = LinearICA().fit(raw)
    theirs = ica.to_mne(raw.info)
    blink = np.abs(correlations(TASK.truth, ica.transform(raw))[-1]).argmax()
    found, _ = theirs.find_bads_eog(raw, threshold=0.9, measure="correlation", verbose="error")
    assert found == [blink]
    assert np.diag(correlations(theirs.get_components(), ica.mixing_)) == pytest.approx(1)
    plt.close(theirs.plot_components(show=False))


def test_a_model_without_names_needs_an_info_of_just_its_channels(raw):
    ica = LinearICA().fit(raw.get_data(NAMES).T)
    with pytest.raises(ValueError, match="without names"):
        ica.to_mne(raw.info)
    assert ica.to_mne(raw.pick(NAMES).info).ch_names == NAMES


def test_mne_applies_our_fit_to_channels_that_were_renamed_reordered_or_projected(raw):
    raw.set_eeg_reference(projection=True, verbose="error").apply_proj(verbose="error")
    raw.info["bads"] = ["Cz", "O2"]
    ica = LinearICA().fit(raw)
    expected = clean(ica, raw, 0).get_data()
    other = raw.copy().reorder_channels(raw.ch_names[::-1]).rename_channels({"Fp1": "FP1."})
    theirs = ica.to_mne(other.info).apply(other.copy(), exclude=[0], verbose="error")
    for each in theirs, clean(ica, other, 0):
        np.testing.assert_allclose(each.get_data()[::-1], expected, atol=1e-12)
    assert len(other.info["projs"]) == 1


def test_fewer_components_span_what_mne_keeps_of_two_types_of_channel():
    info = mne.create_info(NAMES, 250, ["eeg"] * 3 + ["mag"] * 3)
    raw = mne.io.RawArray(
        (TASK.X * [1e-5, 1e-4, 1e-6, 1e-12, 1e-13, 1e-11]).T, info, verbose="error"
    )
    theirs = mne.preprocessing.ICA(3, random_state=0).fit(raw, verbose="error")
    ours = LinearICA(3).fit(raw).to_mne(raw.info)
    np.testing.assert_allclose(ours.pre_whitener_, theirs.pre_whitener_, rtol=0.02)
    assert np.linalg.svd(ours.pca_components_[:3] @ theirs.pca_components_[:3].T)[1].min() > 0.99


@pytest.mark.filterwarnings("ignore::ratiolearn.unmixing.assessment.findings.FindingWarning")
def test_the_contrastive_estimators_take_a_raw_with_its_bad_spans_and_joins(raw):
    raw.set_annotations(mne.Annotations([10, 30], [10, 0], ["BAD_movement", "EDGE boundary"]))
    ica = TemporalICA(n_layers=1, max_steps=20).fit(raw)
    assert (ica.feature_names_in_.tolist(), ica.gaps) == (NAMES, False)
    assert ica.n_pairs_ == raw.n_times - 2500 - 1 - 3
    assert ica.transform(raw).shape == (raw.n_times, 6)
    assert ica.outlier_score(raw).shape == (raw.n_times,)


@pytest.mark.filterwarnings("ignore::ratiolearn.unmixing.assessment.findings.FindingWarning")
@pytest.mark.parametrize("kind", [SegmentICA, AuxiliaryICA])
def test_a_value_for_an_epoch_stands_for_each_of_its_samples(raw, kind):
    epochs, y = mne.make_fixed_length_epochs(raw, 2.0, verbose="error"), np.arange(20) % 5
    ica = kind(n_layers=1, max_steps=20).fit(epochs, y)
    assert ica.score(epochs, y) == ica.score([epochs], [np.outer(y, np.ones(500, int))])
    assert np.shape(ica.outlier_score(epochs, y)) == (20, 500)
    with pytest.raises(ValueError, match="20 epochs, and y has 19"):
        ica.fit(epochs, y[1:])
