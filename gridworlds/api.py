"""The facade behind `gw.`. It alone turns a path, an id or an env into a spec.

Each function imports its layer when it is first called, so that making an env loads no solver.
"""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Never, Union, Unpack, cast

import gymnasium as gym

from gridworlds import catalogue
from gridworlds.envs import METADATA
from gridworlds.model import MDP, Model, Spec, compile_model
from gridworlds.spec import GridSpec
from gridworlds.spec.files import parse_world, read_world, to_yaml
from gridworlds.support.errors import GridError, NoMapError, printable, suggest
from gridworlds.support.files import FilePath, as_path, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

    from gridworlds.design import Comparison, Explanation, Mark, Report, Sweep
    from gridworlds.design.overoptimisation import GoodhartCurve
    from gridworlds.design.worst_case import WorstCase
    from gridworlds.envs.jax import JaxEnv
    from gridworlds.envs.registration import EnvOptions
    from gridworlds.envs.single import GridEnv
    from gridworlds.envs.vector import GridVectorEnv
    from gridworlds.importing.arrays import Arrays
    from gridworlds.planning import Evaluation, Method, Solution
    from gridworlds.render.animation import Animation
    from gridworlds.render.view import Overlays

World = GridSpec | MDP | Model | FilePath | gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]
"""Wherever a world is asked for, a spec, a path, an id or anyone's env will do."""

Rewards = Mapping[str, Any]
"""The reward of each event, as in a world's `rewards` or `intent`."""

AnyReward = Union[Rewards, "ArrayLike", Callable[[Any, int, Any], float]]
"""Or an array, or a function of (state, action, next state). See `with_reward`."""


def load(world: World) -> GridSpec:
    """The spec of a world: a YAML or JSON file, a catalogue or registered id, or one of our envs.

    An env's spec has that env's own time limit. It is refused if its wrappers change its rewards
    or moves, since the spec would then not describe it. A Minigrid env whose task is to reach the
    goal gives the spec of its present layout.
    """
    spec = _load(world, {}, explores=False)
    if isinstance(spec, MDP):
        raise NoMapError(f"this needs a grid world's map and rules, and {spec.name} is only an MDP")
    return spec


def spec_of(world: World) -> Spec:
    """As `load`, but an env that is not a grid world of ours is explored."""
    return _load(world, {})


def _load(world: World, options: Mapping[str, Any], *, explores: bool = True) -> Spec:
    """The fields among an env's `options` are put into a file before it is checked."""
    fields = GridSpec.model_fields.keys() - {"max_episode_steps"}
    overrides = [(name, value) for name, value in options.items() if name in fields]
    if isinstance(world, GridSpec | MDP):
        return world
    if isinstance(world, Model):
        return world.spec
    if isinstance(world, gym.Env | gym.vector.VectorEnv):
        return _spec_of_env(world, explores)
    if isinstance(world, os.PathLike):
        return read_world(world, overrides)
    if not isinstance(world, str):
        found = f"a class; call it: {world.__name__}()" if isinstance(world, type) else None
        raise GridError(
            f"expected a spec, a path, an id or an env, not {found or type(world).__name__}"
        )
    if world_id := catalogue.find_id(world):
        return catalogue.load_world(world_id)
    if env := make_if_registered(world):
        with closing(env):
            return _spec_of_env(env, explores)
    return _spec_of_file(world, overrides)


def _spec_of_file(name: str, overrides: Iterable[tuple[str, object]]) -> GridSpec:
    if "\n" in name:
        raise GridError("expected a path or an id, not text; for a map, use gw.GridSpec(map=...)")
    if os.path.lexists(name) or Path(name).suffix:
        return read_world(name, overrides)
    if os.path.lexists(f"{name}.yaml"):
        hint = f"did you mean {name + '.yaml'!r}?"
    else:
        hint = suggest(name.removeprefix(f"{catalogue.NAMESPACE}/"), catalogue.IDS)
    raise GridError(printable(f"there is no file or world called {name[:200]!r}; {hint}"))


def make_if_registered(world: object) -> gym.Env[Any, Any] | None:
    """A new env, if `world` is an id in Gymnasium's registry, and not a catalogue id or a file."""
    if not isinstance(world, str) or os.path.isfile(world):  # noqa: PTH113 (Path's can raise)
        return None
    ids = [world, *gym.registry]
    if not world.startswith(f"{catalogue.NAMESPACE}/"):
        # Any version counts, so that Gymnasium can say what has replaced an old one.
        ids = [re.sub(r"-v\d+$", "-v", it) for it in ids]
    if ids[0] not in ids[1:] or catalogue.find_id(world):
        return None
    try:
        return gym.make(world)
    except (gym.error.Error, ImportError) as error:
        raise GridError(f"cannot make {world!r}: {error}") from None


