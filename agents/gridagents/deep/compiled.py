"""The training loop compiled whole, so that the env's steps and the agent's never leave JAX.

It trains one seed. Seeds run side by side on threads, and not under `vmap`, because batching
changes how sums round, and results would then depend on how the seeds were split.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gridagents.deep.algorithm import Algorithm, TrainState
from gridagents.deep.buffer import Experience
from gridagents.deep.networks import LARGEST, Encode, Encoding
from gridagents.environments import EnvModel
from gridagents.episodes import NO_ACTION, Episodes, UnfinishedEpisode
from gridworlds.envs.jax import EnvParams, EnvState, JaxEnv
from gridworlds.envs.jax.observations import Observe
from gridworlds.model import Model
from gridworlds.support.errors import GridError

MAX_STEPS = 4096
"""The most that one call of `run` takes."""


class Encoded(NamedTuple):
    """A state's observation, as the networks take it."""

    observe: Observe
    encode: Encode

    def __call__(self, state: Array) -> Any:
        return self.encode(self.observe(state))[0]


@functools.lru_cache(maxsize=2)  # every seed of a trial shares one
def jax_env(env_model: EnvModel, n_codes: tuple[int, ...] = ()) -> EnvParams:
    """The env that `gw.make_jax` gives, with its observations encoded."""
    model = env_model.model
    parts = model.bonus, model.lotteries.values, model.lotteries.sd
    if (size := max(np.abs(part).max() for part in parts)) > LARGEST:
        raise GridError(f"deep agents need rewards within ±{LARGEST:g}; this world has {size:g}")
    env = JaxEnv(*env_model).default_params
    encode = jax.device_put(Encoding(env_model.observer.space, n_codes).encode)
    return env.replace(observe=Encoded(env.observe, encode))


def env_draws(seed: int, first_step: int) -> NDArray[np.uint32]:
    """Four for each step. They depend on the seed and the step's number alone."""
    bits = np.random.Philox(key=seed, counter=first_step).random_raw((MAX_STEPS, 4))
    return np.asarray(bits >> 32, np.uint32)


class LoopState(NamedTuple):
    """The first three fields are an `UnfinishedEpisode`'s. The rest say what the loop has done."""

    state: Array
    length: Array
    action: Array
    log: tuple[Array, ...]
    """For each step: its outcome, its reward, and whether it ended an episode."""
    steps: Array
    episodes: Array
    diverged: Array


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def run(
    algorithm: Algorithm,
    agent: TrainState,
    env: EnvParams,
    draws: Array,
    resume_at: Array,
    episodes: int,
    steps: int,
) -> tuple[TrainState, LoopState]:
    """Train until so many episodes have ended or steps been taken, or training diverges.

    `resume_at` holds a state, a length and an action. JAX reuses the arrays of `agent`.
    """
    masks = env.table.available

    def choose(agent: TrainState, state: Array, when: Any, default: Any) -> tuple[TrainState, Any]:
        action, key = algorithm.act(agent, env.observe(state), masks[state])
        key = jnp.where(when, key, agent.key)
        return agent._replace(key=key), jnp.where(when, action, default)

    def take_step(carry: tuple[TrainState, LoopState]) -> tuple[TrainState, LoopState]:
        agent, (state, length, action, log, t, finished, _) = carry
        state = jnp.where(length == 0, env.start(draws[t, 0]).index, state)
        must_choose = (action == NO_ACTION) | (length == 0) if algorithm.on_policy else True
        agent, action = choose(agent, state, must_choose, action)

        move = env.advance(draws[t, 1:], EnvState(state, length), jnp.maximum(action, 0))
        next_state, terminated, truncated = move.state.index, move.terminated, move.truncated
        next_action = jnp.int32(NO_ACTION)
        if algorithm.on_policy:
            agent, next_action = choose(agent, next_state, ~terminated, next_action)

        here = env.observe(state), masks[state]
        there = move.observation, masks[next_state] | terminated
        step = Experience(*here, action, move.reward, *there, next_action, terminated, truncated)
        ended = terminated | truncated
        logged = move.info["outcome"], move.reward, ended
        return algorithm.observe(agent, step.packed()), LoopState(
            state=next_state,
            length=jnp.where(ended, 0, move.state.time),
            action=next_action,
            log=jax.tree.map(lambda rows, new: rows.at[t].set(new), log, logged),
            steps=t + 1,
            episodes=finished + ended,
            diverged=action == NO_ACTION,
        )

    def should_continue(carry: tuple[TrainState, LoopState]) -> Array:
        _, loop = carry
        return (loop.steps < steps) & (loop.episodes < episodes) & ~loop.diverged

    state, length, action = resume_at
    log = tuple(jnp.zeros(MAX_STEPS, dtype) for dtype in (jnp.int32, jnp.float32, bool))
    loop = LoopState(state, length, action, log, jnp.int32(0), jnp.int32(0), jnp.bool(False))
    return jax.lax.while_loop(should_continue, take_step, (agent, loop))


def split_into_episodes(
    loop: LoopState, before: UnfinishedEpisode, model: Model
) -> tuple[Episodes, UnfinishedEpisode]:
    """The finished episodes and the unfinished one, summed by NumPy in double precision."""
    outcomes, drawn, ended = (np.asarray(column)[: int(loop.steps)] for column in loop.log)
    events = model.event[outcomes]
    rewards = np.where(model.lotteries.is_random[events], drawn, model.reward[outcomes])
    episode = np.concatenate([[0], ended.cumsum() - ended])

    def totals(so_far: float, per_step: NDArray[Any]) -> NDArray[Any]:
        """For each episode; the last is the unfinished one."""
        return np.bincount(episode, np.append(so_far, per_step), minlength=ended.sum() + 1)

    returns = totals(before.episode_return, rewards)
    intended = totals(before.intended_return, model.true_reward[outcomes])
    lengths = totals(before.length, np.ones(len(ended))).astype(np.int64)
    finished = Episodes(returns[:-1], intended[:-1], lengths[:-1], model.ending[outcomes[ended]])
    stopped_at = int(loop.state), int(loop.length), int(loop.action)
    return finished, UnfinishedEpisode(*stopped_at, float(returns[-1]), float(intended[-1]))
