import json
import math

import pytest
import torch

from ratiolearn.book.theory import Claim, Verdict, check_claim, note_claim
from ratiolearn.book.theory.claims import METADATA_KEY, ClaimError

STATED = {"place": "J eq 5", "statement": "It is so.", "verdict": Verdict.HOLDS}
MEASURED = {"error": 1e-15, "tolerance": 1e-12, "control": "an unfair coin", "control_error": 0.4}


def check(id="a-claim", **changes):
    return check_claim(id, **STATED | MEASURED | changes)


@pytest.mark.parametrize("error", [2e-12, -1.0, math.nan, math.inf])
def test_a_failed_check_raises(error):
    with pytest.raises(ClaimError, match="check of a-claim failed"):
        check(error=error)


@pytest.mark.parametrize("control_error", [0.0, 1e-12, -1.0, math.nan, math.inf])
def test_a_control_that_does_not_miss_raises(control_error):
    with pytest.raises(ClaimError, match="control of a-claim"):
        check(control_error=control_error)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "Two words"}, "lower-case"),
        ({"tolerance": math.nan}, "finite tolerance"),
        ({"control": " "}, "description of its control"),
        ({"statement": ""}, "a statement"),
        ({"verdict": "maybe"}, "not a valid Verdict"),
        ({"verdict": Verdict.FALSE}, "needs a finding"),
        ({"verdict": Verdict.VACUOUS}, "needs a finding"),
        ({"verdict": Verdict.NOT_TESTABLE}, "was measured"),
    ],
)
def test_an_incomplete_claim_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        check(**changes)


def test_an_exact_check_may_have_no_tolerance():
    assert check(error=0, tolerance=0, control_error=1).measurement.error == 0


def test_a_claim_without_a_computation_needs_a_reason():
    with pytest.raises(ValueError, match="reason"):
        note_claim("a-claim", **STATED, reason="")


@pytest.mark.parametrize(
    ("claim", "shown"),
    [
        (check(error=torch.tensor(0.0)), "an unfair coin"),
        (check(verdict=Verdict.FALSE, finding="It fails at zero."), "It fails at zero."),
        (note_claim("a-claim", **STATED, reason="It is a definition."), "It is a definition."),
    ],
)
def test_a_displayed_claim_shows_its_evidence_and_stores_its_record(claim, shown):
    data, metadata = claim._repr_mimebundle_()
    assert shown in data["text/markdown"]
    assert Claim.from_record(json.loads(json.dumps(metadata[METADATA_KEY]))) == claim


@pytest.mark.parametrize("verdict", Verdict)
def test_every_verdict_is_shown_with_its_claim_in_words(verdict):
    claim = note_claim(
        "a-claim", **STATED | {"verdict": verdict}, finding="Or not.", reason="None."
    )
    shown = claim._repr_mimebundle_()[0]["text/markdown"]
    assert all(part in shown for part in (verdict, "It is so.", "Or not."))
