"""Measurements of speed and accuracy. Each module runs with `python -m benchmarks.NAME`."""
