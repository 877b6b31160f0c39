"""A program with outside connections is started once, and its env gets no probe."""

import collections
import http.server
import json
import os
import threading

import pytest

import envprobe
from envprobe.bootstrap.trackers import TRACKER_VARIABLES
from envprobe.runfolder.environment import NO_SECCOMP_VARIABLE

pytestmark = pytest.mark.slow

REMOTE_ENV = """
import os, urllib.request
from fixed import Fixed

def send(path):
    urllib.request.urlopen(os.environ["SERVICE_URL"] + path).close()

class Remote(Fixed):
    def step(self, action):
        send("/step")
        return super().step(action)
"""
LOOP = """
from fixed import Fixed
from remote import Remote, send
{start}
env = {env}()
env.reset()
for _ in range(3):
    env.step(0)
{end}
"""


class Service(http.server.ThreadingHTTPServer):
    """Stands for a metered service, and counts its requests."""

    def __init__(self):
        self.request_counts = counts = collections.Counter()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                counts[self.path] += 1
                self.send_response(200)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"


@pytest.fixture
def service(project, monkeypatch):
    project.write("remote.py", REMOTE_ENV)
    with Service() as server:
        monkeypatch.setenv("SERVICE_URL", f"http://{server.address}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_loop(project, env="Fixed", start="", end=""):
    return project.write("train.py", LOOP.format(env=env, start=start, end=end))


@pytest.mark.parametrize("no_seccomp", ["", "1"], ids=["seccomp", "snapshot"])
def test_check_starts_an_external_script_once(project, service, no_seccomp):
    project.environment[NO_SECCOMP_VARIABLE] = no_seccomp
    result = project.run("check", write_loop(project, "Remote", start="send('/create')"))
    assert (result.code, service.request_counts) == (3, {"/create": 1, "/step": 3})
    text = " ".join(result.out.split())
    assert text.startswith("train.py: Incomplete")
    assert service.address in text and "skipped the probes" in text and "--allow-external" in text


def test_a_connection_after_the_last_step_also_prevents_the_probes(project, service, monkeypatch):
    monkeypatch.chdir(project.folder)
    report = envprobe.check(write_loop(project, end="send('/upload')"))
    assert (report.passed, report.external_connections) == (False, [service.address])
    assert report.not_checked and service.request_counts == {"/upload": 1}


@pytest.mark.parametrize("option", [["--confirm"], ["--want", "steps=4"], ["--audit"]])
def test_an_option_that_needs_reruns_exits_with_3(project, service, option):
    target = ["remote.py:Remote", "--set", "rollout_length=3"]
    if option == ["--audit"]:
        target = [write_loop(project, "Remote")]
    report = project.trace(*target, *option, code=3)
    assert service.request_counts["/step"] == report["totals"]["steps"] == 3
    assert f"skipped {option[0]}" in " ".join(report["notes"])


def test_the_default_confirmation_is_skipped_without_failing(project, service):
    report = project.trace("remote.py:Remote", "--set", "rollout_length=3")
    assert service.request_counts["/step"] == 3
    assert "confirmed" not in {driver["verdict"] for driver in report["explanation"]["drivers"]}


def test_the_probes_of_an_env_are_stopped_before_they_connect(project, service):
    result = project.run("check", "remote.py:Remote", "--set", "rollout_length=3")
    assert (result.code, service.request_counts) == (3, {"/step": 3})


def test_a_rerun_that_would_connect_is_stopped_before_it_does(project, service):
    source = """
        from fixed import Fixed
        from remote import send

        class Uploading(Fixed):
            step_count = 0
            def step(self, action):
                self.step_count += 1
                if self.step_count > 3:
                    send("/upload")
                return super().step(action)
    """
    target = project.write("env.py", source) + ":Uploading"
    options = ["--set", "rollout_length=3", "--no-confirm", "--want", "steps=5"]
    report = project.trace(target, *options, code=3)
    assert (report["external_connections"], service.request_counts) == ([service.address], {})


def test_allow_external_permits_reruns(project, service):
    options = ["--set", "rollout_length=12", "--confirm", "--allow-external"]
    report = project.trace("remote.py:Remote", *options)
    assert {driver["verdict"] for driver in report["explanation"]["drivers"]} == {"confirmed"}
    assert report["external_connections"] == [service.address]


@pytest.mark.skipif(not os.path.isdir("/dev/pts"), reason="needs Linux's pseudo-terminals")
@pytest.mark.parametrize("no_seccomp", ["", "1"], ids=["seccomp", "snapshot"])
def test_only_what_lies_outside_the_run_is_external(project, service, no_seccomp):
    project.environment[NO_SECCOMP_VARIABLE] = no_seccomp
    controller, port = os.openpty()
    start = f"""
import os, socket, subprocess, sys
listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
child = subprocess.Popen([sys.executable, "-c", listen], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
socket.create_connection(("localhost", int(child.stdout.readline())))
unlistened = socket.socket()
unlistened.bind(("127.0.0.1", 0))
assert socket.socket().connect_ex(unlistened.getsockname())
socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", {service.server_port}))
own_terminal = os.openpty()
os.open(os.ttyname(own_terminal[1]), os.O_RDWR | os.O_NOCTTY)
open(os.devnull, "w")
os.open({os.ttyname(port)!r}, os.O_RDWR | os.O_NOCTTY)
"""  # noqa: E501
    report = project.trace(write_loop(project, start=start))
    assert report["external_connections"] == [os.ttyname(port)]
    os.close(controller), os.close(port)


def test_trackers_are_off_unless_the_user_has_set_them(project, service):
    project.environment["WANDB_MODE"] = "offline"
    start = "import json, os; json.dump(dict(os.environ), open('variables', 'w'))"
    script = write_loop(project, start=start)

    def read_variables():
        variables = json.loads(project.read_output("variables"))
        return {name: variables[name] for name in TRACKER_VARIABLES if name in variables}

    project.trace(script)
    assert read_variables() == TRACKER_VARIABLES | {"WANDB_MODE": "offline"}
    assert project.watch(script)["external_connections"] is None
    assert read_variables() == {"WANDB_MODE": "offline"}


def test_a_disabled_wandb_run_has_its_directory(project, service):
    project.write("wandb.py", "import types\ninit = lambda: types.SimpleNamespace(dir='run/files')")
    script = write_loop(project, start="import wandb; open(wandb.init().dir + '/model', 'w')")
    assert project.trace(script)["status"] == "complete"
