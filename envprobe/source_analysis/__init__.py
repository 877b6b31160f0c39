"""Parses the user's code.

Every query matches syntax nodes. Comments, docstrings, formatting and the spelling of variable
names change no result.
"""
