"""A world's mechanics, put together from those of its parts, in the forms that the loop runs on."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np

from gridworlds.jit import (
    compiled_in_parts,
    for_plain_python,
    is_cached,
    is_worth_loading,
    why_uncompiled,
)
from gridworlds.model.compiler.dynamics import dynamics_fields
from gridworlds.model.compiler.lists import Lists
from gridworlds.model.compiler.objects import object_fields
from gridworlds.model.compiler.rules import Rules
from gridworlds.model.compiler.tiles import Tiles
from gridworlds.model.state_space import StateSpace
from gridworlds.model.transition import mechanics
from gridworlds.model.transition.draws import Draws, next_branch
from gridworlds.model.transition.mechanics import NONE, ActionRow, Mechanics, Workspace
from gridworlds.model.transition.step import find_cases, step
from gridworlds.spec import DIRECTIONS, SIDES, Ending, Event, Grid, GridSpec
from gridworlds.spec.limits import MAX_DISPLACEMENTS
from gridworlds.support.arrays import Ints, locked

_VERBS = {
    "forward": mechanics.FORWARD,
    "turn_left": mechanics.TURN_LEFT,
    "turn_right": mechanics.TURN_RIGHT,
    "pickup": mechanics.PICKUP,
    "drop": mechanics.DROP,
    "toggle": mechanics.TOGGLE,
}
_LONG_MOVE = 16
_TO_COMPILE = 3_000_000
"""About how many microseconds a loop takes to compile. Objects and rules each add half of it."""
_spent_in_python: Counter[object] = Counter()
"""The microseconds, by estimate, that each loop has been asked for in each kind of world."""


class Branch(NamedTuple):
    """One way in which a step can go."""

    prob: float
    next_state: Ints
    event: Event
    ending: Ending
    landing: tuple[int, int] | None
    """The cell of a tile that sent the agent elsewhere, as a cliff or a portal does."""


class TransitionFunction:
    """All of a world but its rewards. Making one takes no longer for having more states."""

    def __init__(self, spec: GridSpec) -> None:
        self.space = space = StateSpace(spec)
        self.actions = spec.actions
        lists = Lists()
        moves = dynamics_fields(space.grids, spec.dynamics, lists)
        tiles = Tiles(space, lists)
        objects = object_fields(spec, space, lists)
        actions = [_action_row(name, spec, space, lists) for name in spec.actions]
        rules = Rules(spec, space, lists)
        first_start = _starting_values(spec, lists)
        can_skip = abs(moves["moves"]).max(initial=0) >= _LONG_MOVE and not space.objects
        glyph_sets = [[glyph in it for glyph in spec.tiles] for it in lists.glyph_sets]

        world = Mechanics(
            height=space.height,
            width=space.width,
            n_maps=len(space.grids),
            first_object=space.first_object,
            first_flag=space.first_flag,
            slots=space.slots,
            actions=actions,
            has_heading=space.has_heading,
            masks=spec.blocked == "mask",
            bump_ending=int(Ending.FAILURE if spec.blocked == "end" else Ending.NONE),
            corners_block=spec.corners == "block",
            choices=np.concatenate(lists.choices),
            choice_probs=np.concatenate(lists.choice_probs),
            first_start=first_start,
            room=tiles.room().ravel() if can_skip else np.zeros(0, np.int32),
            glyph_sets=np.array(glyph_sets, bool).reshape(-1, len(spec.tiles)),
            **moves | objects | rules.fields() | tiles.fields(),
        )
        self.mechanics = Mechanics._make(
            locked(it) if isinstance(it, np.ndarray) else it for it in world
        )
        self.events: tuple[Event, ...] = tuple(lists.events)
        """What an outcome's `EVENT` indexes."""
        self.further_events = tuple(rules.further_events)
        """The event that each bit of its `ALSO` stands for."""
        self.goal_cells = locked(tiles.goal_cells)
        """[maps, height, width] The tile here can end an episode as a success."""
        endings = [it.ending for it in self.mechanics.rules]
        endings += [it.ending for it in self.mechanics.phases]
        self.has_goal = bool(self.goal_cells.any()) or Ending.SUCCESS in endings

    @cached_property
    def arrays(self) -> Mechanics:
        """The mechanics for compiled code, with an array of records for each list of rows."""
        if why_uncompiled():
            return self.mechanics
        rows = self.mechanics._asdict()
        records: dict[str, Any] = {  # an array of bytes is read-only for good, as if `locked`
            name: np.frombuffer(np.array(rows[name], kind).tobytes(), kind)
            for name, kind in _records().items()
        }
        return self.mechanics._replace(**records)

    def copy(self) -> "TransitionFunction":
        """The same function, sharing nothing with this one that can be changed."""
        other: TransitionFunction = _copied(self)
        return other

    def compiled[**Arguments, Result](
        self, kernel: Callable[Arguments, Result]
    ) -> Callable[Arguments, Result]:
        """A loop that calls the transition function, compiled for worlds of this kind."""
        return compiled_in_parts(kernel, **self._kind)

    @property
    def _kind(self) -> dict[str, bool]:
        world = self.mechanics
        return {"HAS_OBJECTS": bool(world.objects), "HAS_RULES": bool(world.code or world.changes)}

    def is_worth_compiling(
        self, kernel: Callable[..., Any], n_steps: float, n_to_come: float = 0
    ) -> bool:
        """Plain Python would take longer than to compile `kernel`, or to load it if it is on disk.

        The `n_steps` of all jobs in a process add up. Those `n_to_come` are sure to follow.
        """
        kind = self._kind
        _spent_in_python[job := (kernel, *kind.values())] += int(n_steps * self.step_time)
        time = _spent_in_python[job] + n_to_come * self.step_time
        if not is_worth_loading(time) or why_uncompiled():
            return False
        return time > _TO_COMPILE * (1 + sum(kind.values()) / 2) or is_cached(self.compiled(kernel))

    @cached_property
    def step_time(self) -> int:
        """About how many microseconds a step takes in plain Python."""
        world = self.mechanics
        n_movers = sum(world.phases[it.first_phase].speed > 0 for it in world.objects)
        moves = n_movers * max(20, len(world.objects))  # each looks out for all the others
        return 6 + len(world.objects) + moves + len(world.changes) + len(world.code) // 8

    def run[Result](
        self, kernel: Callable[..., Result], *arguments: Any, is_compiled: bool
    ) -> Result:
        """Call a loop that takes the mechanics, and then these arguments."""
        if is_compiled:
            return self.compiled(kernel)(self.arrays, *arguments)
        return kernel(*map(for_plain_python, (self.mechanics, *arguments)))

    def most_ways_to_begin(self, maps: range) -> int:
        """No reset on these maps has more branches."""
        world = self.mechanics
        n_values = math.prod(np.diff(world.first_start).tolist())
        n_places = np.diff(world.first_place).reshape(world.n_maps, -1).clip(1).tolist()
        n_cells = [it.end - it.begin for it in world.maps]
        return int(n_values * sum(n_cells[it] * math.prod(n_places[it]) for it in maps))

    def branches(self, state: Ints, action: int) -> Iterator[Branch]:
        """Each way in which a step from this vector can go, in plain Python. Some may end alike."""
        world, work = for_plain_python(self.mechanics), self.workspace(is_sampled=False)
        are_more = True
        while are_more:
            work.state[:] = state
            step(world, for_plain_python(work), action)
            _, event, also, ending, _, landing, _ = work.record.tolist()
            yield Branch(
                prob=float(work.draws.prob[0]),
                next_state=work.state.copy(),
                event=self.event_of(event, also),
                ending=Ending(ending),
                landing=None if landing == NONE else divmod(landing, self.space.width),
            )
            are_more = next_branch(work.draws)

    def surely_has_more_branches(self, state: Ints, most: int) -> bool:
        """Whether a few samples show that action 0 has over `most` branches from this vector.

        With no more than that, those under 1 / (16 × `most`) in probability hold at most 1/16 of
        it, so eight samples in a row would all be among them less than once in 10⁹ times.
        """
        world = for_plain_python(self.mechanics)
        work = for_plain_python(self.workspace(is_sampled=True))

        def is_rare() -> bool:
            for slot, value in enumerate(state.tolist()):
                work.state[slot] = value
            work.draws.prob[0] = 1.0
            step(world, work, 0)
            return bool(16 * most * work.draws.prob[0] < 1)

        with np.errstate(over="ignore"):  # a stream's position wraps round
            return all(is_rare() for _ in range(8))

    def event_of(self, event: int, also: int) -> Event:
        """The event that an outcome's `EVENT` and `ALSO` stand for."""
        further = (name for bit, name in enumerate(self.further_events) if also >> bit & 1)
        return self.events[event]._replace(also=tuple(further))

    def cases(self, states: Ints, cells: Ints) -> Ints:
        """[N, K] Which of its tile's cases holds on each of K cells, in each of N vectors."""
        cases = np.empty((len(states), len(cells)), np.int32)
        arrays = (
            self.workspace(is_sampled=False),
            np.array(states, np.int64),
            np.array(cells, np.int64),
            cases,
        )
        is_compiled = self.is_worth_compiling(find_cases, len(states) + cases.size / 8)
        self.run(find_cases, *arrays, is_compiled=is_compiled)
        return cases

    def workspace(self, *, is_sampled: bool) -> Workspace:
        """Room for one state and one step from it. Each thread needs its own."""
        world = self.mechanics
        n_draws = 8 + len(world.slots) + len(world.changes) + 2 * len(world.rules)
        n_places = int(np.diff(world.first_place).max(initial=0))
        depth = len(world.code) + len(world.slots) + n_places + MAX_DISPLACEMENTS

        def whole(size: int) -> Any:
            return np.zeros(size, np.int64)

        position, prob = np.zeros(1, np.uint64), np.ones(1)
        draws = Draws(is_sampled, position, prob, whole(2), whole(n_draws), whole(n_draws))
        state, record = whole(len(world.slots)), whole(len(mechanics.RECORD))
        return Workspace(state, record, draws, whole(depth), np.zeros(MAX_DISPLACEMENTS))


