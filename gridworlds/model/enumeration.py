"""A world's table is its transition function, enumerated.

Where a state is a cell and a few flags, all states are numbered. Otherwise a search finds those
that can be reached, and they are numbered in the order of their keys.
"""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from gridworlds.jit import compiled_in_parts, for_plain_python
from gridworlds.model import search
from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.search import FOUND, QUEUED, Found, Rows, StateBatch
from gridworlds.model.table import Table
from gridworlds.model.transition.mechanics import ACTS_HERE, ENDS_HERE, NONE
from gridworlds.spec import Event
from gridworlds.spec.limits import MAX_BRANCHES, MAX_KEY_WORDS, MAX_OUTCOMES, MAX_STATES
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.errors import GridError
from gridworlds.support.progress import Stage, stage

_PLAIN_BATCH, _COMPILED_BATCH = 2**11, 2**16
"""In branches. Ctrl-C comes between batches, and so does the choice to compile."""
_SAMPLE = 32
"""So many of the states that wait are expanded, before a world is refused on an estimate."""
_BRANCHES_PER_OUTCOME = 8
"""Branches that end alike take no room in a table, but they do take time."""
_AMPLE = 2**21
"""A table that nears so many outcomes gets its room early, while there is little to move."""
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class TooLargeError(GridError):
    """The world has no table. Its envs still run."""


def _too_large(count: str, world: TransitionFunction) -> TooLargeError:
    size = world.space.size
    most = f"{size:,}" if size < 10**12 else f"10^{math.ceil(math.log10(size))}"
    return TooLargeError(
        f"this world is too large for a table, which the exact tools need: it has {count}. "
        f"The parts of its state allow up to {most} states. Its envs run with no table"
    )


def _too_many_outcomes(n_outcomes: int, world: TransitionFunction) -> TooLargeError:
    return _too_large(
        f"about {n_outcomes:,} outcomes (states × actions × the places where a move can end) "
        f"or more; the limit is {MAX_OUTCOMES:,}",
        world,
    )


class DeadEndError(GridError):
    """The agent can reach a state where a mask leaves it no action."""


def build_table(world: TransitionFunction, split: range, patience: float = math.inf) -> Table:
    """The table, whose episodes begin on the maps of `split`.

    Raises `TooLargeError` past the limits, or if the search needs over `patience` branches.
    """
    with stage("Enumerating", "states") as progress:
        start_keys, start_probs = _starts(world, split)
        if world.space.is_dense:
            found = _Enumeration(world, progress).of_all(start_keys)
        else:
            # Both splits have the states of all the maps, so that one agent fits both.
            others = range(split.start), range(split.stop, len(world.space.grids))
            sources = np.vstack([start_keys, *(_starts(world, it)[0] for it in others if it)])
            found = _Search(world, progress, patience).of_reached(sources)
    keys, occupancy, starts, rows, n_branches = found

    events, event = _with_further_events(world, rows)
    available = rows.available.reshape(-1, len(world.actions))
    dead_ends: Any = np.zeros(len(available), bool) if available.all() else ~available.any(axis=1)
    available[dead_ends] = True
    table = Table(
        source=world,
        n_branches=n_branches,
        keys=locked(keys),
        actions=world.actions,
        events=events,
        first=locked(np.concatenate([[0], rows.end], dtype=np.int32)),
        prob=locked(rows.prob),
        next_state=locked(rows.next_state),
        event=locked(event),
        ending=locked(rows.ending),
        starts=locked(starts[: len(start_keys)].astype(np.int32)),
        start_weights=locked(start_probs),
        active=locked(occupancy == ACTS_HERE),
        terminal=locked(occupancy == ENDS_HERE),
        available=locked(available),
        goal_cells=locked(world.goal_cells.reshape(-1, world.space.width)),
        has_goal=world.has_goal,
    )
    _refuse_reachable(dead_ends, table)
    return table


