"""Masks secrets and identities in every output. Runs in envprobe's own process."""
