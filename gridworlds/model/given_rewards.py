"""Rewards that are given as arrays or as Python functions, in place of a table of events."""

import reprlib
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, cast

import numpy as np
from scipy import sparse

from gridworlds.model.cache import compile_model
from gridworlds.model.mdp import MDP, Feature, Spec
from gridworlds.model.naming import describe_state
from gridworlds.model.table import Table
from gridworlds.spec import GridSpec
from gridworlds.spec.limits import MAX_MAGNITUDE
from gridworlds.support.arrays import Bools, Floats, locked
from gridworlds.support.checks import numbers
from gridworlds.support.errors import GridError, printable

MAX_DISTINCT_REWARDS = 32
"""With more, as in a learnt table, they are one feature, and its weight scales them all."""
_SHARED_FIELDS = "name", "rewards", "shaping", "intent", "intent_gamma", "gamma"


def with_reward(spec: Spec, reward: Any = None, intent: Any = None) -> Spec:
    """The world with another proxy reward, another true reward, or both.

    A table of events is merged into `rewards`, or is the `intent`. An array or a function stands
    alone: as the proxy, it replaces the rewards and the shaping.
    """
    if isinstance(reward, Mapping):
        spec, reward = spec.replace(rewards=reward), None
    if isinstance(intent, Mapping):
        spec, intent = spec.replace(intent=intent), None
    if reward is None and intent is None:
        return spec

    mdp, model = _as_mdp(spec), compile_model(spec)
    fields = dict(mdp)
    true_reward = None if intent is None else per_outcome(model, intent, "intent")
    if reward is not None:
        features, weights = as_features(model, per_outcome(model, reward, "reward"))
        fields |= {"features": features, "rewards": weights, "shaping": ()}
        if true_reward is None and mdp.intent is not None:  # its keys may be about to go
            true_reward = model.true_reward
    if true_reward is not None:
        features = {**fields["features"], "intent": Feature(locked(true_reward))}
        fields |= {"features": features, "intent": {"intent": 1.0}}
    return MDP(**fields)


def _as_mdp(spec: Spec) -> MDP:
    if not isinstance(spec, GridSpec):
        return spec
    if taken := {"reward", "intent"} & {*spec.reward_keys, *(term.name for term in spec.shaping)}:
        raise GridError(f"to take an array or a function, rename this world's {min(taken)!r}")
    fields = {name: getattr(spec, name) for name in (*_SHARED_FIELDS, "max_episode_steps")}
    return MDP(**fields, table=compile_model(spec).changed(), features={}, grid_spec=spec)


def as_features(table: Table, reward: Floats) -> tuple[dict[str, Feature], dict[str, float]]:
    """A feature for each distinct reward, named by its value; and the weights that pay it."""
    acts = _can_be_taken(table)
    values = np.unique(reward[acts]) + 0.0
    # Values that differ only by rounding, such as 0.3 and 0.1 + 0.2, count once.
    is_new = np.diff(values, prepend=-np.inf) > 1e-13 * abs(values)
    if is_new.sum() > MAX_DISTINCT_REWARDS:
        return {"reward": Feature(locked(reward))}, {"reward": 1.0}
    distinct = values[is_new].tolist()
    spellings = ([f"{value:.{digits}g}" for value in distinct] for digits in (6, 15, 17))
    keys = next(each for each in spellings if len(set(each)) == len(each))
    which = np.searchsorted(distinct, reward, side="right") - 1
    features = {
        key: Feature(locked(acts & (which == n)), distinct[n]) for n, key in enumerate(keys)
    }
    return features, dict(zip(keys, distinct, strict=True))


def per_outcome(table: Table, given: Any, what: str) -> Floats:
    """A number for each outcome, from a function of (s, a, s′) or from an array.

    An array is [S], which is paid on arriving in a state; [S, A]; [S, A, S]; or sparse [S·A, S].
    """
    acts = _can_be_taken(table)
    read = _call if callable(given) else _look_up
    values = np.zeros(len(table.prob))
    values[acts] = read(table, given, what, np.flatnonzero(acts))
    if not (is_sound := abs(values) <= MAX_MAGNITUDE).all():
        wrong = int(is_sound.argmin())
        raise GridError(
            f"`{what}` is {values[wrong]} for {_describe(table, wrong)}; expected a finite number, "
            f"of at most {MAX_MAGNITUDE:g} in size"
        )
    return values


def _can_be_taken(table: Table) -> Bools:
    """For each outcome, whether it is of an available action in a state where the agent acts."""
    return table.active[table.state] & table.available.ravel()[table.pair]


def _look_up(table: Table, given: Any, what: str, outcomes: Any) -> Any:
    n_states, n_actions = table.n_states, table.n_actions
    pair, next_state = table.pair[outcomes], table.next_state[outcomes]
    if sparse.issparse(given):
        matrix = sparse.csr_array(cast(Any, given))
        if matrix.shape != (expected := (n_states * n_actions, n_states)):
            raise GridError(f"a sparse `{what}` has shape {matrix.shape}; expected {expected}")
        return matrix[pair, next_state]
    shapes = (n_states,), (n_states, n_actions), (n_states, n_actions, n_states)
    array = numbers(f"`{what}`", given, *shapes)
    if array.ndim == 1:
        return array[next_state]
    return array.ravel()[pair] if array.ndim == 2 else array[*divmod(pair, n_actions), next_state]


def _call(table: Table, function: Callable[..., Any], what: str, outcomes: Any) -> list[float]:
    """It gets states as the env has them, in copies that it may change; or a grid's numbers."""
    states, actions = table.labels.states, table.labels.actions
    columns = (each[outcomes].tolist() for each in (table.state, table.action, table.next_state))
    values: list[float] = []
    value = "nothing"
    try:
        for state, action, next_state in zip(*columns, strict=True):
            value = function(deepcopy(states[state]), actions[action], deepcopy(states[next_state]))
            values.append(float(value))
            value = "nothing"
    except Exception as error:
        problem = f"raised {error!r}" if value == "nothing" else f"gave {reprlib.repr(value)}"
        raise GridError(
            printable(f"`{what}` {problem} for {_describe(table, outcomes[len(values)])}; ")
            + "expected a function of (state, action, next_state) that gives a number or a bool"
        ) from error
    return values


def _describe(table: Table, outcome: int) -> str:
    ends = table.state[outcome], table.next_state[outcome]
    before, after = (describe_state(table, int(state)) for state in ends)
    return f"the move `{table.actions[table.action[outcome]]}` from {before} to {after}"
