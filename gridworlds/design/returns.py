"""A policy's proxy and true returns in the env: discounted, and cut off at the time limit."""

import numpy as np

from gridworlds.design.analysis import Analysis
from gridworlds.design.wording import counted
from gridworlds.planning.sub_mdp import start_values
from gridworlds.planning.time_limit import limited_totals
from gridworlds.support.arrays import Floats, Ints


def returns_in_env(facts: Analysis, policy: Ints | Floats, *others: Floats) -> list[float]:
    """The proxy return, the true return, and that of each of the `others` at the proxy's γ."""
    model, limit = facts.model, facts.model.spec.max_episode_steps

    def totals(rewards: list[Floats], gamma: float) -> Floats:
        if limit is None:
            return model.start_mean(start_values(model, policy, rewards, gamma))
        return model.start_mean(limited_totals(model, policy, rewards, limit, gamma)[0])

    if facts.true_gamma == model.gamma:  # then one pass serves all
        found = totals([model.reward, facts.true_reward, *others], model.gamma)
    else:
        true = totals([facts.true_reward], facts.true_gamma)
        found = np.insert(totals([model.reward, *others], model.gamma), 1, true)
    return [float(each) for each in found]


def within_the_limit(facts: Analysis) -> str:
    """As in "within 1,000 moves"."""
    limit = facts.model.spec.max_episode_steps
    return "with no time limit" if limit is None else f"within {counted(limit, 'move')}"


def assumed_true_reward(facts: Analysis) -> list[str]:
    """A clause that says what stands in for the intent, if there is nothing to tell it from."""
    if facts.has_intent:
        return []
    true = "the proxy itself" if np.array_equal(facts.true_reward, facts.model.reward) else "0"
    return [f"there is no `intent`, so the true reward is {true}"]
