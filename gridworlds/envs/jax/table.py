"""A world's table as JAX arrays, and sampling from it.

A random draw is a uint32. A float32 would be too coarse for a rare outcome, or for many starts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gridworlds.envs.info import event_ids
from gridworlds.model import Model
from gridworlds.support.arrays import Floats, Ints


def draws_from(key: Array) -> Array:
    """Four draws, by hashing a key. On a CPU, `jax.random.bits` costs far more than a step does."""
    bits = np.uint32(0x9E3779B9) * jnp.arange(1, 5, dtype=jnp.uint32)
    for word in jax.random.key_data(key):
        bits ^= word
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)  # MurmurHash3's finaliser
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
    return bits


def _thresholds(first: Ints, probs: Floats) -> NDArray[np.uint32]:
    """For each entry of distributions laid end to end, the least draw that picks it."""
    # Whole numbers add up with no rounding, and their differences survive an overflow.
    masses = (probs * 2.0**62).astype(np.uint64)
    before = masses.cumsum() - masses
    before -= before[first[:-1]].repeat(np.diff(first))
    return np.asarray(np.minimum(before >> 30, 2**32 - 1), np.uint32)


def _search(thresholds: Array, entry: Array, last: Array, draw: Array, n_halvings: int) -> Array:
    """A binary search, from `entry` to `last`, for the last threshold that the draw reaches."""
    for power in reversed(range(n_halvings)):
        later = jnp.minimum(entry + 2**power, last)
        entry = jnp.where(draw >= thresholds[later], later, entry)
    return entry


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Categoricals:
    """Many categorical distributions, laid end to end as they are in a `Model`."""

    n_halvings: int = field(metadata={"static": True})
    """Enough to search the longest. With 0, each has a single entry, and the arrays are empty."""
    first: Array
    """Distribution d's entries run from `first[d]` up to `first[d + 1]`."""
    thresholds: Array

    @classmethod
    def of(cls, first: Ints, probs: Floats) -> Self:
        n_halvings = int(np.diff(first).max() - 1).bit_length()
        if n_halvings == 0:
            first, probs = first[:0], probs[:0]
        return cls(n_halvings, *jax.device_put((first, _thresholds(first, probs))))

    def sample(self, distribution: Array, draw: Array) -> Array:
        if self.n_halvings == 0:
            return distribution
        begin, end = self.first[distribution], self.first[distribution + 1]
        return _search(self.thresholds, begin, end - 1, draw, self.n_halvings)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Starts:
    """The distribution of the first state.

    It may be long, and under `vmap` every step samples it. So a draw's leading bits say where to
    begin the search, and only a few entries are left.
    """

    n_halvings: int = field(metadata={"static": True})
    shift: int = field(metadata={"static": True})
    guide: Array
    """For each value of `draw >> shift`, the entry that the least such draw picks."""
    thresholds: Array
    states: Array

    @classmethod
    def of(cls, states: Ints, weights: Floats) -> Self:
        thresholds = _thresholds(np.array([0, len(states)]), weights / weights.sum())
        shift = 31 - len(states).bit_length()
        guide = thresholds.searchsorted(np.arange(0, 2**32 + 1, 2**shift), side="right") - 1
        n_halvings = int(np.diff(guide).max()).bit_length()
        return cls(n_halvings, shift, *jax.device_put((guide.astype(np.int32), thresholds, states)))

    def sample(self, draw: Array) -> Array:
        begin, last = self.guide[draw >> self.shift], jnp.int32(len(self.states) - 1)
        return self.states[_search(self.thresholds, begin, last, draw, self.n_halvings)]


class RandomRewards(NamedTuple):
    """For each event, a categorical distribution over `values`, plus normal noise of this `sd`."""

    choices: Categoricals
    values: Array
    sd: Array

    def sample(self, event: Array, draw: Array, other_draw: Array) -> Array:
        uniform = ((other_draw >> 9).astype(jnp.float32) + 0.5) / 2**23  # neither 0 nor 1
        normal = 2**0.5 * jax.lax.erf_inv(2 * uniform - 1)
        return self.values[self.choices.sample(event, draw)] + self.sd[event] * normal


class JaxTable(NamedTuple):
    """The arrays of a `Model`, under the same names. One that a world has no use for is None."""

    starts: Starts
    outcomes: Categoricals
    """One distribution for each pair of a state and an action."""
    next_state: Array
    ending: Array
    event: Array
    event_id: Array
    """For each event, the number that `info` gives it."""
    fixed_reward: Array
    """For each outcome, the part of its reward that `random_rewards` does not draw."""
    random_rewards: RandomRewards | None
    true_reward: Array | None
    available: Array

    @classmethod
    def of(cls, model: Model) -> Self:
        random_rewards, rewards = None, model.lotteries
        if rewards.is_random.any():
            choices = Categoricals.of(rewards.first, rewards.probs)
            random_rewards = RandomRewards(choices, _floats(rewards.values), _floats(rewards.sd))
        return cls(
            starts=Starts.of(model.starts, model.start_weights),
            outcomes=Categoricals.of(model.first, model.prob),
            next_state=jax.device_put(model.next_state),
            ending=jax.device_put(model.ending),
            event=jax.device_put(model.event),
            event_id=jax.device_put(np.array(event_ids(model.events), np.int32)),
            fixed_reward=_floats(model.reward if random_rewards is None else model.bonus),
            random_rewards=random_rewards,
            true_reward=_floats(model.true_reward) if model.has_intent else None,
            available=jax.device_put(model.available),
        )

    @property
    def n_actions(self) -> int:
        return self.available.shape[-1]

    def sample_outcome(self, state: Array, action: Array, draws: Array) -> tuple[Array, Array]:
        """An outcome and its reward, from three draws."""
        outcome = self.outcomes.sample(state * self.n_actions + action, draws[0])
        reward = self.fixed_reward[outcome]
        if self.random_rewards is not None:
            event = self.event[outcome].astype(jnp.int32)
            reward += self.random_rewards.sample(event, draws[1], draws[2])
        return outcome, reward


def _floats(array: Floats) -> Array:
    floats: Array = jax.device_put(array.astype(np.float32))
    return floats
