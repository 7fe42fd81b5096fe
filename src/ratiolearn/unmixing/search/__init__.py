"""Choosing among unmixings of a time series, cheapest first, by their merit on held-out data."""
