"""Episodes with a fixed number of moves: backward induction, and a policy's values and visits."""

import copy
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gridworlds.jit import run
from gridworlds.model.table import Table
from gridworlds.planning.exact.precision import (
    CLOSE_TIE,
    ROUNDING,
    SMALLEST,
    TIE,
    bellman_backup,
    expected_reward,
    per_outcome,
)
from gridworlds.planning.graph import active_pairs
from gridworlds.planning.sub_mdp import SubMDP
from gridworlds.planning.time_limit import limited_totals
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.checks import is_whole
from gridworlds.support.errors import GridError

VALUE, SIZE, LENGTH, WANTED, TIMEOUT, PART = range(6)
"""What is tracked for each state: the return and its size, the expected number of moves, the
probabilities of a wanted ending and of running out of time, and the return of a second reward."""

MOST_MOVES = 1_000_000
MOST_BACKUPS = 1_000_000_000
"""`best_within` plans no more moves than the first, and backs up no more transitions than this."""
LONGEST_ROUTE = 10_000
MOST_REMEMBERED = 50_000_000
"""The limit on the states times the moves of a route, since each move has a policy of its own."""
MOST_DECISIONS = 1_000_000_000
"""The limit on the horizon times the states, which is the bytes that the policies fill."""


class OneMove(NamedTuple):
    """For each pair, what its move adds to the figures of these names."""

    value: Floats
    size: Floats
    wanted: Floats
    part: Floats


class BackwardInduction:
    """The optimal policy and its figures with `moves_left` to go, which begins at 0.

    Among ties, the policy finishes soonest. `wanted` marks the outcomes whose probability is
    tracked.
    """

    def __init__(
        self, table: Table, reward: Floats, gamma: float, wanted: Bools, part: Floats | None = None
    ) -> None:
        wanted_prob = table.expect(wanted)
        of_part = np.zeros(table.available.shape) if part is None else table.expect(part)
        means = *expected_reward(table, reward), wanted_prob, of_part
        one_move = OneMove(*(locked(each.ravel()) for each in means))
        onward = (locked(each.view(np.uint32)) for each in (table.first, table.next_state))
        weight = table.prob * ~table.terminated
        self._problem = *onward, weight, table.available.flatten(), one_move, float(gamma)
        self._scratch = np.zeros((table.n_states, 6)), np.zeros((table.n_actions, 6))
        self.transitions = int(np.count_nonzero(table.for_outcomes(table.available)))
        """How many are backed up for each move."""
        self.moves_left = 0
        self.policy = table.available.argmax(axis=1).astype(np.int8)
        self.figures = np.zeros((table.n_states, 6))
        self.figures[:, TIMEOUT] = 1

    def advance(self, moves: int = 1) -> bool:
        """Add so many moves. Says whether the last one changed nothing, so that no more would."""
        self.moves_left += moves
        arrays = self.figures, self.policy, *self._scratch
        return run(_back_up, *self._problem, *arrays, moves, edges=moves * self.transitions)

    def copy(self) -> "BackwardInduction":
        other = copy.copy(self)
        other.figures, other.policy = self.figures.copy(), self.policy.copy()
        return other


