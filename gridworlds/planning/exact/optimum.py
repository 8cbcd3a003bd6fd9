"""The optimal values, actions and policy for any reward, discount and set of allowed actions."""

from functools import cached_property
from typing import get_args

import numpy as np

from gridworlds.model.table import Table
from gridworlds.planning.exact.chain import mean_over_starts, policy_values
from gridworlds.planning.exact.finishing import Finish, finishing_policy, soonest_finish
from gridworlds.planning.exact.iteration import Method, iterate
from gridworlds.planning.exact.precision import (
    CLOSE_TIE,
    LONGEST_EPISODE,
    NEGLIGIBLE,
    ROUNDING,
    SETTLED,
    TIE,
    Shares,
    bellman_backup,
    expected_reward,
    per_outcome,
    shortfalls,
    without_baseline,
)
from gridworlds.planning.exact.problem import Problem
from gridworlds.planning.exact.undiscounted import OptimalValues, unbounded_error, undiscounted
from gridworlds.planning.graph import (
    active_pairs,
    best_outcomes,
    can_reach,
    pairs_of,
    paths_to,
    row_max,
    shortest_paths,
)
from gridworlds.spec import Ending
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.errors import GridError, unknown

SOONEST_UP_TO = 1_000
"""With more states and γ < 1, ties go by distance from the end, which saves a second solve."""


