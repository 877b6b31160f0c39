"""Every output crosses the redaction boundary. A new field, sink or API function must too."""

import ast
import dataclasses
import json
import re
import traceback
import typing
from pathlib import Path

import pytest

import envprobe
from envprobe.cli import app, terminal
from envprobe.launcher.launcher import Progress
from envprobe.launcher.output import Echo
from envprobe.model.trace import Run, Setting
from envprobe.redaction.boundary import redact_run, redaction_scope
from envprobe.render.formats import ENDINGS
from envprobe.runfolder import layout
from envprobe.storage import tracefile

PACKAGE = Path(envprobe.__file__).parent
TOKEN = "madeUp7Kq2Lm9Xz4Rt8V"
PASSPHRASE = "made up passphrase"
PRIVATE_TEXT = f"{TOKEN} in /nfs/home/someone/data"

# Code that writes to a stream or creates a document, or that skips Report.__init__.
SINK = re.compile(
    r"print|sys\.(__)?std(out|err)(__)?|Console|typer\.(s?echo|prompt|confirm)|warnings\.warn"
    r"|traceback\.print_\w+|logging\.\w+|atomic\.(replacing|temporary_path)|tracefile\.save"
    r"|LiveSave|Report\.__new__|report_of"
)
# Each file of envprobe's own process that has sinks. Add one only after its text is redacted.
REVIEWED_SINKS = {
    "cli/app.py": {"print", "sys.stdout", "sys.stderr"},  # the version
    "cli/rules.py": {"print"},  # the manual
    "cli/run.py": {"sys.stderr", "report_of"},  # through `say`; the run is LiveReport's
    "cli/terminal.py": {"print", "sys.stdout", "sys.stderr", "Console", "atomic.replacing"},
    "launcher/live_report.py": {"LiveSave"},
    "launcher/output.py": {"print", "sys.stderr"},
    "render/schema.py": {"print"},  # the JSON schema
    "report.py": {"tracefile.save", "Report.__new__"},
    "storage/live_save.py": {"atomic.temporary_path"},
    "storage/tracefile.py": {"atomic.replacing"},
}


def assert_redacted(*outputs):
    for output in outputs:
        assert "***" in output
        assert not re.search(f"{TOKEN}|{PASSPHRASE}|someone", output), output


def read_trace_text(path):
    return json.dumps(dataclasses.asdict(tracefile.load(str(path)).run))


def test_every_sink_is_reviewed():
    packages = [
        "analysis",
        "audit",
        "cli",
        "config",
        "launcher",
        "redaction",
        "render",
        "rules",
        "storage",
    ]
    paths = [path for package in packages for path in (PACKAGE / package).rglob("*.py")]
    sinks = {}
    for path in [*PACKAGE.glob("*.py"), *paths]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, (ast.Name, ast.Attribute)) and SINK.fullmatch(ast.unparse(node)):
                sinks.setdefault(path.relative_to(PACKAGE).as_posix(), set()).add(ast.unparse(node))
    assert sinks == REVIEWED_SINKS


def test_every_public_function_has_a_redaction_scope():
    scoped_code = redaction_scope()(print).__code__
    members = {name: getattr(envprobe, name) for name in envprobe.__all__}
    members |= {name: value for name, value in vars(envprobe.Report).items() if name[0] != "_"}
    unscoped = {
        name
        for name, value in members.items()
        if getattr(value, "__code__", scoped_code) is not scoped_code
    }
    assert unscoped == {"wrap", "mark_iteration", "to_dict"}  # their errors quote no value


