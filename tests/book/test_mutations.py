"""The chapters' checks have teeth: a wrong sign or a lost factor in an objective stops one."""

import inspect
import runpy
from pathlib import Path

import matplotlib
import pytest

from ratiolearn.ratios import objectives

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
BINARY, MULTICLASS = "density-ratios", "outliers-in-ica"

MUTATIONS = [
    ("logistic", "logsigmoid(-negative)", "logsigmoid(negative)", BINARY),
    ("logistic", "positive_weights) - _mean(", "positive_weights) - 2 * _mean(", BINARY),
    ("gamma_cross_entropy", "-negative.flatten()", "negative.flatten()", BINARY),
    ("gamma_cross_entropy", "(1 + gamma) * margins", "margins", BINARY),
    ("gamma_cross_entropy", "gamma / (1 + gamma) *", "gamma *", BINARY),
    ("gamma_cross_entropy", "-2 / gamma", "-1 / gamma", BINARY),
    ("donsker_varadhan", "log_partition - _mean", "log_partition + _mean", BINARY),
    ("donsker_varadhan", "return log_partition", "return log_partition / 2", BINARY),
    ("nwj", "(negative) - 1", "(negative) + 1", BINARY),
    ("nwj", "(negative) - 1", "(negative)", BINARY),
    ("infonce", "- positive[:, None]", "+ positive[:, None]", BINARY),
    ("infonce", " - math.log(contest.shape[1])", "", BINARY),
    ("multiclass_gamma_cross_entropy", "(1 + gamma) * centred", "centred", MULTICLASS),
    ("multiclass_gamma_cross_entropy", "return -_log_mean_exp", "return _log_mean_exp", MULTICLASS),
]


@pytest.mark.parametrize(("name", "right", "wrong", "chapter"), MUTATIONS)
def test_a_chapter_stops_at_a_broken_objective(monkeypatch, name, right, wrong, chapter):
    function = getattr(objectives, name)
    source = inspect.getsource(function)
    assert source.count(right) == 1
    mutant = dict(vars(objectives))
    exec(source.replace(right, wrong), mutant)
    # Swapping the code reaches every module that has already imported the function.
    monkeypatch.setattr(function, "__code__", mutant[name].__code__)
    matplotlib.use("agg")
    with matplotlib.rc_context(), pytest.raises((AssertionError, RuntimeError)) as stop:
        runpy.run_path(str(NOTEBOOKS / f"{chapter}.py"))
    assert isinstance(stop.value, AssertionError) or "No minimum" in str(stop.value)
