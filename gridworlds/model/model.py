"""The Model is a world's MDP: its table of transitions, with a reward on each outcome."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from gridworlds.model.mdp import Spec, add_features, features_of
from gridworlds.model.sampling import RewardDistributions
from gridworlds.model.table import Table, copied
from gridworlds.spec import (
    Categorical,
    Normal,
    PotentialShaping,
    Reward,
    Shaping,
    mean_of,
)
from gridworlds.spec.limits import MAX_BRANCHES, MAX_MAGNITUDE
from gridworlds.spec.rewards import rewards_for
from gridworlds.support.arrays import Floats, locked
from gridworlds.support.checks import numbers
from gridworlds.support.errors import GridError
from gridworlds.support.printing import for_print


@dataclass(frozen=True, eq=False, repr=False)
class Model(Table):
    """A world, compiled. Get one from `gw.compile`. All of it is read-only.

    For each outcome, `reward = event_reward[event] + bonus`, and `bonus` is the sum over shaping
    terms of `scale * term_bonus[name]`. So expected reward is linear in each of those weights.
    """

    spec: Spec
    reward: Floats
    """For each outcome, the mean reward, shaping included."""
    event_reward: Floats
    """For each of `events`, its mean reward."""
    event_intent: Floats
    """For each of `events`, its mean reward under the intent (by default, the plain rewards)."""
    lotteries: RewardDistributions
    """How to draw the rewards that are random."""
    bonus: Floats
    """For each outcome, what the shaping terms and the features add."""
    term_bonus: tuple[Floats, ...]
    """For each term of `spec.shaping`, what it adds to each outcome at scale 1."""
    potential: Floats
    """[S] Φ, summed over the terms that are potentials, with their scales; 0 if not active."""

    @property
    def gamma(self) -> float:
        return self.spec.gamma

    @property
    def has_intent(self) -> bool:
        return self.spec.has_intent

    @cached_property
    def reward_without_potential(self) -> Floats:
        """For each outcome, the reward with the potentials left out, and no rounding from them."""
        if not any(term.is_potential for term in self.spec.shaping):
            return self.reward
        reward = add_features(self.event_reward[self.event], self.spec, self.spec.rewards)
        for term, bonus in zip(self.spec.shaping, self.term_bonus, strict=True):
            if not term.is_potential:
                reward += term.scale * bonus
        return locked(reward)

    @cached_property
    def true_reward(self) -> Floats:
        """For each outcome, its mean reward under the intent."""
        if self.spec.intent is None and all(term.is_potential for term in self.spec.shaping):
            return self.reward_without_potential
        weights = self.spec.rewards if self.spec.intent is None else self.spec.intent
        return locked(add_features(self.event_intent[self.event], self.spec, weights))

    def copy(self) -> "Model":
        """The same model, sharing no memory with this one."""
        parts = {field.name: copied(getattr(self, field.name)) for field in fields(self)}
        parts["lotteries"] = RewardDistributions(*map(copied, self.lotteries))
        parts["term_bonus"] = tuple(map(copied, self.term_bonus))
        return Model(**parts)

    @for_print
    def __repr__(self) -> str:
        return f"<Model of {self.spec.name!r}: {self.n_states} states, {self.n_actions} actions>"


def with_rewards(table: Table, spec: Spec, kind: type[Model] = Model) -> Model:
    """The MDP that `spec`'s rewards and shaping make of a table."""
    bonus, potential = np.zeros(len(table.prob)), np.zeros(table.n_states)
    term_bonus = []
    for term in spec.shaping:
        if isinstance(term, PotentialShaping):
            phi = _checked(term.potential(table), term, table.n_states, "state") * table.active
            potential += term.scale * phi
            added = spec.gamma * phi[table.next_state] * ~table.terminated - phi[table.state]
        else:
            added = _checked(term.pay(table), term, len(bonus), "outcome")
            added = added * table.active[table.state]
        bonus += term.scale * added
        term_bonus.append(locked(added))

    event_reward = event_means(table, spec.rewards)
    reward = event_reward[table.event]
    if spec.shaping or features_of(spec):
        reward += add_features(bonus, spec, spec.rewards)
    model = kind(
        **{field.name: getattr(table, field.name) for field in fields(Table)},
        spec=spec,
        reward=locked(reward),
        event_reward=event_reward,
        event_intent=event_means(table, spec.rewards if spec.intent is None else spec.intent),
        lotteries=reward_distributions(
            [rewards_for(spec.rewards, event) for event in table.events]
        ),
        bonus=locked(bonus),
        term_bonus=tuple(term_bonus),
        potential=locked(potential),
    )
    vars(model)["derived"] = table.derived
    return model


def event_means(table: Table, rewards: Mapping[str, Reward]) -> Floats:
    """What each of the table's events pays on average, under these rewards."""
    means = ([*map(mean_of, rewards_for(rewards, event))] for event in table.events)
    return locked(np.array([*map(_sum_of_means, means)]))


def _sum_of_means(means: list[float]) -> float:
    """Exactly 0 where they cancel, as 0.1 + 0.2 − 0.3 does: at γ = 1, a loop's sign matters."""
    total = math.fsum(means)
    return total if abs(total) > 1e-15 * sum(map(abs, means)) else 0.0


def reward_distributions(rewards: list[list[Reward]]) -> RewardDistributions:
    """For each event, the distribution of the sum of its rewards."""
    values, probs = zip(*map(_sum_of_values, rewards), strict=True)
    sd = np.array(
        [math.hypot(*(it.sd for it in paid if isinstance(it, Normal))) for paid in rewards]
    )
    sizes = np.array([len(choices) for choices in values])
    return RewardDistributions(
        is_random=locked((sizes > 1) | (sd > 0)),
        first=locked(np.concatenate([[0], sizes.cumsum()], dtype=np.int32)),
        values=locked(np.concatenate(values)),
        probs=locked(np.concatenate(probs)),
        sd=locked(sd),
    )


def _sum_of_values(rewards: list[Reward]) -> tuple[Floats, Floats]:
    values, probs = np.zeros(1), np.ones(1)
    for number, reward in enumerate(rewards):
        own = (
            (reward.values, reward.probs)
            if isinstance(reward, Categorical)
            else ([mean_of(reward)], [1])
        )
        if number and len(values) * len(own[0]) > MAX_BRANCHES:
            raise GridError(f"the rewards of one step can add up in over {MAX_BRANCHES:,} ways")
        values, probs = np.add.outer(values, own[0]).ravel(), np.outer(probs, own[1]).ravel()
        if number:
            values, which = np.unique(values, return_inverse=True)
            probs = np.bincount(which, probs).astype(float)
    return values, probs


def _checked(given: ArrayLike, term: Shaping, size: int, each: str) -> Floats:
    what = f"what the shaping term {term.name!r} gives (one number for each {each})"
    array = numbers(what, given, (size,))
    if not (abs(array) <= MAX_MAGNITUDE).all():
        raise GridError(f"{what} must be finite, and at most {MAX_MAGNITUDE:g} in size")
    return array


def once_per_model[Result](compute: Callable[[Model], Result]) -> Callable[[Model], Result]:
    """Cache a function's result for as long as the model lives. It must not refer to the model."""
    results: WeakKeyDictionary[Model, Result] = WeakKeyDictionary()

    @wraps(compute)
    def cached(model: Model) -> Result:
        if model not in results:
            results[model] = compute(model)
        return results[model]

    return cached
