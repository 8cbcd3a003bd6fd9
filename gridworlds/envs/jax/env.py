"""The env as pure functions of a key, a state and the params."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from gridworlds.envs import toy_text
from gridworlds.envs.arguments import UnknownOptionError, as_step_limit
from gridworlds.envs.info import event_names
from gridworlds.envs.jax.observations import Number, Observe, in_jax
from gridworlds.envs.jax.spaces import space_classes
from gridworlds.envs.jax.table import JaxTable, draws_from
from gridworlds.envs.observations import KINDS, Observer, observer
from gridworlds.model import Model, Spec
from gridworlds.model.cache import compile_for_envs
from gridworlds.model.enumeration import TooLargeError
from gridworlds.spec import Ending, GridSpec
from gridworlds.support.checks import as_whole, check_choice
from gridworlds.support.errors import GridError, suggest

NO_LIMIT = 2**31 - 1


@dataclass(frozen=True, eq=False)
class _Replaceable:
    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return replace(self, **changes)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EnvState(_Replaceable):
    """All that changes as an env is stepped."""

    index: Array
    """The state's number in the world's table."""
    time: Array
    """The steps taken in this episode."""


class Transition(NamedTuple):
    """What one step leads to."""

    observation: Array
    state: EnvState
    reward: Array
    terminated: Array
    truncated: Array
    info: dict[str, Array]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class EnvParams(_Replaceable):
    """The whole world, as a pytree. Its methods are the env, with the random draws given."""

    max_steps_in_episode: int
    """The time limit. With -1 there is none, as in `gw.make`."""
    table: JaxTable
    observe: Observe

    def start(self, draw: Array) -> EnvState:
        """The first state of an episode, from one random uint32."""
        return EnvState(self.table.starts.sample(draw), time=jnp.int32(0))

    def advance(self, draws: Array, state: EnvState, action: Array) -> Transition:
        """One step with no reset, from three random uint32s."""
        table = self.table
        known_action = jnp.clip(action, 0, table.n_actions - 1)
        outcome, reward = table.sample_outcome(state.index, known_action, draws)
        reward = jnp.where(action == known_action, reward, jnp.nan)
        state = EnvState(table.next_state[outcome], state.time + 1)

        observation, ending = self.observe(state.index), table.ending[outcome]
        terminated = ending != Ending.NONE.value
        truncated = (self.max_steps_in_episode >= 0) & (state.time >= self.max_steps_in_episode)
        info = {
            "terminated": terminated,
            "truncated": truncated,
            "final_observation": observation,
            "is_success": ending == Ending.SUCCESS.value,
            "event_id": table.event_id[table.event[outcome]],
            "outcome": outcome,
        }
        if table.true_reward is not None:
            info["intended_reward"] = table.true_reward[outcome]
        return Transition(observation, state, reward, terminated, truncated, info)


@jax.jit
def _reset(key: Array, params: EnvParams) -> tuple[Array, EnvState]:
    state = params.start(draws_from(key)[0])
    return params.observe(state.index), state


@jax.jit(static_argnames=("resets", "gymnax_version"))
def _step(
    key: Array, state: EnvState, action: Array, params: EnvParams, resets: bool, gymnax_version: int
) -> tuple[Any, ...]:
    if jnp.shape(action) != () or not jnp.issubdtype(jnp.result_type(action), jnp.integer):
        raise GridError(
            f"an action must be one whole number, not {jax.typeof(action).str_short()}; "
            "to step many envs, use jax.vmap"
        )
    draws, action = draws_from(key), jnp.int32(action)
    _, state, reward, terminated, truncated, info = params.advance(draws[1:], state, action)
    done = terminated | truncated
    if resets:
        state = jax.tree.map(partial(jnp.where, done), params.start(draws[0]), state)

    # Before version 1, gymnax counted a time limit as termination.
    is_terminal = terminated if gymnax_version == 1 else done
    flags = (terminated, truncated) if gymnax_version == 1 and resets else (is_terminal,)
    info["discount"] = 1 - is_terminal.astype(jnp.float32)
    return params.observe(state.index), state, reward, *flags, info


class JaxEnv:
    """A world as gymnax's `Environment`. Get one from `gw.make_jax`.

    Every method works under `jit`, `vmap` and `scan`. `params` is `default_params` unless given.
    """

    def __init__(
        self, model: Model, observer: Observer, time_limit: int | None, gymnax_version: int = 0
    ) -> None:
        self.gymnax_version = as_whole("gymnax_version", gymnax_version, most=1)
        self.world = model.spec
        self.name = model.spec.name
        self.num_actions = model.n_actions
        self.event_names = event_names(model.events)
        """The name of each `info["event_id"]`."""
        self.default_params = EnvParams(
            max_steps_in_episode=min(time_limit or NO_LIMIT, NO_LIMIT),
            table=JaxTable.of(model),
            observe=in_jax(model, observer),
        )
        self._bounds = observer.low, observer.high

    def reset(self, key: Array, params: EnvParams | None = None) -> tuple[Array, EnvState]:
        """The observation and the state at the start of an episode."""
        started: tuple[Array, EnvState] = _reset(key, params or self.default_params)
        return started

    reset_env = reset

    def step(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams | None = None
    ) -> Any:
        """Take an action, and give (observation, state, reward, done, info).

        If `gymnax_version` is 1, `terminated` and `truncated` stand in place of `done`. Where an
        episode ends, the observation and the state are those of the next one's start, and
        `info["final_observation"]` is what the step led to. An action out of range pays NaN.
        """
        params = params or self.default_params
        return _step(key, state, action, params, resets=True, gymnax_version=self.gymnax_version)

    def step_env(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams | None = None
    ) -> Any:
        """A step with no reset. It gives five values; in version 1, the fourth is `terminated`."""
        params = params or self.default_params
        return _step(key, state, action, params, resets=False, gymnax_version=self.gymnax_version)

    def get_obs(self, state: EnvState, params: EnvParams | None = None) -> Array:
        """The observation of a state."""
        return (params or self.default_params).observe(state.index)

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> Array:
        """[A] Which actions are available in a state: all of them, unless the world masks."""
        return (params or self.default_params).table.available[state.index]

    def action_space(self, params: EnvParams | None = None) -> Any:
        """A `Discrete`, with `n`, `sample(key)` and `contains(action)`."""
        return space_classes().Discrete(self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        """A `Discrete` for the observation "index", and otherwise a `Box`."""
        params = params or self.default_params
        if isinstance(params.observe, Number):
            return space_classes().Discrete(len(params.table.available))
        example = jax.eval_shape(lambda: params.observe(jnp.int32(0)))
        return space_classes().Box(*self._bounds, example.shape, example.dtype)

    def __repr__(self) -> str:
        return f"<JaxEnv of {self.name!r}>"


def make(
    spec: Spec,
    gymnax_version: int,
    *,
    observation: str | None = None,
    window_radius: int = 2,
    cell_size: int | None = None,
    max_episode_steps: int | None = None,
    **fields: Any,
) -> JaxEnv:
    """The JAX env of a world, with any of its fields replaced."""
    options = "observation", "window_radius", "cell_size"
    known = *options, *GridSpec.model_fields, *toy_text.OPTIONS
    if names := fields.keys() - known:
        raise UnknownOptionError.of(min(names), suggest(min(names), known))
    kind = "index" if observation is None else observation
    check_choice("observation", kind, KINDS)
    if fields:
        spec = spec.replace(**toy_text.as_fields(spec, fields))
    limit = as_step_limit(max_episode_steps, spec)
    try:
        model = compile_for_envs(spec)
    except TooLargeError as error:
        raise TooLargeError(f"a JAX env needs a table, but gw.make does not: {error}") from None
    return JaxEnv(model, observer(model, kind, window_radius, cell_size), limit, gymnax_version)
