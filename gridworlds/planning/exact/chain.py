"""The Markov chain that a policy makes of an MDP, and the expected returns and visits in it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridworlds.jit import run
from gridworlds.model.graph import breadth_first
from gridworlds.model.policies import as_action_probs
from gridworlds.model.table import Table
from gridworlds.planning.exact.elimination import Elimination
from gridworlds.planning.exact.gauss_seidel import PolicyRows, relax
from gridworlds.planning.exact.precision import (
    NEGLIGIBLE,
    ROUNDING,
    SETTLED,
    Expectation,
    expected_reward,
    per_outcome,
)
from gridworlds.planning.exact.sparse import SparseMatrix, transition_matrix, until_leaving
from gridworlds.planning.graph import OutcomeArrays
from gridworlds.support.arrays import Floats, Ints

SWEEPS = 32
"""The sweeps between two checks on progress."""
UNREACHED = 255
"""In place of the action, in a state that a policy never reaches."""


class Chain:
    """A matrix with one row for each state. Each reward is divided by its row's `leave_prob`."""

    def __init__(self, matrix: SparseMatrix, leave_prob: Floats | float = 1.0) -> None:
        self.matrix = matrix
        self.leave_prob = leave_prob

    @classmethod
    def of(cls, table: Table, action_probs: Floats, gamma: float) -> "Chain":
        """The chain of the policy that takes each action with probability `action_probs[S, A]`."""
        by_state = OutcomeArrays.under(table, action_probs)
        states = np.arange(table.n_states)
        number = states[None].astype(np.int32)
        return cls(*transition_matrix(by_state, states, states, number, gamma))

    @cached_property
    def elimination(self) -> Elimination:
        return Elimination(self.matrix)

    def total(self, immediate: Expectation) -> Expectation:
        """The expected sum of a reward from each state: infinite or nan, if a loop makes it so.

        Elimination is quick where the map is narrow, and sweeping where episodes are short.
        The two take turns, and the first to finish gives the answer.
        """
        reward, reward_size = (until_leaving(part, self.leave_prob) for part in immediate)
        one_sign = (reward == reward_size).all() or (reward == -reward_size).all()
        mean, size = np.zeros((2, len(reward)))
        effort = self.cheap_work
        while not self.elimination.advance(effort):
            self.sweep(reward, mean)
            if one_sign:
                size = abs(mean)
            else:
                self.sweep(reward_size, size)
            before = mean.copy()
            self.sweep(reward, mean, sweeps=1)
            if (abs(mean - before) <= ROUNDING * size + NEGLIGIBLE).all():
                return Expectation(mean, size)
            effort += self.sweep_work
        return self.eliminated(immediate)

    def until_looping(self, reward: Floats) -> Floats:
        """The expected sum of a reward, up to the end of one lap of any endless loop."""
        return self.elimination.solve(until_leaving(reward, self.leave_prob))

    @property
    def cheap_work(self) -> int:
        """So little elimination that it is worth a try: enough for any small chain or maze."""
        edges = np.count_nonzero(self.matrix.weight)
        is_narrow = edges <= 2 * len(self.matrix.end_prob)
        return 100_000 + 4 * int(edges) if is_narrow or edges < 4_000 else 0

    @property
    def sweep_work(self) -> int:
        """The elimination that takes about as long as one call of `sweep`."""
        return SWEEPS * len(self.matrix.target)

    def sweep(self, reward: Floats, values: Floats, sweeps: int = SWEEPS) -> None:
        """Improve `values` in place. The states are in no helpful order, so sweeps go both ways."""
        states, omega = np.arange(len(values), dtype=np.uint32), np.ones(len(values))
        policy = PolicyRows(states, self.matrix.rows, reward, omega)
        run(relax, policy, values, sweeps, True, edges=len(self.matrix.target) * sweeps)

    def visits(self, arrivals: Floats) -> Floats:
        """The expected visits to each state, given how often episodes begin in each."""
        visits = self.elimination.solve(arrivals, transposed=True)
        trapped = self.elimination.closed & (visits > 0)
        if trapped.any():
            visits += self.elimination.solve(np.where(trapped, np.inf, 0), transposed=True)
        return until_leaving(visits, self.leave_prob)

    def eliminated(self, immediate: Expectation) -> Expectation:
        """`total`, by elimination alone."""
        mean, size = map(self.until_looping, immediate)
        # The one closed state of each endless loop now holds the reward of one lap.
        has_reward = self.elimination.closed & (size > 0)
        if has_reward.any():
            forever = np.where(mean > 0, np.inf, -np.inf)
            forever[abs(mean) <= SETTLED * size] = np.nan
            endless = self.elimination.solve(np.where(has_reward, forever, 0))
            mean = np.where(endless == 0, mean, endless)
        return Expectation(mean, size)


