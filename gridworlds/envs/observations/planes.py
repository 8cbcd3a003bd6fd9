"""Planes of 0 and 1, over the whole map or over a square around the agent."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gridworlds.envs.observations.base import Observer, World
from gridworlds.jit import (
    bound,
    by_reference,
    compiled_in_parts,
    for_plain_python,
    is_worth_compiling,
)
from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.state_space import (
    ABSENT,
    CARRIED,
    COLUMN,
    FIRST_VARIABLE,
    FLAGS_PER_SLOT,
    HEADING,
    MAP,
    ROW,
)
from gridworlds.model.transition.mechanics import NONE
from gridworlds.model.transition.rules import SLOT
from gridworlds.spec import DIRECTIONS, SIDES, GridSpec, Object, Tile
from gridworlds.spec.actions import opposite
from gridworlds.spec.expressions import Values
from gridworlds.support.arrays import Bools, Ints, locked

FLAG, AGENT = -2, -1
"""The last two planes, in a world with flags."""
MAX_ONE_HOT = 32
"""A number with more values than this has a plane for each binary digit, and not for each value."""

_SLOT, _LEAST, _MASK, _PATTERN = range(4)
_NO_CASES: Any = np.empty((0, 0), np.int32)


class Indicator(NamedTuple):
    """A plane that marks the agent's cell if `(vector[slot] - least) & mask == pattern`."""

    slot: int
    least: int
    mask: int
    pattern: int


class PlaneTables(NamedTuple):
    """All that decides which entries a state writes."""

    terrain: NDArray[np.uint8]
    rows_per_map: int
    map_width: int
    radius: int
    """`NONE` for a view of the whole map."""
    n_planes: int
    height: int
    width: int
    n_hidden_planes: int
    """So many of the first planes lose a cell whose flag is set, or whose tile is off."""
    first_flag: int
    flag_cells: Ints
    """[maps, flags]"""
    conditional_cells: Ints
    floor_case: int
    off_plane: int
    first_object: int
    object_planes: Ints
    """[objects, phases, 2] Each object's plane, on a cell and while it is carried."""
    indicators: Ints
    """An `Indicator` in each row."""
    first_indicator: int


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
        self._radius = radius
        tile_names = _tile_names(spec, by_tile, by_glyph)
        self.names = sorted({*tile_names.values(), "wall"})
        self._n_tile_planes = len(self.names)
        has_thin_walls = any(tile.common.walls for tile in spec.legend.values())
        self.names += [f"thin wall {side}" for side in SIDES if has_thin_walls]

        off_plane = len(self.names)
        conditional = "".join(glyph for glyph, tile in spec.legend.items() if tile.if_ is not None)
        on_each_map = [grid.marked(conditional) for grid in states.grids if conditional]
        conditional_cells = np.flatnonzero(np.any(on_each_map, axis=0))
        self.names += ["off"] * bool(conditional)
        object_planes = self._add_object_planes()

        indicators = dict(_indicators(self._transition))
        first_indicator = len(self.names)
        self.names += [*indicators, *["flag"] * bool(states.n_flags), "agent"]

        flag_cells = np.zeros((len(states.grids), states.n_flags), np.int64)
        for own, cells in zip(flag_cells, states.flag_cells, strict=True):
            own[: len(cells)] = cells
        sides = (states.height, states.width) if radius is None else (2 * radius + 1,) * 2
        self.shape = len(self.names), *sides
        terrain = self._terrain(tile_names, has_thin_walls)
        self.terrain = locked(terrain.reshape(len(self.names), -1, terrain.shape[3]))
        """[planes, rows, columns] All that never changes, with the maps one below another."""
        self._views = sliding_window_view(self.terrain, self.shape)[0]
        """[top, left] The planes of a view with that corner, before a state is marked."""
        self._tables = PlaneTables(
            terrain=self.terrain,
            rows_per_map=terrain.shape[2],
            map_width=states.width,
            radius=NONE if radius is None else radius,
            n_planes=len(self.names),
            height=sides[0],
            width=sides[1],
            n_hidden_planes=0 if by_tile or by_glyph else self._n_tile_planes,
            first_flag=states.first_flag,
            flag_cells=flag_cells,
            conditional_cells=conditional_cells,
            floor_case=self._transition.mechanics.floor_case,
            off_plane=off_plane,
            first_object=states.first_object,
            object_planes=object_planes,
            indicators=np.array([*indicators.values()], np.int64).reshape(-1, 4),
            first_indicator=first_indicator,
        )
        n_hiding = states.n_flags + len(conditional_cells)  # each may write twice
        self._most_writes = 1 + 2 * n_hiding + len(states.objects) + len(indicators)
        self._compiled: Callable[[Ints, Ints, Ints], int] | None = None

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
        """Name the planes of objects, and give `PlaneTables.object_planes`."""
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
        return np.array(found, np.int64).reshape(len(found), n_phases, 2)

    def of_vectors(self, vectors: Ints) -> NDArray[Any]:
        planes: NDArray[np.uint8] = self._views[self.corners(vectors)]
        entries, values = self._writes(vectors)
        planes.put(entries, values)
        return planes

    def corners(self, vectors: Ints) -> tuple[Ints, Ints | int]:
        """The top and left of each state's view of `terrain`."""
        top = vectors[:, MAP] * self._tables.rows_per_map
        if self._radius is None:
            return top, 0
        return top + vectors[:, ROW], vectors[:, COLUMN]  # the margin moves a corner to the agent

    def writes(self, vectors: Ints) -> tuple[Ints, Ints]:
        """The entries that `of_vectors` clears, and those that it sets, as [4, entries] indexes."""
        entries, values = self._writes(vectors)
        indexes = np.array(np.unravel_index(entries, (len(vectors), *self.shape)))
        return indexes[:, values == 0], indexes[:, values == 1]

    def _writes(self, vectors: Ints) -> tuple[Ints, Ints]:
        """The entries of the flattened batch that differ from the terrain, and their values."""
        vectors, cells = np.ascontiguousarray(vectors, np.int64), self._tables.conditional_cells
        cases = self._transition.cases(vectors, cells) if len(cells) else _NO_CASES
        writes = np.empty((2, len(vectors) * self._most_writes), np.int64)
        if self._compiled is None and is_worth_compiling(list_writes, writes.size):
            examples = vectors.copy(), cases, writes
            self._compiled = bound(compiled_in_parts(list_writes), self._tables, examples=examples)
        if self._compiled is None:
            count = list_writes(*map(for_plain_python, (self._tables, vectors, cases, writes)))
        else:
            count = self._compiled(vectors, cases, writes)
        return writes[0, :count], writes[1, :count]


