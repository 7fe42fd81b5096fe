import pytest
from nbformat.v4 import new_output

from ratiolearn.book.outputs import differences
from ratiolearn.book.theory import Verdict, check_claim


def printed(text, stream="stdout"):
    return [new_output("stream", name=stream, text=text)]


def shown(mime_type, content):
    return [new_output("display_data", data={mime_type: content})]


def glued(text):
    return shown("application/papermill.record/text/plain", text)


def audio(sound):
    return shown("text/html", f'<source src="data:audio/wav;base64,{sound}" />')


def claimed(error=1e-8, control_error=0.5):
    data, metadata = check_claim(
        "a-claim",
        place="J eq 5",
        statement="It is so.",
        verdict=Verdict.HOLDS,
        error=error,
        tolerance=1e-6,
        control="an unfair coin",
        control_error=control_error,
    )._repr_mimebundle_()
    return [new_output("display_data", data=data, metadata=metadata)]


@pytest.mark.parametrize(
    ("recorded", "fresh"),
    [
        (printed("error 2.2e-16"), printed("error 0")),
        (printed("[ 0.000 1.5]"), printed("[-0.000 1.5]")),
        (printed("done"), printed("compiling", "stderr") + printed("done")),
        (glued("0.30000000000000004"), glued("0.3")),
        (shown("image/png", "AAAA"), shown("image/png", "BBBB")),
        (audio("UklG+1=="), audio("UklG/2==")),
        (claimed(error=1e-8), claimed(error=3e-7)),
    ],
)
def test_what_differs_between_machines_is_accepted(recorded, fresh):
    assert differences(recorded, fresh) == []


@pytest.mark.parametrize(
    ("recorded", "fresh"),
    [
        (printed("I = 0.1294"), printed("I = 0.1295")),
        (printed("I = 0.1294"), printed("I = -0.1294")),
        (printed("I = 0.1294"), printed("I = nan")),
        (printed("error 2e-16"), printed("error 2e-06")),
        (printed("True"), printed("False")),
        (printed("1 2"), printed("1 2 3")),
        (glued("0.3"), glued("0.31")),
        (shown("image/png", "AAAA"), []),
        (claimed(control_error=0.5), claimed(control_error=0.501)),
    ],
)
def test_a_changed_result_is_reported(recorded, fresh):
    assert differences(recorded, fresh)


def test_a_wider_tolerance_still_has_a_limit():
    assert not differences(printed("MCC 0.95"), printed("MCC 0.92"), tolerance=0.05)
    assert differences(printed("MCC 0.95"), printed("MCC 0.85"), tolerance=0.05)
