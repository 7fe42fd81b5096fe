"""Measurements of speed, memory and recovery. Run ``python -m benchmarks --help``."""
