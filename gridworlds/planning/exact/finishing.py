"""The policy that finishes soonest, which decides among ties."""

from typing import NamedTuple

import numpy as np

from gridworlds.model.table import Table
from gridworlds.planning.exact.iteration import iterate
from gridworlds.planning.exact.precision import Expectation
from gridworlds.planning.exact.problem import Problem
from gridworlds.planning.graph import active_pairs, finishing_actions, paths_to
from gridworlds.support.arrays import Bools, Ints

COST = 2.0**-200
"""Of a move. Any will do, and a tiny one keeps the total finite, however rare an ending is."""


class Finish(NamedTuple):
    """The policy that finishes soonest."""

    policy: Ints
    stuck: Bools
    """[S] There is no way to an ending."""
    most_moves: float = 0.0
    """The longest that it takes on average, from any state; 0 if there was no need to find out."""


def finishing_policy(table: Table, allowed: Bools | None = None, *, exact: bool = True) -> Ints:
    """[S] The allowed policy that finishes in the fewest moves, on average.

    Where none is sure to finish, it goes towards an ending if there is a way to one. Unless
    `exact`, it goes by the distance to an ending, and may take a little longer than it need.
    """
    return soonest_finish(table, active_pairs(table, allowed), exact=exact).policy


def soonest_finish(table: Table, allowed: Bools, *, exact: bool = True) -> Finish:
    """`finishing_policy`, with what was learnt on the way."""
    policy, search = paths_to(table, allowed, table.terminated)
    stuck = table.active & (search.moves < 0)
    spare_actions = np.count_nonzero(allowed) - np.count_nonzero(table.active)
    if table.is_deterministic or not spare_actions:
        return Finish(policy, stuck)
    soonest, most_moves = policy, 0.0
    if stuck.any():
        allowed = finishing_actions(table, allowed)
        soonest, search = paths_to(table, allowed, table.terminated)
    if exact:
        costs = Expectation(np.full(allowed.shape, -COST), np.full(allowed.shape, COST))
        # With little to choose, one exact evaluation is quicker than sweeps that count on a cost.
        least_cost = COST if spare_actions > table.n_states // 8 else 0.0
        problem = Problem(
            table, costs, 1.0, allowed, search, soonest, np.zeros_like(stuck), least_cost
        )
        totals, soonest, *_ = iterate(problem)
        most_moves = float(totals.size.max()) / COST
    return Finish(np.where(search.moves >= 0, soonest, policy), stuck, most_moves)
