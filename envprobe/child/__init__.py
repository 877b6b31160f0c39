"""What runs in the user's processes: the supervisor, start-up, the job, inspection and probes."""
