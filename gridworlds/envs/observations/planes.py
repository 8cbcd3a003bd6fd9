"""Planes of 0 and 1, over the whole map or over a square around the agent."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gridworlds.envs.observations.base import Observer, World
from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.state_space import CARRIED, COLUMN, FIRST_VARIABLE, HEADING, MAP, ROW
from gridworlds.model.transition.rules import SLOT
from gridworlds.spec import DIRECTIONS, SIDES, GridSpec, Object, Tile
from gridworlds.spec.actions import opposite
from gridworlds.spec.expressions import Values
from gridworlds.support.arrays import Bools, Ints

FLAG, AGENT = -2, -1
"""The last two planes, in a world with flags."""
MAX_ONE_HOT = 32
"""A number with more values than this has a plane for each binary digit, and not for each value."""

Marks = tuple[Ints, Ints | int, Ints]
"""For each 1 to write: which state of the batch, which plane, and which cell of the map."""


class Indicator(NamedTuple):
    """A plane that marks the agent's cell if `(vector[slot] - least) & mask == pattern`."""

    slot: int
    least: int
    mask: int
    pattern: int


class Planes(Observer):
    """A plane for each kind of tile, and then planes for all else that a state is made of.

    A cell whose flag is set, such as a coin once taken, leaves its kind's plane for "flag". With
    `by_tile`, tiles that differ in any field have their own planes, and a cell stays in its plane.
    Given a `radius`, the planes are cut out around the agent.
    """

    dtype = np.uint8

    def __init__(self, world: World, radius: int | None = None, by_tile: bool = False) -> None:
        super().__init__(world)
        spec, states = self._spec, self._states
        # Rules can tell equal tiles apart by their glyphs, and so can dynamics on different maps.
        by_glyph = len(states.grids) > 1 or bool(spec.rules)
        self._radius, self._keeps_tiles = radius, by_tile or by_glyph
        tile_names = _tile_names(spec, by_tile, by_glyph)
        self.names = sorted({*tile_names.values(), "wall"})
        self._n_tile_planes = len(self.names)
        has_thin_walls = any(tile.common.walls for tile in spec.legend.values())
        self.names += [f"thin wall {side}" for side in SIDES if has_thin_walls]

        self._off_plane = len(self.names)
        conditional = "".join(glyph for glyph, tile in spec.legend.items() if tile.if_ is not None)
        on_each_map = [grid.marked(conditional) for grid in states.grids if conditional]
        self._conditional_cells = np.flatnonzero(np.any(on_each_map, axis=0))
        self.names += ["off"] * bool(conditional)
        self._object_planes = self._add_object_planes()

        indicators = dict(_indicators(self._transition))
        self._indicators = np.array([*indicators.values()], np.int64).reshape(-1, 4).T
        self._first_indicator = len(self.names)
        self.names += [*indicators, *["flag"] * bool(states.n_flags), "agent"]

        self._flag_cells = np.zeros((len(states.grids), states.n_flags), np.int64)
        for own, cells in zip(self._flag_cells, states.flag_cells, strict=True):
            own[: len(cells)] = cells
        sides = (states.height, states.width) if radius is None else (2 * radius + 1,) * 2
        self.shape = len(self.names), *sides
        terrain = self._terrain(tile_names, has_thin_walls)
        self._rows_per_map = terrain.shape[2]
        self.terrain = terrain.reshape(len(self.names), -1, terrain.shape[3])
        """[planes, rows, columns] All that never changes, with the maps one below another."""
        self._views = sliding_window_view(self.terrain, self.shape)[0]
        """[top, left] The planes of a view with that corner, before a state is marked."""

    def _terrain(self, tile_names: dict[str, str], has_thin_walls: bool) -> NDArray[np.uint8]:
        """[planes, maps, height, width] All that never changes, with a margin for a window."""
        grids, margin, wall = self._states.grids, self._radius or 0, self.names.index("wall")
        height, width = grids[0].shape
        shape = len(self.names), len(grids), height + 2 * margin, width + 2 * margin
        terrain = np.zeros(shape, np.uint8)
        on_maps = terrain[..., margin : margin + height, margin : margin + width]
        terrain[wall], on_maps[wall] = 1, 0
        for number, grid in enumerate(grids):
            for glyph in grid.counts:
                on_maps[self.names.index(tile_names[glyph]), number] |= grid.marked(glyph)
        if has_thin_walls:
            first = self._n_tile_planes
            on_maps[first : first + len(SIDES)] = thin_walls(self._transition)
        return terrain

    def _add_object_planes(self) -> Ints:
        """[objects, phases, 2] Each object's plane, on a cell and while it is carried."""
        planes: dict[tuple[Object, int, bool], int] = {}
        for glyph, placed in self._spec.objects.items():
            thing = placed.unplaced
            for number, phase in enumerate(thing.phases):
                for is_carried in (False, True)[: 1 + bool(thing.traits(phase).portable)]:
                    if (thing, number, is_carried) not in planes:
                        planes[thing, number, is_carried] = len(self.names)
                        words = "carried" * is_carried, thing.name, repr(glyph), phase
                        self.names.append(" ".join(filter(None, words)))
        n_phases = max((len(thing.phases) for thing in self._states.objects), default=0)
        found = [
            [
                [planes.get((thing, phase, it), 0) for it in (False, True)]
                for phase in range(n_phases)
            ]
            for thing in self._states.objects
        ]
        return np.array(found, np.int64)

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        planes: NDArray[np.uint8] = self._views[self.corners(vectors)]
        for which, plane, y, x, hides_tile in self._marks_in_view(vectors):
            if hides_tile:
                planes[which, : self._n_tile_planes, y, x] = 0
            planes[which, plane, y, x] = 1
        return planes

    def corners(self, vectors: Ints) -> tuple[Ints, Ints | int]:
        """The top and left of each state's view of `terrain`."""
        top = vectors[:, MAP] * self._rows_per_map
        if self._radius is None:
            return top, 0
        return top + vectors[:, ROW], vectors[:, COLUMN]  # the margin moves a corner to the agent

    def writes(self, vectors: Ints) -> tuple[Ints, Ints]:
        """The entries that `of_vectors` clears, and those that it sets, as [4, entries] indexes."""
        top, left = np.broadcast_arrays(*self.corners(vectors))
        cleared, marked = [np.empty((4, 0), np.int64)], []
        for *where, hides_tile in self._marks_in_view(vectors):
            which, plane, y, x = np.broadcast_arrays(*where)
            marked.append(np.array([which, plane % len(self.names), y, x]))
            if hides_tile:
                tiles = self.terrain[: self._n_tile_planes, top[which] + y, left[which] + x]
                cleared.append(np.array([which, tiles.argmax(axis=0), y, x]))
        return np.hstack(cleared), np.hstack(marked)

    def _marks_in_view(self, vectors: Ints) -> Iterator[tuple[Ints, Any, Any, Any, bool]]:
        """For each 1 to write: the state, plane, y and x; and whether it hides the cell's tile."""
        rows, columns = vectors[:, ROW], vectors[:, COLUMN]
        radius, (_, height, width) = self._radius, self.shape
        agent = (rows, columns) if radius is None else (radius, radius)
        yield np.arange(len(vectors)), AGENT, *agent, False

        for (which, plane, cells), hides_tile in self._marks(vectors):
            y, x = np.divmod(cells, self._states.width)
            if radius is not None:
                y, x = y + radius - rows[which], x + radius - columns[which]
                (inside,) = ((y >= 0) & (y < height) & (x >= 0) & (x < width)).nonzero()
                if not len(inside):
                    continue
                which, y, x = which[inside], y[inside], x[inside]
                plane = plane if isinstance(plane, int) else plane[inside]
            yield which, plane, y, x, hides_tile and not self._keeps_tiles

    def _marks(self, vectors: Ints) -> Iterator[tuple[Marks, bool]]:
        """All that differs between states, and whether it takes the place of the cell's tile."""
        states = self._states
        if states.n_flags:
            which, flag = states.flags(vectors).nonzero()
            yield (which, FLAG, self._flag_cells[vectors[:, MAP][which], flag]), True
        if len(self._conditional_cells):
            cases = self._transition.cases(vectors, self._conditional_cells)
            which, cell = np.nonzero(cases == self._transition.mechanics.floor_case)
            yield (which, self._off_plane, self._conditional_cells[cell]), True
        if states.objects:
            which, thing = np.nonzero(states.places(vectors) >= CARRIED)
            place, phase = (
                states.places(vectors)[which, thing],
                states.phases(vectors)[which, thing],
            )
            is_carried = place == CARRIED
            plane = self._object_planes[thing, phase, is_carried.astype(int)]
            yield (which, plane, np.where(is_carried, states.cells(vectors)[which], place)), False
        if self._indicators.size:
            slot, least, mask, pattern = self._indicators
            which, plane = np.nonzero((vectors[:, slot] - least) & mask == pattern)
            yield (which, self._first_indicator + plane, states.cells(vectors)[which]), False


