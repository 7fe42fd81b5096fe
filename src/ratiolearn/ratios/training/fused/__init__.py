"""The fused CPU engine."""
