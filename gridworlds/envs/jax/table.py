"""A world's table as JAX arrays, and sampling from it.

A random draw is a uint32. A float32 would be too coarse for a rare outcome, or for many starts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gridworlds.envs.info import event_ids
from gridworlds.model import Model
from gridworlds.support.arrays import Floats, Ints


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Categoricals:
    """Many categorical distributions, laid end to end as they are in a `Model`."""

    n_halvings: int = field(metadata={"static": True})
    """How many steps a binary search of the longest takes. With 0, each has a single entry."""
    first: Array
    """Distribution d's entries run from `first[d]` up to `first[d + 1]`."""
    thresholds: Array
    """The least draw that picks each entry."""

    @classmethod
    def of(cls, first: Ints, probs: Floats) -> Self:
        sizes = np.diff(first)
        n_halvings = int(sizes.max() - 1).bit_length()
        if n_halvings == 0:
            return cls(0, *jax.device_put((np.zeros(0, np.int32), np.zeros(0, np.uint32))))
        # Whole numbers add up with no rounding, and their differences survive an overflow.
        masses = (probs * 2.0**62).astype(np.uint64)
        before = masses.cumsum() - masses
        before -= before[first[:-1]].repeat(sizes)
        thresholds = np.minimum(before >> 30, 2**32 - 1).astype(np.uint32)
        return cls(n_halvings, *jax.device_put((first.astype(np.int32), thresholds)))

    def sample(self, distribution: Array, draw: Array) -> Array:
        """The last of a distribution's entries whose threshold the draw reaches."""
        if self.n_halvings == 0:
            return distribution
        entry, last = self.first[distribution], self.first[distribution + 1] - 1
        for power in reversed(range(self.n_halvings)):
            later = jnp.minimum(entry + 2**power, last)
            entry = jnp.where(draw >= self.thresholds[later], later, entry)
        return entry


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

    starts: Array
    start_choices: Categoricals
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
        start_probs = model.start_weights / model.start_weights.sum()
        return cls(
            starts=jax.device_put(model.starts),
            start_choices=Categoricals.of(np.array([0, len(start_probs)]), start_probs),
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

    def sample_start(self, draw: Array) -> Array:
        return self.starts[self.start_choices.sample(jnp.int32(0), draw)]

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
