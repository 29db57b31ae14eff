"""The loop: inventory, tier queues, listings and checks. It performs what policy decides."""
