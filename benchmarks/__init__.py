"""Speed beside the peers: `python -m benchmarks [SUITE ...]`."""
