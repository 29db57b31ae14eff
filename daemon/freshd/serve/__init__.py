"""What the daemon offers over HTTP."""
