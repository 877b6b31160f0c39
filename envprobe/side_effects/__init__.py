"""Observes the file changes, connections and child processes of a run, from its supervisor."""
