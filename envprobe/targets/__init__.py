"""Finds and makes the user's env. It runs in the user's processes."""
