"""Takes the settings of a Python config that holds a dict into the job."""

from __future__ import annotations

from envprobe import frameworks
from envprobe.frameworks import choices, dict_config
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.recording.session import Session
from envprobe.targets import files
from envprobe.targets.source import EnvSource


def apply(current: Session) -> EnvSource | None:
    """Read the job's Python config, unless that is left to the trainer whose object it holds.

    Returns the env that a dict names, if the job has no target.
    """
    job, owner = current.job, frameworks.for_python_config()
    if job.python_config is None or (job.config_is_object and job.framework in (None, owner.name)):
        return None
    module = files.import_file(job.python_config)
    assert owner.python_config is not None
    if owner.load(owner.python_config).has_config_object(module):
        if job.framework not in (None, owner.name):
            raise EnvprobeError(
                f"{job.python_config} holds a config object of {owner.title}, which --framework "
                f"{job.framework} cannot use. Put a dict of its own settings there."
            )
        current.update_job(config_is_object=True)
        return None
    table = dict_config.find(module, job.python_config)
    settings = dict_config.overrides_from(table, job.python_config)
    current.send(messages.ConfigRead([each.key for each in settings]))
    algo = job.algo or dict_config.algorithm_in(table)
    current.update_job(
        python_config=None,
        overrides=(*settings, *job.overrides),
        algo=algo and choices.algorithm_named(algo, job.framework),
    )
    return None if job.target else dict_config.env_in(table, job.python_config)
