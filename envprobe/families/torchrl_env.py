"""TorchRL's EnvBase: one env, or a batch of them, which may be a SerialEnv or a ParallelEnv.

The outermost layer is recorded, since a transform may end an episode that the env below goes on
with. A layer calls the next one's `_step`, and never its `step`.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.families.family import Family
from envprobe.families.support import objects, shortcuts, tensor_specs, tensordicts, torchrl_layers
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.objects import Env
from envprobe.families.support.players import Chooser, Player
from envprobe.families.support.results import Outcome, Start, Unreadable, Value, ending_of
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.families.support.tensor_specs import Spec
from envprobe.families.support.torchrl_layers import Batch, env_of
from envprobe.model import flags

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from envprobe.model.trace import Autoreset

_PARALLEL = ("torchrl", "ParallelEnv")
_MODEL = ("torchrl", "ModelBasedEnvBase")
_ASYNC_POOL = ("torchrl", "AsyncEnvPool")


class _TensorDictPlayer(Player):
    """Keeps the TensorDict that leads from one call to the next, as `rollout` does."""

    _data: Value = None

    def choose(self, chooser: Chooser) -> Value:
        mask = tensor_specs.action_mask(_spec(self.env, "action_space"))
        return chooser(None, self.space("action_space"), mask)

    def step(self, action: Value) -> Outcome:
        data = _with_action(self.env, self._data, action)
        result = self.guard("step", lambda: self.env.step(data))
        outcome = self.family.read(self.env, result)
        self._data = self.env.step_mdp(result)
        self.observation, self.reward = outcome.observation, outcome.reward
        return outcome

    def _call_reset(self, seed: int | None) -> object:
        if seed is not None:
            self.env.set_seed(seed)
        self._data = self.env.reset()
        return self._data


class _BatchPlayer(BatchPlayer):
    """The same for a batch, whose specs are those of all lanes together."""

    _data: Value = None

    def single_action_space(self) -> Space:
        space = tensor_specs.action_space(_spec(self.env, "action_space"))
        if space is None:
            raise self.error("its action spec is of no kind that envprobe knows", "Use another")
        return space

    def action_space(self) -> Space:
        return self.single_space

    def start(self) -> Start:
        if self.seed is not None:
            self.env.set_seed(self.seed)
        self._data = self.env.reset()
        return Start(self._data)

    def reset_lanes(self, done: Value) -> Start:
        self._data = self.env.maybe_reset(self._data)
        return Start(self._data)

    def step(self, actions: Value) -> Value:
        result = self.env.step(_with_action(self.env, self._data, actions))
        self._data = self.env.step_mdp(result)
        return result

    def in_envs_form(self, values: Value) -> Value:
        return values  # `step` encodes them by their spec


class TorchRlEnv(Family):
    """`step` takes a TensorDict, and returns it with what followed under "next"."""

    name = "torchrl"
    bases: tuple[str, ...] = ("torchrl.envs.common:EnvBase",)
    distributions = ("torchrl",)
    contract = "own"
    marks_missing_with_nan = True  # TorchRL's value estimators replace it
    player_class = _TensorDictPlayer
    layout = objects.Layout(torchrl_layers.inner_env, {"reset": "_reset", "step": "_step"})
    own_packages = ("torchrl",)
    worker_functions = ("maybe_reset",)
    passing_modules = ("torchrl.envs.common", "torchrl._utils", "torch.utils._contextlib")
    checker_modules = ("torchrl.envs.utils",)
    lane_workers = (
        "torchrl.envs.batched_envs:_run_worker_pipe_shared_mem",
        "torchrl.envs.batched_envs:_run_worker_pipe_direct",
    )
    sub_env_modules = ("torchrl.envs.batched_envs",)  # `set_seed`, for one, resets each GymEnv

    def recorded_object(
        self, env: Env, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Env | None:
        if _MODEL in objects.base_names(type(torchrl_layers.innermost(env))):
            return None  # a planner or a loss steps it, and only imagines those steps
        data: Value = args[0] if args else kwargs.get("tensordict")
        if env.batch_locked or not tensordicts.is_tensordict(data):
            return env
        return env if data.batch_size == env.batch_size else torchrl_layers.batch_of_call(env, data)

    def stand_ins(self, env: object) -> Sequence[object]:
        return torchrl_layers.batches_of(env)

    def read(self, env: Env, result: Value) -> Outcome:
        outcome = tensordicts.read_step(result, env.done_keys, env.reward_keys, rows=1)
        if result.batch_size.numel() != 1:
            raise Unreadable(f"its step returned a batch of size {list(result.batch_size)}")
        outcome.observation = _observation(env, outcome.observation)
        outcome.reward = float(outcome.reward)
        outcome.terminated, outcome.truncated = bool(outcome.terminated), bool(outcome.truncated)
        outcome.ending = ending_of(outcome.terminated, outcome.truncated)
        return outcome

    def read_reset(self, env: Env, result: Value) -> Start:
        return Start(_observation(env, result) if tensordicts.is_tensordict(result) else result)

    def shortcut(self, env: Env, outcome: Outcome) -> shortcuts.Shortcut | None:
        if not env.batch_locked:  # its next call may be a batch
            return None
        if "done" not in env.done_keys or len(env.reward_keys) > 1:
            return shortcuts.never
        return functools.partial(_read_ordinary_step, next(iter(env.reward_keys), "reward"))

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        methods = super().watched_methods(cls, is_outermost)
        if _PARALLEL in objects.base_names(cls):  # its own does not call `step` and `reset`
            methods["step_and_maybe_reset"] = flags.STEP
        return methods

    def space(self, env: object, name: SpaceName, agent: object = None) -> Space | None:
        if name == "action_space":
            return tensor_specs.action_space(_spec(env, name))
        return tensor_specs.observation_space(_spec(env, name))

    def space_to_show(self, env: object, name: SpaceName) -> object | None:
        spec: object = _spec(env, name)
        return spec

    def worker_processes(self, env: object) -> Sequence[BaseProcess]:
        is_parallel = _PARALLEL in objects.base_names(type(env))
        return (objects.attribute(env, "_workers") or ()) if is_parallel else ()


class TorchRlBatch(TorchRlEnv):
    """An EnvBase with a `batch_size`. Its caller resets the lanes that are done."""

    name = "batched"
    bases = ()
    is_batched = True
    batch_player_class = _BatchPlayer

    def recognises(self, env: Env) -> bool:
        # The batch size of a single env is empty.
        return torchrl_layers.is_layer(env_of(env)) and bool(objects.attribute(env, "batch_size"))

    def read(self, env: Env, result: Value) -> Outcome:
        has_reset = type(result) is tuple and len(result) == 2  # from step_and_maybe_reset
        data, lanes = result[0] if has_reset else result, self.lanes(env)
        outcome = tensordicts.read_step(data, env_of(env).done_keys, env_of(env).reward_keys, lanes)
        if has_reset:
            outcome.then_reset = outcome.terminated | outcome.truncated
        stepped = env.stepped if type(env) is Batch else data.get("_step", None)
        if stepped is not None:
            _keep_only(outcome, stepped.reshape(lanes, -1).any(1))
        return outcome

    def read_reset(self, env: object, result: object) -> Start:
        return Start(result)

    def lanes(self, env: Env) -> int:
        return int(env.batch_size.numel())

    def autoreset(self, env: object) -> Autoreset:
        # The wrappers of Isaac Lab and mjlab set this where they leave the resets to the simulator.
        return "same_step" if objects.attribute(env, "_torchrl_native_autoreset") else "disabled"

    def reset_mask(self, env: Env, arguments: Mapping[str, Value]) -> Value:
        data = arguments.get("tensordict")
        return tensordicts.reset_mask(data, env_of(env).reset_keys, self.lanes(env))

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool:
        """Another library's vector env restarts its lanes by its own rules, so it is asked."""
        classes = [type(layer) for layer in objects.layers_of(env)]
        is_pool = any(_ASYNC_POOL in objects.base_names(cls) for cls in classes)
        has_vector_env = any(families.of_class(cls).is_batched for cls in classes)
        return workers_record and (is_pool or has_vector_env)


