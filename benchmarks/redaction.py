"""Measures the error rates of masking: python benchmarks/redaction.py PACKAGE...

Harmless text comes from the files of the installed PACKAGEs, which are read and not imported.
"""

from __future__ import annotations

import importlib.util
import random
import re
import string
import sys
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import gymnasium

from envprobe.model.trace import Run, Setting, Trainer
from envprobe.redaction.boundary import redact_run, redact_text
from envprobe.redaction.tokens import mask_tokens

SAMPLE_COUNT = 2000
FRAGMENT_LENGTH = 8
BASE62 = string.ascii_letters + string.digits
GENERATOR = random.Random(0)


def generate_text(alphabet: str, length: int) -> str:
    return "".join(GENERATOR.choices(alphabet, k=length))


# For each shape: its prefix, and the generator of its random part.
SHAPES: dict[str, tuple[str, Callable[[], str]]] = {
    "hex, 32": ("", lambda: generate_text("0123456789abcdef", 32)),
    "UUID": ("", lambda: str(uuid.UUID(int=GENERATOR.getrandbits(128), version=4))),
    "base64 with slashes, 40": ("", lambda: generate_text(BASE62 + "+/", 40)),
    "base64url, 43": ("", lambda: generate_text(BASE62 + "-_", 43)),
    "unknown prefix, 24": ("acme_live_", lambda: generate_text(BASE62, 24)),
    "AWS key id": ("AKIA", lambda: generate_text(string.ascii_uppercase + "234567", 16)),
    "alphanumeric, 20": ("", lambda: generate_text(BASE62, 20)),
    "alphanumeric, 12": ("", lambda: generate_text(BASE62, 12)),
    "lowercase, 16": ("", lambda: generate_text(string.ascii_lowercase, 16)),
    "password with punctuation, 12": ("", lambda: generate_text(BASE62 + string.punctuation, 12)),
}


def redact_setting(value: str) -> str:
    run = Run(trainer=Trainer(settings={"option": Setting(value, source="script")}))
    return str(redact_run(run).trainer.settings["option"].value)


def print_false_positives(label: str, texts: Iterable[str], mask: Callable[[str], str]) -> None:
    distinct = sorted(set(texts))
    masked = [text for text in distinct if "***" in mask(text) and "***" not in text]
    examples = GENERATOR.sample(masked, min(len(masked), 8))
    print(f"{label}: {len(masked)} of {len(distinct)} masked, such as {examples}")


def measure_false_positives(packages: list[str]) -> None:
    files, source, yaml_text = [], "", ""
    for package in packages:
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.origin is not None, f"{package} is not installed"
        root = Path(spec.origin).parent
        files += [path.relative_to(root.parent).as_posix() for path in root.rglob("*.py")]
        source += "\n".join(path.read_text("utf-8", "replace") for path in root.rglob("*.py"))
        yaml_text += "\n".join(path.read_text("utf-8") for path in root.rglob("*.y*ml"))
    env_ids = [*gymnasium.registry, *re.findall(r'"([A-Z][\w/-]+-v\d+)"', source)]
    defaults = re.findall(r'^ +(?:self\.)?\w+(?:: str = | = |=)"([\w./:-]+)",?$', source, re.M)
    hyperparameters = re.findall(r"^ +\w+: +['\"]?([^\s#'\"!][^#'\"\n]*?)['\"]?$", yaml_text, re.M)
    source_lines = re.findall(r"^ +((?:raise|return|assert) .*|.* = .*\(.*)", source, re.M)
    print_false_positives("env ids, as settings", env_ids, redact_setting)
    print_false_positives("string arguments, as settings", defaults, redact_setting)
    print_false_positives("YAML values, as settings", hyperparameters, redact_setting)
    print_false_positives("file names", files, mask_tokens)
    print_false_positives("class names", re.findall(r"^class (\w+)", source, re.M), mask_tokens)
    print_false_positives("function names", re.findall(r"def (\w+)", source), mask_tokens)
    print_false_positives("source lines, as in a traceback", source_lines, mask_tokens)


def count_leaks(prefix: str, secrets: list[str], mask: Callable[[str], str]) -> str:
    complete_count = fragment_count = 0
    for secret in secrets:
        masked = mask(prefix + secret)
        starts = range(len(secret) - FRAGMENT_LENGTH + 1)
        complete_count += secret in masked
        fragment_count += any(secret[start : start + FRAGMENT_LENGTH] in masked for start in starts)
    return f"{complete_count / len(secrets):.2%} complete, {fragment_count / len(secrets):.2%} part"


def measure_misses() -> None:
    for shape, (prefix, generate) in SHAPES.items():
        secrets = [generate() for _ in range(SAMPLE_COUNT)]
        in_text = count_leaks(prefix, secrets, lambda secret: redact_text(f"rejected {secret}."))
        in_setting = count_leaks(prefix, secrets, redact_setting)
        print(f"{shape}: visible in text {in_text}; as a setting {in_setting}")


if __name__ == "__main__":
    measure_misses()
    measure_false_positives(sys.argv[1:])
