"""What a solver gives: a map from samples to components."""
