"""The probes find an env's state under labels that its copies agree on."""

import random
import types

import gymnasium as gym

from envprobe.child.probes import attributes


class World:
    visits = 0

    def __init__(self):
        self.ball = types.SimpleNamespace(speed=1.0, world=self)
        self.scores = {"red": 0}
        self.trail = [1, 2]
        self.dice = random.Random(0)

    def step(self):
        self.ball.speed *= 2
        self.trail.append(3)
        self.scratch = self.dice.random()
        World.visits += 1


def test_labels_lead_through_objects_and_dicts_and_around_cycles():
    world = World()
    found = attributes.find_all(world)
    assert set(found) == {"World.ball.speed", "World.scores['red']", "World.trail", "World.dice"}
    found["World.ball.speed"].value = 5.0
    assert world.ball.speed == 5.0


def test_snapshots_show_what_a_step_changed():
    world = World()
    before = attributes.StateSnapshot(world)
    world.step()
    after = attributes.StateSnapshot(world)
    changed = attributes.differing(before.values, after.values)
    assert changed == ["World.trail", "World.ball.speed", "World.scratch"]
    assert attributes.differing(before.generators, after.generators) == ["World.dice"]
    assert (before.sizes, after.sizes) == ({"World.trail": 2}, {"World.trail": 3})


def test_a_class_attribute_is_shared_state():
    world = World()
    before = attributes.shared_state(world)
    World().step()
    changed = attributes.differing(before, attributes.shared_state(world))
    assert changed == ["the class attribute World.visits"]


def test_an_object_whose_class_has_no_module_is_an_engine():
    class LikeSwig(type):
        @property
        def __module__(cls):
            raise AttributeError("__module__")

    env = gym.make("CartPole-v1")
    assert not attributes.StateSnapshot(env).has_engine
    env.unwrapped.this = LikeSwig("SwigPyObject", (), {"__slots__": ()})()
    assert attributes.StateSnapshot(env).has_engine
