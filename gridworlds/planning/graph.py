"""What can and what must happen, whatever the rewards: questions about the MDP as a graph.

`allowed[S, A]` picks out the actions that may be taken, and defaults to every available one.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworlds.jit import run, run_in_parallel
from gridworlds.model.graph import fewest_steps
from gridworlds.model.table import Table, once_per_table
from gridworlds.support.arrays import Bools, Floats, Ints, index, locked
from gridworlds.support.errors import GridError


class OutcomeArrays(NamedTuple):
    """The arrays of a table that compiled loops read. All must be read-only, as a table's are."""

    first: Ints
    prob: Floats
    next_state: Ints
    terminated: Bools

    @classmethod
    def of(cls, table: Table) -> "OutcomeArrays":
        # Unsigned indexes spare compiled code the check for a negative one.
        first, next_state = table.first.view(np.uint32), table.next_state.view(np.uint32)
        return cls(first, table.prob, next_state, table.terminated)

    @classmethod
    def under(cls, table: Table, action_probs: Floats) -> "OutcomeArrays":
        """One row for each state: what can happen there under the policy `action_probs[S, A]`."""
        outcomes = cls.of(table)
        first = locked(outcomes.first[:: table.n_actions].copy())
        prob = locked(action_probs.ravel().take(table.pair) * table.prob)
        return outcomes._replace(first=first, prob=prob)


class EndComponents(NamedTuple):
    """The largest sets of states in which some policy can stay for ever, visiting them all."""

    label: Ints
    """[S] Which component a state is in, or -1."""
    inside: Bools
    """[S, A] The action is sure to stay in its component."""


def row_max[Array: NDArray[Any]](array: Array) -> Array:
    """[S] The largest entry of each row, far quicker than `max(axis=1)` on rows this short."""
    largest: Array = functools.reduce(np.maximum, array.T)
    return largest


def active_pairs(table: Table, allowed: Bools | None = None) -> Bools:
    """`allowed`, less the states where nobody acts."""
    allowed = table.available if allowed is None else np.ascontiguousarray(allowed, dtype=bool)
    if allowed.shape != table.available.shape:
        raise GridError(f"allowed must have shape {table.available.shape}, not {allowed.shape}")
    return allowed & pairs_of(table, table.active)


