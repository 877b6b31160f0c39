"""`--format repro`: a standalone script that gives the run's counts with a stand-in env."""
