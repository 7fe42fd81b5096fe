import io
import sys

import pytest

from ratiolearn import AutoICA, LinearICA, TemporalICA, datasets
from ratiolearn.support import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("estimator", "word"),
    [
        (LinearICA(), "Unmixing"),
        (AutoICA(max_time=1e-3), "Trying"),
        (TemporalICA(n_layers=1, max_steps=4000), "4000/4000"),
    ],
    ids=["linear", "auto", "temporal"],
)
def test_a_log_gets_a_few_whole_lines_and_only_if_asked(estimator, word, capsys):
    X = datasets.autoregressive_sources(2000, 2, random_state=0).values
    estimator.fit(X)
    assert capsys.readouterr().err == ""
    estimator.set_params(progress=True).fit(X)
    log = capsys.readouterr().err
    assert word in log
    assert "\r" not in log
    assert len(log.splitlines()) <= 6


def test_a_long_task_is_still_seen_to_move_in_a_log(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with progress.progress_bar(True, total=3, bar_format="{n}") as bar:
        for _ in range(3):
            bar.update()
    assert capsys.readouterr().err == "0\n1\n2\n3\n"


@pytest.mark.parametrize(("wanted", "is_drawn"), [(None, True), (True, True), (False, False)])
def test_a_terminal_gets_a_bar_that_is_redrawn(wanted, is_drawn, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    progress.progress_bar(wanted, total=3).close()
    assert ("\r" in terminal.getvalue()) == is_drawn
