"""The observation of a state, by its number, in JAX.

What each state shows is asked of the Gymnasium env's observer, once. Small observations are stored
whole. Planes and pictures would take gigabytes that way, so each state stores only what it changes
in the bare map.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gridworlds.envs.observations import Observer
from gridworlds.envs.observations.base import Tabulated
from gridworlds.envs.observations.planes import Planes
from gridworlds.envs.observations.simple import Index, OneHot, Pixels
from gridworlds.model import Model
from gridworlds.model.enumeration import TooLargeError
from gridworlds.model.state_space import MAP
from gridworlds.render.pixels import FrameRenderer
from gridworlds.support.arrays import Ints
from gridworlds.support.progress import stage

type Observe = Callable[[Array], Array]
"""It is also a pytree, so that `jit` can take its arrays as arguments."""

MAX_BYTES = 2**31
"""The most that one array with a row for each state may take."""
WHOLE_BYTES = 2**25
"""Planes and pictures that take no more in all are stored whole, which is quicker to read."""
_CELLS_AT_ONCE = 2**21


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Number:
    """The state's number, as it is."""

    def __call__(self, state: Array) -> Array:
        return state


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OneHotVector:
    """1 at the state's number, and 0 for every other state."""

    n_states: int = field(metadata={"static": True})

    def __call__(self, state: Array) -> Array:
        return jax.nn.one_hot(state, self.n_states, dtype=jnp.float32)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Whole:
    """Every state's observation."""

    observations: Array

    def __call__(self, state: Array) -> Array:
        return self.observations[state]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class MarkedPlanes:
    """A view of the planes that never change, in which each state writes a few entries."""

    shape: tuple[int, ...] = field(metadata={"static": True})
    terrain: Array
    corners: Array
    """[S, 2] Where the view is cut out of `terrain`."""
    cleared: Array
    """[S, most] The entries of the flattened view that become 0, with -1 as padding."""
    marked: Array
    """[S, most] And those that become 1."""

    def __call__(self, state: Array) -> Array:
        top, left = self.corners[state]
        view = jax.lax.dynamic_slice(self.terrain, (jnp.int32(0), top, left), self.shape).ravel()
        view = _write(view, self.cleared[state], 0)
        return _write(view, self.marked[state], 1).reshape(self.shape)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Picture:
    """A sprite on each cell of a map, of which each state replaces a few; and gauges below."""

    sprites: Array
    """[sprites, cell_size, cell_size, 3]"""
    bare_maps: Array
    """[maps, height, width] The sprite of each cell."""
    maps: Array
    """[S] Which of those a state is on."""
    cells: Array
    """[S, most] The cells that a state changes, with -1 as padding."""
    changes: Array
    """[S, most] Their sprites."""
    gauges: tuple[tuple[Array, Array], ...]
    """For each gauge, its pictures, and which of them each state shows."""

    def __call__(self, state: Array) -> Array:
        bare_map = self.bare_maps[self.maps[state]]
        ids = _write(bare_map.ravel(), self.cells[state], self.changes[state])
        rows = self.sprites[ids.reshape(bare_map.shape)].swapaxes(1, 2)
        frame = rows.reshape(rows.shape[0] * rows.shape[1], -1, 3)
        return jnp.concatenate([frame, *(images[shown[state]] for images, shown in self.gauges)])


def _write(vector: Array, where: Array, values: Array | int) -> Array:
    return vector.at[where].set(values, mode="drop", wrap_negative_indices=False)


@stage("Tabulating the observations")
def in_jax(model: Model, observer: Observer) -> Observe:
    """The same observations as a model's observer gives, with int32 in place of int64."""
    source = observer.source if isinstance(observer, Tabulated) else observer
    is_large = model.n_states * observer.nbytes > WHOLE_BYTES
    observe: Observe
    match source:
        case Index():
            observe = Number()
        case OneHot():
            observe = OneHotVector(model.n_states)
        case Planes() if is_large:
            observe = _marked_planes(model, source)
        case Pixels() if is_large:
            observe = _PictureMaker(model, source.cell_size).picture()
        case _:
            observe = _whole(model, source)
    on_device: Observe = jax.device_put(observe)
    return on_device


