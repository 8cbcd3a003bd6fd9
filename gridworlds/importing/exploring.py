"""The exact MDP of anyone's Gymnasium env."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from enum import EnumMeta
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np

from gridworlds.envs.registration import keeps_actions, layers_of, under_wrappers
from gridworlds.envs.single import GridEnv
from gridworlds.importing import toy_text
from gridworlds.importing.markov import MarkovCheck
from gridworlds.importing.outcomes import Found, Outcomes, build_mdp
from gridworlds.importing.outside import CannotStepError
from gridworlds.importing.replay import EnvPlayer
from gridworlds.importing.running import running
from gridworlds.importing.search import Search, Stepper
from gridworlds.importing.sharing import Attribute, MutatedError
from gridworlds.importing.snapshots import EnvCopy
from gridworlds.model.labels import Labels
from gridworlds.model.mdp import MDP
from gridworlds.spec.limits import MAX_STATES
from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError, listed, printable
from gridworlds.support.progress import showing_progress, stage

MAX_ACTIONS = 1_000
type Key = Callable[[Any], Any] | None


def explore(
    env: gym.Env[Any, Any], gamma: float | None, key: Key, success: Any, max_states: int
) -> MDP:
    """See `gw.explore`."""
    max_states = as_whole("max_states", max_states, least=1, most=MAX_STATES)
    if key is not None and not callable(key):
        raise GridError("key must be a function of the env, as in lambda env: env.unwrapped.state")
    name = env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__
    try:
        found = _read_or_step(env, key, max_states)
    except GridError as error:
        raise GridError(printable(f"cannot explore {name}: {error}")) from error.__cause__
    if gamma is None:
        gamma = env.unwrapped.world.gamma if isinstance(env.unwrapped, GridEnv) else 0.99
    actions = _from_zero(env.action_space)
    labels = Labels(found.states, actions, EnvPlayer(env, key))
    return build_mdp(
        found.outcomes,
        found.start_probs,
        labels,
        _action_names(env, actions),
        success,
        found.assumptions,
        name=name,
        gamma=gamma,
        max_episode_steps=found.limit and min(found.limit, 2**31 - 1),
    )


def _from_zero(space: Any) -> range:
    """Numbers that are the env's own, so that a policy fits it. Those below `start` go unused."""
    return range(int(space.start + space.n))


def _read_or_step(env: gym.Env[Any, Any], key: Key, max_states: int) -> Found:
    space = getattr(env, "action_space", None)
    if not isinstance(space, gym.spaces.Discrete) or space.n > MAX_ACTIONS:
        raise GridError(f"its actions are {space}; expected Discrete, with at most {MAX_ACTIONS:,}")
    if not 0 <= space.start <= MAX_ACTIONS:
        raise GridError(
            f"its actions begin at {space.start}, and a policy's are numbered from 0. Wrap it: "
            f"TransformAction(env, lambda a: a + {space.start}, Discrete({space.n}))"
        )
    has_table = key is None and toy_text.has_table(env)
    if has_table and toy_text.is_gymnasiums(env):
        return toy_text.read(env)
    # Anyone else's `step` may have come apart from their `P`, and `step` is what an agent meets.
    try:
        return _step_through(env, key, max_states)
    except CannotStepError as refusal:
        if not has_table:
            raise
        return toy_text.read_and_sample(env, refusal)


def _step_through(env: gym.Env[Any, Any], key: Key, max_states: int) -> Found:
    mutated, limit = set[Attribute](), None
    outer_limit = under_wrappers(env)[1].max_episode_steps
    with showing_progress(), stage("Exploring", "states") as progress:
        while True:  # each new start knows more than the last
            env_copy = EnvCopy(env, mutated)
            search = Search(Stepper(env_copy, key), max_states, limit, outer_limit)
            try:
                with running(env_copy):
                    search.run(progress)
                    if limit is None and (limit := search.limit_met()):
                        continue
                    env_copy.check()
                    done = partial(progress, len(search.rows), len(search.rows))
                    limit = MarkovCheck(search, outer_limit, done).run()
            except MutatedError as error:
                mutated.update(error.attributes)
            else:
                return _found(
                    env, search, min(filter(None, [limit, outer_limit]), default=None), limit
                )


def _found(
    env: gym.Env[Any, Any], search: Search, limit: int | None, own_limit: int | None
) -> Found:
    stepper = search.stepper
    space: Any = getattr(env, "observation_space", None)
    keys: list[Any] = list(search.labels)
    states: Sequence[Any]
    is_numbered = stepper.key is None and isinstance(space, gym.spaces.Discrete)
    is_numbered = is_numbered and 0 <= space.start <= MAX_STATES - space.n
    if is_numbered and all(type(it) is int and it in space for it in keys):
        states = _from_zero(space)
        numbers: dict[Hashable, int] = {key: key for key in keys}
    else:
        with suppress(TypeError):  # they stay in the order of finding
            keys = sorted(keys)
        states = [search.labels[key] for key in keys]
        numbers = {key: state for state, key in enumerate(keys)}

    rows, steps = [], []
    for (key, found), row in zip(search.numbers.items(), search.rows, strict=True):
        for action, branches in zip(stepper.actions, row, strict=True):
            for branch in branches:
                steps.append(step := branch.result)
                pair = numbers[key] * stepper.actions.stop + action
                rows.append(
                    (pair, branch.prob, numbers[step.key], step.reward, search.ends(found, step))
                )
    outcomes = Outcomes(*map(np.array, zip(*rows, strict=True)))
    outcomes = outcomes._replace(
        truncated=outcomes.terminated & [not it.terminated for it in steps]
    )
    if any(step.is_success is not None for step in steps):
        outcomes = outcomes._replace(is_success=np.array([bool(it.is_success) for it in steps]))
    start_probs = np.zeros(len(states))
    for branch in search.starts:
        start_probs[numbers[branch.result.key]] += branch.prob

    assumptions = [f"A state is {'what `key` gives' if stepper.key else 'an observation'}."]
    if search.hidden:
        names = listed(sorted(f"`{stepper.copy.name_of(it)}`" for it in search.hidden))
        but = f", but for the time limit of {own_limit:,} steps" if own_limit else ""
        assumptions[0] += (
            f" The env also holds {names}. In {stepper.n_steps:,} steps, that changed nothing{but}."
        )
    if np.any(outcomes.truncated):
        assumptions.append("Where the state decides a truncation, it counts as a failure.")
    return Found(outcomes, start_probs, states, limit, assumptions)


def _action_names(env: gym.Env[Any, Any], actions: range) -> list[str]:
    """The env's own names, if it has them and no wrapper can have changed what they stand for."""
    *wrappers, inner = layers_of(env)
    names: Any = None
    if all(keeps_actions(it) for it in wrappers):
        if isinstance(inner, GridEnv):
            names = inner.world.actions
        elif isinstance(members := getattr(inner, "actions", None), EnumMeta):
            by_value = {it.value: it.name for it in cast(Any, members)}
            names = [by_value.get(action, f"action {action}") for action in actions]
        elif hasattr(inner, "get_action_meanings"):
            names = inner.get_action_meanings()
        else:
            names = toy_text.action_names(inner)
    if names is None or len(names) != len(actions):
        return [f"action {action}" for action in actions]
    return [str(name) for name in names]
