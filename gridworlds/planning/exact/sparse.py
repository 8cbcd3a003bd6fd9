"""Transition probabilities in the sparse forms that the compiled loops read."""

from typing import NamedTuple

import numpy as np

from gridworlds.jit import borrowed, run
from gridworlds.planning.graph import OutcomeArrays
from gridworlds.support.arrays import Floats, Ints, index


class Rows(NamedTuple):
    """The edges of row r are those from `first[r]` up to `first[r + 1]`."""

    first: Ints
    target: Ints
    weight: Floats

    @classmethod
    def blank(cls, rows: int, edges: int) -> "Rows":
        # Unsigned indexes spare compiled code the check for a negative one.
        return cls(np.zeros(rows + 1, np.uint32), np.empty(edges, np.uint32), np.empty(edges))


def row_value(rows: Rows, row: int, reward: float, values: Floats) -> float:
    """A Bellman backup: the `reward`, plus `weight` times each target's value."""
    for edge in range(rows.first[row], rows.first[row + 1]):
        reward += rows.weight[edge] * values[rows.target[edge]]
    return reward


class SparseMatrix(NamedTuple):
    """γP, as `Rows`.

    Discounting counts as a probability of ending, and `end_prob` is that plus the real one. It is
    1 minus the row's weights, but is stored because that subtraction would lose its digits.
    """

    first: Ints
    target: Ints
    weight: Floats
    end_prob: Floats

    @property
    def rows(self) -> Rows:
        return Rows(*self[:3])


def transition_matrix(
    outcomes: OutcomeArrays, rows: Ints, home: Ints, number: Ints, gamma: float
) -> tuple[SparseMatrix, Floats]:
    """The matrix of these `rows` of `outcomes`, and a divisor for each one's reward.

    `number[K, S]` gives each state's number in each of K copies of the world, and row r begins
    at flat index `home[r]` of it. A row that may stay in its state is repeated until it leaves,
    and the divisor is its probability of leaving. Row -1 ends the episode with no reward, so its
    divisor is infinite.
    """
    most_edges = int((outcomes.first[rows + 1] - outcomes.first[rows]).sum(where=rows >= 0))
    made, probs = Rows.blank(len(rows), most_edges), np.empty((2, len(rows)))
    numbering = home, number.ravel(), number.shape[1]
    edges = run(_fill, outcomes, rows, *numbering, float(gamma), made, *probs, edges=most_edges)
    return SparseMatrix(made.first, made.target[:edges], made.weight[:edges], probs[0]), probs[1]


def until_leaving(amount: Floats, leave_prob: Floats | float) -> Floats:
    """An amount for each step, summed until the state is left; infinite, if no float holds it."""
    with np.errstate(over="ignore"):
        return amount / leave_prob


def _fill(
    outcomes: OutcomeArrays,
    rows: Ints,
    home: Ints,
    number: Ints,
    n_states: int,
    gamma: float,
    made: Rows,
    end_prob: Floats,
    leave_prob: Floats,
) -> int:
    outcomes, made, number = borrowed(outcomes), borrowed(made), borrowed(number)
    edge = 0
    for row in range(len(rows)):
        end_prob[row], leave_prob[row] = 1.0, np.inf
        if rows[row] >= 0:
            here, copy = number[home[row]], home[row] - home[row] % n_states
            filled = fill_row(outcomes, rows[row], here, number, copy, gamma, made, edge)
            edge, end_prob[row], leave_prob[row] = filled
        made.first[row + 1] = edge
    return edge


def fill_row(
    outcomes: OutcomeArrays,
    row: int,
    here: int,
    number: Ints,
    copy: int,
    gamma: float,
    made: Rows,
    begin: int,
) -> tuple[int, float, float]:
    """Write a row's edges from `begin` on. Returns their end, its `end_prob` and its divisor."""
    first, prob, next_state, terminated = outcomes
    edge, ends, moves = index(begin), 0.0, 0.0
    for outcome in range(first[row], first[row + 1]):
        if prob[outcome] == 0:
            continue
        # An unused edge stays, with weight 0: rows of one length are swept faster.
        target, weight = here, 0.0
        if terminated[outcome]:
            ends += prob[outcome]
        elif number[index(copy + next_state[outcome])] != here:
            target, weight = number[index(copy + next_state[outcome])], gamma * prob[outcome]
        made.target[edge], made.weight[edge] = target, weight
        moves += weight
        edge = index(edge + 1)
    ends = 1 - gamma + gamma * ends
    if ends + moves == 0:  # it never leaves, so it stays a plain loop
        moves = made.weight[begin] = 1.0
    leave_prob = ends + moves  # it may be so small that its reciprocal overflows
    if leave_prob != 1:
        for written in range(begin, edge):
            made.weight[written] /= leave_prob
    return edge, ends / leave_prob, leave_prob
