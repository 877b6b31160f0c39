"""Whatever one process sends, the other gets as the same dataclass."""

import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.model import messages
from envprobe.model.decode import ShapeError, decode
from envprobe.model.episode_notes import (
    EpisodeLog,
    EvaluationEpisode,
    LateRead,
    LoggedValue,
    Wrapper,
)
from envprobe.model.job import Job, Override
from envprobe.model.trace import BlindSpot, EnvType, Evidence, Origin, Setting, Trainer
from envprobe.runfolder import files

SAMPLES = [
    messages.OptionsRead([messages.GivenOption("yaml", ["ppo", "n"], 3, "n: ", "a.yaml")]),
    messages.ProgramCrashed("It failed.", "Traceback"),
    messages.EnvTypeSeen(1, EnvType("gymnasium", ["TimeLimit", "Maze"], "Box", line=3)),
    messages.InstanceSeen(0, 4, 1, None, False, 0, 0),
    messages.InnerInstances(3, [1, 2], True),
    messages.UnreadableStep(BlindSpot("Puzzle", "its step returned a str"), True, 0, 2),
    messages.OriginSeen(2, Origin("user", "train.py", 9)),
    messages.EvidenceFound(Evidence("env-crashes", 0, {"step": 3})),
    messages.TrainerSeen(Trainer("native", settings={"seed": Setting([1, {"a": None}])})),
    messages.TurnBegan(2, "7-1"),
    messages.SettingAssigned("native", "seed", 0.5, "train.py", 4),
    messages.SettingsSupplied(["policies"]),
    messages.TrainingGoesOn([1, 2]),
    messages.IterationEnded(1, True, 0.25, {"steps": 20}),
    messages.VectorWrappersSeen(["VecNormalize"]),
    messages.TrainingPlanned(3),
    messages.LogSeen(0, EpisodeLog("info", "Monitor", between=[Wrapper("Skip", ["repeats"])])),
    messages.ValueLogged(0, LoggedValue(0.5, 7, 1)),
    messages.EvaluationEpisodeSeen(EvaluationEpisode(1, 1, 99)),
    messages.EpisodeMissed(0, 2),
    messages.StateReplaced(["path"]),
    messages.StateRead(LateRead("path", "train.py", 8)),
    messages.TargetStarted(True),
    messages.ConfigRead(["seed"]),
    messages.EnvTaken(),
    messages.NoEnvFound("None."),
    messages.ProbesStarted(),
    messages.ProbeBegan("rollouts"),
    messages.ProbeEnded("rollouts", "no time was left"),
    messages.LibrariesImported(["numpy"]),
    messages.ProbesRanOutOfTime(0.5),
    messages.NoteAdded("A note."),
    messages.Stopped("crashed", 1.5, "It crashed."),
]


def test_every_message_arrives_as_it_was_sent():
    assert set(map(type, SAMPLES)) == set(messages.Message.__subclasses__())
    assert [messages.from_line(messages.to_line(each)) for each in SAMPLES] == SAMPLES


@settings(max_examples=30)
@given(st.text(st.characters()), st.integers(min_value=2))
def test_any_text_takes_one_line_and_a_cut_line_is_refused(text, cut):
    line = messages.to_line(messages.NoteAdded(text))
    assert line.splitlines(keepends=True) == [line]
    assert messages.from_line(line).text == text
    with pytest.raises(ValueError):
        messages.from_line(line[:-cut])


def test_a_job_crosses_whole_and_cannot_be_changed(tmp_path):
    override = Override(["env_config", "größe"], [1, 2], "config file", "a.toml", 3)
    job = Job("my env.py", script_args=("--n", "3"), overrides=(override,), timeout=1.5)
    files.write_job(str(tmp_path), job)
    assert files.read_job(str(tmp_path)) == job
    with pytest.raises(dataclasses.FrozenInstanceError):
        job.iterations = 2


@pytest.mark.parametrize(
    "text",
    ['{"line": 3}', '{"kind": 1}', '{"kind": "user", "line": "3"}', '{"kind": "a", "line": true}'],
)
def test_data_of_another_shape_is_refused(text):
    with pytest.raises(ShapeError):
        decode(Origin, json.loads(text))


def test_fields_and_choices_of_a_later_release_are_let_through():
    assert decode(Origin, {"kind": "new", "colour": "red"}) == Origin("new")
