"""Exact float64 computations on the package's own objectives, and the record of each claim."""

from ratiolearn.book.theory.claims import Claim, Verdict, check_claim, note_claim
from ratiolearn.book.theory.newton import minimise
from ratiolearn.book.theory.tables import JointTable

__all__ = ["Claim", "JointTable", "Verdict", "check_claim", "minimise", "note_claim"]
