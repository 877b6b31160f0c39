"""The system-call table agrees with the kernel's headers, and a nested envprobe falls back."""

import re
import sys
from pathlib import Path

import pytest

from envprobe.side_effects import syscalls

HEADERS = {
    "x86_64": "/usr/include/x86_64-linux-gnu/asm/unistd_64.h",
    "aarch64": "/usr/include/asm-generic/unistd.h",
}


@pytest.mark.parametrize("architecture", HEADERS)
def test_numbers_match_the_kernel_headers(architecture):
    header = Path(HEADERS[architecture])
    if not header.exists():
        pytest.skip("the header is not installed")
    definitions = re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)", header.read_text())
    expected = {name: int(number) for name, number in definitions}
    expected.setdefault("fchmodat2", 452)  # since Linux 6.6
    actual = {name: getattr(call, architecture) for name, call in syscalls._SYSCALLS.items()}
    assert actual == {name: expected.get(name) for name in actual}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
def test_an_envprobe_inside_another_still_restores_files(project):
    project.write("model", "trained")
    project.write("inner.py", "import os; os.system('rm model'); raise ValueError")
    source = """
        import envprobe
        from fixed import Fixed
        assert [file.path for file in envprobe.trace("inner.py").restored_files] == ["model"]
        assert open("model").read() == "trained"
        env = Fixed()
        env.reset(), env.step(0)
    """
    assert project.trace(project.write("outer.py", source))["totals"]["steps"] == 1
