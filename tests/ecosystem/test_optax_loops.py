"""Hand-written loops whose updates are optax's, however JAX runs them."""

import shutil
import sys

import pytest
from conftest import FIXTURES

pytest.importorskip("optax")
pytest.importorskip("flax")
pytestmark = pytest.mark.slow

WAYS_TO_UPDATE = """
    import pickle, zlib
    import cloudpickle, jax, jax.numpy as jnp, numpy as np, optax
    from fixed import Fixed
    from flax import nnx
    from flax.training.train_state import TrainState

    optimizer = optax.adam(0.1)
    start = (jnp.ones(3), optimizer.init(jnp.ones(3)))
    gradient = jax.grad(lambda weights: jnp.sin(weights).sum())

    def update(carry):
        change, state = optimizer.update(gradient(carry[0]), carry[1])
        return optax.apply_updates(carry[0], change), state

    def applied_by_hand(carry):
        change, state = optimizer.update(gradient(carry[0]), carry[1])
        return carry[0] + change, state

    def epoch(carry, _):
        return update(carry), None

    def nnx_update(model, model_optimizer):
        model_optimizer.update(model, nnx.grad(lambda m: m(jnp.ones(2)).sum())(model))

    def in_place(function):
        return lambda pair: function(*pair) or pair

    def nnx_pair():
        model = nnx.Linear(2, 1, rngs=nnx.Rngs(0))
        return model, nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)

    jitted = jax.jit(update)
    batch = jax.tree.map(lambda leaf: leaf[None], start)
    state = TrainState.create(apply_fn=None, params={"w": jnp.ones(3)}, tx=optax.adamw(0.1))
    ways = [
        (update, start),
        (applied_by_hand, start),
        (jitted, start),
        (jax.jit(applied_by_hand), start),
        (jax.jit(lambda carry: jitted(carry)), start),  # whose inner trace is cached
        (jax.jit(lambda carry: jax.lax.scan(epoch, carry, length=3)[0]), start),
        (lambda carry: jax.lax.scan(epoch, carry, length=2)[0], start),
        (jax.vmap(update), batch),
        (jax.vmap(jitted), batch),
        (jax.pmap(update), batch),
        (jitted.lower(start).compile(), start),
        (jax.pmap(update).lower(batch).compile(), batch),
        (jax.jit(update, donate_argnums=0), jax.tree.map(jnp.copy, start)),
        (jax.jit(lambda state: state.apply_gradients(grads=state.params)), state),
        (in_place(nnx_update), nnx_pair()),
        (in_place(nnx.jit(nnx_update)), nnx_pair()),
    ]
    statistics = optax.ema(0.9)
    act = jax.jit(lambda weights: optax.incremental_update(weights, weights, 0.5))
    env = Fixed()
    env.reset()
    steps = 0
    for way, carry in ways:
        for _ in range(3):
            steps += 1
            for _ in range(steps):
                if env.step(0)[2]:
                    env.reset()
                act(start[0])  # none of these is an update
                statistics.update(1.0, statistics.init(1.0))
            jax.eval_shape(lambda carry: update(carry), start)
            env.reset(), env.step(0)
            carry = way(way(carry))
        print(zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(carry))))
    print(type(jitted), pickle.loads(pickle.dumps(optax.apply_updates)) is optax.apply_updates)
    print(b"envprobe" in cloudpickle.dumps(optimizer), type(optimizer), optimizer.update.__name__)
"""


def test_each_way_to_update_ends_iterations_and_gives_the_same_bits(project):
    script = project.write("train.py", WAYS_TO_UPDATE)
    result = project.show_output(script, "--iterations=99", "--format=json")
    report, totals = result.json, project.tally()
    assert [row["steps"] for row in report["iterations"]] == list(range(2, 2 + 16 * 3))
    assert (report["iteration_bound"], report["totals"]) == ("optimizer", totals)
    assert not [note for note in report["notes"] if "envprobe" in note]
    plain = project.run(script, command=[sys.executable])
    assert len(plain.out.splitlines()) == 18
    assert plain.out in result.err


def test_the_conditions_around_a_jitted_update_are_drivers(project):
    source = """
        import argparse, jax, optax
        from fixed import Fixed

        parser = argparse.ArgumentParser()
        parser.add_argument("--train-frequency", type=int, default=6)
        args, env, learning_starts = parser.parse_args(), Fixed(), 20
        update = jax.jit(lambda weight: optax.apply_updates(weight, 1.0))
        env.reset()
        for step in range(1000):
            if env.step(0)[2]:
                env.reset()
            if step > learning_starts and step % args.train_frequency == 0:
                update(0.0)
    """
    report = project.trace(project.write("train.py", source), "--iterations=3", "--confirm")
    assert [row["steps"] for row in report["iterations"]] == [25, 6, 6]
    assert [(each["key"], each["verdict"]) for each in report["explanation"]["drivers"]] == [
        ("learning_starts", "not_run"),
        ("train_frequency", "confirmed"),
    ]


def test_a_condition_inside_the_jitted_function_is_noted(project):
    source = """
        import jax, optax
        from fixed import Fixed

        @jax.jit
        def maybe_update(weight, step):
            update = lambda: optax.apply_updates(weight, 1.0)
            return jax.lax.cond(step % 4 == 0, update, lambda: weight)

        env = Fixed()
        env.reset()
        for step in range(4):
            env.step(0)
            maybe_update(0.0, step)
    """
    report = project.trace(project.write("train.py", source), "--iterations=2")
    assert [row["steps"] for row in report["iterations"]] == [1, 1]
    assert sum("lax.cond" in note for note in report["notes"]) == 1


@pytest.mark.parametrize("run", ["jax.jit(train)", "train", "jax.jit(train).lower(0.0).compile()"])
def test_a_program_that_holds_the_whole_training_has_an_iteration_for_each_update(project, run):
    pytest.importorskip("gymnax")
    shutil.copy(FIXTURES / "jax/envs.py", project.folder)
    source = f"""
        import jax, optax
        from envs import Walk, keys, scan

        env = Walk()

        def train(weight):
            def advance(carry, number):
                state, _ = jax.vmap(lambda key, state: scan(env, key, state, 4))(keys(3), carry[0])
                update = lambda: optax.apply_updates(carry[1], 1.0)
                return (state, jax.lax.cond(number % 2, update, lambda: carry[1])), None

            start = jax.vmap(env.reset)(keys(3))[1], weight
            return jax.lax.scan(advance, start, jax.numpy.arange(10))

        jax.block_until_ready({run}(0.0))
    """
    report = project.trace(project.write("train.py", source), "--iterations=3")
    assert [row["steps"] for row in report["iterations"]] == [24, 24, 24]
    assert report["totals"]["steps"] == 72
    assert not [note for note in report["notes"] if "lax.cond" in note]
