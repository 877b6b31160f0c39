"""Measures the audit: what it finds in scripts/, and what it costs. See docs/audit.md."""

import re
import resource
import sys
from pathlib import Path

import envprobe

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parents[1] / "fixtures" / "audit"
COSTS = {
    "hand-written DQN": {"target": FIXTURES / "replay.py"},
    "hand-written actor-critic": {"target": FIXTURES / "rollouts.py"},
    "the same DQN, with a running mean": {
        "target": FIXTURES / "replay.py",
        "script_args": ["running_mean"],
    },
    "Q table": {"target": FIXTURES / "table.py"},
    **{
        f"{framework} {algo}": {"target": "CartPole-v1", "framework": framework, "algo": algo}
        for framework in ("sb3", "rllib")
        for algo in ("ppo", "dqn")
    },
}


def verdicts(script, *arguments):
    """Each rule's verdict."""
    report = envprobe.trace(script, audit=True, script_args=arguments)
    return {each.rule: each.verdict for each in report.audit}


def scripts():
    """Each script is correct, and has the fault that it names when it is given --faulty."""
    for script in sorted((HERE / "scripts").glob("*.py")):
        fault = re.search(r'FAULT = "(.*)"', script.read_text("utf-8"))[1]
        correct, faulty = verdicts(script), verdicts(script, "--faulty")
        alarms = [rule for rule, verdict in correct.items() if verdict == "failed"]
        alarms += [
            rule for rule, verdict in faulty.items() if verdict == "failed" and rule != fault
        ]
        print(f"{script.name:26} {fault:31} {faulty[fault]:12} false alarms: {alarms}", flush=True)


def cpu_seconds(**options):
    """Of this process and all those that one trace starts."""

    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    envprobe.trace(confirm=False, no_learn="algo" in options, **options)
    return used() - before


def cost():
    """The traced run skips a trainer's updates, which are slow and the same in both."""
    for name, options in COSTS.items():
        added = cpu_seconds(audit=True, **options) - cpu_seconds(**options)
        print(f"{name:36} {added:5.1f} s", flush=True)


if __name__ == "__main__":
    for measure in (scripts, cost):
        if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            measure()
