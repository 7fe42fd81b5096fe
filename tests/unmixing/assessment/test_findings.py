import warnings
from string import Formatter

import numpy as np
import pytest

from ratiolearn import Finding, TemporalICA
from ratiolearn.cli.arguments import REMEDIES_IN_FLAGS
from ratiolearn.unmixing.assessment.findings import REMEDIES_IN_PYTHON, WORDINGS, worded


@pytest.mark.parametrize("kind", WORDINGS)
def test_the_command_names_no_python_parameter(kind):
    fields = {name for _, name, _, _ in Formatter().parse(WORDINGS[kind].detail) if name}
    finding = Finding(kind, dict.fromkeys(fields - REMEDIES_IN_PYTHON.keys(), 1))
    assert "=" not in " ".join(worded(finding, REMEDIES_IN_FLAGS))


def test_a_users_text_is_not_reworded():
    finding = Finding("not_a_channel", {"name": "{one_layer} n_layers=", "role": "a time"})
    assert "Column {one_layer} n_layers= looks" in worded(finding, REMEDIES_IN_FLAGS)[1]


def test_the_warnings_of_a_fit_are_its_findings():
    noise = np.random.default_rng(0).normal(size=(500, 2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        ica = TemporalICA(n_layers=1, max_steps=20).fit(np.c_[noise, noise.sum(axis=1)])
    assert [(each.kind, each.level) for each in ica.findings_] == [
        ("low_rank", "warning"),
        ("at_chance", "bad"),
    ]
    assert [str(each.message) for each in caught] == list(map(str, ica.findings_))
    assert ica.findings_[0].facts == {"rank": 2, "n_channels": 3}
