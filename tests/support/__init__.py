"""What tests and sweeps share."""
