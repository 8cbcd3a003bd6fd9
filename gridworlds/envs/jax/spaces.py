"""Spaces with the interface of gymnax's, so that gymnax need not be installed."""

import sys
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


@dataclass(frozen=True)
class Discrete:
    """The whole numbers from 0 up to `n`."""

    n: int
    shape = ()
    dtype = jnp.int32

    def sample(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.n, self.dtype)

    def contains(self, x: Array) -> Array:
        return jnp.logical_and(x >= 0, x < self.n)


@dataclass(frozen=True, eq=False)
class Box:
    """Arrays of one shape, whose entries lie from `low` to `high`."""

    low: Any
    high: Any
    shape: tuple[int, ...]
    dtype: Any

    def sample(self, key: Array) -> Array:
        if jnp.issubdtype(self.dtype, jnp.integer):
            return jax.random.randint(key, self.shape, self.low, self.high + 1).astype(self.dtype)
        return jax.random.uniform(key, self.shape, self.dtype, self.low, self.high)

    def contains(self, x: Array) -> Array:
        return jnp.all((x >= self.low) & (x <= self.high))


def space_classes() -> Any:
    """This module, or gymnax's own if the user has imported it: its wrappers test for its types."""
    return sys.modules.get("gymnax.environments.spaces", sys.modules[__name__])
