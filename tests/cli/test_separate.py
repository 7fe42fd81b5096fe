import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.base import clone

from ratiolearn import AutoICA, LinearICA, TemporalICA, datasets, load
from ratiolearn.metrics import mcc

SOURCES = datasets.autoregressive_sources(12_000, 3, random_state=0).values
COMPONENTS = ["component 1", "component 2", "component 3"]
BRIEF = "--layers 1 --steps 100 --restarts 1"
QUICK = f"--method temporal {BRIEF}"


def write(name, n_layers=1, n_samples=2000, **others):
    X = datasets.random_mixing(3, n_layers, random_state=0)(SOURCES[:n_samples])
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(**others)
    table.to_csv(name, index=False)
    return table


def report(folder="out"):
    page = Path(folder, "report.html").read_text("utf-8")
    prose = re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", " ", page, flags=re.S)
    return " ".join(html.unescape(prose).split())


def test_a_nonlinear_mixture_with_a_spike_is_unmixed_and_explained(run):
    table = write("x.csv", 2, 12_000, time=np.arange(12_000) / 200, eyes=np.arange(12_000) // 5000)
    table.loc[777, "b"] = 1e30
    table.to_csv("x.csv", index=False)
    said = run("separate x.csv --out out --method temporal --steps 3000")
    assert "Using 3 columns: a, b, c.\nLeft out: time (time), eyes (label)." in said.out
    assert "Training" in said.err
    sources = pd.read_csv("out/sources.csv")
    assert list(sources.columns) == ["time", *COMPONENTS]
    np.testing.assert_allclose(sources["time"], table["time"])
    assert mcc(np.delete(SOURCES, 777, 0), sources[COMPONENTS].drop(777)) > 0.97
    text = report()
    assert "Every component passed the checks" in text
    assert "Its value Show 1 line 779 778 3.885" in text
    assert "ratiolearn separate x.csv --out out --method temporal --steps 3000" in text

    table[["eyes", "c", "time", "a", "b"]].to_csv("later.csv", index=False, sep=";", decimal=",")
    run("transform out/model.safetensors later.csv --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), sources)


def test_by_default_smooth_signals_are_unmixed_and_the_model_keeps_its_interface(run):
    sources = datasets.autoregressive_sources(8000, 3, rho=0.97, random_state=0).values
    X = pd.DataFrame(datasets.random_mixing(3, 2, random_state=0)(sources), columns=list("abc"))
    X.to_csv("x.csv", index=False)
    assert "Trying" in run("separate x.csv --out out --max-time 600").err
    assert mcc(sources, pd.read_csv("out/sources.csv")) > 0.99
    assert "Every component passed the checks" in report()
    assert re.search("flow of 2 layers chosen 3", report())
    model = load("out/model.safetensors")
    assert (type(model), model.n_layers, model.n_pairs_) == (AutoICA, 2, 7999)
    assert min(model.score(X), model.held_out_score_, *model.stability_) > 0.95
    assert model.outlier_score(X).shape == (8000,)
    assert not run("transform out/model.safetensors x.csv --out again.csv").err
    assert Path("again.csv").read_text() == Path("out/sources.csv").read_text()


def test_restarts_that_agree_on_a_wrong_answer_earn_no_trust(run):
    sources = np.sin(np.arange(4000)[:, None] * [0.05, 0.11, 0.17, 0.29])
    np.save("x.npy", datasets.random_mixing(4, 2, random_state=0)(sources))
    said = run("separate x.npy --out out --layers 1 --method temporal")
    assert mcc(sources, pd.read_csv("out/sources.csv")) < 0.9
    assert "No component is reliable" in said.err
    assert report().count("Verdict not reliable") == 4


@pytest.mark.parametrize(
    ("options", "needed"),
    [
        ("--lags 2", "--method temporal."),
        ("--method auto --lags 2", "--method temporal."),
        ("--segments a --lags 2", "--method temporal."),
        ("--layers 2", "--method temporal or --method segment or --method auxiliary"),
        ("--method linear --layers 2", "--method temporal or"),
        ("--layers 1 --gamma 1", "--method temporal or"),
        ("--objective gamma", "--method temporal or"),
        ("--restarts 2", "--method temporal or"),
        ("--steps 9", "--method temporal or"),
        ("--method temporal --segments a", "--method segment."),
        ("--max-time 5 --layers 1", "--method auto."),
    ],
)
def test_an_option_that_does_not_apply_names_the_method_that_it_needs(run, options, needed):
    write("x.csv")
    with pytest.raises(SystemExit, match=re.escape(f"It needs {needed}")):
        run(f"separate x.csv --out out {options}")


@pytest.mark.parametrize("method", ["--method auto", "--method linear", QUICK])
def test_the_saved_model_filters_as_the_command_did(run, method):
    table = write("x.csv") + np.outer(np.linspace(0, 50, 2000), [1, -2, 3])
    table.to_csv("x.csv", index=False)
    run(f"separate x.csv --out out {method} --highpass 1 --sample-rate 100 --format npy")
    model, written = load("out/model.safetensors"), np.load("out/sources.npy")
    assert mcc(SOURCES[:2000], written) > 0.9
    for same in model, getattr(model, "best_", model), clone(model).fit(table):
        np.testing.assert_allclose(same.transform(table), written, atol=1e-3)


def test_noise_is_called_unreliable_even_when_quiet(run):
    write("x.csv").sample(frac=1, random_state=0).to_csv("x.csv", index=False)
    assert "no better than chance" in run(f"separate x.csv --out out {QUICK} --quiet").err
    assert "The fit is unreliable" in report()


def test_names_stay_text_in_the_page_and_the_table(run):
    name, clock = "<b>$\\x{{7*7}}$", "=time(1)"
    table = write("x.csv", **{clock: [f"+1+{k}:00" for k in range(2000)]}).rename(
        columns={"a": name}
    )
    for file in ("=a.csv", "<i>.csv"):
        table.to_csv(file, index=False)
    run(f"separate =a.csv '<i>.csv' --out out {QUICK}")
    assert name in report()
    sources = pd.read_csv("out/sources.csv")
    assert list(sources.columns[:2]) == ["file", f"'{clock}"]
    assert sources.iloc[0, :2].tolist() == ["'=a.csv", "'+1+0:00"]
    assert load("out/model.safetensors").n_pairs_ == 2 * 1999


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--segments day --drop u", {"kind": "SegmentICA", "n_features_in_": 3}),
        ("--segment-length 200 --columns 1-3", {"kind": "SegmentICA", "segment_length": 200}),
        ("--auxiliary u --objective dv", {"context_names_": ["u"], "objective": "dv"}),
        ("--auxiliary day,u", {"context_categories_": [["2", "Mon"], None]}),
        ("--method temporal --lags 1,4 --seed 5", {"lags_": (1, 4), "random_state": 5}),
        ("--method temporal --components 2 --gamma 0", {"n_components_": 2, "gamma": 0}),
    ],
)
def test_options_reach_the_estimator(run, options, expected):
    write("x.csv", day=np.repeat(["Mon", "2"], 1000), u=SOURCES[1:2001, 0])
    run(f"separate x.csv --out out {BRIEF} {options}")
    estimator = load("out/model.safetensors")
    assert expected.items() <= (vars(estimator) | {"kind": type(estimator).__name__}).items()


