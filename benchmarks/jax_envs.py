"""The JAX env beside XLand-MiniGrid and navix, on DoorKey-8x8 with its 7×7 view.

Each library runs the same program: one jitted scan over vmapped envs, which reset by themselves,
with random actions. Every step's observation is added to a running total that the program returns,
entry by entry, so XLA can drop none of the work. It runs on JAX's default device.
"""

import sys
import time
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import MagicMock

import jax
import jax.numpy as jnp
import numpy as np

import gridworlds as gw
from benchmarks.harness import Row, best_seconds

STEPS = {1: 20_000, 1024: 1000, 16_384: 100}
"""For each number of envs, how many steps each takes."""


class Library(NamedTuple):
    """An env behind one interface. `reset` and `step` give a state and an observation."""

    name: str
    n_actions: int
    params: Any
    reset: Any
    step: Any
    """It gives the reward too. The peers keep a key in their state, and ignore the one given."""


def ours():
    env = gw.make_jax("DoorKey8x8-v0", observation="egocentric")

    def reset(params, key):
        observation, state = env.reset(key, params)
        return state, observation

    def step(params, key, state, action):
        observation, state, reward, _, _ = env.step(key, state, action, params)
        return state, observation, reward

    return Library("gridworlds", env.num_actions, env.default_params, reset, step)


def xland():
    import xminigrid
    from xminigrid.wrappers import GymAutoResetWrapper

    env, params = xminigrid.make("MiniGrid-DoorKey-8x8")
    env = GymAutoResetWrapper(env)

    def reset(_, key):
        timestep = env.reset(params, key)
        return timestep, timestep.observation

    def step(_, key, timestep, action):
        timestep = env.step(params, timestep, action)
        return timestep, timestep.observation, timestep.reward

    return Library("XLand-MiniGrid", env.num_actions(params), None, reset, step)


def navix():
    # Only its agents use these, and two of them need dm-tree, which has no wheel for Python 3.15.
    sys.modules.update(dict.fromkeys(["distrax", "rlax", "wandb", "wandb.util"], MagicMock()))
    import navix

    view = navix.observations.symbolic_first_person
    env = navix.make("Navix-DoorKey-Random-8x8-v0", observation_fn=view, max_steps=640)

    def reset(_, key):
        timestep = env.reset(key)
        return timestep, timestep.observation

    def step(_, key, timestep, action):
        timestep = env.step(timestep, action)
        return timestep, timestep.observation, timestep.reward

    return Library("navix", len(env.action_set), None, reset, step)


def each_env(function, n_envs):
    """`vmap` over all but the params. One env has none, so that a `cond` can skip its reset."""

    def batched(params, *arguments):
        if n_envs > 1:
            return jax.vmap(partial(function, params))(*arguments)
        results = function(params, *jax.tree.map(lambda it: it[0], arguments))
        return jax.tree.map(lambda it: jnp.asarray(it)[None], results)

    return batched


def rollout(library, params, key, actions):
    """The totals of each env's observations and rewards, under [steps, envs] actions."""
    reset_key, step_key = jax.random.split(key)
    keys, n_envs = jax.random.split(step_key, actions.shape), actions.shape[1]

    def step(carry, given):
        states, seen, earned = carry
        keys, actions = given
        states, observations, rewards = each_env(library.step, n_envs)(
            params, keys, states, actions
        )
        return (states, seen + observations.reshape(n_envs, -1), earned + rewards), None

    states, seen = each_env(library.reset, n_envs)(params, jax.random.split(reset_key, n_envs))
    assert seen.shape[1:3] == (7, 7)
    (_, seen, earned), _ = jax.lax.scan(
        step, (states, seen.reshape(n_envs, -1), jnp.zeros(n_envs)), (keys, actions)
    )
    return seen, earned


def compiled(library, n_envs, n_steps):
    """A function that runs the rollout to its end, and the seconds that it took to compile."""
    actions = np.random.default_rng(0).integers(library.n_actions, size=(n_steps, n_envs))
    arguments = library.params, jax.random.key(0), jnp.asarray(actions)
    began = time.perf_counter()
    program = jax.jit(partial(rollout, library)).lower(*arguments).compile()
    return lambda: jax.block_until_ready(program(*arguments)), time.perf_counter() - began


def run(steps=STEPS):
    _, *peers = libraries = ours(), xland(), navix()
    for n_envs, n_steps in steps.items():
        programs, compiling = zip(*(compiled(it, n_envs, n_steps) for it in libraries), strict=True)
        rate, *peer_rates = (n_envs * n_steps / best_seconds(it, 3) for it in programs)
        envs = "1 env" if n_envs == 1 else f"{n_envs:,} envs"
        for peer, peer_rate in zip(peers, peer_rates, strict=True):
            work = f"DoorKey-8x8 in a JAX scan, {envs}, beside {peer.name}"
            yield Row(work, rate, "steps/s", peer_rate, peer.name)
    work = f"compile that scan for {envs}"
    yield Row(work, compiling[0], "s", compiling[1], peers[0].name)
