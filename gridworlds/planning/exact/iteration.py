"""Modified policy iteration: sweeps of value iteration, with some policy evaluation between them.

With no evaluation it is value iteration, and with full evaluation it is policy iteration. By
default it does as much as is cheap, which is usually quickest.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from gridworlds.jit import borrowed, run
from gridworlds.planning.exact.chain import SWEEPS, Chain
from gridworlds.planning.exact.gauss_seidel import Estimate, PolicyRows, evaluate_partly, improve
from gridworlds.planning.exact.precision import (
    ROUNDING,
    SETTLED,
    SMALLEST,
    TIE,
    Expectation,
    Shares,
    next_value,
    shortfalls,
)
from gridworlds.planning.exact.problem import Problem, SweepOrder
from gridworlds.planning.exact.sparse import Rows, until_leaving
from gridworlds.planning.graph import OutcomeArrays, entering, moves_until
from gridworlds.support.arrays import Bools, Ints
from gridworlds.support.errors import GridError
from gridworlds.support.progress import Stage, stage

Method = Literal["auto", "value-iteration", "policy-iteration"]

FIRST_SWEEPS = 4
"""So many sweeps come before a policy is evaluated."""
MOST_SWEEPS = 1_000_000
STRIDE = 10
"""The moves by which the window goes outwards each time, and the sweeps that it then gets."""
WIDE = 16
"""A wide world has over so many states at each distance from the rewards, on average."""
RELAXATION = 0.85
PATIENCE = 2_048
"""The sweeps that are tried before elimination, where sweeps alone are usually enough."""


class Best(NamedTuple):
    """Where iteration ends."""

    totals: Expectation
    """[S] The values and their sizes; 0 where there is no action."""
    policy: Ints
    gaining: Bools
    """[S] One state of each loop that gains for ever."""
    shortfall: Shares | None = None
    """[S, A] Known only if no sweep was needed, as the policy takes the shortest paths."""


def iterate(problem: Problem, method: Method = "auto") -> Best:
    """Improve a policy until nothing does, or until it falls into loops that gain for ever."""
    if method == "auto" and (best := _if_shortest_is_best(problem)):
        return best
    with stage("Iterating", "sweeps") as progress:
        return ModifiedPolicyIteration(problem, progress).converge(method)


def _if_shortest_is_best(problem: Problem) -> Best | None:
    """A deterministic world's shortest paths are valued in one pass, and are often the answer."""
    table, immediate, gamma, allowed, search, guess, may_stop, _ = problem
    if not table.is_deterministic or may_stop[search.order].any():
        return None
    totals = Expectation(*np.zeros((2, table.n_states)))
    mdp = OutcomeArrays.of(table), immediate.flattened(), gamma
    run(_follow_paths, *mdp, search.order, guess, totals, edges=len(table.prob))
    shortfall = shortfalls(table, immediate, gamma, allowed, totals, guess)
    if shortfall.min() < -ROUNDING:
        return None
    return Best(totals, guess, np.zeros_like(may_stop), shortfall)


def _follow_paths(
    outcomes: OutcomeArrays,
    immediate: Expectation,
    gamma: float,
    order: Ints,
    policy: Ints,
    totals: Expectation,
) -> None:
    outcomes, (values, sizes) = borrowed(outcomes), borrowed(totals)
    n_actions = len(immediate.mean) // len(policy)
    for state in order:
        pair = state * n_actions + policy[state]
        size = immediate.size[pair] + gamma * next_value(outcomes, pair, sizes)
        if size >= SMALLEST:
            value = immediate.mean[pair] + gamma * next_value(outcomes, pair, values)
            values[state], sizes[state] = value, size


