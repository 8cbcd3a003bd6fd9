"""When two numbers count as equal, and expected rewards and backups that lose no digits.

Every value is worked out beside its *size*: the same sum with each reward made positive. Rounding
error is proportional to the size, so all tolerances are shares of it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworlds.jit import borrowed, run_in_parallel
from gridworlds.model.table import Table
from gridworlds.planning.graph import OutcomeArrays, flat
from gridworlds.support.arrays import Bools, Floats, Ints, index
from gridworlds.support.errors import GridError

Shares = NDArray[np.float32]
"""Differences as shares of a size. They need few digits."""

TIE = 1e-9
"""Actions this close are equally good."""
CLOSE_TIE = 1e-12
"""A policy chooses only among actions this close, since small losses add up along the way."""
SETTLED = 1e-13
"""Iteration stops once no value moves by more."""
ROUNDING = 1e-14
"""A difference this small is an accident of arithmetic."""

LONGEST_EPISODE = 1e7
"""In a sum of more rewards than this, a tie could hide a good part of one."""

NEGLIGIBLE = 1e-250
"""Not a share but an amount: smaller differences are never trusted."""
SMALLEST = 1e-280
"""Where arithmetic is cut off, safely short of underflow."""


def denoised(value: float, size: float) -> float:
    """`value`, or 0 if it is no more than the rounding error of a sum of this size."""
    return 0.0 if math.isfinite(size) and abs(value) <= CLOSE_TIE * size else float(value)


class Expectation(NamedTuple):
    """An expected reward or return, and the same expectation with every reward made positive."""

    mean: Floats
    size: Floats

    def take(self, indexes: Ints) -> "Expectation":
        return Expectation(self.mean.take(indexes), self.size.take(indexes))

    def flattened(self) -> "Expectation":
        return Expectation(flat(self.mean), flat(self.size))


def per_outcome(table: Table, reward: Floats) -> Floats:
    """A reward for each outcome, from one for each outcome or each [S, A] pair."""
    reward = np.asarray(reward, dtype=float)
    if not np.isfinite(reward).all():
        raise GridError("every reward must be a finite number")
    if reward.shape == table.available.shape:
        return reward.ravel()[table.pair]
    if reward.shape != table.prob.shape:
        raise GridError(
            f"a reward must have shape {table.prob.shape}, one for each outcome, or "
            f"{table.available.shape}, one for each state and action; this has {reward.shape}"
        )
    return reward


def expected_reward(table: Table, reward: Floats) -> Expectation:
    """[S, A] The expected reward of each action, given a reward for each outcome."""
    is_own_size = reward.min() >= 0  # then one array serves as both, which saves time and memory
    if table.is_deterministic:
        mean = reward.reshape(table.available.shape)
        return Expectation(mean, mean if is_own_size else abs(mean))
    mean = np.empty(table.available.shape)
    size = mean if is_own_size else np.empty_like(mean)
    arrays = OutcomeArrays.of(table), flat(reward), mean.ravel(), size.ravel()
    run_in_parallel(_expect, mean.size, *arrays, edges=len(reward))
    return Expectation(mean, size)


def _expect(
    begin: int, end: int, outcomes: OutcomeArrays, reward: Floats, means: Floats, sizes: Floats
) -> None:
    first, prob, _, _ = outcomes
    for pair in range(begin, end):
        mean = size = 0.0
        for outcome in range(first[pair], first[pair + 1]):
            mean += prob[outcome] * reward[outcome]
            size += prob[outcome] * abs(reward[outcome])
        if abs(mean) <= ROUNDING * size:  # rewards that cancel count as no reward
            mean = size = 0.0
        means[pair], sizes[pair] = mean, size


def without_baseline(table: Table, reward: Floats, gamma: float) -> tuple[Floats, float]:
    """Rewards under which every value is lower by one constant, and that constant.

    Far from a goal, V is step / (1 - γ) plus a tiny term that says which way to go, and a float
    has no digits left for that term. So subtract the usual reward from every move, and the usual
    return from every ending. Only the tiny term is left.
    """
    if (1 - gamma) * table.n_states < 1e-3:  # nothing is far, and the constant would be huge
        return reward, 0.0
    sample = np.arange(0, len(reward), 1 if len(reward) < 10_000 else len(reward) // 1_000 | 1)
    is_move = table.next_state[sample] != table.pair_of(sample) // table.n_actions
    moves = reward[sample[is_move & ~table.terminated[sample]]]
    usual = float(np.partition(moves, len(moves) // 2)[len(moves) // 2]) if len(moves) else 0.0
    if usual == 0:
        return reward, 0.0
    shifted, baseline = np.empty(len(reward)), usual / (1 - gamma)
    arrays = flat(reward), table.terminated, usual, baseline, shifted
    run_in_parallel(_subtract, len(reward), *arrays, edges=len(reward))
    return shifted, baseline


def _subtract(
    begin: int,
    end: int,
    reward: Floats,
    terminated: Bools,
    usual: float,
    baseline: float,
    shifted: Floats,
) -> None:
    for outcome in range(begin, end):
        amount = baseline if terminated[outcome] else usual
        difference = reward[outcome] - amount
        shifted[outcome] = difference if abs(difference) > ROUNDING * abs(amount) else 0.0


def bellman_backup(table: Table, reward: Floats | float, values: Floats, gamma: float) -> Floats:
    """[S, A] `reward[S, A]` plus the expected discounted value of the next state."""
    q = np.empty(table.available.shape)
    rewards = flat(np.broadcast_to(np.asarray(reward, dtype=float), q.shape))
    arrays = OutcomeArrays.of(table), rewards, gamma * values, q.ravel()
    run_in_parallel(_add_next_values, q.size, *arrays, edges=len(table.prob))
    return q


def _add_next_values(
    begin: int, end: int, outcomes: OutcomeArrays, reward: Floats, values: Floats, q: Floats
) -> None:
    outcomes, values = borrowed(outcomes), borrowed(values)
    for pair in range(index(begin), end):
        q[pair] = reward[pair] + next_value(outcomes, pair, values)


def next_value(outcomes: OutcomeArrays, pair: int, values: Floats) -> float:
    """The mean of `values` over the states that follow a pair. An ending counts as 0."""
    if len(outcomes.prob) < len(outcomes.first):  # one outcome each: twice as fast with no loop
        value: float = values[outcomes.next_state[pair]]
        return 0.0 if outcomes.terminated[pair] else value
    total = 0.0
    for outcome in range(outcomes.first[pair], outcomes.first[pair + 1]):
        if not outcomes.terminated[outcome]:
            total += outcomes.prob[outcome] * values[outcomes.next_state[outcome]]
    return total


def shortfalls(
    table: Table,
    immediate: Expectation,
    gamma: float,
    allowed: Bools,
    totals: Expectation,
    policy: Ints,
) -> Shares:
    """[S, A] How far each action falls short of the state's value, as a share of their sizes.

    It is from -1 to 1, and negative for an action that is better, so that the values are wrong.
    """
    shortfall = np.empty(allowed.shape, np.float32)
    mdp = OutcomeArrays.of(table), immediate.flattened(), flat(allowed), gamma
    arrays = *mdp, totals, policy, shortfall.ravel()
    run_in_parallel(_compare_actions, table.n_states, *arrays, edges=len(table.prob))
    return shortfall


def _compare_actions(
    begin: int,
    end: int,
    outcomes: OutcomeArrays,
    immediate: Expectation,
    allowed: Bools,
    gamma: float,
    totals: Expectation,
    policy: Ints,
    shortfall: Shares,
) -> None:
    outcomes, (means, sizes) = borrowed(outcomes), borrowed(totals)
    n_actions = len(allowed) // len(means)
    for state in range(index(begin), end):
        for action in range(n_actions):
            pair, share = index(state * n_actions + action), 1.0
            if allowed[pair]:
                q = immediate.mean[pair] + gamma * next_value(outcomes, pair, means)
                size = immediate.size[pair] + gamma * next_value(outcomes, pair, sizes)
                loss, size = means[state] - q, max(size, sizes[state])
                if abs(loss) <= NEGLIGIBLE or q == means[state]:
                    share = 0.0
                elif abs(loss) < size:
                    share = loss / size
                elif loss < 0:
                    share = -1.0
                if action == policy[state]:
                    share = -abs(share)
            shortfall[pair] = share
