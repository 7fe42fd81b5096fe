"""Training in stints, so that a long run can stop and go on elsewhere to the same result."""

import math
from dataclasses import dataclass, field
from typing import Any


class Paused(Exception):
    """The stint is over, and its ``state`` holds all that the next one needs."""


@dataclass
class Stint:
    """Training goes on from ``state``, and pauses once it has trained for ``seconds``.

    The state is empty at first. It holds only tensors on the CPU and plain Python values.
    """

    seconds: float = math.inf
    state: dict[str, Any] = field(default_factory=dict)