class Optimum:
    """What `optimise` finds. At γ = 1 a value may be infinite, or nan if it is undefined."""

    sizes: Floats
    """[S] The scale of the sums behind each value, to compare differences with."""
    zero_reward_loops: Bools
    """[S, A] At γ = 1, the moves of the loops that have no reward and are optimal."""

    def __init__(
        self,
        table: Table,
        reward: Floats,
        gamma: float,
        allowed: Bools,
        may_stay: Bools,
        sign: int,
        method: Method,
    ) -> None:
        self._table, self._reward, self._gamma, self._allowed = table, reward, gamma, allowed
        self._sign = sign
        shifted, self._baseline = without_baseline(table, reward if sign > 0 else -reward, gamma)
        self._shifted, self._immediate = shifted, expected_reward(table, shifted)
        if gamma < 1:
            self._found = self._discounted(method)
        else:
            self._found = undiscounted(table, shifted, self._immediate, allowed, may_stay, method)
        self.sizes, self.zero_reward_loops = self._found.totals.size, self._found.zero_reward_loops

    @cached_property
    def values(self) -> Floats:
        """[S] The optimal values; 0 where nobody acts."""
        if not self._baseline:
            return self._sign * self._found.totals.mean + 0.0  # adding 0 turns -0 into 0
        # One more backup removes the baseline's rounding from short sums.
        best = row_max(self.q) if self._sign > 0 else 0.0 - row_max(-self.q)
        return np.where(self._table.active, best, 0)

    @cached_property
    def q(self) -> Floats:
        """[S, A] The value of each action; infinitely bad if it is not allowed."""
        table, values = self._table, self._found.totals.mean + self._baseline
        if table.is_deterministic:
            reward = self._reward.reshape(self._allowed.shape)
        else:
            reward = expected_reward(table, self._reward).mean
        q = bellman_backup(table, reward, self._sign * values, self._gamma)
        np.putmask(q, ~self._allowed, -self._sign * np.inf)
        return q

    @property
    def start_value(self) -> float:
        return mean_over_starts(self._table, self.values)

    @cached_property
    def gap(self) -> Floats:
        """[S, A] How far each action falls short of the best, more precisely than `values - q`."""
        values = self._found.totals.mean
        q = bellman_backup(self._table, self._immediate.mean, values, self._gamma)
        # Where a value is finite, no move towards an undefined one can attain it.
        q[~self._allowed | np.isnan(q)] = -np.inf
        with np.errstate(invalid="ignore"):
            gap = np.subtract(row_max(q)[:, None], q, out=q)
        unbounded = ~np.isfinite(values)
        gap[unbounded] = np.where(self._shortfall[unbounded] <= 0, 0, np.inf)
        gap[~self._allowed] = np.inf
        return gap

    @cached_property
    def optimal_actions(self) -> Bools:
        """[S, A] The actions that tie for the best, less any ties that are false."""
        return self._ties(TIE) & ~self._false_ties

    @property
    def imprecise(self) -> Bools:
        """[S] Some actions seem to tie here only because a float has too few digits."""
        return row_max(self._false_ties)

    @cached_property
    def policy(self) -> Ints:
        """[S] A policy that earns the optimal values and, among ties, finishes soonest."""
        if self._gamma == 1:
            return self._found.policy if self._soonest_falls_short.any() else self._soonest.policy
        if self._found_is_soonest:
            return self._found.policy
        table, ties = self._table, self._ties(CLOSE_TIE)
        policy = finishing_policy(table, ties, exact=table.n_states <= SOONEST_UP_TO)
        if self._false_ties.any():
            return np.where(self.imprecise, self._paths_to_goals[0], policy)
        return policy

    @property
    def any_policy(self) -> Ints:
        """[S] A policy that earns the optimal values. Ties are left as they fell, to save time."""
        return self._found.policy

    def require_finite(self) -> None:
        """Raise `UnboundedError` if the value of some start is infinite or undefined."""
        starts = self._table.starts
        if len(unbounded := starts[~np.isfinite(self.values[starts])]):
            start = int(unbounded[np.argmax(self.values[unbounded] == np.inf)])
            value = float(self.values[start])
            raise unbounded_error(self._table, self._reward, self._found.policy, start, value)

    def _discounted(self, method: Method) -> OptimalValues:
        table, allowed = self._table, self._allowed
        if may_gain := (allowed & (self._immediate.mean > 0)).any():
            targets = best_outcomes(table, self._shifted, allowed)
        else:  # with nothing to gain, values spread from the losses that are to be avoided
            targets = self._shifted < 0
        guess, search = paths_to(table, allowed, targets)
        never = np.zeros_like(table.active)
        problem = Problem(table, self._immediate, self._gamma, allowed, search, guess, never)
        totals, policy, _, shortfall = iterate(problem, method)
        if shortfall is not None:
            self._shortfall = shortfall
        is_shortest = bool(may_gain) and shortfall is not None
        return OptimalValues(totals, policy, np.zeros_like(allowed), is_shortest)

    @cached_property
    def _shortfall(self) -> Shares:
        totals, policy = self._found[:2]
        return shortfalls(self._table, self._immediate, self._gamma, self._allowed, totals, policy)

    def _ties(self, tolerance: float) -> Bools:
        return self._shortfall <= tolerance

    @property
    def _found_is_soonest(self) -> bool:
        """All endings pay the same, and no policy gets to one sooner than that which was found."""
        table, taken = self._table, self._table.for_outcomes(self._allowed)
        endings = self._shifted[taken & table.terminated]
        if not len(endings) or np.ptp(endings):
            return False
        if table.is_deterministic or self._gamma < 1:
            return self._found.is_shortest
        moves = self._shifted[taken & ~table.terminated]
        return bool(len(moves) and moves[0] < 0 and not np.ptp(moves))

    @cached_property
    def _soonest(self) -> Finish:
        """At γ = 1, the policy of close ties that finishes soonest."""
        if self._found_is_soonest or self._too_long.any():
            return Finish(self._found.policy, np.zeros_like(self._table.active))
        # A greedy policy that cannot finish might never collect its value.
        finish = soonest_finish(self._table, self._ties(CLOSE_TIE))
        keeps = finish.stuck | ~np.isfinite(self.values)
        return finish._replace(policy=np.where(keeps, self._found.policy, finish.policy))

    @cached_property
    def _soonest_falls_short(self) -> Bools:
        """[S] `_soonest` earns less than the value, as it repeats a tiny loss very many times."""
        table, (values, sizes) = self._table, self._found.totals
        if table.is_deterministic or not self._soonest.most_moves:
            return np.zeros_like(table.active)
        policy, _, most_moves = self._soonest
        losses = self._shortfall[np.arange(table.n_states), policy]
        if most_moves * (ROUNDING + float(losses.max(initial=0, where=table.active))) <= TIE:
            return np.zeros_like(table.active)
        earned = policy_values(table, policy, self._shifted, 1.0)
        return np.isfinite(values) & (earned < values - TIE * sizes)

    @cached_property
    def _too_long(self) -> Bools:
        """[S] At γ = 1, episodes are so long that one move's reward is lost in the total."""
        return self.sizes > LONGEST_EPISODE * float(self._immediate.size.max())

    @cached_property
    def _false_ties(self) -> Bools:
        """[S, A] The actions that tie only because a float has too few digits."""
        ties = self._ties(TIE)
        if self._gamma < 1:
            return self._delays(ties)
        doubtful = self._too_long | self._losing_states(ties)
        if self._soonest_falls_short.any():
            doubtful |= can_reach(self._table, ties, self._soonest_falls_short)
        if not doubtful.any():  # then the policy need not be worked out
            return np.zeros_like(ties)
        others: Bools = ties & (np.arange(self._table.n_actions) != self.policy[:, None])
        return others & doubtful[:, None]

    def _losing_states(self, ties: Bools) -> Bools:
        """[S] At γ = 1, the states from which a policy made of `ties` can lose a real amount.

        On a wide frozen lake, a move may lose 10⁻¹² and yet be repeated 10¹⁵ times.
        """
        table, (values, sizes), is_free = self._table, self._found.totals, self._immediate.size == 0
        if table.is_deterministic or not (ties & is_free & ~self._ties(SETTLED)).any():
            return np.zeros_like(table.active)
        cost, may_stay = -self._shifted, row_max(self.zero_reward_loops)
        worst = undiscounted(table, cost, expected_reward(table, cost), ties, may_stay, "auto")
        return -worst.totals.mean < values - 1000 * TIE * sizes

    def _delays(self, ties: Bools) -> Bools:
        """[S, A] At γ < 1, the `ties` that leave the goal further off.

        Far enough from the goal, its discounted reward is too small to show in a float, and a delay
        seems to cost nothing. But sooner is better, if only by 10⁻³⁰⁰.
        """
        table, reward, gamma = self._table, self._shifted, self._gamma
        (values, sizes), none = self._found.totals, np.zeros_like(ties)
        if gamma == 0 or np.count_nonzero(ties) == np.count_nonzero(table.active):
            return none
        # A move's delay costs 1 - γ of what the goals are worth. Could that hide within a tie?
        goals = table.terminated & (reward > 0)
        hidden = 10 * (TIE * sizes + NEGLIGIBLE) / (1 - gamma)
        other_rewards = reward.max(initial=0, where=~goals) / (1 - gamma)
        is_tiny = values - other_rewards <= hidden
        if not (goals.any() and (is_tiny & (sizes > 0)).any()):
            return none

        policy, moves = self._paths_to_goals
        far = table.n_states
        least_worth = reward[goals].min() * gamma ** int(moves.max())
        if table.is_deterministic and least_worth > hidden.max():  # no goal is that far off
            return none
        misses = far * table.expect(table.terminated & ~goals)
        left = bellman_backup(table, misses, np.where(moves < 0, far, moves), 1.0)
        slower = ties & (left > np.take_along_axis(left, policy[:, None], axis=1) + 1e-6)
        slower &= pairs_of(table, is_tiny & (moves >= 0))
        if not slower.any() or np.count_nonzero(reward) == np.count_nonzero(goals):
            return slower  # with no other reward, a tiny value is the goals' own
        goal_values = policy_values(table, policy, reward * goals, gamma)
        return slower & (goal_values <= hidden)[:, None]

    @cached_property
    def _paths_to_goals(self) -> tuple[Ints, Ints]:
        goals = self._table.terminated & (self._shifted > 0)
        return shortest_paths(self._table, self._ties(CLOSE_TIE), goals)