class ModifiedPolicyIteration:
    """The sweeps and evaluations of one problem. States are numbered as in its `SweepOrder`."""

    def __init__(self, problem: Problem, progress: Stage) -> None:
        self._problem, self._progress, self._order = problem, progress, SweepOrder(problem)
        self._n_states = n = len(self._order.states)
        self._edges = len(self._order.mdp.rows.target)
        self._policy = problem.guess[self._order.states].astype(np.int32)
        shares = np.zeros(n, np.float32), np.full(n, RELAXATION, np.float32)
        self._estimate = Estimate(np.zeros(n), np.zeros(n), self._policy, *shares)
        room = np.empty(n, np.uint32), Rows.blank(n, self._edges), np.empty(n), np.empty(n)
        self._room = PolicyRows(*room)
        self._last_evaluated, self._gaining = self._policy.copy(), np.zeros(n, dtype=bool)
        self._is_from_below, self._n_sweeps = False, 0
        self._swept = self._wait = self._budget = 0  # all in units of `Elimination.work`

    def converge(self, method: Method) -> Best:
        # Few deterministic worlds need an evaluation, which takes several times their memory.
        first_evaluation = SWEEPS if self._problem.table.is_deterministic else FIRST_SWEEPS
        if method == "auto" and self._suits_a_window():
            self._sweep_outwards()
            first_evaluation = 0
        elif self._problem.gamma == 1:
            self._rise_from_below()
        for sweep in range(1, MOST_SWEEPS):
            # A better action spreads only one state a sweep against its direction, so go both ways.
            largest_change, _ = self._improve(0, self._n_states, backwards=sweep % 2 == 0)
            if largest_change <= SETTLED:
                if self._is_trusted():
                    return self._best()
                self._evaluate(*self._order.follow(self._policy))
            elif method == "policy-iteration":
                self._evaluate(*self._order.follow(self._policy))
            elif method == "auto" and sweep >= first_evaluation:
                self._evaluate_cheaply()
            if self._gaining.any():
                return self._best()
        raise GridError(
            f"the values have not settled after {MOST_SWEEPS:,} sweeps, as episodes here are "
            'very long; use method="auto", or a lower gamma'
        )

    def _suits_a_window(self) -> bool:
        """The world is stochastic, too wide for a cheap elimination, and has no free move."""
        table, search = self._problem.table, self._problem.search
        is_wide = len(search.order) > WIDE * max(int(search.moves.max()), 100)
        moves_cost = self._problem.gamma < 1 or self._problem.least_cost > 0
        return is_wide and moves_cost and not table.is_deterministic

    def _sweep_outwards(self) -> None:
        """Sweep a window of states, which moves away from the rewards as values spread from them.

        The states behind it have settled, and those ahead have nothing to learn yet. So a state
        is swept as often in a large world as in a small one.
        """
        mdp, n_states, n_actions = self._order.mdp, self._n_states, self._problem.table.n_actions
        moves = self._problem.search.moves[self._order.states]
        beyond = int(moves.max()) + 1  # as if the states that the search did not find were there
        distance = np.where(moves < 0, beyond, moves).astype(np.intp)
        if self._problem.gamma == 1:  # start low, or the states ahead would draw the agent back
            cost = mdp.reward_size[np.arange(n_states) * n_actions + self._policy].mean()
            self._estimate.sizes[:] = 4 * cost * distance
            self._estimate.values[:] = -self._estimate.sizes

        self._wait = self._budget = PATIENCE * self._edges // n_actions
        near = far = 1
        while near <= distance[-1] and self._swept < self._wait:
            stride = max(STRIDE, (far - near) // 8)  # longer, where values are slow to settle
            far = min(far + stride, beyond + 1)
            begin, end = distance.searchsorted([near, far]).tolist()
            if end - begin == n_states:
                return
            _, unsettled = self._improve(begin, end, backwards=False)
            self._evaluate_partly(begin, end, min(stride, 2 * SWEEPS))
            near = int(distance[unsettled]) - 2 if unsettled < end else far

    def _rise_from_below(self) -> None:
        """Undiscounted, a loop that costs nothing could keep a value that is too high for ever.

        So there is no over-relaxation, and values begin as a policy's unless 0 is lower.
        """
        self._is_from_below, self._estimate.relaxation[:] = True, 0
        table, search = self._problem.table, self._problem.search
        stops = self._policy == table.n_actions
        pairs = np.flatnonzero(~stops) * table.n_actions + self._policy[~stops]
        if (self._order.mdp.reward[pairs] >= 0).all():
            return
        chain, immediate = self._order.follow(self._policy)
        if table.is_deterministic and stops[len(search.order) :].all():
            for reward, total in zip(immediate, self._estimate[:2], strict=True):
                # Each move is to a state that is swept earlier, so one sweep is exact.
                chain.sweep(until_leaving(reward, chain.leave_prob), total, sweeps=1)
        else:
            self._evaluate(chain, immediate)

    def _is_trusted(self) -> bool:
        """Values that have settled are right, unless a move's cost is too small to show in them."""
        if self._problem.gamma < 1 or self._is_from_below:
            return True
        return self._problem.least_cost > TIE * float(self._estimate.sizes.max())

    def _best(self) -> Best:
        if self._is_from_below and not self._gaining.any():
            self._leave_loops()
        found = *self._estimate[:3], self._gaining
        values, sizes, policy, gaining = map(self._order.by_state, found)
        return Best(Expectation(values, sizes), policy, gaining)

    def _improve(self, begin: int, end: int, *, backwards: bool) -> tuple[float, int]:
        self._n_sweeps += 1
        self._progress(self._n_sweeps)
        arguments = self._order.mdp, self._estimate, begin, end, backwards
        largest_change, unsettled = run(improve, *arguments, edges=self._edges)
        if largest_change == math.inf:
            raise GridError("the values are too large for a float; use smaller rewards or gamma")
        return largest_change, unsettled

    def _evaluate_partly(self, begin: int, end: int, sweeps: int) -> None:
        edges = self._edges * (end - begin) // self._n_states  # as `improve` has just swept
        arguments = self._order.mdp, self._estimate, begin, end, sweeps, self._room
        self._swept += edges + run(evaluate_partly, *arguments, edges=8 * self._edges)

    def _evaluate_cheaply(self) -> None:
        """Evaluate exactly if that is cheap beside the sweeping since last time; if not, sweep."""
        if self._swept >= self._wait:
            chain, immediate = self._order.follow(self._policy)
            budget, self._swept = self._budget + chain.cheap_work, 0
            if budget and chain.elimination.advance(budget):
                work = max(0, chain.elimination.work - chain.cheap_work)
                self._wait, self._budget = work // 4, 2 * work
                self._evaluate(chain, immediate)
                return
            sweeps = PATIENCE // 8 if self._is_from_below else PATIENCE
            self._wait = self._budget = max(2 * self._budget, sweeps * len(chain.matrix.target))
        self._evaluate_partly(0, self._n_states, SWEEPS)

    def _evaluate(self, chain: Chain, immediate: Expectation) -> None:
        totals = chain.total(immediate)
        if (endless := totals.mean == np.inf).any():
            self._gaining = endless & chain.elimination.closed
        if not self._gaining.any() and self._leave_loops():
            chain, immediate = self._order.follow(self._policy)
            totals = chain.total(immediate)
        self._estimate.values[:], self._estimate.sizes[:] = totals
        self._last_evaluated = self._policy.copy()
        if self._problem.gamma == 1:
            self._is_from_below, self._estimate.relaxation[:] = True, 0

    def _leave_loops(self) -> bool:
        """At γ = 1, undo any actions that have closed a loop, and say if there were any."""
        if self._problem.gamma < 1 or np.array_equal(self._policy, self._last_evaluated):
            return False
        table, policy = self._problem.table, self._order.by_state(self._policy)
        stops = policy == table.n_actions
        taken = policy[:, None] == np.arange(table.n_actions)
        moves = moves_until(table, taken, table.terminated | entering(table, stops))
        trapped = ((moves < 0) & ~stops)[self._order.states]
        self._policy[trapped] = self._last_evaluated[trapped]
        return bool(trapped.any())
