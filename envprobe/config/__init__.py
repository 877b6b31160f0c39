"""Turns options and config files into a Job. Runs in envprobe's own process."""
