"""The sweeps. Each updates values in place, so that a state sees the ones swept just before it."""

import math
from typing import NamedTuple

from gridworlds.jit import borrowed
from gridworlds.planning.exact.precision import NEGLIGIBLE, ROUNDING, SETTLED, SMALLEST, Shares
from gridworlds.planning.exact.sparse import Rows, row_value
from gridworlds.support.arrays import Bools, Floats, Ints, index


class SortedMDP(NamedTuple):
    """An MDP whose states are numbered in the order of the sweeps. It has a row for each pair."""

    rows: Rows
    reward: Floats
    """For each row; -inf if the action is not allowed."""
    reward_size: Floats
    may_stop: Bools
    """[S] The agent may also end the episode with no reward, which is action number A."""


class Estimate(NamedTuple):
    """What the sweeps have found so far, for each state."""

    values: Floats
    sizes: Floats
    policy: Ints
    change: Shares
    """How much `improve` last changed the value, as a share of its size."""
    relaxation: Shares
    """From 0, for plain sweeps, to 1. More is quicker, but may diverge."""


class PolicyRows(NamedTuple):
    """Some states, and for each the row and the reward of a policy, and a relaxation factor."""

    states: Ints
    rows: Rows
    reward: Floats
    omega: Floats


def improve(
    mdp: SortedMDP, estimate: Estimate, begin: int, end: int, backwards: bool
) -> tuple[float, int]:
    """One sweep of value iteration, from state `begin` up to `end`.

    A state changes its action only for a clear gain, so a tie never leads it into a loop.
    Returns the largest change, and the first state that is not yet well settled.
    """
    rows, reward, reward_size, may_stop = borrowed(mdp)
    values, sizes, policy, changes, relaxation = borrowed(estimate)
    n_actions = len(reward) // max(len(values), 1)

    def size_of(state: int, action: int) -> float:
        if action == n_actions:
            return 0.0
        pair = index(state * n_actions + action)
        return row_value(rows, pair, reward_size[pair], sizes)

    largest, unsettled = 0.0, end
    for turn in range(end - begin):
        state = index(end - 1 - turn if backwards else begin + turn)
        value, best, best_value = 0.0, n_actions, 0.0 if may_stop[state] else -math.inf
        for action in range(n_actions):
            pair = index(state * n_actions + action)
            if reward[pair] > -math.inf:
                q = row_value(rows, pair, reward[pair], values)
                if action == policy[state]:
                    value = q
                if q > best_value:
                    best, best_value = action, q
        size = size_of(state, policy[state])
        if best_value - value > ROUNDING * size + NEGLIGIBLE:
            policy[state], value, size = best, best_value, size_of(state, best)
        if size < SMALLEST:
            value = size = 0.0
        if not math.isfinite(value):
            return math.inf, state
        change = abs(value - values[state]) / (max(size, sizes[state]) + NEGLIGIBLE / SETTLED)
        values[state], sizes[state] = value, size
        if not backwards:  # going backwards, a state cannot see that those it follows will change
            if change > changes[state] > ROUNDING:  # perhaps over-relaxation has made things worse
                relaxation[state] = 0.8 * relaxation[state]
            changes[state] = change
        largest = max(largest, change)
        if change > SETTLED / 3:
            unsettled = min(unsettled, state)
    return largest, unsettled


def evaluate_partly(
    mdp: SortedMDP, estimate: Estimate, begin: int, end: int, sweeps: int, room: PolicyRows
) -> int:
    """Sweeps of policy evaluation where `improve` has made a change. Returns the edges swept."""
    (first, target, weight), reward, _, _ = borrowed(mdp)
    values, sizes, policy, change, relaxation = borrowed(estimate)
    states, rows, rewards, omega = borrowed(room)
    n_actions, count, edges = len(reward) // len(values), 0, 0
    for state in range(index(begin), end):
        if change[state] <= ROUNDING or policy[state] == n_actions:
            continue
        pair, before, after = index(state * n_actions + policy[state]), 0.0, 0.0
        for edge in range(first[pair], first[pair + 1]):
            rows.target[index(edges)], rows.weight[index(edges)] = target[edge], weight[edge]
            edges += 1
            before += weight[edge] * (target[edge] < state)
            after += weight[edge] * (target[edge] > state)
        states[count], rewards[count], rows.first[count + 1] = state, reward[pair], edges
        omega[count] = _relaxation_factor(before, after, float(relaxation[state]))
        count += 1
    relax(PolicyRows(states[:count], rows, rewards, omega), values, sweeps, False)
    for state in range(index(begin), end):
        sizes[state] = abs(values[state])  # `improve` fills in the rest
    return sweeps * edges


def _relaxation_factor(before: float, after: float, relaxation: float) -> float:
    """Young's ω, for a walk that goes to a state swept `before` or `after` with these weights.

    It is capped so that errors do not grow during a sweep.
    """
    return min(2 / (1 + math.sqrt(1 - 4 * relaxation * before * after)), 1 / max(before, 0.5))


def relax(policy: PolicyRows, values: Floats, sweeps: int, alternate: bool) -> None:
    """Sweeps of policy evaluation that move each value ω times as far (over-relaxation).

    With `alternate`, every other sweep goes backwards, for states that are in no helpful order.
    """
    (states, rows, reward, omega), values = borrowed(policy), borrowed(values)
    for sweep in range(sweeps):
        for turn in range(len(states)):
            row = index(len(states) - 1 - turn if alternate and sweep % 2 else turn)
            value = row_value(rows, row, reward[row], values)
            extra = (omega[row] - 1) * (value - values[states[row]])
            # A value of the wrong sign would draw the policy to it, and fade only as γ does.
            if abs(extra) < abs(value):
                value += extra
            values[states[row]] = 0.0 if abs(value) < SMALLEST else value