def _back_up(
    first: Ints,
    next_state: Ints,
    weight: Floats,
    available: Bools,
    one_move: OneMove,
    gamma: float,
    figures: Floats,
    policy: Ints,
    updated: Floats,
    q: Floats,
    moves: int,
) -> bool:
    """V(s) ← max over a of r(s, a) + γ Σ p(s′ | s, a) V(s′), so many times."""
    n_actions = len(q)
    for move in range(moves):
        before, after = (figures, updated) if move % 2 == 0 else (updated, figures)
        for state in range(len(policy)):
            best = -np.inf
            for action in range(n_actions):
                pair = state * n_actions + action
                value = size = length = 0.0
                for outcome in range(first[pair], first[pair + 1]):
                    p, there = weight[outcome], next_state[outcome]
                    value += p * before[there, VALUE]
                    size += p * before[there, SIZE]
                    length += p * before[there, LENGTH]
                value = one_move.value[pair] + gamma * value if available[pair] else -np.inf
                q[action, VALUE], q[action, SIZE] = value, one_move.size[pair] + gamma * size
                q[action, LENGTH], best = 1 + length, max(best, value)
            chosen, shortest = 0, np.inf
            for action in range(n_actions):
                ties = best - q[action, VALUE] <= CLOSE_TIE * q[action, SIZE]
                if ties & (q[action, LENGTH] < shortest):
                    chosen, shortest = action, q[action, LENGTH]
            pair, wanted, timeout, part = state * n_actions + chosen, 0.0, 0.0, 0.0
            for outcome in range(first[pair], first[pair + 1]):
                p, there = weight[outcome], next_state[outcome]
                wanted += p * before[there, WANTED]
                timeout += p * before[there, TIMEOUT]
                part += p * before[there, PART]
            policy[state], after[state, LENGTH] = chosen, shortest
            after[state, VALUE] = _cut_off(best)
            after[state, SIZE] = _cut_off(q[chosen, SIZE])
            after[state, WANTED] = _cut_off(one_move.wanted[pair] + wanted)
            after[state, TIMEOUT] = _cut_off(timeout)
            after[state, PART] = _cut_off(one_move.part[pair] + gamma * part)
    converged = True
    for state in range(len(policy) if moves else 0):
        for column, scale in (VALUE, SIZE), (WANTED, WANTED), (PART, PART):
            change = abs(updated[state, column] - figures[state, column])
            converged &= change <= ROUNDING * abs(figures[state, scale])
        for column in range(6 * (moves % 2)):
            figures[state, column] = updated[state, column]
    return converged


def _cut_off(figure: float) -> float:
    return 0.0 if abs(figure) < SMALLEST else figure


class LimitedOptimum(NamedTuple):
    """What `best_within` finds. Each array has an entry for each of the table's starts."""

    values: Floats
    sizes: Floats
    wanted_prob: Floats
    part_values: Floats
    """What the same policy earns of the reward `part`; 0 if none was given."""
    is_exact: bool
    """If not, the limit was too far off to reach, and the figures are those of a good policy."""
    route: Callable[[int], tuple[int, ...]]
    """From a start, the outcomes of a likely episode that misses the wanted endings if it can."""


