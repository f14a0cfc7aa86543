"""Run these from the top of a checkout, as `python -m benchmarks.throughput` and so on."""