def _whole(model: Model, observer: Observer) -> Whole:
    dtype = np.dtype(np.int32 if observer.dtype is np.int64 else observer.dtype)
    _check_size(model, int(np.prod(observer.shape)) * dtype.itemsize)
    observations: Any = np.empty((model.n_states, *observer.shape), dtype)
    for states in _batches(model):
        observations[states] = observer.many(states)
    return Whole(observations)


def _marked_planes(model: Model, planes: Planes) -> MarkedPlanes:
    corners: Any = np.empty((model.n_states, 2), np.int32)
    cleared, marked = _Lists(model), _Lists(model)
    for states in _batches(model):
        vectors = model.vectors(states)
        corners[states] = np.column_stack(np.broadcast_arrays(*planes.corners(vectors)))
        for lists, (which, *entry) in zip((cleared, marked), planes.writes(vectors), strict=True):
            lists.add(states[which], np.ravel_multi_index(entry, planes.shape))
    terrain: Any = planes.terrain
    return MarkedPlanes(planes.shape, terrain, corners, cleared.rows, marked.rows)


class _PictureMaker(FrameRenderer):
    """A renderer that gives the parts of its frames, and leaves it to JAX to put them together."""

    def picture(self) -> Picture:
        model, size = self._model, self.cell_size
        ids = {code: code for code in range(len(self._look.icons))}  # a bare tile's is its code
        cells, changes = _Lists(model), _Lists(model)
        slots = [MAP, *self._gauges]
        values = np.empty((len(slots), model.n_states), np.int32)
        for states in _batches(model):
            vectors = model.vectors(states)
            which, where, codes = self._changed_cells(vectors)
            distinct, index = np.unique(codes, return_inverse=True)
            numbers = [ids.setdefault(code, len(ids)) for code in distinct.tolist()]
            cells.add(states[which], where)
            changes.add(states[which], np.array(numbers)[index])
            values[:, states] = vectors[:, slots].T

        gauges = []
        for (name, domain), column in zip(self._gauges.values(), values[1:], strict=True):
            distinct, shown = np.unique(column, return_inverse=True)
            images = [self._gauge(name, domain, value) for value in distinct.tolist()]
            gauges.append((np.array(images), shown.astype(np.int32)))
        sprites = np.array([*map(self._sprite, ids)]).reshape(-1, size, size, 3)
        bare_maps = self._look.ready_ids.astype(np.int32)
        arrays: Any = sprites, bare_maps, values[0], cells.rows, changes.rows, tuple(gauges)
        return Picture(*arrays)


class _Lists:
    """A list of whole numbers for each state, as `rows` that are padded with -1."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.rows: Any = np.empty((model.n_states, 0), np.int32)

    def add(self, states: Ints, numbers: Ints) -> None:
        """Put each number in its state's list. One call must give the whole of a list."""
        order = states.argsort(kind="stable")
        states = states[order]
        columns = np.arange(len(states)) - states.searchsorted(states)
        width = columns.max(initial=-1) + 1
        if width > self.rows.shape[1]:
            _check_size(self._model, width * self.rows.itemsize)
            more = width - self.rows.shape[1]
            self.rows = np.pad(self.rows, [(0, 0), (0, more)], constant_values=-1)
        self.rows[states, columns] = numbers[order]


def _batches(model: Model) -> Iterator[NDArray[np.int64]]:
    """All states, so few at a time that an array over their cells stays small."""
    at_once = max(1, _CELLS_AT_ONCE // model.n_cells)
    for begin in range(0, model.n_states, at_once):
        yield np.arange(begin, min(begin + at_once, model.n_states))


def _check_size(model: Model, bytes_per_state: int) -> None:
    if model.n_states * bytes_per_state > MAX_BYTES:
        raise TooLargeError(
            f"the observations of all {model.n_states:,} states would take more than "
            f"{MAX_BYTES >> 20:,} MiB in JAX; choose a smaller observation"
        )