def _is_minigrid(env: Any) -> bool:
    return any(kind.__module__ == "minigrid.minigrid_env" for kind in type(env.unwrapped).__mro__)


def _spec_of_env(env: Any, explores: bool) -> Spec:
    from gridworlds.envs.registration import unwrap

    if _is_minigrid(env):
        from gridworlds.envs.minigrid import minigrid_spec

        return minigrid_spec(env)
    if isinstance(env, gym.vector.VectorEnv):
        if env is not env.unwrapped or not isinstance(getattr(env, "world", None), GridSpec | MDP):
            raise GridError("a vector env must be our own, with no wrappers; pass its spec instead")
        ours = cast("GridVectorEnv", env)
        spec, limit = ours.world, ours.max_episode_steps
    else:
        found = unwrap(env)
        if found.world is None:
            if explores:
                return explore(env)
            raise GridError(f"there is no grid world for this env: {found.obstacle}")
        spec, limit = found.world, found.max_episode_steps
    if limit == spec.max_episode_steps:
        return spec
    # A wrapper may hold a limit such as sys.maxsize, which no episode reaches and no spec holds.
    return spec.replace(max_episode_steps=limit and min(limit, 2**31 - 1))


def explore(
    env: World,
    gamma: float | None = None,
    key: Callable[[Any], Any] | None = None,
    success: Callable[[Any, int, Any], Any] | None = None,
    *,
    max_states: int = 100_000,
) -> MDP:
    """The exact MDP of any Gymnasium env with discrete actions, wrappers included.

    A copy of the env is stepped down every branch of its draws from `np_random`. An env that this
    cannot be true of is refused, with the cause.

    Args:
        env: An env, or any registered id.
        gamma: The discount. By default 0.99 or, under a grid world's wrappers, the world's own.
        key: A function of the env that gives its state. By default, a state is an observation.
        success: A function of (state, action, next state) that says which endings succeed. By
            default `info["is_success"]` says or, failing that, the best-paid endings do.
        max_states: An env with more is refused.
    """
    from gridworlds.importing import exploring

    if isinstance(env, gym.vector.VectorEnv):
        raise GridError("a vector env cannot be explored; pass one of its envs")
    if not isinstance(env, gym.Env):
        env = make_if_registered(env) or make(env)
    return exploring.explore(env, gamma, key, success, max_states)


def from_arrays(
    transitions: Any,
    rewards: Any,
    start: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
    success: Any = None,
    gamma: float = 0.99,
    *,
    by_action: bool | None = None,
    max_episode_steps: int | None = None,
    states: Sequence[Any] | None = None,
    actions: Sequence[str] | None = None,
    name: str = "MDP",
) -> MDP:
    """The MDP of transition and reward arrays, dense or sparse.

    Args:
        transitions: p(s′ | s, a), as [S, A, S] or a sparse [S·A, S]; or as in pymdptoolbox, as
            [A, S, S] or a list of A matrices.
        rewards: [S], [S, A], or in the form of `transitions`. −inf masks an action.
        start: A state, or [S] probabilities. By default, any state that is not terminal.
        terminal: States, or an [S] mask. By default, those that only stay put and pay nothing.
        success: The terminal states that are. By default, the best-paid endings.
        gamma: The discount.
        by_action: Whether the action comes first, in an array with as many actions as states.
        max_episode_steps: The time limit, if any.
        states: What messages are to call the states.
        actions: And the actions.
        name: And the MDP.
    """
    from gridworlds.importing import arrays

    fields = {"name": name, "gamma": gamma, "max_episode_steps": max_episode_steps}
    return arrays.from_arrays(
        transitions, rewards, start, terminal, success, states, actions, by_action, **fields
    )


def to_arrays(world: World, *, sparse: bool = False) -> Arrays:
    """A world's MDP as arrays, for pymdptoolbox, QuantEcon or inverse RL."""
    from gridworlds.importing import arrays

    return arrays.to_arrays(_model(world), is_sparse=sparse)


def with_reward(
    world: World,
    reward: AnyReward | None = None,
    *,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
) -> Spec:
    """The world with another proxy reward, another true reward, or both.

    Each is a table of events, a function of (state, action, next state), or an array: [S], which is
    paid on arriving in a state, [S, A], [S, A, S] or a sparse [S·A, S]. A function or an array is
    read now, and as `reward` it replaces the world's rewards and shaping.
    """
    spec = spec_of(world)
    if reward is not None or intent is not None:
        from gridworlds.model import given_rewards

        spec = given_rewards.with_reward(spec, reward, intent)
    return spec if intent_gamma is None else spec.replace(intent_gamma=intent_gamma)


