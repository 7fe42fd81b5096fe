"""The papers' idea: pairs, an encoder, a critic and an objective, and their trainer."""
