"""Brings the recorder into each Python of a run, and ends those processes."""
