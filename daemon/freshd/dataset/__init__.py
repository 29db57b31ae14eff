"""The read side, synchronous. The CLI, HTTP and Python all answer through it."""
