"""Rules on how a multi-agent env retires its agents."""
