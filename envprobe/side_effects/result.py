"""What the supervisor reports to the launcher at the end of a run."""

from __future__ import annotations

from dataclasses import dataclass, field

from envprobe.rollback.plan import RollbackResult


@dataclass
class SideEffects:
    """What a run did outside its own processes, and what could not be observed."""

    rollback: RollbackResult = field(default_factory=RollbackResult)
    external_connections: list[str] = field(default_factory=list)
    was_blocked: bool = False  # it was stopped before its first external connection
    failure: str | None = None  # it was stopped before a file change, for this reason
    used_snapshot: bool = False  # its system calls could not be observed
    is_snapshot_complete: bool = True
    unrecorded_pythons: list[str] = field(default_factory=list)
    uninspected_programs: list[str] = field(default_factory=list)
    has_unclosed_envs: bool = False
