"""Advantages and reward rates of a fixed policy. Sweeps and repairs both rest on these."""

from typing import NamedTuple

import numpy as np

from gridworlds.model.policies import as_action_probs
from gridworlds.model.table import Table
from gridworlds.planning import TIE, Loop
from gridworlds.planning.exact.chain import Chain
from gridworlds.planning.exact.precision import (
    NEGLIGIBLE,
    Expectation,
    bellman_backup,
    expected_reward,
    without_baseline,
)
from gridworlds.planning.sub_mdp import SubMDP
from gridworlds.support.arrays import Floats, Ints


class Advantage(NamedTuple):
    """A policy's Q − V for one reward. At γ = 1, a loop that pays makes it inf or nan."""

    gain: Floats
    """[S, A] Q − V."""
    size: Floats
    """[S, A] The scale of the sums behind it, of which rounding errors are a share."""
    values: Expectation
    """[S] V and its size. Below γ = 1, they are off by a constant."""

    def beyond(self, share: float) -> Floats:
        """`gain`, with 0 wherever it is within this share of its size."""
        return np.where(abs(self.gain) <= share * self.size + NEGLIGIBLE, 0, self.gain)

    def of_stopping(self, share: float) -> Floats:
        """[S] At γ = 1, the gain from getting no more reward; 0 if within this share of V."""
        return np.where(abs(self.values.mean) <= share * self.values.size, 0, -self.values.mean)


def advantages(model: Table, policy: Ints, rewards: list[Floats], gamma: float) -> list[Advantage]:
    """The advantages over `policy[S]` for each of several rewards, at the cost of one."""
    chain = Chain.of(model, as_action_probs(model, policy), gamma)
    own = np.arange(model.n_states), policy
    found = []
    for reward in rewards:
        one_step = expected_reward(model, without_baseline(model, reward, gamma)[0])
        values = chain.total(Expectation(*(part[own] * model.active for part in one_step)))
        q = bellman_backup(model, one_step.mean, values.mean, gamma)
        size = bellman_backup(model, one_step.size, values.size, gamma)
        with np.errstate(invalid="ignore"):  # inf - inf is undefined, and nan says so
            gain = q - values.mean[:, None]
        found.append(Advantage(gain, np.maximum(size, values.size[:, None]), values))
    return found


def reward_rates(model: Table, policy: Ints, loop: Loop, rewards: list[Floats]) -> Floats:
    """What each of these rewards pays a move, on average, while `policy` goes round `loop`."""
    sub, actions = SubMDP.of_policy(model, policy, loop.states[:1])
    table, parts = sub.table, list(map(sub.reward, rewards))
    chain = Chain.of(table, as_action_probs(table, actions), 1.0)
    own = np.arange(table.n_states), actions
    moves, *sums = (
        chain.until_looping(table.expect(each)[own])
        for each in (np.ones_like(table.prob), *parts, *map(abs, parts))
    )
    # The chain stops the loop at one of its states, whose sum is therefore that of one lap.
    end = chain.elimination.closed.argmax()
    lap_totals, sizes = np.split(np.array([each[end] for each in sums]), 2)
    rates: Floats = np.where(abs(lap_totals) > TIE * sizes, lap_totals / moves[end], 0)
    return rates