def _starts(world: TransitionFunction, maps: range) -> tuple[Ints, Floats]:
    """The keys of the states where an episode may begin on these maps, and their weights."""
    work, most = world.workspace(is_sampled=False), world.most_ways_to_begin(maps)
    is_compiled = world.is_worth_compiling(search.list_starts, min(most, MAX_BRANCHES))
    found, n_branches, are_more = [], 0, True
    while are_more:
        if not world.space.is_dense and n_branches > MAX_BRANCHES:
            raise _too_large(f"more than {n_branches:,} ways to begin", world)
        size = min(most, _COMPILED_BATCH)
        keys, probs = np.zeros((size, world.space.n_words), np.int64), np.empty(size)
        arguments = work, maps.start, len(maps), keys, probs
        count, are_more = world.run(search.list_starts, *arguments, is_compiled=is_compiled)
        kept = np.flatnonzero(probs[:count])
        found.append((keys[kept], probs[kept]))
        n_branches += count

    keys, probs = map(np.concatenate, zip(*found, strict=True))
    if not len(keys):
        raise GridError("no episode can begin: `start_if` is never true, or objects lack room")
    order = np.lexsort(keys.T)
    firsts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
    probs = np.add.reduceat(probs[order], firsts)
    is_even = probs.max() - probs.min() <= 1e-12 * probs.max()
    return keys[order[firsts]], np.ones(len(probs)) if is_even else probs / probs.max()


class _Enumerated(NamedTuple):
    keys: Ints
    occupancy: Ints
    starts: Ints
    rows: Rows
    n_branches: int


