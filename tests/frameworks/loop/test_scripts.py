"""Hand-written loops, traced as scripts."""

import pytest

pytestmark = pytest.mark.slow

ROLLOUTS = """
    import argparse
    import gymnasium as gym
    import torch
    from fixed import Fixed

    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--num-envs", type=int, default=2)
    parser.add_argument("--num-steps", type=int, default=64)
    parser.add_argument("--updates", type=int, default=1000)
    args = parser.parse_args()
    envs = gym.vector.SyncVectorEnv([lambda: Fixed({"length": 3})] * args.num_envs)
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
    envs.reset(seed=args.seed)
    for _ in range(args.updates):
        for _ in range(args.num_steps):
            envs.step(envs.action_space.sample())
        for epoch in range(4):
            optimizer.step()
"""


def drivers(report):
    return [(d["key"], d["origin"], d["verdict"]) for d in report["explanation"]["drivers"]]


def test_arguments_are_inferred_and_then_confirmed(project):
    script = project.write("train.py", ROLLOUTS)
    report = project.trace(script, "--iterations=2", "--confirm", "--", "--num-steps", "12")
    assert report["iteration_bound"] == "optimizer"
    assert [row["steps"] for row in report["iterations"]] == [18, 18]
    assert drivers(report) == [
        ("num_steps", "user", "confirmed"),
        ("num_envs", "default", "confirmed"),
    ]


def test_conditions_around_the_update_are_drivers(project):
    source = """
        import torch
        from fixed import Fixed

        STARTS, EVERY = 20, 6
        env, optimizer = Fixed(), torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        env.reset()
        for step in range(1000):
            if env.step(0)[2]:
                env.reset()
            if step > STARTS:
                if step % EVERY == 0:
                    optimizer.step()
    """
    report = project.trace(project.write("train.py", source), "--iterations=2")
    assert [(row["steps"], row["predicted_steps"]) for row in report["iterations"]] == [
        (25, 25),
        (6, 6),
    ]
    assert drivers(report) == [("STARTS", "user", "not_run"), ("EVERY", "user", "not_run")]
    assert report["explanation"]["drivers"][0]["reason"].startswith("inferred")
    assert [driver["line"] for driver in report["explanation"]["drivers"]] == [5, 5]


def test_marks_beat_optimizer_steps(project):
    source = """
        import envprobe
        import torch
        from fixed import Fixed

        env, optimizer = Fixed(), torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        while True:
            env.reset()
            while not env.step(0)[2]:
                optimizer.step()
            envprobe.mark_iteration()
    """
    report = project.trace(project.write("train.py", source), "--iterations=3")
    assert report["iteration_bound"] == "mark"
    assert [row["steps"] for row in report["iterations"]] == [5, 5, 5]


def test_any_other_trainer_gets_counts_and_no_law(project):
    source = """
        from fixed import Fixed
        env = Fixed()
        env.reset()
        [env.step(0) for _ in range(4)]
    """
    report = project.trace(project.write("train.py", source))
    assert (report["framework"]["name"], report["iteration_bound"]) == ("loop", "run")
    assert report["totals"] == project.tally()
    assert report["explanation"]["law"] == "none"
    assert "no law" in report["explanation"]["remarks"][0]


def test_a_loop_over_episodes_is_solved_in_its_own_flags(project):
    source = """
        import argparse, torch
        from fixed import Fixed

        parser = argparse.ArgumentParser()
        parser.add_argument("-n", "--episodes", dest="batch", type=int, default=3)
        args, env = parser.parse_args(), Fixed()
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        while True:
            for _ in range(args.batch):
                env.reset()
                while not env.step(0)[2]:
                    pass
            optimizer.step()
    """
    report = project.trace(project.write("train.py", source), "--want=steps=10", "--", "-n", 4)
    assert drivers(report) == [("batch", "user", "not_run")]
    assert (report["suggestion"]["line"], report["suggestion"]["verified"]) == (
        "--episodes 2",
        True,
    )


def test_what_bounds_or_starts_nothing_is_said(project):
    source = """
        import copy, envprobe, torch
        from fixed import Fixed

        env, optimizer = Fixed(), torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        env.reset(), env.step(0), optimizer.step()
        twin = copy.deepcopy(env)
        [twin.step(0) for _ in range(4)]
        if twin.elapsed > 5:
            envprobe.mark_iteration()
    """
    report = project.trace(project.write("train.py", source))
    assert (report["iteration_bound"], report["totals"]) == ("mark", project.tally())
    assert any("1 episode began with no counted reset" in note for note in report["notes"])