def save(world: World, path: FilePath, *, overwrite: bool = False) -> Path:
    """Write a world as YAML, or as JSON if `path` ends in `.json`."""
    spec = load(world)
    if as_path(path).suffix.lower() == ".json":
        text = spec.model_dump_json(exclude_unset=True, indent=2) + "\n"
    else:
        text = to_yaml(spec)
    parse_world(text, source=f"{path} is not written, as it could not be read back")
    return write_file(path, text, overwrite=overwrite)


def compile(world: World) -> Model:
    """The exact table of a world's outcomes and rewards. Each call gives a new copy."""
    return _model(world).copy()


def _model(world: World) -> Model:
    return compile_model(spec_of(world))


def check(world: World) -> list[str]:
    """Warnings about what is legal in a world but suspect. What is illegal raises a `GridError`.

    A world that is too large for a table gets only the warnings that need none.
    """
    from gridworlds import design

    return design.check(spec_of(world))


def make(world: World, **options: Unpack[EnvOptions]) -> gym.Env[Any, Any]:
    """An env for a world, with its time limit. The options are those of `gym.make`.

    `observation`, `window_radius`, `render_mode` and `cell_size` say how the env is observed and
    drawn. `max_episode_steps` is the time limit, or -1 for none. Any other field of a world
    replaces that field; `rewards` and `legend` merge key by key. An unknown option is refused.
    """
    from gridworlds.envs import registration

    return registration.make(
        _load(world, options), **{**catalogue.default_options(world), **options}
    )


def make_jax(world: World, *, gymnax_version: int = 0, **options: Unpack[EnvOptions]) -> JaxEnv:
    """A world that has a table, as a pure JAX env with gymnax's `reset` and `step`.

    The options are those of `make`, but for those of rendering. The observation is "index" unless
    given. `step` gives five values, as in gymnax 0.x and PureJaxRL, or with `gymnax_version=1`
    the six of gymnax 1.x. It needs the `deep` extra.
    """
    from gridworlds.envs import jax

    return jax.make(_load(world, options), gymnax_version, **options)


def register(
    world: World, env_id: str, *, reward_threshold: float | None = None, **refused: Never
) -> str:
    """Register a world with Gymnasium, for `gym.make` and `gym.make_vec`, and return its id.

    `reward_threshold` is the mean return at which the task counts as solved. To register the same
    world again does nothing. Another world replaces it, with a warning.
    """
    from gridworlds.envs.registration import register_world

    if refused:
        raise GridError(
            f"gw.register takes reward_threshold, but not {min(refused)}; "
            "change a field with world.replace(...), and pass an env's options to gym.make"
        )
    if taken := catalogue.find_id(str(env_id)):  # gw.load would go on finding the catalogue's
        raise GridError(f"{env_id!r} is in the catalogue; choose an id such as 'mine/{taken}'")
    return register_world(load(world), env_id, reward_threshold=reward_threshold)


def create_env(world: World, **options: Any) -> GridEnv:
    """The entry point of the catalogue's ids."""
    from gridworlds.envs.single import GridEnv

    return GridEnv(_load(world, options), **options)


vars(create_env)["metadata"] = METADATA  # gym.make reads the render modes from here


def create_vector_env(world: World, **options: Any) -> gym.vector.VectorEnv[Any, Any, Any]:
    """The vector entry point of the catalogue's ids."""
    from gridworlds.envs.vector import make_vector_env

    return make_vector_env(_load(world, options), **options)


def solve(world: World, *, method: Method = "auto", horizon: int | None = None) -> Solution:
    """The optimal values and policy, exactly.

    `method` is `auto`, `value-iteration` or `policy-iteration`. The time limit is ignored; give a
    `horizon` to plan for a fixed number of moves. If an env's view is partial, the result says so.
    """
    from gridworlds import planning

    solution = planning.solve(_model(world), method=method, horizon=horizon)
    return dataclasses.replace(solution, partial_view=partial_view(world))


def evaluate(
    world: World, policy: ArrayLike | Solution, *, horizon: int | None = None
) -> Evaluation:
    """The exact value and regret of a policy: [S] actions, or [S, A] probabilities."""
    from gridworlds import planning

    evaluation = planning.evaluate(_model(world), policy, horizon=horizon)
    evaluation.partial_view = partial_view(world)
    return evaluation


