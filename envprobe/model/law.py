"""A law turns settings and episode lengths into counts, with the terms that produced them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from envprobe.model.decode import ShapeError, decode
from envprobe.model.trace import Counts, Run, SettingValue, Trainer

Values = Mapping[str, SettingValue]
Changes = dict[str, SettingValue]
ENDLESS = 2**62  # the length of an episode that was not seen to end

FactsT = TypeVar("FactsT")


def read_facts(kind: type[FactsT], trainer: Trainer) -> FactsT | None:
    """The trainer's facts as this dataclass. None if they do not fit, as a stranger's may not."""
    try:
        return decode(kind, trainer.facts)
    except ShapeError:
        return None


@dataclass(frozen=True)
class Episodes:
    """What a law may know about the env."""

    # The lengths of one slot's episodes, in order. It is called with the runner's index, the
    # slot's index in that runner (both from 0), and whether the slot is one of evaluation's.
    lengths: Callable[[int, int, bool], Iterator[int]]
    # For a multi-agent env, how many agents each of that slot's steps observes.
    agents: Callable[[int, int, bool], Iterator[int]] | None = None


class Unpredictable(Exception):
    """The law has no answer for these settings. The message says why."""


@dataclass
class Term:
    """A key's part in a prediction."""

    key: str
    reason: str
    # The value at which the key would play no part. It is a driver only if that changes a count.
    neutral: SettingValue = None
    always: bool = False  # a driver whatever `neutral` would give
    evaluation: bool = False
    value: SettingValue = None  # the value in effect, where the setting itself is None


@dataclass
class Prediction:
    """The counts that a law gives, and why."""

    iterations: list[Counts]
    terms: list[Term]  # the deciding one first
    because: str  # a clause for the report's first sentence
    arithmetic: str  # of the first iteration
    # The key that makes the counts depend on time. `iterations` then gives the least counts.
    clock: str | None = None
    floor_because: str = ""  # replaces `because` if reaching the least counts outlasts that time
    evaluation: list[Counts] | None = None
    discarded: int = 0  # steps that are made and never reach the learner
    first_update: int | None = None  # the iteration of the first gradient update
    remarks: list[str] = field(default_factory=list)


@dataclass
class EvaluationSchedule:
    """When a trainer evaluates by itself."""

    key: str | None  # that decides it; None if the script does
    when: str  # a clause, as in "every 200 steps"
    first_iteration: int | None  # in which it does; None if that is not known
    last_iteration: int | None = None  # of the whole training, if the trainer's settings say
    steps_per_iteration: int | None = None  # given if `when` counts steps


class Law:
    """How one trainer samples. Subclasses are pure: they import no trainer.

    `predict`, `adjustable_keys` and `paste_line` must be written. The rest have defaults.
    """

    inferred = False  # read off the user's code, not known from a framework
    base_algorithm: str | None = None  # the framework's own one, which the user's may subclass

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.name = trainer.algorithm or trainer.framework
        self.values: Values = trainer.values

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        """Work out the counts from settings and episode lengths, or raise Unpredictable."""
        raise NotImplementedError

    def adjustable_keys(self, values: Values) -> list[str]:
        """Whole-number keys that --want may change, the least intrusive first."""
        raise NotImplementedError

    def paste_line(self, changes: Values) -> str:
        """The changes as the user would write them."""
        raise NotImplementedError

    def neutral_values(self, values: Values) -> Changes:
        """The keys that can keep --want from its count, each with a value at which it does not."""
        return {}

    def joint_changes(self, values: Values, steps: int) -> list[Changes]:
        """Changes for --want to try for so many steps, where keys must be adjusted together."""
        return []

    def required_overrides(self, values: Values) -> Changes:
        """Further changes without which the trainer would refuse these values."""
        return {}

    def resized(self, value: SettingValue, size: int) -> SettingValue:
        """What to write in place of a key's value to give it this size. None for a mode."""
        return None if isinstance(value, str) else size

    def faster_start(self, values: Values) -> Changes:
        """Changes that make a rerun start faster."""
        return {}

    def waits_on_learning(self, values: Values) -> str | None:
        """Why skipping gradient updates would change the counts, if it would."""
        return None

    def samples_no_env(self) -> bool:
        """True if training calls no env by design, so that a run without one is whole."""
        return False

    def can_change(self, key: str) -> bool:
        """Whether a rerun can override this key."""
        return True

    def may_be_inert(self, key: str) -> bool:
        """False for a key that can reach the counts in a way that the law does not model.

        That includes a key which scales or replaces the policy's actions. A policy that plays
        only a small part of the action space can make any env look as if it had one length.
        """
        return key != "seed" and not key.startswith("env_config")

    def may_change_actions(self, key: str) -> bool:
        """False for a key that cannot change what the policy plays or learns, as a log level.

        Any other key is inert only where episodes have one fixed length.
        """
        return True

    def may_change_evaluation(self, key: str) -> bool:
        """True for a key that can change evaluation's counts, even if the episodes stay the same.

        It is not inert in a run that evaluates.
        """
        return False

    def is_same_law(self, other: Law) -> bool:
        """Whether another run's settings mean the same as this one's, so `diff` can swap them."""
        return type(other) is type(self)

    def iterations_until_done(self) -> int | None:
        """How many iterations one start of training makes, if its settings say."""
        return None

    def evaluation_schedule(self) -> EvaluationSchedule | None:
        """None if the trainer does not evaluate by itself, or if no key says when."""
        return None

    def why_reported_steps_differ(self, values: Values) -> str | None:
        """Why, by design, the trainer's own step count differs from the steps made."""
        return None

    def explain_omitted_episodes(self) -> str | None:
        """Return why these settings make the trainer count fewer episodes than ended, if so."""
        return None

    def why_steps_were_lost(self, run: Run) -> str | None:
        """The likely reason why the trainer reported fewer steps than were made."""
        return None