def plane_names(world: World, by_tile: bool = False) -> tuple[str, ...]:
    """The name of each plane of a model's or a spec's `layers`, or `by_tile` its `tile_layers`."""
    return tuple(Planes(world, by_tile=by_tile).names)


def thin_walls(transition: TransitionFunction) -> Bools:
    """[side, map, height, width] There is a thin wall on that side: the cell's or a neighbour's."""
    world = transition.mechanics
    bits = np.array([tile.walls for tile in world.tiles], np.uint8)[world.tile_at]
    bits = np.pad(bits.reshape(-1, world.height, world.width), [(0, 0), (1, 1), (1, 1)])
    own = {side: bits >> number & 1 for number, side in enumerate(SIDES)}
    either = [
        own[it] | np.roll(own[opposite(it)], DIRECTIONS[opposite(it)], (1, 2)) for it in SIDES
    ]
    return np.array(either, bool)[..., 1:-1, 1:-1]


def _tile_names(spec: GridSpec, by_tile: bool, by_glyph: bool) -> dict[str, str]:
    """The name of each glyph's plane. By glyph, one that is taken has the glyph added."""
    names: dict[str, str] = {}
    for glyph, tile in spec.tiles.items():
        name = _described(tile) if by_tile else tile.kind
        names[glyph] = f"{name} {glyph!r}" if by_glyph and name in names.values() else name
    return names


