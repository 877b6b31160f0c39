"""gymnax's CartPoles, all stepped inside one compiled program."""

import gymnax
import jax

from programs import Block

LANES = 2048
VECTOR_STEPS = 128


def gymnax_scan(_: str) -> Block:
    """Random actions on all lanes, under jit, scan and vmap."""
    env, params = gymnax.make("CartPole-v1")

    def step(key, state):
        action = env.action_space(params).sample(key)
        observation, state, reward, *_ = env.step(key, state, action, params)
        return state, (observation, reward)

    @jax.jit
    def rollout(key):
        def advance(state, key):
            return jax.vmap(step)(jax.random.split(key, LANES), state)

        _, state = jax.vmap(env.reset, (0, None))(jax.random.split(key, LANES), params)
        return jax.lax.scan(advance, state, jax.random.split(key, VECTOR_STEPS))

    def block() -> int:
        jax.block_until_ready(rollout(jax.random.key(0)))
        jax.effects_barrier()
        return VECTOR_STEPS

    return block
