"""The parts of scripts/benchmark.py and scripts/cycles.py."""
