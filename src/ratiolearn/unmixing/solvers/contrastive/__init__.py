"""Fitting an encoder and a critic by a contrast between true and shuffled pairs."""
