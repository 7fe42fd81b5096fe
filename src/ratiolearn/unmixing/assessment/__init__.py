"""Judging a fit without the truth, and saying what was found."""
