"""Hand-written loops, and any trainer that envprobe does not know."""

from envprobe.model.framework import Framework
from envprobe.model.trace import LOOP

FRAMEWORK = Framework(
    name=LOOP,
    title="your own loop",
    title_in_sentence="your loop",
    folder=__name__,
    setting_words=("step", "episode"),
    episode_length_keys=("max_episode_steps",),  # a script may have such an argument
    law="law:law_for",
    audit="audit",
    hooks={"torch.optim.optimizer": "hooks:hook_optimizers", "optax": "optax_updates:hook_optax"},
    before_script="arguments:watch",
    first_step="hooks:on_first_step",
)
