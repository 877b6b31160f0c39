"""Under `envprobe run`, the program keeps its terminal, signals, files and exit code."""

import contextlib
import json
import os
import select
import signal
import sys
import time
import zipfile

import psutil
import pytest

import envprobe

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

# It plays until the file `stop` exists, and lists the signals that it has had.
PATIENT = """
    import os, signal, sys, time
    from player import play

    had = []
    for name in ("SIGINT", "SIGTERM", "SIGUSR1"):
        signal.signal(getattr(signal, name), lambda n, _: had.append(signal.Signals(n).name))
    env = play(1)
    print("playing", flush=True)
    while not os.path.exists("stop"):
        play(1, env)
        time.sleep(0.002)
    open("had", "w").write(" ".join(had))
"""


def stop(project):
    project.write("stop", "")


@contextlib.contextmanager
def playing(project, *options, source=PATIENT):
    process = project.start(
        "run", project.write("train.py", source), *options, start_new_session=True
    )
    try:
        assert process.stdout.readline() == "playing\n"
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


class Terminal:
    """envprobe as the foreground job of a real terminal."""

    def __init__(self, project, *arguments):
        import pty

        self.shown = ""
        self.pid, self._descriptor = pty.fork()
        if self.pid == 0:
            os.chdir(project.folder)
            command = [sys.executable, "-m", "envprobe", *arguments]
            os.execve(sys.executable, command, {**os.environ, **project.environment})

    def expect(self, text):
        while text not in self.shown:
            assert select.select([self._descriptor], [], [], 60)[0], self.shown
            self.shown += os.read(self._descriptor, 4096).decode()
        self.shown = self.shown.partition(text)[2]

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def exit_code(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def test_prompts_pdb_and_ctrl_c_work_on_a_terminal(project):
    source = """
        import getpass, signal, sys, time
        from player import play

        assert sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
        episodes = int(input("How many? ")) + len(getpass.getpass("Secret? "))
        breakpoint()
        play(episodes)
        had = []
        signal.signal(signal.SIGINT, lambda *_: had.append(1))
        print("waiting")
        while not had:
            time.sleep(0.01)
        time.sleep(0.5)
        print("interrupted", len(had), "times")
    """
    terminal = Terminal(project, "run", project.write("train.py", source))
    for prompt, answer in [("How many? ", "3\n"), ("Secret? ", "abcd\n"), ("(Pdb) ", "c\n")]:
        terminal.expect(prompt)
        terminal.type(answer)
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.expect("interrupted 1 times")
    terminal.expect("35 steps")
    assert terminal.exit_code() == 0


@pytest.mark.parametrize("to", ["envprobe", "the group", "each process"])
def test_each_signal_reaches_the_program_once(project, to):
    names = ["SIGINT", "SIGTERM", "SIGUSR1"]
    with playing(project) as process:
        everyone = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for number in (getattr(signal, name) for name in names):
            if to == "the group":
                os.killpg(process.pid, number)
            for each in {"envprobe": everyone[:1], "each process": everyone}.get(to, []):
                each.send_signal(number)
        time.sleep(1.5)
        stop(project)
        assert process.wait() == 0
    assert sorted((project.folder / "had").read_text().split()) == names


@pytest.mark.skipif(sys.platform != "linux", reason="kill takes a thread's id only there")
def test_a_signal_is_passed_on_whichever_of_envprobes_threads_gets_it(project):
    source = "import time, player; player.play(2); print('playing', flush=True); time.sleep(600)"
    with playing(project, source=source) as process:
        threads = {each.id for each in psutil.Process(process.pid).threads()}
        os.kill(max(threads - {process.pid}), signal.SIGTERM)
        assert process.wait(30) == -signal.SIGTERM


def test_a_program_that_a_signal_ends_is_reported_and_ends_envprobe_alike(project):
    source = "import time, player; player.play(2); print('playing', flush=True); time.sleep(60)"
    with playing(project, "--save=saved", source=source) as process:
        process.terminate()
        assert process.wait() == -signal.SIGTERM
        assert "interrupted" in process.stderr.read()
    assert envprobe.load(project.folder / "saved").totals.steps == 10


def test_a_signal_that_was_ignored_stays_so(project):
    source = "import signal, player; player.play(1); print(signal.getsignal(signal.SIGHUP).name)"
    result = project.run(
        *("run", project.write("train.py", source)),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    assert result.out == "SIG_IGN\n"


def test_training_goes_on_when_envprobe_is_killed(project, tmp_path, wait_until):
    (temporary := tmp_path / "tmp").mkdir()
    project.environment |= {"TMPDIR": str(temporary), "CALL_TALLY": ""}
    # It goes on to make more events than the ring holds, and to start another Python.
    source = (
        f"{PATIENT}    play(120_000, env); os.system(sys.executable + ' -c pass'); print('end')"
    )
    with playing(project, source=source) as process:
        process.kill()
        wait_until(lambda: not list(temporary.iterdir()))
        stop(project)
        assert process.communicate() == ("end\n", "")


def test_the_saved_trace_follows_the_run_and_outlasts_a_kill(project, wait_until):
    saved = project.folder / "saved"

    def saved_steps():
        return envprobe.load(saved).totals.steps if saved.exists() else 0

    with playing(project, "--save=saved") as process:
        first = wait_until(saved_steps)
        made = project.tally()["steps"]
        wait_until(lambda: saved_steps() > max(first, made))
        os.killpg(process.pid, signal.SIGKILL)
    assert made < saved_steps() <= project.tally()["steps"]
    report_text = " ".join(project.run("report", saved).out.split())
    assert "last saved while the program was running" in report_text


@pytest.mark.parametrize("limit", [10, 100_000], ids=["for-the-folder", "for-the-events"])
def test_a_full_disk_does_not_harm_the_program(project, limit):
    def fill_disk():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    project.environment["CALL_TALLY"] = ""
    script = project.write("train.py", "import player; player.play(3000); print('end'); exit(5)")
    result = project.run("run", script, "--save=saved", preexec_fn=fill_disk)
    assert (result.code, result.out) == (5, "end\n")
    assert "Traceback" not in result.err
    assert "TMPDIR" in result.err


def test_the_program_sees_and_does_what_it_would_alone(project):
    source = """
        import faulthandler, io, os, signal, sys
        from player import play

        play(2)
        print(sys.argv, sys.path[0], __name__, sys.stdout.write_through, os.getpgrp())
        print(open, io.open, faulthandler.is_enabled())
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        print([signal.getsignal(each) for each in sorted(signal.Signals)])
        print(sorted(name for name in os.environ if name.startswith("RAY")))
        print(os.read(int(sys.argv[1]), 9), sys.stdin.read(), os.path.exists("__pycache__"))
        print("to stderr", file=sys.stderr)
        raise ValueError("the end")
    """
    script, seen = project.write("train.py", source), []
    for command in (
        [sys.executable, "-m", "envprobe", "run", script, "-ox", "--"],
        [sys.executable, script],
    ):
        with open(project.folder / script) as extra, open(project.folder / "fixed.py") as stdin:
            os.dup2(extra.fileno(), 99)
            seen.append(project.run(99, command=command, pass_fds=[99], stdin=stdin))
            os.close(99)
    assert seen[0] == seen[1]
    assert "ValueError: the end" in (project.folder / "x").read_text()


@pytest.mark.parametrize(("own", "steps", "code"), [(0, 10, 0), (0, 11, 1), (7, 11, 7)])
def test_a_failed_expectation_changes_only_an_exit_code_of_0(project, own, steps, code):
    script = project.write("train.py", f"import player; player.play(2); exit({own})")
    assert project.run("run", script, f"--expect=steps == {steps}").code == code


def test_a_long_run_is_exact_and_its_saved_trace_gives_the_same_report(project):
    source = """
        import envprobe, gymnasium as gym, numpy as np
        from fixed import Fixed
        from player import play

        env, envs = Fixed(), gym.make_vec("CartPole-v1", 200, max_episode_steps=4)
        envs.reset()
        for _ in range(21_000):
            play(1, env)
            envs.step(np.zeros(200, int))
            envprobe.mark_iteration()
    """
    project.environment["CALL_TALLY"] = ""
    report = project.watch(project.write("train.py", source), "--save=saved")
    episodes = 21_000 + 21_000 * 200 // 5  # a lane's fifth call is its reset
    steps = 21_000 * 5 + 21_000 * 200 * 4 // 5
    assert report["totals"] == {"resets": episodes + 200, "steps": steps, "episodes": episodes}
    assert sum(row["merged"] for row in report["iterations"]) == 21_000
    assert len(report["iterations"]) < 20_400
    assert project.run("report", "saved", "--format=json").json == report
    assert zipfile.ZipFile(project.folder / "saved").testzip() is None
    lines = project.run("report", "saved").out.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert any("-21000" in line for line in lines)


def test_a_run_with_over_100_000_env_objects_is_saved_completely(project):
    source = """
        import copy
        from fixed import Fixed

        root = Fixed()
        root.reset()
        for _ in range(101_000):
            copy.copy(root).step(0)
    """
    project.environment["CALL_TALLY"] = ""
    result = project.run("run", project.write("train.py", source), "--save=saved")
    assert result.code == 0, result.err
    report = envprobe.load(project.folder / "saved")
    assert report.status == "complete"
    assert (report.totals.steps, len(report.instances)) == (101_000, 101_001)


def test_instance_numbers_beyond_24_bits_stay_distinct(project):
    source = """
        import copy
        from envprobe.recording import instances
        from fixed import Fixed
        from player import play

        play(1, first_env := Fixed())
        instances.reserve_numbers(2**24 - instances.next_number())
        play(300, root := Fixed())
        root.reset()
        for _ in range(400):
            env = copy.copy(root)
            for _ in range(5):
                env.step(0)
    """
    report = project.watch(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert [instance["steps"] for instance in report["instances"]] == [5, 1500, *[5] * 400]


def test_a_failed_final_save_makes_no_claim_about_the_end_of_the_run(project):
    launcher = """
        import errno
        from envprobe.cli.app import main
        from envprobe.storage.growing_file import GrowingFile

        def raise_disk_full(*arguments):
            raise OSError(errno.ENOSPC, "No space left on device")

        GrowingFile.finish = raise_disk_full
        main()
    """
    source = """
        import os, time, player
        player.play(3)
        while not os.path.exists("saved"):
            time.sleep(0.05)
    """
    command = [sys.executable, project.write("launcher.py", launcher)]
    script = project.write("train.py", source)
    result = project.run("run", script, "--save=saved", "-o", "report.json", command=command)
    assert result.code == 0 and "could not be kept up to date: No space" in result.err
    assert json.loads((project.folder / "report.json").read_text())["status"] == "complete"
    failure = envprobe.load(project.folder / "saved").failure
    assert failure.endswith("it was last saved while the program was running.")


def test_an_expectation_fails_in_merged_iterations_too(project):
    source = """
        import envprobe
        from fixed import Fixed
        from player import play

        env = Fixed()
        for index in range(20_200):
            play(1 if index < 20_100 else 2, env)
            envprobe.mark_iteration()
    """
    project.environment["CALL_TALLY"] = ""
    expectations = ["steps == 5", "steps <= 10", "steps != 7.5", "episode_lengths.max == 5"]
    options = [f"--expect={expectation}" for expectation in expectations]
    report = project.watch(project.write("train.py", source), *options, code=1)
    assert [finding["message"] for finding in report["findings"]] == [
        "Expected steps == 5, but the merged iterations 20101 to 20102 give 10."
    ]


def test_a_wrapped_env_reports_as_it_does_alone(project):
    source = """
        import envprobe, fixed, player
        print(player.play(3, envprobe.wrap(fixed.Fixed())).report().totals)
    """
    assert project.run("run", project.write("train.py", source)).out == project.python(source)


def test_a_process_that_is_left_running_is_named(project, wait_until):
    project.write("train.py", PATIENT)
    launcher = (
        "#!/bin/sh\npython train.py >log 2>&1 &\nuntil grep -q playing log; do sleep 0.1; done"
    )
    try:
        notes = project.watch(project.write_program("go.sh", launcher))["notes"]
    finally:
        stop(project)
    assert any("its later calls were not seen" in note for note in notes)
    wait_until((project.folder / "had").exists)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["player.py", "--set", "a=1"], "has no --set. Use `envprobe trace`"),
        (["--want=resets=1", "player.py"], "has no --want"),
        (["player.py", "--no-learn"], "has no --no-learn"),
        (["player.py", "--lr", "3"], "arguments after --"),
        (["python", "player.py"], "arguments after --"),
        (["CartPole-v1"], "envprobe trace CartPole-v1"),
        (["fixed:Fixed"], "is an env, and trains nothing"),
        (["fixed:nothing"], "has nothing named nothing"),
        (["player.py", "--save=/dev/null"], "must be a file"),
        (["true"], "started no Python"),
        ([], "No target"),
    ],
)
def test_bad_input_gets_one_message(project, arguments, says):
    assert says in project.refusal("run", *arguments)
