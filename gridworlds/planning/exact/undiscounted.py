"""The optimal values at γ = 1, and the error for a value that is not finite.

Undiscounted, a loop can gain for ever, lose for ever, have no reward, or oscillate: its sum goes up
and down and never converges. Only a loop with no reward has a finite value, 0. So the agent may
*stop* in such a loop, and the states that other loops make infinite are set aside. What remains is
a stochastic shortest path problem, in which it is best to finish or stop.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gridworlds.model.naming import describe_position, describe_start
from gridworlds.model.policies import as_action_probs
from gridworlds.model.table import Table
from gridworlds.planning import graph
from gridworlds.planning.exact.chain import Chain, policy_reward
from gridworlds.planning.exact.iteration import Best, Method, iterate
from gridworlds.planning.exact.precision import SETTLED, TIE, Expectation, bellman_backup
from gridworlds.planning.exact.problem import Problem
from gridworlds.planning.graph import end_components, entering, pairs_of, row_max, shortest_paths
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.errors import GridError


class OptimalValues(NamedTuple):
    """The optimal values, and what it takes to earn them."""

    totals: Expectation
    policy: Ints
    """[S] Where the value is not finite, it leads into a loop that is the cause."""
    zero_reward_loops: Bools
    """[S, A] At γ = 1, the moves of the loops that have no reward and are optimal."""
    is_shortest: bool
    """The world is deterministic, and the policy takes the shortest paths to the best endings."""


def undiscounted(
    table: Table,
    reward: Floats,
    immediate: Expectation,
    allowed: Bools,
    may_stay: Bools,
    method: Method,
) -> OptimalValues:
    """Solve at γ = 1. `reward` is for each outcome, and `immediate` is its expectation."""
    endless = allowed & ~graph.pairs_with(table, table.terminated)
    staying = pairs_of(table, may_stay)
    free = endless & (immediate.size == 0) & staying
    if immediate.mean.min() >= 0 and free.any() and may_stay[table.active].all():
        # With nothing to lose, staying is no good while a reward may yet be had.
        free &= pairs_of(table, graph.search_back(table, allowed, immediate.mean > 0).moves < 0)
    unrewarded = _loops_among(table, free)
    if (endless & (immediate.mean > 0)).any():
        loops = end_components(table, endless)
        gaining, lap_policy, oscillating = _loops_with_reward(table, immediate, loops)
        oscillating = _loops_among(table, oscillating & staying)
    else:
        gaining, oscillating = np.zeros_like(may_stay), np.zeros_like(allowed)
    may_gain = graph.can_reach(table, allowed, gaining) if gaining.any() else gaining
    bounded = allowed & ~pairs_of(table, may_gain) if gaining.any() else allowed

    finish_or_stop = partial(_finish_or_stop, table, reward, immediate, bounded, method)
    may_stop = row_max(unrewarded) & ~may_gain
    (values, sizes), policy, _, shortfall = finish_or_stop(may_stop)
    stays = may_stop & (values <= TIE * sizes)
    zero_reward_loops = unrewarded & pairs_of(table, stays)
    policy[stays] = unrewarded[stays].argmax(axis=1)

    if oscillating.any():
        # If leaving an oscillating loop at the right moment would be better, nothing is best.
        may_leave = (may_stop | row_max(oscillating)) & ~may_gain
        (upper, size), route, *_ = finish_or_stop(may_leave)
        undefined = upper - TIE * size > values
        oscillate, _ = shortest_paths(table, oscillating, (immediate.size > 0).ravel()[table.pair])
        route = np.where(row_max(oscillating), oscillate, route % table.n_actions)
        values[undefined], policy[undefined] = np.nan, route[undefined]

    if gaining.any():
        safe = graph.finishing_actions(table, allowed, gaining | row_max(unrewarded))
        route, moves = shortest_paths(table, safe, entering(table, gaining))
        sure = gaining | (moves >= 0)
        route = np.where(sure, route, graph.policy_towards(table, gaining, allowed))
        values[may_gain] = np.where(sure, np.inf, np.nan)[may_gain]
        policy[may_gain] = np.where(gaining, lap_policy, route)[may_gain]
    return OptimalValues(
        Expectation(values, sizes), policy, zero_reward_loops, shortfall is not None
    )


def _loops_among(table: Table, pairs: Bools) -> Bools:
    return end_components(table, pairs).inside if pairs.any() else pairs


def _finish_or_stop(
    table: Table,
    reward: Floats,
    immediate: Expectation,
    allowed: Bools,
    method: Method,
    may_stop: Bools,
) -> Best:
    """The best among the policies that are sure to finish or stop; -inf where there are none."""
    safe = graph.finishing_actions(table, allowed, may_stop)
    is_safe = row_max(safe)
    best_endings = graph.best_outcomes(table, reward, safe) & table.terminated
    policy, search = graph.paths_to(table, safe, best_endings)
    if (has_no_route := is_safe & ~may_stop & (search.moves < 0)).any():
        route, _ = shortest_paths(table, safe, table.terminated | entering(table, may_stop))
        policy[has_no_route] = route[has_no_route]
    policy[may_stop] = table.n_actions
    moves = reward[table.for_outcomes(safe) & ~table.terminated]
    least_cost = -float(moves.max()) if len(moves) else 0.0
    problem = Problem(table, immediate, 1.0, safe, search, policy, may_stop, least_cost)
    best = iterate(problem, method)
    if (never_ends := row_max(allowed) & ~is_safe & ~may_stop).any():
        best.totals.mean[never_ends] = -np.inf
        best.policy[never_ends] = allowed.argmax(axis=1)[never_ends]
    return best


def _loops_with_reward(
    table: Table, immediate: Expectation, loops: graph.EndComponents
) -> tuple[Bools, Ints, Bools]:
    """The states [S] that can gain for ever, a policy that does, and oscillating moves [S, A].

    Let the agent stop wherever it likes. If it then prefers a loop, that loop gains. If none
    does, the loops with a mean reward of 0 are those made of its best moves.
    """
    gaining, policy = np.zeros(table.n_states, dtype=bool), np.zeros(table.n_states, dtype=np.intp)
    label, inside = loops
    if not (inside & (immediate.mean > 0)).any():
        return gaining, policy, np.zeros_like(inside)
    stop_at_once = np.full(table.n_states, table.n_actions)
    while True:
        search = graph.search_back(table, inside, immediate.mean > 0)
        iteration = iterate(
            Problem(table, immediate, 1.0, inside, search, stop_at_once, row_max(inside))
        )
        if not (found := iteration.gaining).any():
            break
        taken = inside & (iteration.policy[:, None] == np.arange(table.n_actions))
        loop = end_components(table, taken).label
        laps = np.isin(loop, loop[found])
        gaining |= laps
        policy[laps] = iteration.policy[laps]
        inside = inside & ~np.isin(label, label[found])[:, None]

    values, sizes = iteration.totals
    loss = values[:, None] - bellman_backup(table, immediate.mean, values, 1.0)
    scale = sizes[:, None] + bellman_backup(table, immediate.size, sizes, 1.0)
    label, even = end_components(table, inside & (loss <= TIE * scale))
    oscillates = np.isin(label, label[row_max(even & (immediate.size > 0))])
    return gaining, policy, even & oscillates[:, None]


SHOWN = 8
"""The most moves of a loop that a message lists."""


class Loop(NamedTuple):
    """States that a policy goes round for ever, in walking order, and its action in each."""

    states: tuple[int, ...]
    actions: tuple[int, ...]


def find_loops(table: Table, policy: Ints, sources: Ints | None = None) -> list[Loop]:
    """The loops that `policy[S]` may fall into from `sources` (or the starts), nearest first."""
    taken = graph.active_pairs(table, as_action_probs(table, policy) > 0)
    distance = graph.moves_from(table, taken, sources)
    label = end_components(table, taken & (distance >= 0)[:, None]).label
    looping = np.flatnonzero(label >= 0)
    looping = looping[np.argsort(distance[looping], kind="stable")]
    entries = looping[np.unique(label[looping], return_index=True)[1]]
    place = graph.moves_from(table, taken, entries)
    loops: dict[int, list[int]] = {label[entry]: [] for entry in looping}
    for state in looping[np.argsort(place[looping], kind="stable")].tolist():
        loops[label[state]].append(state)
    actions = taken.argmax(axis=1)
    return [Loop(tuple(states), tuple(actions[states].tolist())) for states in loops.values()]


class UnboundedError(GridError):
    """At γ = 1, the value of the start `state` is infinite or undefined.

    `policy` leads from there into `loop`, whose mean reward is `gain` a move.
    """

    def __init__(
        self, table: Table, state: int, value: float, policy: Ints, loop: Loop, gain: float
    ) -> None:
        self.state, self.value, self.policy, self.loop, self.gain = state, value, policy, loop, gain
        self._table = table
        moves = [
            f"{describe_position(table, state)} {table.actions[action]}"
            for state, action in zip(loop.states[:SHOWN], loop.actions, strict=False)
        ]
        if len(loop.states) > SHOWN:
            moves.append(f"and {len(loop.states) - SHOWN:,} more")
        if math.isnan(value):
            verdict = "undefined: the sum of rewards need never settle, as in the loop"
        elif value < 0:
            verdict = "-inf: no policy is sure to finish, and the agent may be caught in the loop"
        else:
            verdict = "unbounded: the agent can stay for ever in the loop"
        super().__init__(
            f"at gamma 1 the value of the start {describe_start(table, state)} is {verdict} "
            f"[{(', ' if table.is_dense else '; ').join(moves)}], which pays "
            f"{gain:.6g} a move on average. "
            "Use a gamma below 1 or a horizon, or change the rewards"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table, self.state, self.value, self.policy, self.loop, self.gain)


def unbounded_error(
    table: Table, reward: Floats, policy: Ints, start: int, value: float
) -> UnboundedError:
    """The error for a start whose `value` is not finite, with the nearest loop that makes it so."""
    action_probs = as_action_probs(table, policy)
    chain = Chain.of(table, action_probs, 1.0)
    per_move = *policy_reward(table, action_probs, reward), np.ones(table.n_states)
    sums = np.array([chain.until_looping(each) for each in per_move])
    # From the one closed state of a loop, each of these sums runs over exactly one lap.
    loops, closed = find_loops(table, policy, np.array([start])), chain.elimination.closed
    ends = [next(state for state in loop.states if closed[state]) for loop in loops]
    total, size, moves = sums[:, ends]
    gains = np.where(abs(total) > SETTLED * size, total / moves, 0)
    cause = np.argmax(size > 0 if math.isnan(value) else np.sign(gains) == np.sign(value))
    return UnboundedError(table, start, value, policy, loops[cause], float(gains[cause]))
