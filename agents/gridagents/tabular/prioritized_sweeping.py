"""Prioritized sweeping (Sutton and Barto, 8.4): plan backwards from wherever a value has changed.

As in the book, the model is for a deterministic world, and the agent learns only by planning.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from gridagents.saving import Arrays
from gridagents.tabular.agent import TabularAgent, TabularSettings
from gridagents.tabular.learnt_model import LearntModel, new_model, remember, td_error
from gridagents.tabular.predecessors import END, Predecessors, link, new_predecessors, unlink
from gridagents.tabular.priority_queue import insert, is_empty, new_queue, pop
from gridagents.tabular.rules import Step
from gridworlds.support.arrays import Floats
from gridworlds.support.errors import GridError


class Sweeping(NamedTuple):
    model: LearntModel
    predecessors: Predecessors
    queue: Floats


class PrioritizedSweeping(TabularAgent):
    """Makes Q-learning's update from the model, first for the pairs with the largest TD errors."""

    class Settings(TabularSettings):
        planning_steps: int = Field(5, ge=1, le=10_000)
        """The most updates to make after each real step."""
        theta: float = Field(0.0001, ge=0)
        """θ: a pair joins the queue only if its TD error is larger than this."""

    settings: Settings
    memory: Sweeping

    def new_memory(self) -> Sweeping:
        predecessors = new_predecessors(self.n_states, self.n_actions)
        return Sweeping(new_model(self.q), predecessors, new_queue(self.q.size))

    def rule(self, step: Step) -> None:
        model, predecessors, queue = self.memory
        pair, number = (step.state, step.action), step.state * self.n_actions + step.action

        # Model learning
        if not model.is_tried[pair]:
            link(predecessors, number, step.next_state)
        elif model.next_state[pair] != step.next_state:
            unlink(predecessors, number, model.next_state[pair])
            link(predecessors, number, step.next_state)
        remember(model, pair, step.reward, step.next_state, step.terminated)
        prioritize(self, number)

        # Planning
        for _ in range(self.settings.planning_steps):
            if is_empty(queue):
                break
            first = divmod(pop(queue), self.n_actions)
            self.q[first] += self.lr * td_error(model, first, self.q, self.gamma)
            number = predecessors.first[first[0]]
            while number != END:
                prioritize(self, number)
                number = predecessors.following[number]

    def set_state(self, arrays: Arrays) -> None:
        super().set_state(arrays)
        # Lists that are not those of the model might come to have no end.
        model, saved, _ = self.memory
        expected = new_predecessors(self.n_states, self.n_actions)
        for number in np.flatnonzero(model.is_tried).tolist():
            link(expected, number, self._state(model.next_state.item(number)))
        if not all(map(np.array_equal, saved, expected)):
            raise GridError("its lists of predecessors are damaged")


def prioritize(agent: PrioritizedSweeping, number: int) -> None:
    """P ← |R + γ max_a Q(S′, a) - Q(S, A)|. If P > θ, put the pair in the queue with priority P."""
    pair = divmod(number, agent.n_actions)
    priority = abs(td_error(agent.memory.model, pair, agent.q, agent.gamma))
    if priority > agent.settings.theta:
        insert(agent.memory.queue, number, priority)
