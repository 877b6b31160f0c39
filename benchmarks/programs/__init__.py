"""The programs that are timed. None of them knows whether it is traced.

Each is a function that takes the name of a variant, sets up, and returns a Block.
"""

from collections.abc import Callable

Block = Callable[[], int]  # does one block of work, and returns how many steps it made
