"""Dyna-Q+ (Sutton and Barto, 8.3): Dyna-Q, with a bonus for trying what has long been left untried.

The world may have changed since then, and the bonus leads the agent back to find out.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from gridagents.saving import Arrays
from gridagents.tabular.agent import TabularAgent
from gridagents.tabular.dyna_q import DynaQ
from gridagents.tabular.learnt_model import LearntModel, new_model, random_pair, remember, td_error
from gridagents.tabular.rules import Step
from gridworlds.support.arrays import Floats
from gridworlds.support.errors import GridError


class TimedModel(NamedTuple):
    model: LearntModel
    last_tried: Floats
    """[S, A] The time of each pair's last real step; 0 if it has had none."""
    time: Floats
    """[1] How many real steps there have been."""


class DynaQPlus(TabularAgent):
    """Plans with the reward R + κ √τ, for a pair that was last tried τ real steps ago."""

    class Settings(DynaQ.Settings):
        kappa: float = Field(0.001, ge=0)
        """κ: the size of the bonus, which should be small beside the world's rewards."""

    settings: Settings
    memory: TimedModel

    def new_memory(self) -> TimedModel:
        return TimedModel(new_model(self.q), np.zeros(self.q.shape), np.zeros(1))

    @property
    def n_chances(self) -> int:
        return self.settings.planning_steps

    def rule(self, step: Step) -> None:
        model, last_tried, time = self.memory
        state, pair = step.state, (step.state, step.action)
        time[0] += 1
        last_tried[pair] = time[0]

        # Untried actions are planned with too, as if they led back to this state with no reward
        if not model.is_tried[pair]:
            for action in range(self.n_actions):
                if self.q[state, action] > -np.inf and not model.is_tried[state, action]:
                    remember(model, (state, action), 0.0, state, False)

        # Model learning, and direct learning from the real step
        remember(model, pair, step.reward, step.next_state, step.terminated)
        self.q[pair] += self.lr * td_error(model, pair, self.q, self.gamma)

        # Planning
        for uniform in step.chances:
            simulated = random_pair(model, uniform)
            bonus = self.settings.kappa * math.sqrt(time[0] - last_tried[simulated])
            self.q[simulated] += self.lr * (td_error(model, simulated, self.q, self.gamma) + bonus)

    def set_state(self, arrays: Arrays) -> None:
        super().set_state(arrays)
        _, last_tried, [time] = self.memory
        if not 0 <= last_tried.min() <= last_tried.max() <= time < math.inf:
            raise GridError("its times of last trying are damaged")
