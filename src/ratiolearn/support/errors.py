"""Errors that the command must know without importing torch."""


class DivergenceError(RuntimeError):
    """Training ran into infinite or undefined numbers in every restart.

    A lower learning rate may help. The estimator keeps any earlier fit.

    References
    ----------
    :doc:`/book/reference/training` describes the trainer.

    Examples
    --------
    >>> from ratiolearn import TemporalICA, datasets
    >>> from ratiolearn.training import DivergenceError, Recipe
    >>> X = datasets.autoregressive_sources(2000, 2, random_state=0).values
    >>> try:
    ...     TemporalICA(recipe=Recipe(n_steps=50, learning_rate=1e30)).fit(X)
    ... except DivergenceError:
    ...     print("Try a lower learning rate.")
    Try a lower learning rate.
    """