def flat[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """A read-only view as one row. A kernel that is always given these is compiled only once."""
    view = array.ravel().view()
    view.flags.writeable = False
    return view


def pairs_of(table: Table, states: Bools) -> Bools:
    """[S, A] The actions of these states."""
    return states.repeat(table.n_actions).reshape(table.available.shape)


def pairs_with(table: Table, outcomes: Bools) -> Bools:
    """[S, A] The action has one of these outcomes."""
    if table.is_deterministic:
        return outcomes.reshape(table.available.shape).copy()
    marked = np.empty(table.available.shape, dtype=bool)
    arrays = OutcomeArrays.of(table).first, flat(outcomes), marked.ravel()
    run_in_parallel(_mark_pairs, marked.size, *arrays, edges=len(outcomes))
    return marked


def _mark_pairs(begin: int, end: int, first: Ints, outcomes: Bools, marked: Bools) -> None:
    outcome = first[begin]
    for pair in range(begin, end):
        while outcome < first[pair + 1] and not outcomes[outcome]:
            outcome += 1
        marked[pair], outcome = outcome < first[pair + 1], first[pair + 1]


def entering(table: Table, states: Bools) -> Bools:
    """The outcomes after which the episode goes on, in one of these states."""
    return states[table.next_state] & ~table.terminated


class Search(NamedTuple):
    """What a search backwards from some targets has found."""

    moves: Ints
    """[S] The fewest moves that may end at a target; -1 if never."""
    order: Ints
    """The states from which there is a way, nearest first."""
    others: Bools
    """[S, A] The allowed actions that lead neither to a target, nor on to one of those states."""


def search_back(table: Table, allowed: Bools, last_pairs: Bools, needed: Ints | int = 1) -> Search:
    """Search from the actions `last_pairs[S, A]`, which may end at a target.

    A state is found once `needed[S]` of its `allowed` actions may lead to a target or to a state
    that is found. With 1 the agent seeks the targets, and with all of them it avoids them.
    """
    moves, order = np.full(table.n_states, -1, np.int32), np.empty(table.n_states, np.uint32)
    sources, others = np.flatnonzero(allowed & last_pairs).astype(np.uint32), allowed.copy()
    if not len(sources):
        return Search(moves, order[:0], others)
    waiting = np.full(table.n_states, needed, np.int32)
    arrays = *_predecessors(table), sources, waiting, others.ravel(), moves, order
    return Search(moves, order[: run(_search_back, *arrays, edges=len(table.prob))], others)


def _search_back(
    first: Ints,
    pairs: Ints,
    sources: Ints,
    waiting: Ints,
    others: Bools,
    moves: Ints,
    order: Ints,
) -> int:
    n_actions = len(others) // len(moves)

    def visit(pair: int, distance: int, found: int) -> int:
        if others[pair]:
            others[pair], state = False, pair // n_actions
            waiting[state] -= 1
            if waiting[state] == 0:
                moves[state], order[found] = distance, state
                return found + 1
        return found

    done = found = 0
    for pair in sources:
        found = visit(pair, 1, found)
    while done < found:
        state = order[done]
        done += 1
        for edge in range(first[state], first[state + 1]):
            found = visit(pairs[edge], moves[state] + 1, found)
    return found


@once_per_table
def _predecessors(table: Table) -> tuple[Ints, Ints]:
    """The pairs that may move to state s from elsewhere are `pairs[first[s] : first[s + 1]]`."""
    first, pairs = np.zeros(table.n_states + 2, np.uint32), np.empty(len(table.prob), np.uint32)
    run(_sort_by_next_state, OutcomeArrays.of(table), first, pairs, edges=len(pairs))
    return locked(first), locked(pairs)


def _sort_by_next_state(outcomes: OutcomeArrays, first: Ints, pairs: Ints) -> None:
    """A counting sort, which is many times faster here than NumPy's `argsort`."""
    bounds, _, next_state, terminated = outcomes
    n_states = len(first) - 2
    n_actions = (len(bounds) - 1) // n_states
    for state in range(n_states):
        for outcome in range(bounds[state * n_actions], bounds[(state + 1) * n_actions]):
            if next_state[outcome] != state and not terminated[outcome]:
                first[next_state[outcome] + 2] += 1
    for state in range(n_states):
        first[state + 2] += first[state + 1]
    for state in range(n_states):
        for pair in range(state * n_actions, (state + 1) * n_actions):
            for outcome in range(bounds[pair], bounds[pair + 1]):
                if next_state[outcome] != state and not terminated[outcome]:
                    pairs[first[next_state[outcome] + 1]] = pair
                    first[next_state[outcome] + 1] += 1


def count_actions(pairs: Bools) -> Ints:
    """[S] How many of `pairs[S, A]` each state has."""
    counts: Ints = functools.reduce(np.add, pairs.T, np.zeros(len(pairs), np.int32))
    return counts


def moves_until(table: Table, allowed: Bools, targets: Bools, *, forced: bool = False) -> Ints:
    """[S] The fewest moves that may end in one of the outcomes `targets`; -1 if never.

    With `forced`, the agent does all it can to avoid them.
    """
    needed = count_actions(allowed) if forced else 1
    return search_back(table, allowed, pairs_with(table, targets), needed).moves


def can_reach(table: Table, allowed: Bools, states: Bools) -> Bools:
    """[S] The agent is in one of these states, or may get there."""
    return states | (moves_until(table, allowed, entering(table, states)) >= 0)


def shortest_paths(table: Table, allowed: Bools, targets: Bools) -> tuple[Ints, Ints]:
    """A policy whose every move may get nearer the outcomes `targets`, and `moves_until` them.

    Where there is no way, it takes the first allowed action.
    """
    policy, search = paths_to(table, allowed, targets)
    return policy, search.moves


def paths_to(table: Table, allowed: Bools, targets: Bools) -> tuple[Ints, Search]:
    """`shortest_paths`, with all that the search has found."""
    search = search_back(table, allowed, pairs_with(table, targets))
    policy, moves = np.empty(table.n_states, np.intp), search.moves
    choices = OutcomeArrays.of(table), flat(allowed), flat(table.available)
    arrays = *choices, flat(targets), moves, int(moves.max()) + 1, policy
    run_in_parallel(_step_nearer, len(policy), *arrays, edges=len(targets))
    return policy, search


def best_outcomes(table: Table, reward: Floats, allowed: Bools) -> Bools:
    """The outcomes from which value most likely spreads: the best endings, or the best moves.

    Sweeps go outwards from these, so that one sweep carries value a long way.
    """
    possible = table.for_outcomes(allowed)
    if (endings := possible & table.terminated).any():
        possible = endings
    best: Bools = possible & (reward == reward[possible].max(initial=-np.inf))
    return best


def _step_nearer(
    begin: int,
    end: int,
    outcomes: OutcomeArrays,
    allowed: Bools,
    available: Bools,
    targets: Bools,
    moves: Ints,
    far: int,
    policy: Ints,
) -> None:
    """Among the actions that may get nearer, pick the one that gets nearest on average."""
    first, prob, next_state, terminated = outcomes
    n_actions = len(allowed) // len(moves)
    for state in range(index(begin), end):
        least, policy[state] = np.inf, -1
        for action in range(n_actions):
            pair = index(state * n_actions + action)
            if policy[state] < 0 and available[pair]:
                policy[state] = action
            if not allowed[pair]:
                continue
            if moves[state] < 0:
                policy[state] = action
                break
            mean, nearer = 0.0, False
            for outcome in range(first[pair], first[pair + 1]):
                left = moves[next_state[outcome]]
                if targets[outcome]:
                    left = 0
                elif terminated[outcome] or left < 0:
                    left = far
                mean += prob[outcome] * left
                nearer |= left < moves[state]
            # Stochastic ties go each way in turn, or the agent would drift along a wall.
            if state % 2 and first[pair + 1] - first[pair] > 1:
                mean -= 1e-9 * action
            if nearer and mean < least:
                least, policy[state] = mean, action
                if mean == moves[state] - 1:  # none can do better
                    break


def policy_towards(table: Table, targets: Bools, allowed: Bools | None = None) -> Ints:
    """[S] A policy whose every move may get nearer the states `targets`, where any can."""
    return shortest_paths(table, active_pairs(table, allowed), entering(table, targets))[0]


def avoiding(table: Table, allowed: Bools, outcomes: Bools) -> Bools:
    """[S, A] The actions after which the agent can be sure never to meet these outcomes."""
    return search_back(table, allowed, pairs_with(table, outcomes), count_actions(allowed)).others


def finishing_actions(table: Table, allowed: Bools, stops: Bools | None = None) -> Bools:
    """[S, A] The actions after which the agent can, almost surely, finish or get to `stops`."""
    if stops is None:
        stops = np.zeros(table.n_states, dtype=bool)
    targets = table.terminated | entering(table, stops) if stops.any() else table.terminated
    last_pairs = pairs_with(table, targets)
    while True:
        search = search_back(table, allowed, last_pairs)
        is_lost = (search.moves < 0) & table.active & ~stops
        if not is_lost.any():
            return allowed
        risky = allowed & pairs_with(table, entering(table, is_lost))
        if table.is_deterministic or not risky.any():  # then no other state is lost
            return allowed & ~risky
        allowed = search_back(table, allowed, risky, count_actions(allowed) + stops).others


def can_finish(table: Table, allowed: Bools | None = None) -> Bools:
    """[S] Some policy terminates with probability 1."""
    return row_max(finishing_actions(table, active_pairs(table, allowed))) | ~table.active


def must_finish(table: Table, allowed: Bools | None = None) -> Bools:
    """[S] Every policy terminates with probability 1."""
    allowed = active_pairs(table, allowed)
    endless = row_max(avoiding(table, allowed, table.terminated))
    return ~can_reach(table, allowed, endless)


def reached(table: Table, allowed: Bools | None = None, sources: Ints | None = None) -> Bools:
    """[S] The states where the agent may act, from `sources` (by default, the starts)."""
    return moves_from(table, active_pairs(table, allowed), sources) >= 0


def moves_from(table: Table, allowed: Bools, sources: Ints | None = None) -> Ints:
    """[S] The fewest moves from `sources` (by default, the starts) to each state; -1 if never."""
    goes_on = table.for_outcomes(allowed) & ~table.terminated
    onward = np.where(goes_on, table.next_state, table.state)
    first = table.first[:: table.n_actions]
    sources = table.starts if sources is None else np.asarray(sources)
    return fewest_steps(first[:-1], first[1:], onward, sources, run=run)


def end_components(table: Table, allowed: Bools | None = None) -> EndComponents:
    """The maximal end components: drop each action that may leave its part, until none does."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    inside, leaves = active_pairs(table, allowed), table.terminated
    label = np.full(table.n_states, -1)
    while (inside := avoiding(table, inside, leaves)).any():
        kept = table.for_outcomes(inside)
        ends = table.state[kept], table.next_state[kept]
        graph = csr_array((table.prob[kept], ends), shape=(table.n_states, table.n_states))
        label = connected_components(graph, connection="strong")[1]
        leaves = kept & (label[table.state] != label[table.next_state])
        if not leaves.any():
            break
    return EndComponents(np.where(row_max(inside), label, -1), inside)
