"""The part of an MDP that some actions can reach, as a small MDP of its own.

A room with 14 coins has a million states, and its optimal policies visit a few hundred. Any
question about those policies is answered there, and the answer is put back in the whole.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworlds.model.labels import Labels
from gridworlds.model.policies import as_action_probs, as_actions, as_numbers
from gridworlds.model.table import Table
from gridworlds.planning.exact.chain import policy_values
from gridworlds.planning.exact.optimum import SOONEST_UP_TO, Optimum, optimise
from gridworlds.planning.exact.precision import per_outcome
from gridworlds.planning.exact.undiscounted import unbounded_error
from gridworlds.planning.graph import reached
from gridworlds.spec import Ending
from gridworlds.support.arrays import Bools, Floats, Ints, locked


class SubMDP:
    """Some states of the `whole`, numbered afresh in their order, with some of their actions."""

    def __init__(self, whole: Table, table: Table, states: Ints | slice, outcomes: Ints | slice):
        self.whole, self.table = whole, table
        self.states, self.outcomes = states, outcomes
        """Where the states and outcomes of `table` are in the whole."""

    @classmethod
    def of(cls, whole: Table, allowed: Bools, starts: ArrayLike | None = None) -> Self:
        """What `allowed[S, A]` actions reach from `starts`. The other actions are masked."""
        weights = whole.start_weights if starts is None else locked(np.ones(np.size(starts)))
        starts = whole.starts if starts is None else np.asarray(starts)
        states = np.flatnonzero(reached(whole, allowed, starts)).astype(np.int32)
        number = np.zeros(whole.n_states, np.int32)
        number[states] = np.arange(len(states))

        available = allowed[states]
        pairs = (states[:, None] * whole.n_actions + np.arange(whole.n_actions)).ravel()
        begin = whole.first[pairs]
        counts = np.where(available.ravel(), whole.first[pairs + 1] - begin, 1)
        first = np.append(0, counts.cumsum()).astype(np.int32)
        outcomes = (begin - first[:-1]).repeat(counts) + np.arange(first[-1], dtype=np.int32)

        # A masked action stays put, and so does the last move of an episode.
        is_taken = available.ravel().repeat(counts)
        ending = whole.ending[outcomes] * is_taken
        own = np.arange(len(states), dtype=np.int32).repeat(np.diff(first[:: whole.n_actions]))
        onward = np.where(is_taken & (ending == 0), number[whole.next_state[outcomes]], own)
        table = whole.changed(
            source=Labels(range(len(states)), range(whole.n_actions)),
            first=locked(first),
            prob=locked(np.where(is_taken, whole.prob[outcomes], 1)),
            next_state=locked(onward),
            event=locked(whole.event[outcomes]),
            ending=locked(ending),
            starts=locked(number[starts]),
            start_weights=weights,
            active=locked(np.ones(len(states), bool)),
            terminal=locked(np.zeros(len(states), bool)),
            available=locked(available),
        )
        return cls(whole, table, states, outcomes)

    @classmethod
    def reachable(cls, whole: Table) -> Self:
        """What any policy reaches. If that is most of the whole, a copy would save nothing."""
        if 2 * np.count_nonzero(whole.reachable) > np.count_nonzero(whole.active):
            return cls(whole, whole, slice(None), slice(None))
        return cls.of(whole, whole.available)

    @classmethod
    def of_policy(
        cls, whole: Table, policy: ArrayLike, starts: ArrayLike | None = None
    ) -> tuple[Self, NDArray[Any]]:
        """What a policy, [S] or [S, A], reaches; and the policy in those states."""
        array = as_numbers(policy)
        if array.shape == (whole.n_states,):
            array = as_actions(whole, array)
            taken = np.eye(whole.n_actions, dtype=bool).take(array, axis=0)
        else:
            array = as_action_probs(whole, array)
            taken = array > 0
        sub = cls.of(whole, taken, starts)
        return sub, array[sub.states]

    def reward(self, reward: ArrayLike) -> Floats:
        """Its own part of a reward that is given for each outcome, or for each pair as [S, A]."""
        reward = np.asarray(reward)
        if reward.shape not in (self.whole.prob.shape, self.whole.available.shape):
            per_outcome(self.whole, reward)  # which says what is wrong
        return np.asarray(reward[self.outcomes if reward.ndim == 1 else self.states], float)

    def in_whole[Array: NDArray[Any]](self, array: Array, elsewhere: ArrayLike = 0) -> Array:
        """An array with a row for each of its states, as one for each state of the whole."""
        filled: Any = np.full((self.whole.n_states, *array.shape[1:]), elsewhere, array.dtype)
        filled[self.states] = array
        result: Array = filled
        return result

    def route_in_whole(self, route: ArrayLike) -> tuple[int, ...]:
        """These outcomes, as the whole numbers them."""
        route = np.asarray(route, int)
        return tuple((route if isinstance(self.outcomes, slice) else self.outcomes[route]).tolist())

    def optimise(
        self, reward: Floats, gamma: float, *, may_stay: Bools | None = None, minimise: bool = False
    ) -> Optimum:
        """`optimise`, whose arguments and results are those of the whole."""
        may_stay = None if may_stay is None else may_stay[self.states]
        own = self.reward(reward)
        best = optimise(self.table, own, gamma, may_stay=may_stay, minimise=minimise)
        return best if self.table is self.whole else SubOptimum(self, best, reward)

    def most_likely(self, ending: Ending) -> Optimum:
        """The highest probability that the episode ends in this way."""
        whole = self.whole
        acts = whole.for_outcomes(whole.available & whole.active[:, None])
        return self.optimise(((whole.ending == ending) & acts).astype(float), 1)


class SubOptimum(Optimum):
    """The optimum of a sub-MDP, in the whole. In the states outside it, all actions are worth 0."""

    def __init__(self, sub: SubMDP, best: Optimum, reward: Floats) -> None:
        self._sub, self._best, self._whole_reward = sub, best, reward
        self._available = sub.whole.available & sub.whole.active[:, None]
        self.values, self.sizes = sub.in_whole(best.values), sub.in_whole(best.sizes)
        self.zero_reward_loops = sub.in_whole(best.zero_reward_loops)

    @property
    def start_value(self) -> float:
        return self._best.start_value

    @cached_property
    def q(self) -> Floats:
        return self._sub.in_whole(self._best.q, np.where(self._available, 0, -np.inf))

    @cached_property
    def gap(self) -> Floats:
        return self._sub.in_whole(self._best.gap, np.where(self._available, 0, np.inf))

    @cached_property
    def optimal_actions(self) -> Bools:
        return self._sub.in_whole(self._best.optimal_actions, self._available)

    @cached_property
    def imprecise(self) -> Bools:
        return self._sub.in_whole(self._best.imprecise)

    @cached_property
    def policy(self) -> Ints:
        return self._sub.in_whole(self._best.policy, self._sub.whole.available.argmax(axis=1))

    def require_finite(self) -> None:
        whole, values = self._sub.whole, self.values[self._sub.whole.starts]
        if len(unbounded := np.flatnonzero(~np.isfinite(values))):
            which = unbounded[np.argmax(values[unbounded] == np.inf)]
            start, value = int(whole.starts[which]), float(values[which])
            raise unbounded_error(whole, self._whole_reward, self.policy, start, value)


def attaining_policy(best: Optimum) -> Ints:
    """[S] A policy that earns the optimal values, for a witness to follow.

    In a large world it need not be the one that finishes soonest, which takes another solve.
    """
    if isinstance(best, SubOptimum):
        sub = best._sub
        return sub.in_whole(attaining_policy(best._best), sub.whole.available.argmax(axis=1))
    # The solver's own policy would stay in a loop that ties with finishing.
    is_large = len(best.sizes) > SOONEST_UP_TO and not best.zero_reward_loops.any()
    return best.any_policy if is_large else best.policy


def start_values(
    table: Table,
    policy: ArrayLike,
    rewards: list[Floats],
    gamma: float,
    starts: ArrayLike | None = None,
) -> Floats:
    """[rewards, starts] A policy's expected returns, from the states that it reaches alone."""
    sub, own = SubMDP.of_policy(table, policy, starts)
    return policy_values(sub.table, own, list(map(sub.reward, rewards)), gamma)[:, sub.table.starts]
