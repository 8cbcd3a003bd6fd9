"""What is to be optimised, and its copy in the order of the sweeps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworlds.jit import borrowed, run_in_parallel
from gridworlds.model.table import Table
from gridworlds.planning.exact.chain import Chain
from gridworlds.planning.exact.gauss_seidel import SortedMDP
from gridworlds.planning.exact.precision import Expectation
from gridworlds.planning.exact.sparse import Rows, fill_row, transition_matrix
from gridworlds.planning.graph import OutcomeArrays, Search, flat, row_max
from gridworlds.support.arrays import Bools, Floats, Ints

LOWEST = -1.7e308
"""In place of an allowed action's reward, where that overflows."""


class Problem(NamedTuple):
    """An MDP to optimise. States with no action are left out, and must not be led to."""

    table: Table
    immediate: Expectation
    """[S, A] The reward."""
    gamma: float
    allowed: Bools
    """[S, A]"""
    search: Search
    """Backwards from where values spread. Sweeps follow its order, then take the other states."""
    guess: Ints
    """[S] A policy that goes nearer there, or stops. At γ = 1 it must be sure to finish or stop."""
    may_stop: Bools
    """[S] The agent may also end the episode with no reward, which is action number A."""
    least_cost: float = 0.0
    """At γ = 1, what each move that does not end the episode is sure to cost."""


class SweepOrder:
    """A problem with its states renumbered, so that a sweep reads memory from start to end."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        table, immediate, gamma, allowed, search = problem[:5]
        is_last = row_max(allowed) | problem.may_stop
        is_last[search.order] = False
        self.states = states = np.append(search.order, np.flatnonzero(is_last)).astype(np.intp)
        """The table's number for each state."""
        self._number = np.zeros((1, table.n_states), np.int32)
        self._number[0, states] = np.arange(len(states))

        bounds = np.append(0, np.diff(table.first[:: table.n_actions])[states].cumsum())
        reward = np.empty(len(states) * table.n_actions)
        size = reward if immediate.size is immediate.mean else np.empty_like(reward)
        rows = Rows.blank(len(reward), int(bounds[-1]))
        source = OutcomeArrays.of(table), immediate.flattened(), flat(allowed), gamma
        arrays = *source, states, self._number[0], bounds, rows, reward, size
        run_in_parallel(_copy_states, len(states), *arrays, edges=len(table.prob))
        self.mdp = SortedMDP(rows, reward, size, problem.may_stop[states])

    def follow(self, policy: Ints) -> tuple[Chain, Expectation]:
        """The chain that an action for each of `states` makes, and its rewards."""
        table, immediate, gamma = self._problem[:3]
        pairs = np.where(policy < table.n_actions, self.states * table.n_actions + policy, -1)
        numbering = self.states, self._number
        matrix = transition_matrix(OutcomeArrays.of(table), pairs, *numbering, gamma)
        return Chain(*matrix), immediate.take(pairs)

    def by_state[Scalar: np.generic](self, array: NDArray[Scalar]) -> NDArray[Scalar]:
        """[S] Back in the table's own numbering, with 0 for the states that are left out."""
        spread = np.zeros(self._number.size, array.dtype)
        spread[self.states] = array
        return spread


def _copy_states(
    begin: int,
    end: int,
    outcomes: OutcomeArrays,
    immediate: Expectation,
    allowed: Bools,
    gamma: float,
    states: Ints,
    number: Ints,
    bounds: Ints,
    rows: Rows,
    reward: Floats,
    size: Floats,
) -> None:
    """Write the rows of each of `states`. Those of the i-th have the edges from `bounds[i]` on."""
    outcomes, rows, number = borrowed(outcomes), borrowed(rows), borrowed(number)
    n_actions = len(allowed) // len(number)
    for here in range(begin, end):
        edge = bounds[here]
        for action in range(n_actions):
            pair, row = states[here] * n_actions + action, here * n_actions + action
            reward[row] = -math.inf
            if allowed[pair]:
                _, _, leave_prob = fill_row(outcomes, pair, here, number, 0, gamma, rows, edge)
                size[row] = immediate.size[pair] / leave_prob
                reward[row] = max(immediate.mean[pair] / leave_prob, LOWEST)
            edge += outcomes.first[pair + 1] - outcomes.first[pair]
            rows.first[row + 1] = edge
