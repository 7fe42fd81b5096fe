import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from ratiolearn.book.experiments.images import ImageTrial
from ratiolearn.book.experiments.probe import probe_accuracy, tuned_probe_accuracy
from ratiolearn.datasets.images import IMAGE_FILES, halves, load_images, shuffle_pixels
from ratiolearn.ratios.training.stint import Stint


@pytest.mark.parametrize(
    ("name", "shape", "first_labels"),
    [
        ("mnist", (60_000, 1, 28, 28), [5, 0, 4]),
        ("fashion-mnist", (60_000, 1, 28, 28), [9, 0, 0]),
        ("cifar-10", (50_000, 3, 32, 32), [6, 9, 9]),
    ],
)
def test_the_official_layouts_are_read(need_data, name, shape, first_labels):
    need_data(IMAGE_FILES[name])
    images = load_images(name)
    assert (images.train.shape, images.test.shape) == (shape, (10_000, *shape[1:]))
    assert images.train_labels[:3].tolist() == first_labels
    assert len(images.test_labels) == 10_000
    top, bottom = halves(images.test[:500].astype(float))
    assert np.corrcoef(top[:, :, -1].ravel(), bottom[:, :, 0].ravel())[0, 1] > 0.7


@given(seed=st.integers(0, 100), n_colours=st.integers(1, 3))
def test_shuffling_moves_whole_pixels_of_the_outliers_alone(seed, n_colours):
    images = np.random.default_rng(seed).random((30, n_colours, 4, 6))
    spoiled, is_outlier = shuffle_pixels(images, 0.3, random_state=seed)
    assert ((spoiled != images).any(axis=(1, 2, 3)) == is_outlier).all()
    for before, after in zip(images, spoiled, strict=True):
        pixels = [sorted(map(tuple, each.reshape(n_colours, -1).T)) for each in (before, after)]
        assert pixels[0] == pixels[1]


def test_the_probe_is_logistic_regression_whatever_the_features_scale():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=4000)
    x = rng.normal(size=(4, 6))[labels] * 0.6 + rng.normal(size=(4000, 6))
    expected = LogisticRegression().fit(x[:3000], labels[:3000]).score(x[3000:], labels[3000:])
    mixed = np.c_[x @ rng.normal(size=(6, 6)) * 100 + 7, np.ones(4000)]
    found = probe_accuracy(mixed[:3000], labels[:3000], mixed[3000:], labels[3000:])
    assert found == pytest.approx(expected, abs=0.01)
    assert probe_accuracy(x[:3000], rng.permutation(labels[:3000]), x[3000:], labels[3000:]) < 0.45


def test_a_curve_starts_from_the_untrained_control_and_training_improves_on_it(need_data):
    need_data(IMAGE_FILES["mnist"])
    untrained, trained = (
        ImageTrial("mnist", method, n_images=2000, max_steps=60).run([0], "cpu", Stint())[0]
        for method in ("untrained", "dv")
    )
    assert trained["curve"].split()[0] == f"0:{untrained['accuracy']:.4f}"
    assert untrained["accuracy"] > 0.75
    assert trained["accuracy"] > untrained["accuracy"] + 0.004
    assert trained["score"] > 0.8


def test_the_tuned_probe_is_not_misled_by_many_faint_directions():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2300)
    x = np.c_[labels + rng.normal(0, 0.5, 2300), rng.normal(0, 0.01, (2300, 200))]
    data = x[:300], labels[:300], x[300:], labels[300:]
    assert tuned_probe_accuracy(*data) > 0.8 > probe_accuracy(*data) + 0.03