def policy_values(
    table: Table, policy: ArrayLike, reward: Floats | list[Floats], gamma: float
) -> Floats:
    """[S] A policy's expected return; for a list of rewards, one row for each.

    A reward is given for each outcome, or for each pair as [S, A].
    """
    action_probs = as_action_probs(table, policy)
    chain = Chain.of(table, action_probs, gamma)
    rewards = reward if isinstance(reward, list) else [reward]
    values = [chain.total(policy_reward(table, action_probs, each)).mean for each in rewards]
    return np.array(values) if isinstance(reward, list) else values[0]


def expected_visits(table: Table, policy: ArrayLike, gamma: float) -> Floats:
    """[S, A] How often a policy takes each action in an episode, counting move t as γᵗ."""
    action_probs = as_action_probs(table, policy)
    visits = Chain.of(table, action_probs, gamma).visits(table.start_chances)
    return np.where(action_probs > 0, visits[:, None], 0) * action_probs


def policy_reward(table: Table, action_probs: Floats, reward: Floats) -> Expectation:
    """[S] The expected reward of one step of a policy."""
    immediate = expected_reward(table, per_outcome(table, reward))
    return Expectation(
        *(np.einsum("sa,sa->s", action_probs, part) * table.active for part in immediate)
    )


def mean_over_starts(table: Table, values: Floats) -> float:
    """The expected value of `values[S]` at the start of an episode."""
    return float(table.start_mean(values[table.starts]))


class ChainBatch(NamedTuple):
    """The chains of many policies as one, whose *nodes* are the states that each policy reaches.

    Nodes are numbered policy by policy. Policies that differ only in states that they never reach
    share their nodes.
    """

    outcomes: OutcomeArrays
    rows: Ints
    """[N] The row of `outcomes` that is used at each node."""
    owner: Ints
    """[N] The distinct policy that each node belongs to."""
    states: Ints
    """[N] The state of each node."""
    node: Ints
    """[distinct policies, S] The node of each state; -1 where it is not reached."""
    starts: Ints
    """[distinct policies, starts] The node of each start."""
    distinct: Ints
    """[K] For each policy that was given, its number among the distinct ones."""

    @classmethod
    def of(cls, table: Table, policies: Ints) -> "ChainBatch":
        """For deterministic `policies[K, S]`, as `as_actions` gives them."""
        return cls._search(OutcomeArrays.of(table), table.n_actions, table.starts, policies)

    @classmethod
    def of_stochastic(cls, table: Table, action_probs: Floats) -> "ChainBatch":
        """For one policy [S, A]. Its rows are states, each as if it had a single action."""
        only_action = np.zeros((1, table.n_states), np.uint8)
        return cls._search(OutcomeArrays.under(table, action_probs), 1, table.starts, only_action)

    @classmethod
    def _search(
        cls, outcomes: OutcomeArrays, n_actions: int, starts: Ints, policies: Ints
    ) -> "ChainBatch":
        first, prob, next_state, terminated = outcomes
        onward = np.where(terminated | (prob == 0), starts[0], next_state)
        node = np.full(policies.shape, -1, np.int32)
        arrays = policies, node.ravel(), *np.empty((3, policies.shape[1]), np.int32)
        run(_search_each, first, onward, n_actions, starts, *arrays, edges=policies.size)
        actions = np.where(node < 0, np.uint8(UNREACHED), policies)
        keys = actions.view(f"V{policies.shape[1]}").ravel()
        _, first, distinct = np.unique(keys, return_index=True, return_inverse=True)
        actions, node = actions[first], node[first]
        owner, states = np.nonzero(actions != UNREACHED)
        node[owner, states] = np.arange(len(states))
        rows = states * n_actions + actions[owner, states]
        return cls(outcomes, rows, owner, states, node, node[:, starts], distinct)

    def chain(self, gamma: float) -> Chain:
        """The chain over the nodes, for totals with no time limit."""
        home = self.owner * self.node.shape[1] + self.states
        return Chain(*transition_matrix(self.outcomes, self.rows, home, self.node, gamma))

    def transitions(self) -> tuple[Ints, Ints, Floats]:
        """The source, target and probability of each transition that does not end the episode."""
        first, prob, next_state, terminated = self.outcomes
        begin = first[self.rows].astype(np.intp)
        counts = first[self.rows + 1] - begin
        source = np.repeat(np.arange(len(counts)), counts)
        outcome = (begin - counts.cumsum() + counts)[source] + np.arange(len(source))
        goes_on = ~terminated[outcome] & (prob[outcome] > 0)
        source, outcome = source[goes_on], outcome[goes_on]
        return source, self.node[self.owner[source], next_state[outcome]], prob[outcome]


def _search_each(
    first: Ints,
    onward: Ints,
    n_actions: int,
    starts: Ints,
    policies: Ints,
    steps: Ints,
    begin: Ints,
    end: Ints,
    queue: Ints,
) -> None:
    """Search the graph of each policy, and fill in `steps`, which is [K, S] flattened."""
    n_states = len(queue)
    for k in range(len(policies)):
        for state in range(n_states):
            row = state * n_actions + policies[k, state]
            begin[state], end[state] = first[row], first[row + 1]
        breadth_first(begin, end, onward, starts, steps[k * n_states : (k + 1) * n_states], queue)