def optimise(
    table: Table,
    reward: Floats,
    gamma: float,
    *,
    allowed: Bools | None = None,
    may_stay: Bools | None = None,
    minimise: bool = False,
    method: Method = "auto",
) -> Optimum:
    """The most (or least) return that `allowed[S, A]` actions can earn.

    `reward` is given for each outcome, or for each pair as [S, A]. At γ = 1, staying for ever
    in a loop with no reward is worth 0; `may_stay[S]` permits that only within those states.
    """
    check_method(method)
    if not 0 <= gamma <= 1:
        raise GridError(f"gamma must be from 0 to 1, not {gamma}")
    allowed = active_pairs(table, allowed)
    if len(bare := np.flatnonzero(table.active & ~row_max(allowed))):
        raise GridError(f"no action is allowed in state {bare[0]}; expected at least one")
    may_stay = table.active if may_stay is None else may_stay
    sign = -1 if minimise else 1
    return Optimum(table, per_outcome(table, reward), float(gamma), allowed, may_stay, sign, method)


def chance_of(
    table: Table, ending: Ending, *, allowed: Bools | None = None, minimise: bool = False
) -> Optimum:
    """The best (or worst) probability that the episode ends in this way."""
    reward = ((table.ending == ending) & table.active[table.state]).astype(float)
    return optimise(table, reward, 1.0, allowed=allowed, minimise=minimise)


def check_method(method: str) -> None:
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))
