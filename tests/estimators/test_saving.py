import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch import nn

from ratiolearn import AuxiliaryICA, ContrastiveSubspace, LinearICA, SegmentICA, TemporalICA, load
from ratiolearn.training import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.laplace(size=(200, 3)), columns=["Fp1", "=é", "c"])
U = X.to_numpy()[:, :2] + rng.normal(size=(200, 2))
IMAGES = rng.normal(size=(200, 1, 4, 4))
THIRDS = np.arange(200) // 70
CASES = {
    "linear": (LinearICA(check_halves=True), X, None),
    "reduced": (LinearICA(2), X, None),
    "temporal": (TemporalICA(lags=(1, 3), n_init=2), X, None),
    "absolute": (TemporalICA(2, critic="absolute", recipe=Recipe(5, gamma_ramp=(0, 1))), X, None),
    "learned": (TemporalICA(np.int64(2), critic="learned", n_layers=1, lags=range(1, 3)), X, None),
    "cut": (SegmentICA(segment_length=50, recipe="paper"), X, None),
    "text labels": (SegmentICA(), X, np.array(["a", "é", "c"])[THIRDS]),
    "object labels": (SegmentICA(), X, pd.Series(THIRDS).map("day {}".format)),
    "date labels": (SegmentICA(), X, THIRDS.astype("datetime64[D]")),
    "auxiliary": (AuxiliaryICA(), X, pd.DataFrame(U, columns=["u", "v"])),
    "logcosh": (AuxiliaryICA(recipe="paper"), X, U[:, 0]),
    "subspace": (ContrastiveSubspace(), X, U),
    "bilinear": (ContrastiveSubspace(critic="bilinear"), X, U),
    "images": (ContrastiveSubspace(context_encoder="pooled-conv"), IMAGES, IMAGES),
}


def fitted(case):
    estimator, X, y = CASES[case]
    brief = {} if isinstance(estimator, LinearICA) else {"max_steps": 3}
    return clone(estimator).set_params(**brief).fit(X, y)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    fitted("temporal").save(path)
    return path


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back_whole(tmp_path, case):
    _, X, y = CASES[case]
    before = fitted(case)
    before.save(str(tmp_path / "model"))
    for after in load(tmp_path / "model"), pickle.loads(pickle.dumps(before)):
        assert type(after) is type(before)
        assert vars(after).keys() == vars(before).keys()
        for name in vars(before).keys() - {"model_", "lags"}:
            ours, theirs = (getattr(each, name) for each in (after, before))
            np.testing.assert_equal(*(getattr(v, "__dict__", v) for v in (ours, theirs)), name)
        np.testing.assert_array_equal(after.transform(X), before.transform(X))
        np.testing.assert_array_equal(after.outlier_score(X, y), before.outlier_score(X, y))
    np.testing.assert_array_equal(clone(after).fit(X, y).transform(X), before.transform(X))


@pytest.mark.parametrize("name", ["temporal", "segment", "auxiliary", "subspace", "images"])
def test_the_models_of_format_1_give_what_they_gave(name):
    estimator = load(FORMAT_1 / f"{name}.safetensors")
    with np.load(FORMAT_1 / f"{name}.npz") as then:
        X, y = then["X"], then.get("y")
        np.testing.assert_allclose(estimator.transform(X), then["components"], atol=1e-3)
        np.testing.assert_allclose(estimator.outlier_score(X, y), then["outlier_score"], atol=1e-3)
        np.testing.assert_array_equal(estimator.loss_curve_, then["loss_curve"])
    assert clone(estimator).get_params()["max_steps"] == 20
    assert (estimator.objective_, estimator.gamma_) == (estimator.objective, estimator.gamma)
    assert [finding.kind for finding in estimator.findings_] == ["not_assessed"]


@pytest.mark.parametrize("name", ["linear", "temporal", "flow", "projected", "contrast"])
def test_the_models_of_format_2_give_what_they_gave(name):
    estimator = load(FORMAT_2 / f"{name}.safetensors")
    with np.load(FORMAT_2 / f"{name}.npz") as then:
        X = then["X"]
        np.testing.assert_allclose(estimator.transform(X), then["components"], atol=1e-3)
        np.testing.assert_allclose(estimator.outlier_score(X), then["outlier_score"], atol=1e-3)
        assert [finding.kind for finding in estimator.findings_] == then["findings"].tolist()
        assert all(finding.sentence for finding in estimator.findings_)


