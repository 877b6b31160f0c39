"""The `envprobe` command. Runs in envprobe's own process.

Each command imports what it needs inside its function, so that `--help` starts quickly.
"""
