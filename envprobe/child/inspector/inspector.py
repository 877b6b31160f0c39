"""Offers one instance's calls to every rule, until the process's budget is spent."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from envprobe.child.inspector.earlier_info import EarlierInfo
from envprobe.child.inspector.earlier_observations import EarlierObservations
from envprobe.child.inspector.facts import CallFacts
from envprobe.child.inspector.global_generators import SeedWatch
from envprobe.child.inspector.inner_envs import InnerEnvs
from envprobe.child.inspector.reading import ResultReader
from envprobe.child.inspector.team import Team
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.model import flags, messages
from envprobe.recording import session
from envprobe.recording.calls import Call
from envprobe.recording.instances import TrackedEnv
from envprobe.rules import catalog, evidence
from envprobe.rules.rule import Fault
from envprobe.rules.support import call_tree, contents

CALLS_PER_PROCESS = 500
INSTANCES_PER_PROCESS = 4
NUMBERS_PER_CALL = 5000  # an observation counts as one more call for each so many numbers
_EPISODES_WITH_SEED_WATCH = 3  # in later ones, only resets are watched for a global seed

_RULE_CLASSES = [type(rule) for rule in catalog.RULES.values() if rule.overrides("on_call")]


@dataclass
class Budget:
    """What is left to inspect in one process."""

    calls: float = CALLS_PER_PROCESS
    instances: int = INSTANCES_PER_PROCESS


_budgets: dict[str, Budget] = {}  # by process, so that a forked worker has its own


def budget_left() -> Budget | None:
    """This process's budget, or None if it is spent."""
    budget = _budgets.setdefault(session.require().name, Budget())
    return budget if budget.calls > 0 and budget.instances > 0 else None


def renew_budget() -> None:
    """Start a new budget. A notebook or a test suite calls envprobe.wrap many times."""
    _budgets.clear()


def report_finding(fault: Fault) -> None:
    """Send a fault to envprobe's process, as evidence."""
    session.require().send(messages.EvidenceFound(evidence.from_fault(fault)))


def as_sampled(fault: Fault) -> Fault:
    """The same fault, as one that a sample has shown in the current iteration."""
    return dataclasses.replace(fault, sampled_in=session.require().iteration)