def _described(tile: Tile) -> str:
    """The kind, and the fields that are not at their defaults: "key(color='red')"."""
    defaults = {name: field.default for name, field in type(tile).model_fields.items()}
    defaults |= {"kind": tile.kind, "event": tile.default_event or tile.kind}
    details = ", ".join(f"{name}={value!r}" for name, value in tile if value != defaults[name])
    return f"{tile.kind}({details})" if details else tile.kind


def _indicators(transition: TransitionFunction) -> Iterator[tuple[str, Indicator]]:
    """Those of the heading and the variables. The map shows itself, unless its number is read."""
    states, parts = transition.space, dict[int, tuple[str, Values]]()
    if any(it.operation == SLOT and it.first == MAP for it in transition.mechanics.code):
        parts[MAP] = "map", range(len(states.grids))
    if states.has_heading:
        parts[HEADING] = "heading", SIDES
    parts |= enumerate(states.variables.items(), FIRST_VARIABLE)
    for slot, (name, values) in parts.items():
        least = states.slots[slot].least
        if isinstance(values, range) and len(values) > MAX_ONE_HOT:
            for bit in range((len(values) - 1).bit_length()):
                yield f"{name} bit {bit}", Indicator(slot, least, 1 << bit, 1 << bit)
        else:
            for number, value in enumerate(values):
                yield f"{name}={value}", Indicator(slot, least, -1, number)
