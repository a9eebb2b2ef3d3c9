"""The speed benchmark, `python -m benchmarks.speed`. docs/performance.md describes its method."""
