"""Preloaded to shorten the probes' rollouts, which are most of their cost."""

from envprobe.child.probes import rollouts

rollouts.UNIFORM_STEPS, rollouts.HELD_STEPS = 1200, 600