@cache
def _records() -> dict[str, np.dtype[Any]]:
    """For each list of rows in the `Mechanics`, the type of a record with the same fields."""
    return {
        name: np.dtype(list(get_type_hints(*get_args(hint)).items()), align=True)
        for name, hint in get_type_hints(Mechanics).items()
        if get_origin(hint) is Sequence
    }


def _copied(part: Any) -> Any:
    match part:
        case TransitionFunction() | StateSpace():
            other, kept = object.__new__(type(part)), vars(part).keys() - {"arrays"}
            vars(other).update({name: _copied(vars(part)[name]) for name in kept})
            return other
        case Mechanics():
            return Mechanics._make(map(_copied, part))
        case np.ndarray():
            return locked(part.copy())
        case [np.ndarray(), *_] | [Grid(), *_]:
            return type(part)(map(_copied, part))
        case Grid():
            return dataclasses.replace(part)  # it makes its arrays again when asked
    return part.copy() if isinstance(part, list | dict) else part


def _action_row(name: str, spec: GridSpec, space: StateSpace, lists: Lists) -> ActionRow:
    symbol = lists.symbols[name]
    if name in DIRECTIONS:
        heading = SIDES.index(name) if space.has_heading and name in SIDES else NONE
        direction = space.grids[0].actions.index(name)
        return ActionRow(symbol, mechanics.MOVE, direction, *DIRECTIONS[name], heading, NONE)
    verb = _VERBS.get(name, mechanics.WAIT)
    is_handling = mechanics.PICKUP <= verb <= mechanics.TOGGLE and bool(spec.objects)
    return ActionRow(symbol, verb, NONE, 0, 0, NONE, lists.event(name if is_handling else None))


def _starting_values(spec: GridSpec, lists: Lists) -> Ints:
    """Add those of the heading and of each variable to the choices, and say where each begins."""
    first, headings = [lists.n_choices], spec.heading or ["right" if spec.has_heading else "up"]
    first.append(lists.add_choices([SIDES.index(it) for it in headings])[1])
    for variable in spec.all_variables.values():
        names, starts = variable.values, variable.starts
        first.append(lists.add_choices([*map(names.index, starts)] if names else starts)[1])
    return np.array(first, np.int32)