def own_module(width=5):
    return nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Linear(width, 2))


def test_a_users_encoder_loads_when_it_is_given(tmp_path, saved):
    before = TemporalICA(2, encoder=own_module(), max_steps=5).fit(X)
    before.save(path := tmp_path / "own")
    np.testing.assert_array_equal(
        load(path, encoder=own_module()).transform(X), before.transform(X)
    )
    with pytest.raises(ValueError, match="encoder=module"):
        load(path)
    with pytest.raises(ValueError, match="does not match"):
        load(path, encoder=own_module(6))
    with pytest.raises(ValueError, match="do not pass one"):
        load(saved, encoder=own_module())


def test_a_users_image_encoder_still_gets_images(tmp_path):
    module = nn.Sequential(nn.Conv2d(1, 2, 4), nn.Flatten())
    before = ContrastiveSubspace(context_encoder=module, max_steps=3).fit(X, IMAGES)
    before.save(tmp_path / "own")
    after = load(tmp_path / "own", context_encoder=module)
    np.testing.assert_array_equal(*(each.transform_auxiliary(IMAGES) for each in (after, before)))


def test_a_file_holds_no_device_and_keeps_the_kind_of_output(tmp_path):
    fitted("temporal").set_params(device="cuda:3").set_output(transform="pandas").save(
        tmp_path / "m"
    )
    assert b"cuda" not in (tmp_path / "m").read_bytes()
    assert isinstance(load(tmp_path / "m").transform(X), pd.DataFrame)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_cut_or_a_flipped_bit_is_noticed_or_harmless(tmp_path, saved, place, cut):
    content = bytearray(saved.read_bytes())
    k = int(place * len(content))
    content[k:] = b"" if cut else bytes([content[k] ^ 1]) + content[k + 1 :]
    (path := tmp_path / "spoiled").write_bytes(content)
    try:
        outcome = load(path).transform(X)
    except ValueError as error:
        outcome = str(error)
    if cut or isinstance(outcome, str):
        assert str(path) in outcome
    else:
        np.testing.assert_array_equal(outcome, load(saved).transform(X))


@pytest.mark.parametrize("change", [(b'"F64"', b'"I64"'), (b"[2,3]", b"[3,2]")])
def test_a_changed_type_or_shape_is_noticed(tmp_path, change):
    fitted("reduced").save(path := tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(*change, 1))
    with pytest.raises(ValueError, match="checksum"):
        load(path)


@pytest.mark.parametrize("name", ["filtered", "filtered-flow"])
def test_a_filter_that_the_command_attached_in_format_2_is_applied(name):
    estimator = load(FORMAT_2 / f"{name}.safetensors")
    assert (estimator.highpass, estimator.sample_rate) == (1, 100)
    with np.load(FORMAT_2 / f"{name}.npz") as then:
        X = pd.DataFrame(then["X"], columns=estimator.feature_names_in_)
        for each in estimator, getattr(estimator, "best_", estimator):
            np.testing.assert_allclose(each.transform(X), then["components"], atol=1e-3)


def test_foreign_and_newer_files_are_named_as_such(tmp_path, saved):
    path = tmp_path / "other"
    joblib.dump(fitted("temporal"), path)
    with pytest.raises(ValueError, match="not a ratiolearn model"):
        load(path)
    safetensors.torch.save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="safetensors file, but not"):
        load(path)
    path.write_bytes(saved.read_bytes().replace(b'_format":"3"', b'_format":"4"'))
    with pytest.raises(ValueError, match="newer format 4"):
        load(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent")


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_text("earlier")
    with pytest.raises(NotFittedError):
        TemporalICA().save(path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fitted("temporal").save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_a_subclass_is_not_saved_as_if_it_were_ours(tmp_path):
    subclass = type("TemporalICA", (TemporalICA,), {"__module__": "theirs"})
    with pytest.raises(TypeError, match="Use pickle"):
        subclass(n_layers=1, max_steps=2).fit(X).save(tmp_path / "model")
