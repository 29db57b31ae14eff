"""The words of freshd and its settings, as frozen values."""
