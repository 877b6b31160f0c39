"""The experiments that `check` makes on copies of the env, in a process of their own.

An experiment judges nothing. It gives a result from probe_results.py, which every rule is shown.
"""
