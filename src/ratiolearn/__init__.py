"""Representation learning by robust density ratio estimation."""
