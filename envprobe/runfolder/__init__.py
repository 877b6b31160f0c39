"""A run's folder: the only link between the user's processes and envprobe's. Both use this."""
