"""Each module is one command: `python -m benchmarks.NAME`. docs/performance.md has their results."""
