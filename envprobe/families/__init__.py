"""The kinds of env that envprobe can read: one file each, with a subclass of Family."""

from __future__ import annotations

from envprobe.families.ale_vector import AleVectorEnv
from envprobe.families.dm_env import DmEnv
from envprobe.families.envpool import EnvPool
from envprobe.families.family import Family
from envprobe.families.gymnasium_env import GymnasiumEnv
from envprobe.families.gymnasium_vector import GymnasiumVectorEnv
from envprobe.families.gymnax_env import GymnaxEnv
from envprobe.families.lanes import Lanes
from envprobe.families.old_gym import OldGymEnv
from envprobe.families.openenv_client import OpenEnvClient
from envprobe.families.openenv_server import OpenEnvServer
from envprobe.families.pettingzoo_aec import AecEnv
from envprobe.families.pettingzoo_parallel import ParallelEnv
from envprobe.families.plain import PlainClass
from envprobe.families.plain_jax import PlainJax
from envprobe.families.result_object import ResultObject
from envprobe.families.rllib_multi_agent import RllibMultiAgentEnv
from envprobe.families.rsl_rl_vec_env import RslRlVecEnv
from envprobe.families.sb3_vec_env import Sb3VecEnv
from envprobe.families.support import objects
from envprobe.families.textarena import TextArenaEnv
from envprobe.families.tianshou_vector import TianshouVectorEnv
from envprobe.families.torchrl_env import TorchRlBatch, TorchRlEnv
from envprobe.families.vmas import Vmas

LANES = Lanes()
PLAIN = PlainClass()
PLAIN_JAX = PlainJax()

# The first that fits is taken, so a family comes before any whose base class it inherits.
FAMILIES: tuple[Family, ...] = (
    TorchRlBatch(),
    TorchRlEnv(),
    RllibMultiAgentEnv(),
    ParallelEnv(),
    AecEnv(),
    EnvPool(),
    AleVectorEnv(),
    GymnasiumVectorEnv(),
    RslRlVecEnv(),
    Vmas(),
    Sb3VecEnv(),
    TianshouVectorEnv(),
    DmEnv(),
    GymnaxEnv(),
    LANES,
    GymnasiumEnv(),
    OldGymEnv(),
    TextArenaEnv(),
    OpenEnvClient(),
    OpenEnvServer(),
    ResultObject(),
    PLAIN_JAX,
    PLAIN,
)


@objects.per_class
def of_class(cls: type) -> Family:
    """The family whose base class `cls` inherits, or else PLAIN."""
    return next((family for family in FAMILIES if family.is_base_of(cls)), PLAIN)


def of(env: object) -> Family:
    """The family that the env seems to be of, before it has been called."""
    return next(family for family in FAMILIES if family.recognises(env))


def claiming(env: object, result: object) -> Family | None:
    """The family that reads this result of the env's step. None if no family can."""
    return next((family for family in FAMILIES if family.claims(env, result)), None)


def claiming_reset(env: object, result: object) -> Family | None:
    """The family that claims a reset's result, though the env did not seem to be of it."""
    unexpected = (family for family in FAMILIES if not family.recognises(env))
    return next((family for family in unexpected if family.claims(env, result)), None)


def has_env_base(cls: type) -> bool:
    """True if the class inherits from the base class of some family."""
    return of_class(cls) is not PLAIN


def is_adapter(thing: object) -> bool:
    """True for an object that is no env by its class, and forwards attributes to another."""
    return not has_env_base(type(thing)) and objects.forwards_attributes(thing)


def resets_by_itself(layer: object) -> bool:
    """True for a library's wrapper whose step resets the env inside it after an episode's end."""
    cls = type(layer)
    return not of_class(cls).autoreset_wrappers.isdisjoint(objects.base_names(cls))
