"""The tools that execute, check and render the book. They need the `book` extra.

Nothing else in the package imports them, so the rest runs where Jupyter is not installed.
"""
