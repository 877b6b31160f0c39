"""The algorithms of sb3_contrib."""

import importlib.util
import random

import pytest

from envprobe import EnvprobeError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("sb3_contrib"), reason="needs sb3-contrib"),
]


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("RecurrentPPO('MlpLstmPolicy', Fixed(), n_epochs=1, batch_size=6)", "n_steps"),
        ("TRPO('MlpPolicy', Fixed(), batch_size=6)", "n_steps"),
        ("QRDQN('MlpPolicy', Fixed(), buffer_size=20)", "train_freq"),
        ("TQC('MlpPolicy', FixedContinuous(), buffer_size=20)", "train_freq"),
    ],
)
def test_an_algorithm_follows_sb3s_law(trace, model, key):
    report = trace(f"from sb3_contrib import *\n{model}.learn(99)", {key: 6}, iterations=2)
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [(6, 6)] * 2
    assert [each.key for each in report.explanation.drivers] == [key]


def test_maskable_evaluation_is_counted_apart(trace):
    source = """
        from sb3_contrib import MaskablePPO
        from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback

        class Masked(Fixed):
            def action_masks(self):
                return [True, True]

        callback = MaskableEvalCallback(Masked(), eval_freq=4, n_eval_episodes=2)
        MaskablePPO("MlpPolicy", Masked(), n_steps=8, batch_size=8).learn(8, callback)
    """
    (row,) = trace(source).iterations
    assert (row.steps, row.evaluation.steps) == (8, 20)


@pytest.mark.parametrize("seed", range(4))
def test_the_law_of_ars_agrees_with_a_real_run(trace, seed):
    rng = random.Random(seed)
    source = """
        from sb3_contrib import ARS
        from varied import Varied
        callback = EvalCallback(Fixed(), eval_freq=2, n_eval_episodes=1)
        ARS("LinearPolicy", make_vec_env(lambda: Varied({"length": 6}))).learn(999, callback)
    """
    settings = {key: rng.randint(1, 3) for key in ("n_delta", "n_eval_episodes", "n_envs")}
    report = trace(source, settings, iterations=3)
    assert all(row.steps == row.predicted_steps > 0 for row in report.iterations)
    assert report.iterations[0].evaluation.steps > 0
    assert "something else" not in " ".join(report.explanation.remarks)
    assert report.explanation.drivers[0].key == "n_delta"


def test_ars_has_no_update_to_skip(trace):
    with pytest.raises(EnvprobeError, match="ARS has no train"):
        trace("from sb3_contrib import ARS\nARS('LinearPolicy', Fixed()).learn(9)", no_learn=True)
