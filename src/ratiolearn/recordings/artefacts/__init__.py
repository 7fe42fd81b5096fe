"""Rules of thumb for the components that hold artefacts, each with its evidence."""

from ratiolearn.recordings.artefacts.detection import suggest
from ratiolearn.recordings.artefacts.suggestion import KINDS, Suggestion

__all__ = ["KINDS", "Suggestion", "suggest"]
