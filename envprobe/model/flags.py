"""The bits that describe one event. They are part of the trace format: never renumber them."""

RESET = 1
STEP = 2

# On a step.
TERMINATED = 4
TRUNCATED = 8
DONE = TERMINATED | TRUNCATED

# On a reset.
SEEDED = 4
INFERRED = 8

NESTED = 16  # made by an env on itself or on an inner env: evidence, not counted
RAISED = 32  # the call raised: evidence, not counted
UNCOUNTED = NESTED | RAISED
# A step in no episode: one that only removes an AEC agent, or that of a lane which stays done.
AFTER_EPISODE = 64

EVALUATION = 256
BETWEEN = 512  # after the end of the event's iteration, and before the next
