"""Finds the word that says which iteration this process's calls belong to.

Under `trace`, all processes share the one in the control file. Under `run`, several trainers may
train at once. So each process that makes one leads: it has a phase file of its own. Any other
process follows the leader of its group or its nearest ancestor that leads. If it has neither, it
goes by the control file, which has the phase that any leader set last.
"""

from __future__ import annotations

import os
from typing import Protocol

from envprobe.runfolder import layout, phase_files

_ANCESTORS_VARIABLE = "ENVPROBE_PROCESSES"
_MOST_ANCESTORS = 16


class _User(Protocol):
    phase_words: memoryview


class Phases:
    """The phase of one process."""

    def __init__(self, folder: str, control: memoryview) -> None:
        self._folder, self._control = folder, control
        self._words = control
        self._user: _User | None = None
        self._candidates: list[str] = []  # for its leader, the nearest first
        self._leaders_seen = 0  # the word LEADERS, when it last looked for one
        self._is_leading = False
        self._number_drawn = 0
        self.leader: str | None = None

    def join(self, process_name: str) -> None:
        """Let this process lead or follow, and let the processes that it starts follow it."""
        ancestors = os.environ.get(_ANCESTORS_VARIABLE, "").split()[:_MOST_ANCESTORS]
        self._candidates = [process_name, *ancestors]
        os.environ[_ANCESTORS_VARIABLE] = " ".join(self._candidates)

    def join_group(self, name: str) -> None:
        """Work with the other processes that give this name, though another has started them."""
        if self._candidates and name not in self._candidates:
            self.join(name)
            self._leaders_seen = 0

    def keep_up_to_date(self, user: _User) -> None:
        """Give the user this process's words, now and whenever they are other ones."""
        self._user, user.phase_words = user, self._words

    def lead(self) -> None:
        """Have a phase apart from the other trainers', if this process has joined."""
        if self._is_leading or not self._candidates:
            return
        self._is_leading = True
        # Until its first iteration, a later trainer's calls come between the others' iterations.
        phase = self._control[layout.PHASE] & ~layout.IN_EVALUATION
        phase = phase and phase | layout.AFTER_ITERATION
        leader = self._candidates[0]
        if words := phase_files.make(self._folder, self._control, leader, phase):
            self._follow(leader, words)

    def current(self) -> int:
        """The phase now."""
        if self._control[layout.LEADERS] != self._leaders_seen:
            self._find_leader()
        return self._words[layout.PHASE]

    def set(self, phase: int) -> None:
        """Set the phase of this process's leader and of all that follow it."""
        self._words[layout.PHASE] = self._control[layout.PHASE] = phase

    def note_step(self) -> int:
        """Note that an env has stepped in the current phase, and return that."""
        phase = self.current()
        self._words[layout.STEPPED_PHASE] = phase
        return phase

    @property
    def has_stepped(self) -> bool:
        """True if an env has stepped in the current phase."""
        return self.current() == self._words[layout.STEPPED_PHASE]

    def next_iteration(self) -> int:
        """A number for the next iteration, which no other leader has used."""
        own = self.current() >> layout.PHASE_SHIFT
        if not self._is_leading:
            return own + 1
        if self._number_drawn <= own:  # else that iteration was taken back
            latest = max(own, self._control[layout.PHASE] >> layout.PHASE_SHIFT)
            self._number_drawn = _draw_number(self._folder, above=latest)
        return self._number_drawn

    def _find_leader(self) -> None:
        self._leaders_seen = self._control[layout.LEADERS]
        for candidate in self._candidates:
            if candidate == self.leader:
                return
            if words := phase_files.find(self._folder, candidate):
                self._follow(candidate, words)
                return

    def _follow(self, leader: str, words: memoryview) -> None:
        self.leader, self._words = leader, words
        if self._user is not None:
            self._user.phase_words = words


def _draw_number(folder: str, above: int) -> int:
    """The length of a file after appending to it. No two processes get the same one."""
    try:
        with open(os.path.join(folder, layout.ITERATIONS_FILE), "ab", buffering=0) as file:
            file.write(bytes(max(above + 1 - file.tell(), 1)))
            return max(file.tell(), above + 1)
    except OSError:
        return above + 1
