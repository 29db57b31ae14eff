"""Ways to try freshd and measure it."""
