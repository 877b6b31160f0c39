"""Starts, limits, stops and reruns the user's processes. It runs in envprobe's own."""
