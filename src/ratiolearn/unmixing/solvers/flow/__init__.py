"""Fitting an invertible network by maximum likelihood, in torch or in compiled kernels."""
