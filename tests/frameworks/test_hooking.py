"""The helpers for hooks leave a library's own behaviour as it is."""

import pickle

from envprobe.frameworks import hooking


def test_a_bases_own_init_subclass_still_runs():
    class Base:
        def __init_subclass__(cls, label, **kwargs):
            super().__init_subclass__(**kwargs)
            cls.label = label

    class Middle(Base, label="middle"):
        pass

    seen = []
    hooking.on_each_subclass(Base, lambda cls: seen.append(("base", cls.label)))
    hooking.on_each_subclass(Middle, lambda cls: seen.append(("middle", cls.label)))

    class Leaf(Middle, label="leaf"):
        pass

    assert seen == [("base", "leaf"), ("middle", "leaf")]


def test_a_method_is_hooked_once_whichever_class_defines_it_and_pickles_without_the_hook():
    class Base:
        def run(self):
            return 1

    class Leaf(Base):
        def run(self):
            return super().run() + 1

    hooking.on_method_calls(Base, {"run": lambda method, self: 10 * method(self)})
    leaf = Leaf()
    assert (Base().run(), leaf.run(), Leaf.run(leaf)) == (10, 20, 2)
    assert leaf.run == leaf.run
    assert pickle.loads(pickle.dumps(hooking.HookedFunction(len, print))) is len
