"""Writing a fitted estimator to one file, and reading it back."""
