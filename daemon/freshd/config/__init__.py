"""From a TOML file to validated settings."""