class Inspector:
    """Works out the facts about each call of one instance, and reports what the rules find.

    One that looks at samples of a long run is given what the other such ones have reported.
    """

    def __init__(
        self, number: int | None, budget: Budget, reported: set[tuple[str, str]] | None = None
    ) -> None:
        self._is_sampling = reported is not None
        self._number = number  # of the instance; None for one of the probes' copies
        self._budget = budget
        self._is_within_budget: bool | None = None  # decided once the object is known as an env
        self._cost_per_call = 1
        self._episode = 0
        self._step = 0
        self._is_first_call = True

        self._rules = [rule_class() for rule_class in _RULE_CLASSES]
        self._rules_before_call = [rule for rule in self._rules if rule.overrides("before_call")]
        self._rules_for_results = [rule for rule in self._rules if rule.judges_lone_results]
        self._reported = set() if reported is None else reported  # rules' names, with a severity

        self.inner_envs = InnerEnvs()
        self._reader = ResultReader()
        self._earlier_observations = EarlierObservations()
        self._earlier_info = EarlierInfo()
        self._team = Team()
        self._seed_watch = SeedWatch()

    def before(self, call: Call) -> None:
        """Prepare for a call that is about to run."""
        # For an object that turns out to be no env, `after` is not called to stop the watch.
        if not call.instance.is_env:
            return
        self._earlier_observations.before_call()
        self._earlier_info.before_call()
        for rule in self._rules_before_call:
            rule.before_call(call)
        if call.kind == flags.RESET or self._episode <= _EPISODES_WITH_SEED_WATCH:
            self._seed_watch.start(call.instance if call.is_async else None)

    def after(self, call: Call) -> bool:
        """Judge a call that has returned or raised. Returns False to end the inspection."""
        seed_call = self._seed_watch.stop()
        is_reset_after_steps = call.kind == flags.RESET and self._step > 0
        self._advance(call)
        if not call.instance.is_env:
            return True
        if not self._take_place_in_budget():
            return False
        facts = CallFacts(call.instance.family, self._number is None, self._step)
        facts.is_first_call, self._is_first_call = self._is_first_call, False
        facts.seed_call = seed_call
        if call.error is None:
            self._read_result(call, facts, is_reset_after_steps)
        self._offer(call, facts)
        self._budget.calls -= self._cost_per_call
        return self._budget.calls > 0

    def cancel(self) -> None:
        """Undo `before`, for a call that is not to be judged."""
        self._seed_watch.stop()

    def look_at_turn(
        self, instance: TrackedEnv, env: Env, observation: Value, reward: Value
    ) -> None:
        """Judge what the probes were given on asking an env whose agents take turns."""
        call = Call(flags.STEP, env, instance, None)
        call.function = type(objects.root_of(env)).step
        facts = CallFacts(instance.family, self._number is None, self._step)
        facts.has_reward, facts.reward = True, reward
        observations = {env.agent_selection: observation}
        facts.doubtful_observations = self._reader.by_agent(env, instance.family, observations)
        self._offer(call, facts)

    def look_at_result(self, call: Call) -> None:
        """Judge a call of which nothing is known but its result."""
        if call.instance.family.takes_turns:
            return
        facts = CallFacts(call.instance.family, is_probe=False, step=0)
        self._reader.read(call, facts)
        for rule in self._rules_for_results:
            for fault in rule.on_call(call, facts):
                self._report_sampled(fault, call, step=0 if call.kind == flags.RESET else None)

    def _advance(self, call: Call) -> None:
        """Count the call. Only now is it certain whether a step was in truth a reset."""
        if call.kind == flags.STEP:
            self._step += 1
            return
        # A reset with no step since the one before starts no further episode.
        if self._step > 0 or self._episode == 0:
            self._episode += 1
        self._step = 0

    def _take_place_in_budget(self) -> bool:
        if self._is_within_budget is None:
            self._is_within_budget = self._budget.instances > 0
            self._budget.instances -= 1
        return self._is_within_budget

    def _read_result(self, call: Call, facts: CallFacts, is_reset_after_steps: bool) -> None:
        self.inner_envs.after_call(call, facts)
        # Such an env returns nothing, and asking it for an observation would be a call.
        if facts.family.takes_turns:
            return
        self._reader.read(call, facts)
        if facts.family.has_agents:
            self._team.after_call(call, facts)
        if facts.has_observation:
            self._earlier_observations.after_call(facts, is_reset_after_steps)
            self._earlier_info.after_call(call_tree.info_of(call), facts)
            if self._step <= 1:
                numbers = sum(array.size for _, array in contents.arrays_in(facts.observation))
                self._cost_per_call = 1 + numbers // NUMBERS_PER_CALL

    def _offer(self, call: Call, facts: CallFacts) -> None:
        for rule in self._rules:
            for fault in rule.on_call(call, facts):
                if self._is_sampling:
                    self._report_sampled(fault, call, self._step)
                else:
                    self._report(fault)

    def _report_sampled(self, fault: Fault, call: Call, step: int | None) -> None:
        if (fault.rule.name, fault.severity) not in self._reported:
            self._reported.add((fault.rule.name, fault.severity))
            report_finding(as_sampled(fault.during(self._number, call.instance.episode or 1, step)))

    def _report(self, fault: Fault) -> None:
        if not fault.rule.cites_call:
            report_finding(fault.during(self._number))
        elif (fault.rule.name, fault.severity) not in self._reported:
            self._reported.add((fault.rule.name, fault.severity))
            report_finding(fault.during(self._number, max(self._episode, 1), self._step))
