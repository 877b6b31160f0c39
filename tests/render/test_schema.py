import json

import jsonschema
import pytest
from render.made_up import FIXTURES, SCHEMA, validate

import envprobe
from envprobe.render.schema import schema


def test_the_published_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(schema())
    assert json.loads(SCHEMA.read_text()) == schema(), (
        "run: python -m envprobe.render.schema > docs/report.schema.json"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["uneven.py:by_index", "--num-envs", 3, "--want", "resets=9"], 0),
        (["fixed.py:Fixed", "--predict"], 0),
        (["fixed.py:Fixed", "--env-config", '{"length": "five"}'], 3),
    ],
    ids=["suggestion", "predicted", "crashed"],
)
def test_real_reports_are_valid(project, arguments, code):
    report = project.trace(*arguments, code=code)
    validate(report)
    assert report.keys() == schema()["$defs"]["Summary"]["properties"].keys()


def test_a_list_is_valid_and_a_wrong_report_is_not():
    report = envprobe.load(FIXTURES / "traces" / "format-1.envprobe").to_dict()
    validate([report, report])
    for wrong in ({"status": "fine"}, {"iterations": [{}]}, {"passed": "yes"}):
        with pytest.raises(jsonschema.ValidationError):
            validate({**report, **wrong})
