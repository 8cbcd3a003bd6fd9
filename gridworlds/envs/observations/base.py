"""What every observer offers, and two that look up another's answers by the state's number."""

import math
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

from gridworlds.model import Model
from gridworlds.model.cache import transition_function
from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.mdp import grid_spec_of
from gridworlds.model.state_space import StateSpace
from gridworlds.spec import GridSpec
from gridworlds.support.arrays import Ints
from gridworlds.support.checks import indexes
from gridworlds.support.errors import GridError

World = Model | GridSpec

CACHE_BYTES = 8 * 2**20
_ENTRY_BYTES = 400  # what Python spends on keeping one array


class Observer(ABC):
    """Turns states into observations. Every array that it returns is new."""

    shape: tuple[int, ...]
    dtype: type[np.generic]
    low: Any = 0
    high: Any = 1
    n_codes: tuple[int, ...] | None = None
    """If its numbers are codes and not amounts, how many each channel of the last axis has."""
    is_partial: bool
    """It shows only what is near the agent, so states that differ may look alike."""
    _recipe: tuple[Any, ...]
    """The call that made it: all that a copy or a pickle needs."""

    def __init__(self, world: World) -> None:
        self._world = world

    @cached_property
    def _spec(self) -> GridSpec:
        return grid_spec_of(self._world.spec) if isinstance(self._world, Model) else self._world

    @cached_property
    def _transition(self) -> TransitionFunction:
        world = self._world
        return world.transition if isinstance(world, Model) else transition_function(world)

    @cached_property
    def _states(self) -> StateSpace:
        return self._transition.space

    @property
    def space(self) -> Space[Any]:
        """A new space, since each env seeds its own."""
        return spaces.Box(self.low, self.high, self.shape, self.dtype)

    @property
    def nbytes(self) -> int:
        """The size of one observation."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @abstractmethod
    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        """[N, *shape] The observations of [N, slots] state vectors, which must be this world's."""

    def of_vector(self, vector: Ints) -> Any:
        return self.of_vectors(vector[None])[0]

    def batch(self, states: ArrayLike) -> NDArray[Any]:
        """[N, *shape] The observations of N states, by number."""
        return self.many(indexes("states", states, self._model.n_states))

    def many(self, states: Ints) -> NDArray[Any]:
        """`batch`, for states that are known to be in range."""
        return self.of_vectors(self._model.vectors(states))

    def one(self, state: int) -> Any:
        return self.many(np.array([state]))[0]

    @cached_property
    def _model(self) -> Model:
        if not isinstance(self._world, Model):
            raise GridError("with no table, states have no numbers; pass vectors to of_vectors")
        return self._world

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


class Tabulated(Observer):
    """Another observer, whose answers for all states are worked out when one is first needed."""

    def __init__(self, world: World, observer: Observer) -> None:
        super().__init__(world)
        self.source, self.shape, self.dtype = observer, observer.shape, observer.dtype
        self.low, self.high, self.n_codes = observer.low, observer.high, observer.n_codes

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        return self.source.of_vectors(vectors)

    def many(self, states: Ints) -> NDArray[Any]:
        return self._all.take(states, axis=0)

    def one(self, state: int) -> Any:
        return self._all[state].copy()

    @cached_property
    def _all(self) -> NDArray[Any]:
        return np.ascontiguousarray(self.source.many(np.arange(self._model.n_states)))


class Cached(Tabulated):
    """Another observer, whose answers are kept as far as `CACHE_BYTES` allows."""

    def __init__(self, world: World, observer: Observer) -> None:
        super().__init__(world, observer)
        self._all_fit = self._model.n_states * observer.nbytes <= CACHE_BYTES
        self._recent = lru_cache(CACHE_BYTES // (observer.nbytes + _ENTRY_BYTES))(observer.one)

    def many(self, states: Ints) -> NDArray[Any]:
        return self._all.take(states, axis=0) if self._all_fit else self.source.many(states)

    def one(self, state: int) -> Any:
        return self._recent(state).copy()
