"""The exact table of a world's outcomes, before any reward is put on them."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.graph import fewest_steps, reverse_edges
from gridworlds.model.labels import Labels
from gridworlds.model.state_space import COLUMN, ROW, Parts, StateSpace
from gridworlds.spec import Ending, Event
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError, NoMapError

_STARTS_TRIED = 1_000


class Position(NamedTuple):
    """A state taken apart. Bit i of `bits` is the flag of the i-th flagged cell."""

    row: int
    column: int
    bits: int = 0


def once_per_table[Result](compute: Callable[["Table"], Result]) -> Callable[["Table"], Result]:
    """Cache a result that no reward changes, for all the models that are made of one table."""

    @wraps(compute)
    def cached(table: "Table") -> Result:
        if compute not in table.derived:
            table.derived[compute] = compute(table)
        result: Result = table.derived[compute]
        return result

    return cached


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What can happen on each move, as read-only arrays.

    A *pair* is `state * n_actions + action`. Its outcomes are the entries from `first[pair]` up to
    `first[pair + 1]` of `prob`, `next_state`, `event` and `ending`. Every pair has at least one,
    and each has a positive probability. An unavailable action bumps. A state that is not `active`
    absorbs: it stays put, raises event 0, pays nothing and counts as ended.
    """

    source: TransitionFunction | Labels
    """The transition function that it enumerates or, with no map, what its states stand for."""
    n_branches: int
    """How many the search for its states followed."""
    keys: Ints
    """[S, words] Each state's key, in order. It is empty if a key is its state's number."""
    actions: tuple[str, ...]
    events: tuple[Event, ...]
    """What `event` indexes. One name may recur, with different kinds of tile to fall back on."""

    first: NDArray[np.int32]
    prob: Floats
    next_state: NDArray[np.int32]
    event: NDArray[np.uint16]
    ending: NDArray[np.uint8]
    """An `Ending` for each outcome: 0 goes on, and anything else terminates."""

    starts: NDArray[np.int32]
    """The states where an episode begins."""
    start_weights: Floats
    """How likely each of those is, beside the likeliest."""
    active: Bools
    """[S] The agent can stand here and act, whether or not a start leads here."""
    terminal: Bools
    """[S] The agent can only arrive here as an episode ends, as on a goal or in a pit."""
    available: Bools
    """[S, A] All true, unless the world masks. Every state has at least one."""
    goal_cells: Bools
    """[maps * height, width] The tile here can end an episode as a success."""
    has_goal: bool
    """A tile, an object or a rule can."""

    @cached_property
    def derived(self) -> dict[object, Any]:
        """What `once_per_table` has worked out."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # and no cache

    @property
    def has_map(self) -> bool:
        """It is of a grid world. If not, all that speaks of cells raises a `NoMapError`."""
        return isinstance(self.source, TransitionFunction)

    @property
    def transition(self) -> TransitionFunction:
        if isinstance(self.source, Labels):
            raise NoMapError
        return self.source

    @property
    def labels(self) -> Labels:
        """States and actions as the env has them. A grid world's are their own numbers."""
        source = self.source
        return (
            source
            if isinstance(source, Labels)
            else Labels(range(self.n_states), range(self.n_actions))
        )

    @property
    def is_dense(self) -> bool:
        """Every state has a number, and those that no start leads to may be active too."""
        return isinstance(self.source, Labels) or self.source.space.is_dense

    @property
    def space(self) -> StateSpace:
        """What a state is made of."""
        return self.transition.space

    @property
    def height(self) -> int:
        return self.space.height

    @property
    def width(self) -> int:
        return self.space.width

    @property
    def n_cells(self) -> int:
        return self.space.n_cells

    @property
    def flag_cells(self) -> tuple[int, ...]:
        """The cell that owns each bit of a state, in reading order, on the first map."""
        return tuple(self.space.flag_cells[0].tolist())

    @property
    def n_states(self) -> int:
        return len(self.active)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def is_deterministic(self) -> bool:
        """Each pair has one outcome, so that the pair's number is also the outcome's."""
        return len(self.prob) == self.n_states * self.n_actions

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values() if isinstance(array, np.ndarray))

    @property
    def start_chances(self) -> Floats:
        """[S] The probability that an episode begins in each state."""
        weights = np.bincount(self.starts, self.start_weights, self.n_states)
        return weights / float(self.start_weights.sum())

    def start_mean(self, per_start: ArrayLike) -> Floats:
        """The weighted mean over the last axis, which has an entry for each of `starts`."""
        with np.errstate(invalid="ignore"):  # inf - inf is undefined, and nan says so
            total: Floats = np.multiply(per_start, self.start_weights).sum(axis=-1)
        return total / float(self.start_weights.sum())

    @cached_property
    def cumulative_start_weights(self) -> Floats:
        """What `pick_start` draws by."""
        return locked(self.start_weights.cumsum())

    def copy(self) -> "Table":
        """The same table, sharing no memory with this one."""
        return Table(**{field.name: copied(getattr(self, field.name)) for field in fields(Table)})

    def changed(self, **changes: Any) -> "Table":
        """The table alone, with any rewards left behind, and with these fields replaced."""
        return Table(**{field.name: getattr(self, field.name) for field in fields(Table)} | changes)

    def vectors(self, states: ArrayLike) -> Ints:
        """[N, slots] These states, as `space` takes them apart."""
        states = np.asarray(states, np.int64)
        return self.space.unpack(states[:, None] if self.space.is_dense else self.keys[states])

    def state_of(self, vector: Ints) -> int | None:
        """The number of the state with this vector, or None if it is not in the table."""
        key = self.space.pack(vector[None])[0, ::-1].tolist()
        if self.space.is_dense:
            return int(key[0])
        state = self._first_state_from(key)
        return state if state < self.n_states and self.keys[state, ::-1].tolist() == key else None

    def states_in_context(self, vector: Ints) -> slice:
        """The states that differ from this vector at most in the agent's cell."""
        *rest, key = self.space.pack(vector[None])[0, ::-1].tolist()
        first = key - key % self.n_cells
        if self.space.is_dense:
            return slice(first, first + self.n_cells)
        return slice(*(self._first_state_from([*rest, it]) for it in (first, first + self.n_cells)))

    def _first_state_from(self, key: list[int]) -> int:
        """The first state whose key is at least this, which is given last word first."""
        return bisect_left(self.keys, key, key=lambda words: words[::-1].tolist())

    def state_at(self, row: int, column: int, bits: int = 0, **parts: int | str) -> int:
        """The number of the state with the agent at (row, column) and these flags set.

        `parts` may give the `heading`, the `map` and any variables. The rest is as at a start.
        """
        parts |= {"row": row, "column": column, "bits": bits}
        for start in self.vectors(self.starts[:_STARTS_TRIED]):
            if (state := self.state_of(self.space.changed(start, **parts))) is not None:
                return state
        given = ", ".join(f"{name}={value!r}" for name, value in parts.items())
        raise GridError(f"no state that can be reached has {given}, and is otherwise as at a start")

    def parts_of(self, state: int) -> Parts:
        """All that a state is made of: a cell, a heading, variables, objects and flags."""
        return self.space.parts(self._vector(state))

    def position_of(self, state: int) -> Position:
        """The row, column and flags of a state."""
        if self.space.is_dense:  # frames and messages ask for many
            bits, cell = divmod(as_whole("state", state, most=self.n_states - 1), self.n_cells)
            return Position(*divmod(cell, self.width), bits)
        vector = self._vector(state)
        return Position(int(vector[ROW]), int(vector[COLUMN]), self.space.bits(vector))

    def _vector(self, state: int) -> Ints:
        vector: Ints = self.vectors([as_whole("state", state, most=self.n_states - 1)])[0]
        return vector

    def place(self, state: int) -> str:
        """A state's cell as messages name it, such as "(2,3)". With no map, it is the state."""
        if isinstance(self.source, Labels):
            return self.source.describe(state)
        row, column, _ = self.position_of(state)
        return f"({row},{column})"

    def outcomes(self, state: int, action: int) -> range:
        """The indexes of what can happen on taking `action` in `state`."""
        pair = as_whole("state", state, most=self.n_states - 1) * self.n_actions
        pair += as_whole("action", action, most=self.n_actions - 1)
        return range(self.first[pair], self.first[pair + 1])

    def pair_of(self, outcomes: int | Ints) -> Ints:
        """The pair that each of a few outcomes comes from, without building all of `pair`."""
        return self.first.searchsorted(np.asarray(outcomes, np.int32), side="right") - 1

    def for_outcomes[Array: NDArray[Any]](self, per_pair: Array) -> Array:
        """For each outcome, its pair's entry."""
        flat: Any = per_pair.ravel()
        spread: Array = flat if self.is_deterministic else flat.repeat(np.diff(self.first))
        return spread

    def expect(self, per_outcome: NDArray[Any]) -> Floats:
        """[S, A] The mean of a quantity that is given for each outcome."""
        means: Floats = self.prob * per_outcome
        if not self.is_deterministic:
            means = np.add.reduceat(means, self.first[:-1])
        return means.reshape(self.n_states, self.n_actions)

    @cached_property
    @once_per_table
    def site(self) -> Ints:
        """[S] The agent's cell, `(map * height + row) * width + column`; with no map, its state."""
        if not self.has_map:
            return locked(np.arange(self.n_states))
        keys = np.arange(self.n_states) if self.space.is_dense else self.keys[:, 0]
        return locked(keys % (len(self.space.grids) * self.n_cells))

    @cached_property
    @once_per_table
    def context(self) -> Ints:
        """[S] States that differ only in the agent's cell share one. It grows with the state."""
        if self.space.is_dense:
            return locked(np.arange(self.n_states) // self.n_cells)
        rest = np.column_stack([self.keys[:, 0] // self.n_cells, self.keys[:, 1:]])
        return locked(np.diff(rest, axis=0, prepend=rest[:1]).any(axis=1).cumsum())

    @cached_property
    @once_per_table
    def pair(self) -> Ints:
        """For each outcome, the pair that it comes from."""
        return locked(self.for_outcomes(np.arange(len(self.first) - 1, dtype=np.int32)))

    @cached_property
    @once_per_table
    def state(self) -> Ints:
        """For each outcome, the state that it comes from."""
        states = np.arange(self.n_states, dtype=np.int32)
        return locked(states.repeat(np.diff(self.first[:: self.n_actions])))

    @cached_property
    def action(self) -> Ints:
        """For each outcome, the action that it comes from."""
        return locked(self.pair % self.n_actions)

    @cached_property
    @once_per_table
    def terminated(self) -> Bools:
        """For each outcome, whether it ends the episode."""
        return locked(self.ending.astype(bool))

    @cached_property
    @once_per_table
    def reachable(self) -> Bools:
        """[S] Some policy gets to act here, from some start."""
        onward = np.where(self.terminated, self.starts[0], self.next_state)
        first = self.first[:: self.n_actions]
        return locked(fewest_steps(first[:-1], first[1:], onward, self.starts) >= 0)

    @cached_property
    @once_per_table
    def possible(self) -> Bools:
        """For each outcome, whether some policy can meet it."""
        return locked(self.for_outcomes(self.available & self.reachable[:, None]))

    @cached_property
    @once_per_table
    def moves_to_goal(self) -> Ints:
        """[S] The fewest moves that can end in success, with luck; -1 where there is no way."""
        success, onward = self.ending == Ending.SUCCESS, ~self.terminated
        if not self.available.all():  # rules run after a masked action too
            allowed = self.available.ravel()[self.pair]
            success, onward = success & allowed, onward & allowed
        backwards = reverse_edges(self.state[onward], self.next_state[onward], self.n_states)
        moves = fewest_steps(*backwards, self.state[success])
        moves[moves >= 0] += 1
        arrivals = self.next_state[success]
        moves[arrivals[self.terminal[arrivals]]] = 0
        return locked(moves)

    @cached_property
    def distance(self) -> Ints:
        """[S] `moves_to_goal`, with the largest distance plus 1 where there is no way."""
        moves = self.moves_to_goal
        return locked(np.where(moves < 0, moves.max(initial=0) + 1, moves))


def copied(part: Any) -> Any:
    """A field of a table or a model, for a copy of it."""
    if isinstance(part, TransitionFunction):
        return part.copy()
    if not isinstance(part, np.ndarray):
        return part
    # Fresh zeros, as of a bonus with no shaping, take no memory.
    return locked(part.copy() if part.any() else np.zeros(part.shape, part.dtype))
