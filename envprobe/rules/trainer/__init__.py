"""Rules on how a trainer uses its envs."""
