"""Baselines to compare the estimators with."""
