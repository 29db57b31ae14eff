"""Polite HTTP: the client, the host limiter, robots.txt and the address guard."""
