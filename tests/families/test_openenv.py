"""OpenEnv's clients and servers together, on loopback, and the actions that it describes."""

import enum
import shutil
import sys
from typing import Literal

import pytest
from conftest import FIXTURES

from envprobe import families
from envprobe.model.errors import EnvprobeError

server = pytest.importorskip("openenv.core.env_server")
Field = pytest.importorskip("pydantic").Field
pytestmark = pytest.mark.slow

SERVE = """
    from sample_openenv_client import Sample, listen, server_of

    listener, url = listen()
    print(url, flush=True)
    server_of(Sample).run([listener])
"""
CLIENTS = """
    import asyncio, json, multiprocessing, subprocess, sys
    import gymnasium, websockets
    from openenv.core import GenericEnvClient
    from sample_openenv_client import Sample, listen, serve_in_thread, server_of

    LEFT = {"side": "left"}

    async def play(url, episodes=2):
        async with GenericEnvClient(url) as env:
            await env.state()
            for _ in range(episodes):
                result = await env.reset()
                while not result.done:
                    result = await env.step(LEFT)

    def play_blocking(url, episodes=2):
        with GenericEnvClient(url).sync() as env:
            for _ in range(episodes):
                result = env.reset()
                while not result.done:
                    result = env.step(LEFT)
"""


@pytest.fixture
def project(project):
    shutil.copytree(FIXTURES / "families", project.folder, dirs_exist_ok=True)
    project.write("serve.py", SERVE)
    return project


def trace_exactly(project, source):
    """The server's env keeps the tally. Returns the family of each instance."""
    report = project.trace(project.write("train.py", CLIENTS + source))
    assert report["totals"] == project.tally()
    assert [each["rule"] for each in report["findings"] if each["severity"] != "note"] == []
    assert report["blind_spots"] == []
    return report


def test_a_call_counts_once_wherever_in_the_run_its_server_is(project):
    source = """
    class AsyncSample(Sample):
        async def reset_async(self, **options):
            return self.reset(**options)

        async def step_async(self, action):
            return await asyncio.get_running_loop().run_in_executor(None, self.step, action)

    class Adapted(gymnasium.Env):
        def __init__(self, url):
            self.client = GenericEnvClient(url).sync()

        def reset(self, *, seed=None, options=None):
            return self.client.reset().observation, {}

        def step(self, action):
            result = self.client.step(LEFT)
            return result.observation, result.reward, result.done, False, {}

    async def serve_in_this_loop():
        listener, url = listen()
        server = server_of(AsyncSample)
        serving = asyncio.create_task(server.serve([listener]))
        await asyncio.gather(play(url, 40), play(url, 40), play(url, 40))
        server.should_exit = True
        await serving

    listener, forked_url = listen()
    forked = multiprocessing.get_context("fork").Process(
        target=lambda: server_of(Sample).run([listener]), daemon=True
    )
    forked.start()
    child = subprocess.Popen([sys.executable, "serve.py"], stdout=subprocess.PIPE, text=True)
    asyncio.run(serve_in_this_loop())
    for url in (forked_url, serve_in_thread(Sample), child.stdout.readline().strip()):
        asyncio.run(play(url, 8))
        play_blocking(url, 8)
    adapted = Adapted(forked_url)
    for _ in range(12):
        adapted.reset()
        while not adapted.step(0)[2]:
            pass
    child.terminate()
    """
    assert len(trace_exactly(project, source)["instances"]) == 3 + 3 * 2 + 1


def test_other_callers_of_a_server_are_counted_at_the_server(project):
    source = """
    async def play_by_hand(url):
        async with websockets.connect(url.replace("http", "ws") + "/ws", proxy=None) as socket:
            for kind, data in [("reset", {})] + [("step", LEFT)] * 5:
                await socket.send(json.dumps({"type": kind, "data": data}))
                await socket.recv()

    async def main(url):
        await asyncio.gather(play(url), play_by_hand(url))

    asyncio.run(main(serve_in_thread(Sample)))
    """
    assert trace_exactly(project, source)["totals"]["episodes"] == 3


def test_a_server_outside_the_run_is_counted_at_its_clients(project):
    with project.start("serve.py", command=[sys.executable]) as outside:
        try:
            url = outside.stdout.readline().strip()
            report = trace_exactly(
                project, f"    asyncio.run(play({url!r})), play_blocking({url!r})"
            )
        finally:
            outside.terminate()
    assert report["totals"] == {"resets": 4, "steps": 20, "episodes": 4}


class Colour(enum.Enum):
    RED, BLUE = "red", "blue"


class Bounded(server.Action):
    colour: Colour
    word: Literal["yes", "no"] = "yes"
    only: Literal["move"] = "move"
    jump: bool
    column: int = Field(gt=-2, le=3)
    force: float = Field(ge=0, lt=1)


class Text(server.Action):
    jump: bool
    answer: str = ""


def env_that_takes(action_class):
    class Keeps(server.Environment[action_class, server.Observation, server.State]):
        state = server.State()

        def reset(self, **options):
            self.actions = []
            return server.Observation()

        def step(self, action, **options):
            self.actions.append(action)
            return server.Observation()

    return Keeps()


def test_random_actions_take_every_value_that_the_fields_allow():
    env = env_that_takes(Bounded)
    player = families.of(env).player(env)
    player.reset()
    player.space("action_space").seed(0)
    for _ in range(200):
        player.step(player.choose(lambda agent, space, mask: space.sample()))
    taken = {
        name: {getattr(each, name) for each in env.actions}
        for name in Bounded.model_fields
        if name != "metadata"
    }
    assert len(taken.pop("force")) == 200
    assert taken == {
        "colour": set(Colour),
        "word": {"yes", "no"},
        "only": {"move"},
        "jump": {False, True},
        "column": {-1, 0, 1, 2, 3},
    }


@pytest.mark.parametrize(
    ("action_class", "reason"),
    [(Text, "Text.answer is no bool"), (server.Action, "names no Action class")],
)
def test_actions_that_are_not_described_are_refused(action_class, reason):
    env = env_that_takes(action_class)
    with pytest.raises(EnvprobeError, match=reason):
        families.of(env).player(env)
