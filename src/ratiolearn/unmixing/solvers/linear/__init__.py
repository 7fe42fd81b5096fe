"""Linear ICA by maximum likelihood, in NumPy and SciPy alone."""
