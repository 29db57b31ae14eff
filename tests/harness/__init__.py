"""Real servers on loopback, and ways to drive freshd, for the tests and the benchmarks."""
