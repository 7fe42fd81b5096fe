import shlex

import pytest

from ratiolearn.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder and returns what it printed. A refusal is SystemExit."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        main(shlex.split(command))
        return capsys.readouterr()

    return run
