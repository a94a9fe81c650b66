"""Speed and accuracy beside baselines and peers: `python -m benchmarks`."""
