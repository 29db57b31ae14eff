"""The process: starts, reloads and stops the engine."""
