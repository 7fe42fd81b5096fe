"""What a detector says of a component."""

from typing import NamedTuple

KINDS = ("blinks", "eye-movement", "heartbeat", "line-noise", "muscle")


class Suggestion(NamedTuple):
    """``component`` counts from 0, ``kind`` is one of `KINDS`, and ``evidence`` is a sentence."""

    component: int
    kind: str
    evidence: str
