"""Pure decisions. No I/O, no clock, no globals: time and randomness are passed in."""
