"""The state's number, its parts as numbers, and its picture."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from gridworlds.envs.observations.base import Observer, World
from gridworlds.model.state_space import ABSENT, COLUMN, FIRST_VARIABLE, HEADING, MAP, ROW
from gridworlds.support.arrays import Ints, locked


class Index(Observer):
    """The state's number."""

    shape: tuple[int, ...] = ()
    dtype: type[np.generic] = np.int64

    @property
    def space(self) -> Space[Any]:
        return spaces.Discrete(self._model.n_states)

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        return self.many(np.array([*map(self._model.state_of, vectors)], np.int64))

    def many(self, states: Ints) -> NDArray[Any]:
        return states.astype(self.dtype)

    def one(self, state: int) -> int:
        return state


class OneHot(Observer):
    """One number for each state, all 0 but this state's."""

    dtype = np.float32

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.shape = (self._model.n_states,)

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        return self.many(Index(self._world).of_vectors(vectors))

    def many(self, states: Ints) -> NDArray[Any]:
        observations = np.zeros((len(states), *self.shape), self.dtype)
        observations[np.arange(len(states)), states] = 1
        return observations


class Coordinates(Observer):
    """The row and column, and then those parts of a state that the world has.

    In order: the map, the heading, each variable, the objects' phases, their rows, their columns,
    and 0 or 1 for each flag. An object on no cell has `CARRIED` or `ABSENT` for row and column.
    """

    dtype = np.int64

    def __init__(self, world: World) -> None:
        super().__init__(world)
        states, n_objects = self._states, len(self._states.objects)
        variables = range(FIRST_VARIABLE, states.first_object)
        phases = states.phases(np.arange(len(states.slots))[None])[0]
        copied = [ROW, COLUMN, *(it for it in (MAP, HEADING) if states.slots[it].size > 1)]
        copied += [*variables, *(it for it in phases if states.slots[it].size > 1)]
        self._copied = np.array(copied)

        slots = [states.slots[it] for it in copied]
        bounds = [(slot.least, slot.least + slot.size - 1) for slot in slots]
        bounds += [(ABSENT, states.height - 1)] * n_objects
        bounds += [(ABSENT, states.width - 1)] * n_objects
        low, high = np.array(bounds + [(0, 1)] * states.n_flags).T
        self.shape, self.low = low.shape, locked(low)
        self.high = locked(np.maximum(high, low + 1))  # Gymnasium warns if high equals low

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        states = self._states
        parts: list[NDArray[Any]] = [vectors.take(self._copied, axis=1)]
        if states.objects:
            places = states.places(vectors)
            parts += [np.where(places < 0, places, it) for it in np.divmod(places, states.width)]
        if states.n_flags:
            parts.append(states.flags(vectors))
        return np.concatenate(parts, axis=1, dtype=self.dtype)

    def many(self, states: Ints) -> NDArray[Any]:
        if not self._states.is_dense:
            return super().many(states)
        strides, sizes = self._digits
        return np.asarray(states[:, None] // strides % sizes, self.dtype)

    @cached_property
    def _digits(self) -> tuple[Ints, Ints]:
        """Where all states are numbered, each coordinate is a digit of the state's number."""
        states, bits = self._states, range(self._states.n_flags)
        strides = np.array([states.width, 1, *(states.n_cells << bit for bit in bits)])
        return strides, np.array([states.height, states.width, *(2 for _ in bits)])


class Pixels(Observer):
    """The picture of the world, as [height, width, 3] bytes."""

    dtype, high = np.uint8, 255

    def __init__(self, world: World, cell_size: int) -> None:
        from gridworlds.render.pixels import FrameRenderer

        super().__init__(world)
        self._renderer = FrameRenderer(world, cell_size)
        self.shape, self.cell_size = self._renderer.shape, cell_size

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        renderer = self._renderer  # it has a quicker way to paint a single frame
        return renderer.frame(vectors[0])[None] if len(vectors) == 1 else renderer.frames(vectors)

    def many(self, states: Ints) -> NDArray[Any]:
        return self._renderer.frames(states)

    def one(self, state: int) -> Any:
        return self._renderer.frame(state)
