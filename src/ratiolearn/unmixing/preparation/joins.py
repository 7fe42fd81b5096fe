"""The places where pieces of an MNE Raw were joined."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How MNE, EEGLAB and BrainVision annotate a place where two pieces were joined.
JOIN = re.compile(r"edge.*|(bad )?boundary.*|new segment/.*", re.IGNORECASE)


def joins(raw: Any) -> NDArray[np.intp]:
    """The samples of a Raw that do not follow the one before in time."""
    notes = raw.annotations
    is_join = np.array([bool(JOIN.fullmatch(text)) for text in notes.description], bool)
    # EEGLAB puts a join half-way between two samples, and the others on the later one.
    rows = np.floor((notes.onset[is_join] - raw.first_time) * raw.info["sfreq"] + 0.75)
    return np.unique(rows[(rows > 0) & (rows < raw.n_times)]).astype(np.intp)
