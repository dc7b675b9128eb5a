"""Checks that are too long for the suite, which runs a sample of most."""
