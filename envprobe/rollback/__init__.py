"""Backs up files before a run changes them, and restores them afterwards."""