def _spec(env: Env, name: SpaceName) -> Spec:
    """The only action's spec, or else a Composite."""
    env = env_of(env)
    if name == "observation_space":
        return env.full_observation_spec
    keys = env.action_keys
    return env.full_action_spec[keys[0]] if len(keys) == 1 else env.full_action_spec


def _with_action(env: Env, data: Value, choice: Value) -> Value:
    encoded, keys = tensor_specs.action(_spec(env, "action_space"), choice), env.action_keys
    return data.copy().set(keys[0], encoded) if len(keys) == 1 else data.copy().update(encoded)


def _observation(env: Env, data: Value) -> Value:
    return tensor_specs.observation(env.full_observation_spec, data)


def _read_ordinary_step(
    reward_key: tensordicts.Key, env: Env, result: Value
) -> shortcuts.QuickStep | None:
    after = result.get("next")
    return None if after.get("done") else (after.get(reward_key).item(), 0, 0)


def _keep_only(outcome: Outcome, stepped: Value) -> None:
    """`rollout` leaves out the lanes that are done, while it waits for the others."""
    outcome.lanes = stepped.nonzero().reshape(-1)
    if hasattr(outcome.reward, "shape"):
        outcome.reward = outcome.reward[stepped]
    outcome.terminated, outcome.truncated = outcome.terminated[stepped], outcome.truncated[stepped]
