"""The trace file, and the collection of a run's events. Runs in envprobe's own process."""
