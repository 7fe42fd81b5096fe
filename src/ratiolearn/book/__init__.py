"""What only the book needs: exact oracles, the experiments, and the tools that run the chapters.

The tools need the `book` extra. `ratiolearn reproduce` takes only `experiments`, which does not.
"""
