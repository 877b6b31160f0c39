"""The number of envs as a setting, for a trainer that is handed an env which the script made."""

from __future__ import annotations

from envprobe.families.support import objects
from envprobe.frameworks import saved_settings, setting_lines
from envprobe.frameworks.loop import arguments
from envprobe.model.trace import Setting

KEY = "num_envs"


def script_flag(num_envs: int) -> str | None:
    """The script's own argument for this number of envs, through which an override can change it.

    Isaac Lab's and legged_gym's scripts have one whose default, None, leaves it to the task.
    """
    argument = arguments.SEEN.settings.get(KEY)
    if argument is None or argument.value not in (num_envs, None):
        return None
    return arguments.SEEN.flag_of_key.get(KEY, "--num-envs")


def setting(env: object, num_envs: int) -> Setting:
    """The setting, with the argument or the line that gave it its value."""
    argument = arguments.SEEN.settings.get(KEY)
    if argument is not None and argument.by_user and argument.value == num_envs:
        return Setting(num_envs, 1, argument.source, argument.file, argument.line)
    site = setting_lines.of_literal(KEY, num_envs)
    for layer in reversed(objects.layers_of(env)):  # the outer layers only copy the number
        site = site or setting_lines.of_attribute(layer, KEY)
    return saved_settings.from_script(num_envs, default=1, site=site)