def best_within(
    table: Table,
    reward: Floats,
    gamma: float,
    limit: int,
    *,
    wanted: Bools,
    allowed: Bools | None = None,
    part: Floats | None = None,
    until: Callable[[Floats], bool] = lambda values: False,
) -> LimitedOptimum:
    """The most that `allowed` actions earn in `limit` moves, by a policy that knows the time.

    It stops early once more moves change nothing, or the starts' values satisfy `until`.
    """
    sub = SubMDP.reachable(table) if allowed is None else SubMDP.of(table, allowed)
    table, wanted = sub.table, wanted[sub.outcomes]
    reward, part = (
        per_outcome(table, sub.reward(reward)),
        None if part is None else sub.reward(part),
    )
    plan, is_done = BackwardInduction(table, reward, gamma, wanted, part), False
    checkpoint, length = plan.copy(), _route_length(table, limit)
    most = min(limit, MOST_MOVES, max(1, MOST_BACKUPS // plan.transitions))
    while not is_done and plan.moves_left < most:
        if length < plan.moves_left <= limit - length:  # the route is planned again from here
            checkpoint = plan.copy()
        # Short runs at first let a small job finish before it is worth compiling.
        converged = plan.advance(min(1 + plan.moves_left // 64, most - plan.moves_left))
        is_done = converged or plan.moves_left == limit or until(plan.figures[table.starts, VALUE])

    figures = plan.figures[table.starts]
    values, sizes, wanted_prob, part_values = figures[:, [VALUE, SIZE, WANTED, PART]].T
    if not is_done:  # so keep to the latest policy for the whole episode
        rewards = [reward, abs(reward), np.zeros_like(reward) if part is None else part]
        totals = limited_totals(table, plan.policy, [*rewards, wanted], limit, gamma)[0]
        values, sizes, part_values, wanted_prob = totals
        if gamma < 1:
            wanted_prob = limited_totals(table, plan.policy, [wanted], limit)[0][0]

    def route(start: int) -> tuple[int, ...]:
        own = int(table.starts[np.argmax(sub.whole.starts == start)])
        outcomes = _likely_route(table, checkpoint.copy(), plan.moves_left, limit, wanted, own)
        return sub.route_in_whole(outcomes)

    return LimitedOptimum(values, sizes, np.minimum(wanted_prob, 1), part_values, is_done, route)


def _route_length(table: Table, limit: int) -> int:
    return min(limit, LONGEST_ROUTE, max(1, MOST_REMEMBERED // (9 * table.n_states)))


def _likely_route(
    table: Table, plan: BackwardInduction, planned: int, limit: int, wanted: Bools, start: int
) -> tuple[int, ...]:
    """Take each move's likeliest outcome, given that time runs out; or else that it ends badly.

    With more than `planned` moves left, the policy is the one for that many.
    """
    length = _route_length(table, limit)
    plan.advance(min(planned - 1, limit - length) - plan.moves_left)
    stages = {}
    while plan.moves_left < planned:
        later = plan.figures[:, [TIMEOUT, WANTED]].astype(np.float32)
        plan.advance()
        stages[plan.moves_left] = plan.policy.copy(), later

    route: list[int] = []
    state, is_timeout = start, plan.figures[start, TIMEOUT] > (1 - plan.figures[start, WANTED]) / 2
    for moves_left in range(limit, limit - length, -1):
        policy, later = stages[min(moves_left, planned)]
        outcomes = np.array(table.outcomes(state, int(policy[state])))
        ends, (timeout, hit) = table.terminated[outcomes], later[table.next_state[outcomes]].T
        weight = timeout * ~ends if is_timeout else np.where(ends, ~wanted[outcomes], 1 - hit)
        route.append(int(outcomes[np.argmax(table.prob[outcomes] * weight)]))
        if table.terminated[route[-1]]:
            break
        state = int(table.next_state[route[-1]])
    return tuple(route)


def check_horizon(table: Table, horizon: int) -> None:
    longest = min(MOST_MOVES, MOST_DECISIONS // table.n_states)
    if not (is_whole(horizon) and 1 <= horizon <= longest):
        raise GridError(
            f"horizon must be None or, for this world, a whole number of moves from 1 to "
            f"{longest:,}; not {horizon!r}"
        )


def plan_backwards(
    table: Table, reward: Floats, gamma: float, horizon: int
) -> tuple[Floats, Bools, Ints]:
    """Backward induction: the first move's Q and optimal actions, and the policies [H, S]."""
    plan = BackwardInduction(table, reward, gamma, wanted=np.zeros_like(table.terminated))
    policies = np.empty((horizon, table.n_states), np.int8)
    for move in reversed(range(horizon)):
        later = plan.figures.copy()
        plan.advance()
        policies[move] = plan.policy
    immediate, (values, sizes) = expected_reward(table, reward), plan.figures[:, [VALUE, SIZE]].T
    q = bellman_backup(table, immediate.mean, later[:, VALUE], gamma)
    q[~table.available] = -np.inf
    size, loss = bellman_backup(table, immediate.size, later[:, SIZE], gamma), values[:, None] - q
    return q, active_pairs(table, loss <= TIE * np.maximum(size, sizes[:, None])), policies


def visits_forwards(table: Table, in_order: Iterable[Floats], gamma: float) -> Floats:
    """[S, A] The discounted visits from following one policy [S, A] on each move."""
    here = table.start_chances
    onward = gamma * table.prob * ~table.terminated
    visits = np.zeros(table.available.shape)
    for action_probs in in_order:
        taken = here[:, None] * action_probs
        visits += taken
        here = np.zeros(table.n_states)
        np.add.at(here, table.next_state, taken.take(table.pair) * onward)
    return visits
