"""Rules on what a single call returns."""
