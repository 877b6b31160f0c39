"""The interface of an env family: one way of calling an env and of reading what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from envprobe.families.support import batches, objects, spaces, tuples
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.objects import ClassName
from envprobe.families.support.players import Guard, Player, unguarded
from envprobe.families.support.results import Breach, Outcome, Start, Unreadable, Value
from envprobe.families.support.shortcuts import InlineStep, Shortcut
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model import flags
from envprobe.model.paths import Site

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from envprobe.model.trace import Autoreset


class Family:
    """The defaults describe a single-agent env in the style of Gym.

    Every process of a run imports every family, so a family's module imports only the standard
    library at its top.
    """

    name: str  # in traces and reports
    bases: tuple[str, ...] = ()  # "module:Class" of each base class whose subclasses are its envs
    distributions: tuple[str, ...] = ()  # whose versions a report lists
    # The promise that its envs make, which the rules hold them to: five values with bool flags
    # ("gymnasium"), that or the older four ("gym"), none at all, or one of the family's "own".
    contract: Literal["gymnasium", "gym", "none", "own"] = "gymnasium"
    has_agents = False
    takes_turns = False  # its calls return nothing, and `last()` gives the agent's observation
    needs_all_key = False  # only the done flags under "__all__" end an episode
    drops_finished_agents = False  # the step that ends an agent takes it out of `env.agents`
    marks_missing_with_nan = False  # a final observation that is all NaN means that it is unknown
    is_batched = False  # one call steps many lanes
    is_functional = False  # its caller holds the state, and JAX may trace its calls
    player_class: type[Player] = Player
    needs_observation_space = True  # else its envs can be played without one

    # Classes whose methods change nothing or are reached only through super(). Leaving them alone
    # is most of the difference between a cheap recorder and a costly one.
    unwatched_classes: frozenset[ClassName] = frozenset()
    # The reset that one of these makes inside a step counts, as a vector env's does.
    autoreset_wrappers: frozenset[ClassName] = frozenset()
    # Wrappers that have no `unwrapped`, each with the attribute that holds what it wraps.
    wrapper_attributes: tuple[tuple[ClassName, str], ...] = ()
    seeding_packages: tuple[str, ...] = ()  # by design, they seed a global generator for its envs
    own_packages: tuple[str, ...] = ()  # a plain class that they define is no env
    worker_functions: tuple[str, ...] = ()  # they reset an env only when their parent says so
    passing_modules: tuple[str, ...] = ()  # they pass a reset on, and are not the reason for it
    checker_modules: tuple[str, ...] = ()  # their resets are pre-checks
    # "module:function" of each worker whose envs are recorded by its parent, as lanes of a batch.
    lane_workers: tuple[str, ...] = ()
    # Modules whose code calls only sub-environments that are recorded as lanes of their batch.
    sub_env_modules: tuple[str, ...] = ()
    layout: objects.Layout | None = None

    def __init__(self) -> None:
        parts = (base.partition(":") for base in self.bases)
        self.base_names = frozenset((module.partition(".")[0], name) for module, _, name in parts)
        objects.WRAPPER_ATTRIBUTES.update(self.wrapper_attributes)
        if self.layout is not None:
            objects.LAYOUTS.update(dict.fromkeys(self.base_names, self.layout))

    def is_base_of(self, cls: type) -> bool:
        """True if the class inherits from one of `bases`."""
        return not self.base_names.isdisjoint(objects.base_names(cls))

    def recognises(self, env: object) -> bool:
        """True if the env seems to be of this family, before it has been called."""
        return self.is_base_of(type(env))

    def claims(self, env: object, result: object) -> bool:
        """True if this family can read this result of this env's step, with no guess."""
        return self.recognises(env) and self.can_read(env, result)

    def can_read(self, env: object, result: object) -> bool:
        """True if the result has this family's form."""
        try:
            self.read(env, result)
        except Unreadable:
            return False
        return True

    def read(self, env: object, result: object) -> Outcome:
        """Read what `step` returned, or raise Unreadable. It calls nothing on the env."""
        return tuples.read_step(env, result)

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut | None:
        """A quick reader for steps like this one, which puts the env on the fast path.

        shortcuts.py says what it must do. It must not hold the env.
        """
        return None

    def inline_step(self, cls: type) -> InlineStep | None:
        """What to try before the shortcut, after a `step` of this class."""
        return None

    def read_reset(self, env: object, result: object) -> Start:
        """Read what `reset` returned."""
        return tuples.read_reset(result)

    def breach_of_contract(self, env: object, method: str, result: object) -> Breach | None:
        """How a result of "reset" or "step" breaks a contract of the family's "own", if it does."""
        return None

    def is_surely_env(self, env: object, outcome: Outcome) -> bool:
        """False if an object that is no env could give this first step, which was claimed."""
        return True

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        """The methods to record, each with flags.RESET or flags.STEP.

        `is_outermost` is for envprobe.wrap, under which the layers below `cls` do not record.
        """
        return {"reset": flags.RESET, "step": flags.STEP}

    def recorded_object(
        self, env: object, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> object | None:
        """What a call is recorded on: the env, a batched object that stands for it, or nothing."""
        return env

    def stand_ins(self, env: object) -> Sequence[object]:
        """The objects that `recorded_object` has given in place of this env."""
        return ()

    def leaves_unwatched(self, owner: type, cls: type, method: str) -> bool:
        """True if a method that `cls` inherits from `owner` need not be recorded."""
        return objects.class_name(owner) in self.unwatched_classes

    def player(self, env: object, guard: Guard = unguarded) -> Player:
        """An object that plays the env. Batched envs have none."""
        return self.player_class(env, self, guard)

    def space(self, env: object, name: SpaceName, agent: object = None) -> Space | None:
        """A space of the env, or of one of its agents. None if it declares none."""
        return objects.attribute(env, name) if agent is None else spaces.of_agent(env, agent, name)

    def space_to_show(self, env: object, name: SpaceName) -> object | None:
        """The object whose repr stands for that space in a report."""
        for holder in (env, objects.root_of(env)):
            for candidate in (f"single_{name}", name, f"{name}s"):
                space: object = objects.own_attribute(holder, candidate)
                if space is not None and not callable(space):
                    return space
        return None

    def layers_of(self, env: object) -> list[object]:
        """The env and what it wraps, outermost first, as a report lists them."""
        return objects.layers_of(env)

    def definition_site(self, env: object) -> Site:
        """Where the env's step is written."""
        return objects.definition_site(type(objects.root_of(env)))

    def registered_maker(self, module: str, env_id: str) -> Callable[..., object] | None:
        """A factory for the target `module:env_id`, if that is an id of this family's library."""
        return None

    def agents_that_may_return(self, env: object) -> set[object]:
        """The agents that may act again even if they have finished in this episode."""
        return set()

    # The rest is for batched families.

    # Methods that hand out another way to step the env, each with a clause for the blind spot.
    unseen_methods: tuple[tuple[str, str], ...] = ()
    needs_reset = True  # else its envs may have no `reset`
    ignores_seed = False  # its `reset` takes a seed, and does not use it
    batch_player_class: type[BatchPlayer] = BatchPlayer

    def batch_player(self, env: object, seed: int | None) -> BatchPlayer:
        """An object that plays all lanes of the env."""
        return self.batch_player_class(env, self, seed)

    def lanes(self, env: object) -> int:
        """How many instances one call steps."""
        return int(objects.attribute(env, "num_envs") or 0) if self.is_batched else 1

    def agents_as_lanes(self, env: object) -> int:
        """How many of its lanes are the agents of one real env."""
        return 1

    def autoreset(self, env: object) -> Autoreset | None:
        """When a lane starts again after its episode has ended. None if the env does not say."""
        return None

    def reset_mask(self, env: object, arguments: Mapping[str, Value]) -> Value:
        """The lanes that a reset with these arguments is for: a mask, indexes, or None for all."""
        return batches.chosen_lanes(arguments)

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool | None:
        """True if each lane is an env object that records itself. None: its first call will show.

        `workers_record` says that the recorder runs in subprocesses too.
        """
        return None

    def worker_processes(self, env: object) -> Sequence[BaseProcess]:
        """The processes in which the env keeps its lanes, in the order of the lanes."""
        return ()