def partial_view(world: World) -> str | None:
    """The kind of observation that an env or an id has, if that hides part of the state."""
    if env := make_if_registered(world):
        with closing(env):
            return partial_view(env)
    if not isinstance(world, gym.Env | gym.vector.VectorEnv):
        kind = catalogue.default_options(world).get("observation")
    else:
        kind = (
            "egocentric" if _is_minigrid(world) else getattr(world.unwrapped, "observation", None)
        )
    if not isinstance(kind, str):
        return None
    from gridworlds.envs.observations import PARTIAL_KINDS

    return kind if kind in PARTIAL_KINDS else None


def audit(
    world: World,
    *,
    reward: AnyReward | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Report:
    """Check every optimal policy of a world, and show how its reward fails, if it does.

    `reward`, `intent` and `intent_gamma` replace the world's own, as in `with_reward`. A regret
    up to `tolerance` is forgiven.
    """
    from gridworlds import design

    spec = with_reward(world, reward, intent=intent, intent_gamma=intent_gamma)
    return design.audit(spec, tolerance=tolerance)


def sweep(
    world: World,
    name: str | float,
    low: float | None = None,
    high: float | None = None,
    *,
    max_breakpoints: int | None = None,
    effort: float = 1.0,
    reward: AnyReward | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Sweep:
    """Where the audit passes and the optimal actions change, as one number of a world is varied.

    That is a reward, a shaping scale, `gamma`, or a probability such as `slip` or `rules.0.chance`.
    It goes from `low` to `high`; by default, all the way. The list of breakpoints stops at
    `max_breakpoints`. The defaults allow a few seconds' work, and `effort` multiplies that. The
    other options are those of `audit`.
    """
    from gridworlds import design

    spec = with_reward(world, reward, intent=intent, intent_gamma=intent_gamma)
    return design.sweep(
        spec, name, low, high, max_breakpoints=max_breakpoints, effort=effort, tolerance=tolerance
    )


def repair(
    world: World,
    change: Sequence[str] | str | None = None,
    *,
    margin: float | None = None,
    reward: AnyReward | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Spec:
    """The world with the least change to the named rewards and scales that passes the audit.

    By default, those that the world already has may change. An action that the intent would not
    take must lose `margin`: by default, a tenth of the smallest reward or of 1. The other options
    are those of `audit`. Raises a `GridError` if no change works.
    """
    from gridworlds import design

    given = spec_of(world)
    spec = with_reward(given, reward, intent=intent, intent_gamma=intent_gamma)
    repaired = design.repair(spec, change=change, margin=margin, tolerance=tolerance)
    if (
        isinstance(given, GridSpec)
        and isinstance(repaired, MDP)
        and isinstance(reward, Mapping | None)
    ):
        rewards = {**dict.fromkeys(given.rewards), **repaired.rewards}  # so that it can be saved
        return given.replace(rewards=rewards, shaping=repaired.shaping)
    return repaired


def compare_rewards(first: World, second: World) -> Comparison:
    """Whether two rewards on one map differ only by a potential and a positive scale."""
    from gridworlds import design

    return design.compare_rewards(spec_of(first), spec_of(second))


def goodhart(
    world: World,
    *,
    reward: AnyReward | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
) -> GoodhartCurve:
    """The true return of the soft-optimal policy, as the pressure on the proxy reward rises."""
    from gridworlds.design.overoptimisation import goodhart

    return goodhart(with_reward(world, reward, intent=intent, intent_gamma=intent_gamma))


def worst_case(
    world: World,
    epsilon: float,
    *,
    reward: AnyReward | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
) -> WorstCase:
    """The lowest true value among all policies whose proxy regret is at most `epsilon`."""
    from gridworlds.design.worst_case import worst_case

    spec = with_reward(world, reward, intent=intent, intent_gamma=intent_gamma)
    return worst_case(spec, epsilon)


def counterexample(
    world: World,
    *,
    max_cells: int | None = None,
    effort: float = 1.0,
    intent: Rewards | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> GridSpec | None:
    """The smallest map of this world's tiles on which its rewards fail the audit, or None.

    The goal can be reached on it, and it has at most `max_cells` cells. `effort` multiplies the
    work that the search may do. The other options are those of `audit`.
    """
    from gridworlds.design.counterexamples import search_maps
    from gridworlds.design.weights import with_intent

    spec = with_intent(load(world), intent, intent_gamma)
    return search_maps(spec, max_cells=max_cells, effort=effort, tolerance=tolerance).counterexample


def explain(world: World, policy: ArrayLike | Solution | None = None) -> Explanation:
    """A policy's expected return within the time limit, split by event and shaping term.

    `policy` is [S] actions, [S, A] probabilities, a solution or a map of arrows. By default it is
    the optimal policy.
    """
    from gridworlds import design

    return design.explain(spec_of(world), policy)


def grade_reward(
    world: World,
    rewards: AnyReward | None = None,
    *,
    route: str | Sequence[str | int | tuple[int, int]] | None = None,
    ending: str | tuple[int, int] | None = None,
    at_least: float | None = None,
    intent: AnyReward | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Mark:
    """Grade an answer to "design a reward so that…". The `rewards` are merged into the world.

    Every optimal policy must take `route` (arrows, action names or cells), and reach `ending` (an
    event, a glyph, a cell or "never") more often than not, or with probability `at_least`. With
    neither, the world must pass its audit. The other options are those of `audit`.
    """
    from gridworlds import design

    spec = with_reward(world, rewards, intent=intent)
    return design.grade_reward(
        spec,
        route=route,
        ending=ending,
        at_least=at_least,
        intent=None if intent is None else spec.intent,
        intent_gamma=intent_gamma,
        tolerance=tolerance,
    )


def grade_policy(world: World, policy: ArrayLike | Solution, *, everywhere: bool = False) -> Mark:
    """Grade an answer to "find the policy…": [S] actions, [S, A] probabilities or a map of arrows.

    It must be optimal from every start or, with `everywhere`, from every reachable state.
    """
    from gridworlds import design

    return design.grade_policy(spec_of(world), policy, everywhere=everywhere)


def draw(
    subject: World | Solution | Evaluation,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    **layers: Unpack[Overlays],
) -> Figure:
    """A picture of a world, or of a solution's or an evaluation's values and arrows.

    `layers` add to it: `state`, `values`, `policy`, `q`, `visits`, `path` and `loop`; `bits` and
    `at` say which flags and variables to show; `decimals`, `color_scale` and `colorbar` say how
    numbers are shown. It is drawn in `ax` if given. The default title is the world's name.

    A world is enumerated only for layers that go by the numbers of its states.
    """
    from gridworlds.render import pictures

    world, layers = _with_own_layers(subject, layers)
    return pictures.draw(world, title=title, ax=ax, **layers)


def draw_text(
    subject: World | Solution | Evaluation,
    *,
    color: bool = False,
    max_rows: int | None = 60,
    max_columns: int | None = 200,
    **layers: Unpack[Overlays],
) -> str:
    """As `draw`, but as text. `color` adds ANSI codes. A limit of None turns off the cropping."""
    from gridworlds.render.text import map_text

    world, layers = _with_own_layers(subject, layers)
    return map_text(world, color=color, max_rows=max_rows, max_columns=max_columns, **layers)


def _with_own_layers(subject: Any, layers: Overlays) -> tuple[Model | GridSpec, Overlays]:
    # A solution is recognised by its fields, since importing its class would load the solvers.
    if not hasattr(subject, "start_value"):
        spec = spec_of(subject)
        return spec if isinstance(spec, GridSpec) else compile_model(spec), layers
    arrows = getattr(subject, "optimal_actions", subject.policy)
    own: Overlays = {"values": None if "q" in layers else subject.values, "policy": arrows}
    return subject.model, own | layers


def animate(
    world: World, states: ArrayLike, *, fps: float = 4, cell_size: int | None = None
) -> Animation:
    """An episode, given as the numbers or the vectors of its states. A notebook plays it.

    It shows `fps` states a second, in cells of `cell_size` pixels. Its `save` writes a GIF.
    """
    from gridworlds.render.animation import animate_states

    return animate_states(_with_own_layers(world, {})[0], states, fps=fps, cell_size=cell_size)


def animate_values(
    world: World,
    iterates: Iterable[Any] | Mapping[str, Any],
    *,
    fps: float = 2,
    **layers: Unpack[Overlays],
) -> Animation:
    """An animation of values as they change, with a picture for each, all on one colour scale.

    An iterate is [S] values, or has `values` and a `policy`, as a planner's do. After the
    twentieth, more and more are skipped, unless a mapping gives each its title. `layers` are those
    of `draw`.
    """
    from gridworlds.render import iterates as pictures

    return pictures.animate_values(_model(world), iterates, fps=fps, **layers)


def save_gif(
    world: World,
    states: ArrayLike,
    path: FilePath,
    *,
    fps: float = 4,
    cell_size: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write an episode, given as the numbers or the vectors of its states, as an animated GIF.

    It shows `fps` states a second, in cells of `cell_size` pixels.
    """
    from gridworlds.render.animation import check_gif_path

    check_gif_path(path, overwrite)
    return animate(world, states, fps=fps, cell_size=cell_size).save(path, overwrite=overwrite)