def create_filled(annotation, label, parents=()):
    """Return a value of type `annotation` in which each string is `label` and a token."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (str, typing.Any):
        return f"{label} {TOKEN}"
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        return annotation(
            **{
                name: create_filled(hint, f"{annotation.__name__}.{name}", (*parents, annotation))
                for name, hint in hints.items()
            }
        )
    if origin is list:
        return [] if arguments[0] in parents else [create_filled(arguments[0], label, parents)]
    if origin is dict:
        return {f"{label} {TOKEN}": create_filled(arguments[1], label, parents)}
    if origin is typing.Literal:
        return arguments[0]
    return create_filled(arguments[0], label, parents) if arguments else annotation()


def test_every_string_field_of_a_run_is_redacted():
    run = redact_run(create_filled(Run, "Run"))
    unmasked = set(re.findall(rf"([\w.]+) {TOKEN}", repr(run)))
    project_paths = {name for name in unmasked if name.endswith(("file", "path", "run_version"))}
    assert unmasked - project_paths == {  # envprobe chooses or validates these
        *["Run.versions", "Trainer.framework", "Trainer.algorithm", "Trainer.iteration_bound"],
        *["Setting.source", "EnvType.family", "SpaceData.kind", "SpaceData.dtype"],
        *["Evidence.rule", "NotChecked.rule", "AuditVerdict.rule", "Suggestion.wanted"],
        *["Gate.expect", "Gate.select", "Gate.ignore", "IterationRecord.reported"],
    }


def test_an_unmasked_trace_is_redacted_in_every_output(project):
    fixtures = Path(__file__).parents[2] / "fixtures"
    trace = tracefile.load(str(fixtures / "traces" / "format-1.envprobe"))
    tracefile.save(trace, str(project.folder / "old.envprobe"))
    trace.run.status, trace.run.failure = "crashed", f"{PRIVATE_TEXT} {PASSPHRASE}"
    trace.run.trainer.settings["env_config.phrase"] = Setting(PASSPHRASE, source="script")
    tracefile.save(trace, str(project.folder / "new.envprobe"))
    report = envprobe.load(project.folder / "new.envprobe")
    report.save(project.folder / "copy.envprobe")
    assert_redacted(
        *(report.render(name) for name in ENDINGS if name != "repro"),
        *(repr(report), report._repr_html_(), report.failure, str(report.to_dict())),
        read_trace_text(project.folder / "copy.envprobe"),
        project.run("diff", "old.envprobe", "new.envprobe").out,
    )


def write_failing_env(project):
    project.write("config.json", json.dumps({"env_config": {"phrase": PASSPHRASE}}))
    project.write(
        "failing.py",
        f"""
        from fixed import Fixed

        class Failing(Fixed):
            def __init__(self, config):
                print(config)
                raise OSError(f"{PRIVATE_TEXT} {{config['phrase']}}")
        """,
    )


def test_refused_and_crashed_targets_are_redacted(project):
    write_failing_env(project)
    targets = ["failing.py:Failing", "/nfs/home/someone/absent.py"]
    result = project.run(
        "check", *targets, "--config=config.json", "--format=json", "--show-output"
    )
    assert result.code in (2, 3) and len(result.json) == 2
    assert_redacted(result.out, result.err)


def test_a_live_trace_is_redacted_while_the_program_runs(project):
    project.write(
        "train.py",
        """
        import os, shutil, time
        from fixed import Fixed

        Fixed().reset()
        while not os.path.exists("live.envprobe"):
            time.sleep(0.05)
        shutil.copy("live.envprobe", "snapshot.envprobe")
        """,
    )
    result = project.run("run", "train.py", "--save", "live.envprobe", "--", TOKEN, PASSPHRASE)
    assert result.code == 0, result.err
    assert_redacted(
        *(read_trace_text(project.folder / f"{name}.envprobe") for name in ("live", "snapshot"))
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["trace", "fixed.py", TOKEN],
        ["trace", "fixed.py", "--env-config", f'{{"a": "{PASSPHRASE}", "b": "{"c" * 80}"'],
        ["report", f"/nfs/home/someone/{TOKEN}"],
    ],
)
def test_usage_errors_are_redacted(project, arguments):
    result = project.run(*arguments)
    assert result.code == 2
    assert_redacted(result.err)


def test_an_internal_error_is_redacted(monkeypatch):
    def raise_error(*arguments, **options):
        raise RuntimeError(PRIVATE_TEXT)

    monkeypatch.setattr(app, "app", raise_error)
    with pytest.raises(SystemExit) as caught:
        app.main()
    assert_redacted(caught.value.code)


def test_api_errors_are_redacted(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    calls = [
        lambda: envprobe.trace("fixed.py:Fixed", set={"vectorize": PASSPHRASE}),
        lambda: envprobe.check(f"/nfs/home/someone/{TOKEN}.py"),
        lambda: envprobe.load(f"/nfs/home/someone/{TOKEN}"),
    ]
    for call in calls:
        with pytest.raises(envprobe.EnvprobeError) as caught:
            call()
        printed = traceback.format_exception(type(caught.value), caught.value, None)
        assert_redacted(repr(caught.value), "".join(printed))


def test_the_progress_line_is_redacted(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress_line() as on_progress:
        on_progress(Progress(f"a={TOKEN}", 1, 0, 0, False))
    assert_redacted(capsys.readouterr().err)


def test_echoed_output_is_redacted_when_a_read_splits_a_token(tmp_path, capsys):
    echo = Echo(str(tmp_path), enabled=True)
    with open(tmp_path / layout.OUTPUT_FILE, "w") as output:
        for part in (f"a\n{TOKEN[:10]}", f"{TOKEN[10:]}\nb"):
            print(part, end="", file=output, flush=True)
            echo.copy_complete_lines()
    echo.copy()
    assert capsys.readouterr().err == "a\n***\nb"