def test_gaps_keep_their_rows_and_dependent_channels_are_reported(run):
    table = write("x.csv", flat=1.5, twin=lambda table: table["a"])
    table.loc[[5, 6], "b"] = np.nan
    table.to_csv("x.csv", index=False)
    said = run(f"separate x.csv --out out {QUICK} --gaps --format npy")
    assert "flat (constant)" in said.out
    assert "4 channels have rank 3" in said.err
    assert "4 channels have rank 3" in report()
    assert np.flatnonzero(np.isnan(np.load("out/sources.npy")).any(axis=1)).tolist() == [5, 6]


def test_several_sounds_give_several_sounds(run):
    for k, rows in enumerate((slice(1500), slice(1500, 2000))):
        soundfile.write(f"{k}.wav", write("x.csv")[rows] / 10, 8000)
    run(f"separate 0.wav 1.wav --out out {QUICK} --format wav")
    sound, rate = soundfile.read("out/sources-2.wav")
    assert rate == 8000
    assert mcc(SOURCES[1500:2000], sound) > 0.95


def test_earlier_output_is_replaced_only_by_force_and_only_whole(run, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path("out").iterdir()}

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    write("x.csv")
    run(f"separate x.csv --out out {QUICK}")
    before = contents()
    with pytest.raises(SystemExit, match="--force"):
        run(f"separate x.csv --out out {QUICK}")
    with pytest.raises(SystemExit, match="is an input too"):
        run(f"separate out/sources.csv --out out {QUICK} --force")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        with pytest.raises(SystemExit, match="No space"):
            run(f"separate x.csv --out out {QUICK} --force --seed 1")
    assert contents() == before
    run(f"separate x.csv --out out {QUICK} --force --seed 1")
    assert all(content != before[path] for path, content in contents().items())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("separate absent.csv --out out", "absent.csv does not exist"),
        ("separate x.csv --out x.csv", "not a folder"),
        ("separate x.csv --out out --drop bb", "no column 'bb'"),
        ("separate x.csv --out out --components 9", "--components 9 is more"),
        ("separate x.csv --out out --method temporal --gamma -1", "gamma must be"),
        ("separate x.csv --out out --format wav", "--sample-rate"),
        ("separate x.csv --out out --highpass 1", "--sample-rate"),
        ("separate x.csv --out out --highpass 5 --sample-rate 10", "below half the sample rate"),
        ("separate x.csv --out out --segment-length 9 --segments a", "do not go together"),
        ("separate x.csv --out out --method auxiliary", "needs --auxiliary"),
        ("separate x.csv short.csv --out out", "short.csv has no column 'c'"),
        ("separate short.csv --out out", "at least 9 samples.* has 5"),
        ("transform x.csv x.csv --out y.csv", "not a ratiolearn model"),
        ("transform model short.csv --out y.csv", "lacks the model's column.* c"),
        ("transform model x.csv --out y.txt", "must end in"),
        ("transform model x.csv --out short.csv", "--force"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(run, command, cause):
    table = write("x.csv")
    table[["a", "b"]][:5].to_csv("short.csv", index=False)
    TemporalICA(n_layers=1, max_steps=50).fit(table).save("model")
    with pytest.raises(SystemExit, match=cause):
        run(command)
    assert {path.name for path in Path().iterdir()} == {"x.csv", "short.csv", "model"}


def test_transform_takes_other_names_or_none_when_told(run):
    table = write("x.csv")
    named, bare = (TemporalICA(n_layers=1, max_steps=50).fit(X) for X in (table, table.to_numpy()))
    named.save("named"), bare.save("bare")
    np.save("x.npy", table[["c", "a", "b"]])
    run("transform named x.npy --columns 2,3,1 --out 1.npy")
    run("transform bare x.csv --out 2.npy")
    for name in ("1.npy", "2.npy"):
        np.testing.assert_allclose(np.load(name), named.transform(table), atol=1e-6)


def test_a_model_without_names_passes_over_a_clock_and_doubts_other_units(run):
    table = write("x.csv")
    np.save("x.npy", table)
    run(f"separate x.npy --out out {QUICK} --format npy")
    table.set_axis(np.arange(2000) / 100).to_csv("timed.csv", header=False)
    assert not run("transform out/model.safetensors timed.csv --out 1.npy").err
    np.testing.assert_allclose(np.load("1.npy"), np.load("out/sources.npy"), atol=1e-6)
    np.save("micro.npy", table * 1e6)
    assert "another gain" in run("transform out/model.safetensors micro.npy --out 2.npy").err


def test_a_few_rows_are_never_called_real_structure(run):
    np.save("x.npy", np.random.default_rng(17).normal(size=(25, 3)))
    assert "unreliable" in run(f"separate x.npy --out out {QUICK}").err


def test_one_layer_unmixes_sinusoids_by_likelihood(run):
    sources = np.sin(np.arange(4000)[:, None] * [0.05, 0.11, 0.17, 0.29])
    X = sources @ np.random.default_rng(0).normal(size=(4, 4))
    pd.DataFrame(X, columns=list("abcd")).to_csv("x.csv", index=False)
    said = run("separate x.csv --out out --layers 1 --seed 3 --device cpu")
    assert "Unmixing" in said.err
    assert mcc(sources, pd.read_csv("out/sources.csv")) > 0.999
    assert "4 of 4 components came back" in report()
    assert "fitted LinearICA by maximum likelihood" in report()
    model = load("out/model.safetensors")
    assert (type(model), model.random_state) == (LinearICA, 3)
    assert model.held_out_score_ > 0.99
    assert not run("transform out/model.safetensors x.csv --out again.csv").err
    assert Path("again.csv").read_text() == Path("out/sources.csv").read_text()


def test_linear_ica_of_gaussian_noise_is_called_unreliable(run):
    np.save("x.npy", np.random.default_rng(0).normal(size=(5000, 8)))
    assert "No component is reliable" in run("separate x.npy --out out --layers 1 --quiet").err


def test_an_option_that_has_no_effect_is_pointed_out(run):
    np.save("x.npy", np.random.default_rng(0).laplace(size=(2000, 2)))
    options = "--method temporal --steps 5 --sheet Day1 --objective dv --gamma 2 --quiet"
    printed = run(f"separate x.npy --out out {options}").err
    assert "--sheet means nothing for x.npy" in printed
    assert "--gamma means nothing" in printed
    assert "--encoding" not in printed