def list_writes(tables: PlaneTables, vectors: Ints, cases: Ints, writes: Ints) -> int:
    """Mark all that differs between states, and say how many columns of `writes` that has filled.

    `cases` holds the case of each conditional cell, in each state.
    """
    tables, count = by_reference(tables), 0
    for n in range(len(vectors)):
        agent = vectors[n, ROW] * tables.map_width + vectors[n, COLUMN]
        count = mark(tables, vectors, n, tables.n_planes + AGENT, agent, False, writes, count)
        for flag in range(tables.flag_cells.shape[1]):
            if vectors[n, tables.first_flag + flag // FLAGS_PER_SLOT] >> flag % FLAGS_PER_SLOT & 1:
                cell = tables.flag_cells[vectors[n, MAP], flag]
                count = mark(tables, vectors, n, tables.n_planes + FLAG, cell, True, writes, count)
        for index, cell in enumerate(tables.conditional_cells):
            if cases[n, index] == tables.floor_case:
                count = mark(tables, vectors, n, tables.off_plane, cell, True, writes, count)
        for thing in range(len(tables.object_planes)):
            slot = tables.first_object + 2 * thing
            place, phase = vectors[n, slot], vectors[n, slot + 1]
            if place != ABSENT:
                plane = tables.object_planes[thing, phase, int(place == CARRIED)]
                cell = agent if place == CARRIED else place
                count = mark(tables, vectors, n, plane, cell, False, writes, count)
        indicators = tables.indicators
        for index in range(len(indicators)):
            value = vectors[n, indicators[index, _SLOT]] - indicators[index, _LEAST]
            if value & indicators[index, _MASK] == indicators[index, _PATTERN]:
                plane = tables.first_indicator + index
                count = mark(tables, vectors, n, plane, agent, False, writes, count)
    return count


def mark(
    tables: PlaneTables,
    vectors: Ints,
    n: int,
    plane: int,
    cell: int,
    hides_tile: bool,
    writes: Ints,
    count: int,
) -> int:
    """If state `n` has this cell in view, add a write of 1, and of 0 for a tile that is hidden."""
    y, x = divmod(cell, tables.map_width)
    top, left = vectors[n, MAP] * tables.rows_per_map, 0
    if tables.radius != NONE:
        top, left = top + vectors[n, ROW], vectors[n, COLUMN]
        y, x = y + tables.radius - vectors[n, ROW], x + tables.radius - left
    if not (0 <= y < tables.height and 0 <= x < tables.width):
        return count
    area = tables.height * tables.width
    first = n * tables.n_planes * area + y * tables.width + x
    for tile in range(tables.n_hidden_planes * hides_tile):
        if tables.terrain[tile, top + y, left + x]:
            writes[0, count], writes[1, count] = first + tile * area, 0
            count += 1
    writes[0, count], writes[1, count] = first + plane * area, 1
    return count + 1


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