class _Enumeration:
    """Writes the rows of one state after another, in a world where a key is its state's number."""

    def __init__(self, world: TransitionFunction, progress: Stage) -> None:
        self._world, self._progress, self._n_actions = world, progress, len(world.actions)
        self._work = world.workspace(is_sampled=False)
        self._is_compiled, self._batch_size = False, _PLAIN_BATCH
        self._most_branches = MAX_BRANCHES + 16 * len(world.mechanics.choices)  # for falls
        kinds = np.int32, bool, float, np.int32, np.uint16, np.uint8, np.int64
        self._rows = Rows._make(np.empty(0, kind) for kind in kinds)
        self._n_expanded = self._n_branches = self._n_outcomes = self._n_sampled_from = 0
        self._occupancy = np.empty(0, np.uint8)
        self._latest = np.empty(0, np.int32)

    def of_all(self, start_keys: Ints) -> _Enumerated:
        n_states, n_outcomes = self._world.space.size, self._dense_outcomes()
        self._occupancy, self._latest = np.empty(n_states, np.uint8), np.zeros(n_states, np.int32)
        self._room_for(n_states, n_outcomes + _COMPILED_BATCH)
        self._foresee(0, n_outcomes)
        states = np.arange(n_states, dtype=np.int32)
        while self._n_expanded < n_states:
            self._add_rows(states[self._n_expanded :])
        no_keys, rows = np.zeros((0, 1), np.int64), self._written()
        if self._n_outcomes < _COMPILED_BATCH:  # or it would keep the room for a whole batch
            rows = Rows._make(map(np.copy, rows))
        return _Enumerated(no_keys, self._occupancy, start_keys[:, 0], rows, 0)

    def _dense_outcomes(self) -> int:
        """About how many outcomes there are. A fall has one for each start."""
        mechanics, space = self._world.mechanics, self._world.space
        n_moves = int(np.diff(mechanics.first_move).max(initial=1))
        fans = [it.end - it.begin for it in mechanics.effects]
        cases = [tile.first_case * 5 for tile in mechanics.tiles]
        falls = np.maximum.reduceat(fans, cases) @ np.bincount(mechanics.tile_at)
        n_outcomes = max(space.size * self._n_actions * n_moves, int(falls) << space.n_flags)
        if n_outcomes > MAX_OUTCOMES:
            raise _too_many_outcomes(n_outcomes, self._world)
        return n_outcomes

    def _keys_of(self, states: Ints) -> Ints:
        return states[:, None].astype(np.int64)

    def _number(self, keys: Ints, endings: Ints, numbers: Ints) -> None:
        numbers[:] = keys[:, 0]

    def _add_rows(self, waiting: Ints) -> None:
        """Write the rows of the first few of these states."""
        rows, n_branches = self._expand(waiting)
        np.add(rows.end, self._n_outcomes, out=rows.end)
        n_states = len(rows.end) // self._n_actions
        self._n_expanded += n_states
        self._progress(self._n_expanded)
        self._n_branches += n_branches
        self._n_outcomes += len(rows.prob)
        self._foresee(n_branches, (len(waiting) - n_states) * self._n_actions)
        self._refuse_too_many_outcomes(waiting[n_states:])

    def _expand(self, states: Ints) -> tuple[Rows, int]:
        """The rows of as many of these states as fit in a batch, and how many branches they had."""
        world, size = self._world, self._batch_size
        each = self._n_branches // self._n_expanded if self._n_expanded else self._n_actions
        states = states[: size // each + 1]
        batch = StateBatch(
            is_dense=world.space.is_dense,
            keys=self._keys_of(states),
            occupancy=self._occupancy[states],
            next_keys=np.empty((size, world.space.n_words), np.int64),
            origin=np.empty(len(world.space.slots), np.int64),
        )
        rows = self._room_for(len(states), size)
        arguments = self._work, batch, rows
        n_states = world.run(search.follow_states, *arguments, is_compiled=self._is_compiled)
        if not n_states:
            self._refuse_too_many_branches(batch.keys[0], size)
            self._batch_size *= 2
            self._foresee(size, 2 * size)
            return self._expand(states)

        self._occupancy[states[:n_states]] = batch.occupancy[:n_states]
        rows = _first_rows(rows, n_states * self._n_actions)
        n_branches = len(rows.prob)
        self._number(batch.next_keys[:n_branches], rows.ending, rows.next_state)
        if n_branches > len(rows.end):
            self._run(search.merge_branches, rows, self._latest)
        return _first_rows(rows, len(rows.end)), n_branches

    def _refuse_too_many_branches(self, key: Ints, n_known: int = 0) -> None:
        """Refuse a state whose branches are too many, if `n_known` or a sample shows it."""
        world, most = self._world, self._most_branches
        if n_known > most or world.surely_has_more_branches(world.space.unpack(key[None])[0], most):
            raise _too_large(f"a state with over {max(most, n_known):,} outcomes", world)

    def _refuse_too_many_outcomes(self, waiting: Ints) -> None:
        """Refuse early, if a sample of the states that wait shows that they are far too many.

        One is taken where the table looks large, and again whenever a quarter more are waiting.
        """
        size = max(self._n_outcomes, self._n_branches // _BRANCHES_PER_OUTCOME)
        if size > MAX_OUTCOMES:
            raise _too_many_outcomes(size, self._world)
        is_large = 8 * size * len(waiting) > MAX_OUTCOMES * self._n_expanded
        if not is_large or 4 * len(waiting) <= 5 * self._n_sampled_from:
            return
        self._n_sampled_from = len(waiting)
        sizes: list[int] = []
        for state in waiting[:: -(-len(waiting) // _SAMPLE), None]:
            rows, n_branches = self._expand(state)
            sizes.append(max(len(rows.prob), n_branches // _BRANCHES_PER_OUTCOME))
            self._foresee(n_branches, n_branches * (_SAMPLE - len(sizes)))
        # By the median, so that one odd state cannot decide.
        if (estimate := int(np.median(sizes) * len(waiting))) > 2 * MAX_OUTCOMES:
            raise _too_many_outcomes(size + estimate, self._world)

    def _foresee(self, n_followed: int, n_to_come: int) -> None:
        """Choose between plain Python and the compiler, given these numbers of branches."""
        if not self._is_compiled:
            self._is_compiled = self._world.is_worth_compiling(
                search.follow_states, n_followed, n_to_come
            )
            self._batch_size = max(self._batch_size, _COMPILED_BATCH * self._is_compiled)

    def _run(self, kernel: Callable[..., None], *arguments: Any) -> None:
        if self._is_compiled:
            compiled_in_parts(kernel)(*arguments)
        else:
            kernel(*map(for_plain_python, arguments))

    def _room_for(self, n_states: int, n_outcomes: int) -> Rows:
        """So many blank rows, after those that are written."""
        pairs = self._n_expanded * self._n_actions, n_states * self._n_actions
        outcomes = self._n_outcomes, n_outcomes
        spans = [pairs] * 2 + [outcomes] * 4 + [outcomes if self._world.further_events else (0, 0)]
        arrays = [_with_room(it, *span) for it, span in zip(self._rows, spans, strict=True)]
        self._rows = Rows._make(arrays)
        return Rows._make(it[a : a + n] for it, (a, n) in zip(arrays, spans, strict=True))

    def _written(self) -> Rows:
        return _first_rows(self._rows, self._n_expanded * self._n_actions)


class _Search(_Enumeration):
    """Finds the states as it writes their rows, and numbers them in order of key at the end."""

    def __init__(self, world: TransitionFunction, progress: Stage, patience: float) -> None:
        super().__init__(world, progress)
        self._patience, self._most_branches = patience, int(min(patience, self._most_branches))
        self._most = min(MAX_STATES, MAX_KEY_WORDS // world.space.n_words)
        none = np.empty(0, np.int32)
        keys = np.empty((0, world.space.n_words), np.int64)
        self._found = Found(keys, self._occupancy, none, none, np.zeros(2, np.int64))

    def of_reached(self, start_keys: Ints) -> _Enumerated:
        n_starts, counts = len(start_keys), self._found.counts
        self._refuse_too_many_branches(start_keys[0])
        self._foresee(0, n_starts * self._n_actions)
        starts = np.empty(n_starts, np.int32)
        self._number(start_keys, np.zeros(n_starts, np.uint8), starts)
        while self._n_expanded < counts[QUEUED]:
            self._add_rows(self._found.queue[self._n_expanded : counts[QUEUED]])
            n_waiting = counts[QUEUED] - self._n_expanded
            if self._n_branches + n_waiting * self._n_actions > self._patience:
                raise _too_large(f"at least {counts[FOUND]:,} reachable states", self._world)

        n_states, n_branches = counts[FOUND], self._n_branches
        keys, occupancy, queue = self._found.keys, self._occupancy, self._found.queue[:n_states]
        queue[counts[QUEUED] :] = np.flatnonzero(occupancy[:n_states] != ACTS_HERE)  # they absorb
        while self._n_expanded < n_states:
            self._add_rows(queue[self._n_expanded :])

        keys = keys.take(queue, axis=0)
        del self._found  # what follows can use the memory of its hash table
        order = np.lexsort(keys.T) if keys.shape[1] > 1 else keys[:, 0].argsort()
        states, numbers = queue[order], np.empty(n_states, np.int32)
        numbers[states] = np.arange(n_states, dtype=np.int32)
        rows = self._in_order(order, numbers)
        keys = keys.take(order, axis=0)
        return _Enumerated(keys, occupancy[states], numbers[starts], rows, n_branches)

    def _keys_of(self, states: Ints) -> Ints:
        return self._found.keys.take(states, axis=0)

    def _number(self, keys: Ints, endings: Ints, numbers: Ints) -> None:
        counts = self._found.counts
        if counts[FOUND] + len(keys) > len(self._found.keys):
            self._grow(int(counts[FOUND]) + len(keys))
        homes = _homes(keys, len(self._found.buckets))
        self._run(search.number_states, self._found, keys, homes, endings, numbers)
        if counts[FOUND] > self._most:
            raise _too_large(f"more than {self._most:,} reachable states", self._world)

    def _grow(self, n_states: int) -> None:
        """Make room for so many states, and enter the known ones in a larger hash table."""
        old, n_found = self._found, int(self._found.counts[FOUND])
        # The last move would be of the most states, so it is made early.
        is_last = 16 * n_states > self._most
        capacity = max(self._most + 2 * _COMPILED_BATCH, n_states) if is_last else 4 * n_states
        self._occupancy = np.full(capacity, ENDS_HERE, np.uint8)
        self._latest = np.zeros(capacity, np.int32)
        self._found = Found(
            keys=np.empty((capacity, old.keys.shape[1]), np.int64),
            occupancy=self._occupancy,
            buckets=np.full(1 << (3 * capacity // 2).bit_length(), NONE, np.int32),
            queue=np.empty(capacity, np.int32),
            counts=old.counts,
        )
        self._occupancy[:n_found] = old.occupancy[:n_found]
        self._found.queue[:n_found] = old.queue[:n_found]
        old.counts[FOUND] = 0
        self._number(old.keys[:n_found], np.ones(n_found, np.uint8), np.empty(n_found, np.int32))

    def _in_order(self, order: Ints, numbers: Ints) -> Rows:
        """The rows of the states that were expanded at these turns, under their new numbers."""
        outcomes: list[Any]
        end, available, *outcomes = self._written()
        del self._rows

        def by_state(array: Any) -> Any:
            return array.reshape(-1, self._n_actions).take(order, axis=0).ravel()

        pick: Callable[[Any], Any] = by_state  # if each pair has one outcome
        if len(outcomes[0]) > len(end):
            sizes = by_state(np.diff(end, prepend=np.int32(0)))
            old_end, end = by_state(end), sizes.cumsum(dtype=np.int32)
            pick = itemgetter(np.repeat(old_end - end, sizes) + np.arange(end[-1], dtype=np.int32))
        for n, array in enumerate(outcomes):  # one at a time, to save memory
            outcomes[n] = pick(array) if len(array) else array
        rows = Rows(end, by_state(available), *outcomes)
        return rows._replace(next_state=numbers[rows.next_state].astype(np.int32, copy=False))


def _homes(keys: Ints, n_buckets: int) -> Ints:
    """A hash of each key, below `n_buckets`."""
    mixed = np.zeros(len(keys), np.uint64)
    for word in keys.view(np.uint64).T:
        mixed ^= word
        mixed *= _GOLDEN
        mixed ^= mixed >> np.uint64(32)
    mixed *= _GOLDEN
    mixed >>= np.uint64(65 - n_buckets.bit_length())
    return mixed.view(np.int64)


def _with_room(array: Any, n_kept: int, n_more: int) -> Any:
    """`array`, or a longer one that begins like it. Room that is never written takes no memory."""
    if n_kept + n_more <= len(array):
        return array
    hoped = 8 * (max(n_kept, _AMPLE) if 16 * n_kept > _AMPLE else n_kept)
    longer = np.empty(max(min(hoped, MAX_OUTCOMES), n_kept + n_kept // 8) + n_more, array.dtype)
    longer[:n_kept] = array[:n_kept]
    return longer


def _first_rows(rows: Rows, n_pairs: int) -> Rows:
    outcomes: list[Any]
    end, available, *outcomes = rows
    return Rows(end[:n_pairs], available[:n_pairs], *(it[: end[n_pairs - 1]] for it in outcomes))


def _with_further_events(world: TransitionFunction, rows: Rows) -> tuple[tuple[Event, ...], Any]:
    """The events and each outcome's, with one more for each set that is raised together."""
    events, event = list(world.events), rows.event
    if len(raising := np.flatnonzero(rows.also)):
        bit_sets, which = np.unique(rows.also[raising], return_inverse=True)
        pairs, which = np.unique(which << 16 | event[raising], return_inverse=True)
        if len(events) + len(pairs) > 2**16:
            raise _too_large(f"{len(pairs):,} sets of events that are raised together", world)
        event[raising] = len(events) + which
        events += [world.event_of(it & 0xFFFF, int(bit_sets[it >> 16])) for it in pairs.tolist()]
    return tuple(events), event


def _refuse_reachable(dead_ends: Bools, table: Table) -> None:
    if dead_ends.any() and (trapped := np.flatnonzero(dead_ends & table.reachable)).size:
        row, column, _ = table.position_of(trapped[0])
        raise DeadEndError(
            f"with `blocked: mask`, the agent can reach row {row}, column {column}, where every "
            "action is blocked; open a way out, add the action `stay`, or use `blocked: stay`"
        )
