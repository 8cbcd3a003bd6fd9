"""What every agent is, whether it keeps a table or a network; and finding one by name or file."""

import re
import secrets
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from gridagents import saving
from gridagents.environments import (
    Env,
    EnvLike,
    EnvModel,
    as_env,
    grid_env_of,
    map_digest_of,
    map_size_of,
    model_of,
    states_digest_of,
)
from gridagents.episodes import (
    MAX_COUNT,
    Checkpoint,
    EpisodeLog,
    Episodes,
    Greedy,
    Runs,
    UnfinishedEpisode,
)
from gridagents.introspection import is_built_in, mentions, own_methods
from gridagents.saving import Arrays as Arrays
from gridagents.settings import Settings
from gridworlds.model.sampling import Stream, scramble, seed_positions
from gridworlds.spec import GridSpec
from gridworlds.support.arrays import Bools
from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError, printable, unknown
from gridworlds.support.files import FilePath
from gridworlds.support.progress import stage

_OTHER_STATES = (
    "a world with other states. Only reachable states are numbered, so the same number would "
    'mean another state here; to transfer, use a deep agent and observation="coordinates"'
)


def stream_starts(seeds: Sequence[int]) -> NDArray[np.uint64]:
    """Where the agent of each seed starts drawing: far from where an env of that seed does."""
    return np.asarray(scramble(seed_positions(np.array(seeds, dtype=np.uint64))))


class Agent(ABC):
    """Learns to act in an env with discrete actions.

    To write one, define `sample_action`, `predict_action` and `update`. The rest is optional.

    Args:
        env: a Gymnasium env, or a spec, path or id. The agent keeps its shape, not the env.
        seed: decides every draw in training, the env's included. For None, one is made up.
        **settings: fields of the agent's `Settings` class. One that can have no effect is an error.
    """

    Settings: ClassVar[type[Settings]] = Settings
    default_episodes: ClassVar[int] = 500
    """How long `compare` and the commands train, unless told."""
    on_policy: bool = True
    """`update` is given `next_action`, which is then the action taken."""
    loop_members: ClassVar[tuple[str, ...]] = (
        "sample_action", "predict_action", "update", "notice_mask", "lr", "gamma",
    )  # fmt: skip
    """The compiled loop replaces these, so a subclass that overrides one cannot use it."""
    _episode = UnfinishedEpisode()

    def __init__(self, env: EnvLike, *, seed: int | None = 0, **settings: Any) -> None:
        env = as_env(env)
        if not isinstance(env.action_space, Discrete) or env.action_space.start != 0:
            raise GridError(f"agents need Discrete actions from 0, not {env.action_space}")
        self.n_actions = int(env.action_space.n)
        self.observation_space = env.observation_space
        self.world = inner.world if (inner := grid_env_of(env)) else None
        """The world that the agent was made for, if it is one of ours."""
        self.model = model_of(env)
        """That world's model, if the env has a table."""
        self.map_size, self.map_digest = map_size_of(env), map_digest_of(env)
        self.states_digest = states_digest_of(env)
        if self.world is not None and settings.get("gamma") is None:
            settings["gamma"] = self.world.gamma
        self.settings = self.Settings.checked(**settings)
        if not settings.keys() >= self.Settings.model_fields.keys():  # as when copied or loaded
            self.check_effects(settings)
        self.seed = secrets.randbits(62) if seed is None else as_whole("seed", seed, most=MAX_COUNT)
        self.stream = Stream(int(stream_starts([self.seed])[0]))
        """The agent's own generator. `train` seeds each episode from it."""
        self.steps = 0
        """How many steps `train` has taken with this agent."""
        self.episodes = 0
        """How many episodes `train` has finished with this agent."""
        self.episode_log: EpisodeLog | None = None
        """The episode in which the plain loop stopped, if it did not finish it."""

    @property
    def lr(self) -> float:
        """The step size α. It may be changed between calls of `train`, as may `gamma`."""
        return self.settings.lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self.settings = self.settings.replace(lr=lr)

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    @gamma.setter
    def gamma(self, gamma: float) -> None:
        self.settings = self.settings.replace(gamma=gamma)

    def unused_settings(self) -> dict[str, str]:
        """The settings that the others leave with no effect, each with the end of a sentence."""
        return {}

    def check_effects(self, given: Collection[str]) -> None:
        """Refuse any of these settings that can have no effect, in our code or in a subclass's."""
        for name, reason in self.unused_settings().items():
            if name in given and not self.own_code_reads(name):
                raise GridError(
                    f"{name} has no effect on {type(self).__name__} {reason}; leave it out"
                )

    def own_code_reads(self, name: str) -> bool:
        """Whether a user's subclass, of the agent or of its settings, may read this name."""
        methods = own_methods(type(self)) + own_methods(self.Settings)
        return any(mentions(type(self), name, within=method) for method in methods)

    @abstractmethod
    def sample_action(self, state: Any) -> int:
        """The action to take while learning, which may explore."""

    @abstractmethod
    def predict_action(self, state: Any) -> int:
        """The best action that the agent knows. It changes nothing, and draws nothing."""

    @abstractmethod
    def update(
        self,
        state: Any,
        action: int,
        reward: float,
        next_state: Any,
        terminated: bool,
        next_action: int | None = None,
        truncated: bool = False,
    ) -> None:
        """Learn from one step. Bootstrap after truncation, but not after termination."""

    def notice_mask(self, state: Any, mask: Bools) -> None:  # noqa: B027
        """Be told which actions `state` allows, before any other call that involves it."""

    def check_fits(self, env: Env) -> None:
        """Refuse an env of another shape, or with other states, than the agent was made for."""
        ours = self.observation_space, Discrete(self.n_actions)
        if (env.observation_space, env.action_space) != ours:
            raise GridError(
                f"this {type(self).__name__} is for observations {ours[0]} and actions {ours[1]}, "
                f"but the env has {env.observation_space} and {env.action_space}"
            )
        sizes = [it for it in (self.map_size, map_size_of(env)) if it]
        if len(set(sizes)) > 1:
            raise GridError(f"this {type(self).__name__} is for a {sizes[0]} map, not {sizes[1]}")
        if states_digest_of(env) != self.states_digest:
            raise GridError(f"this {type(self).__name__} is for {_OTHER_STATES}")

    # The compiled loop

    def why_plain(self, env_model: EnvModel) -> str | None:
        """Why `run_compiled` would not be the same computation as the plain loop, or None."""
        owner = next(cls for cls in type(self).__mro__ if "run_compiled" in vars(cls))
        if owner is Agent:
            return f"{type(self).__name__} has no compiled loop"
        for name in self.loop_members:
            is_replaced = callable(vars(self).get(name))
            if is_replaced or getattr(type(self), name, None) is not getattr(owner, name, None):
                return f"{type(self).__name__} overrides {name}"
        return None

    def run_compiled(self, env_model: EnvModel, episodes: int, steps: int) -> Episodes:
        """Train for at most so many episodes and steps, and add to the counts of both.

        Return within a fraction of a second, so that Ctrl-C is prompt: the caller calls again.
        The next call continues an episode that this one left unfinished.
        """
        raise NotImplementedError

    @property
    def unfinished(self) -> UnfinishedEpisode:
        """Where `run_compiled` stopped."""
        return self._episode

    @unfinished.setter
    def unfinished(self, episode: UnfinishedEpisode) -> None:
        self._episode = episode

    def prepare_undo(self) -> Callable[[], None] | None:
        """A way back to this moment, if `run_compiled` may raise an `UnlikePythonError`."""
        return None

    @property
    def runs_seeds_together(self) -> bool:
        """Whether there is a `run_seeds`. If not, each seed gets an agent of its own."""
        return False

    def run_seeds(
        self,
        env_models: Mapping[int, EnvModel],
        seeds: range,
        checkpoints: Sequence[Checkpoint],
        stop: threading.Event,
    ) -> Runs:
        """Train a copy of this untrained agent for each seed, unless `stop` is set first.

        Each of `env_models` is the world of the episodes that begin after so many steps, or later.
        """
        raise NotImplementedError

    def greedy(self, env_model: EnvModel) -> Greedy:
        """The agent's policy and estimates in every state."""
        model = env_model.model
        policy = model.available.argmax(axis=1)
        # Where only reachable states are numbered, the active ones include every split's.
        for state in np.flatnonzero(model.reachable if model.is_dense else model.active):
            observation = env_model.observer.one(int(state))
            self.notice_mask(observation, model.available[state])
            action = self.predict_action(observation)
            policy[state] = as_whole("the predicted action", action, most=self.n_actions - 1)
        return Greedy(policy, np.full(model.n_states, np.nan))

    # Saving

    def get_state(self) -> Arrays:
        """All that the agent has learnt, as named arrays whose shapes never change."""
        raise GridError(f"to be saved, {type(self).__name__} needs get_state and set_state")

    def set_state(self, arrays: Arrays) -> None:
        """Take back arrays of the names, shapes and types that `get_state` gives."""
        raise NotImplementedError

    def apply_changes(self, changed: Collection[str]) -> None:
        """After `set_state`, give effect to the settings that replace those of a saved agent."""
        self.check_effects(changed)

    def save(self, path: FilePath, *, overwrite: bool = False) -> Path:
        """Write the agent to a file, from which it can continue exactly where it stopped."""
        header = {
            "agent": name_of(type(self)),
            "settings": self.settings.model_dump(mode="json"),
            "shape": _describe_spaces(self),
            "grid": _describe_grid(self),
            "seed": self.seed,
            "stream": self.stream.position,
            "steps": self.steps,
            "episodes": self.episodes,
            "unfinished": self.episode_log,
        }
        digests = {"map": self.map_digest, "states": self.states_digest}
        return saving.write_archive(path, header, self.get_state(), digests, overwrite)

    @classmethod
    def load(cls, path: FilePath, env: EnvLike, **settings: Any) -> Self:
        """Read an agent of this class, for an env of the shape that it was saved for."""
        return _load(path, env, cls, settings)

    def __repr__(self) -> str:
        settings = self.settings.changed | {"seed": self.seed}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in settings.items())})"


# The agents' names, as the commands and saved files spell them

_CONTROL = {
    "q-learning": ("tabular.q_learning", "QLearning"),
    "sarsa": ("tabular.sarsa", "Sarsa"),
    "expected-sarsa": ("tabular.expected_sarsa", "ExpectedSarsa"),
    "double-q": ("tabular.double_q", "DoubleQ"),
    "monte-carlo": ("tabular.monte_carlo", "MonteCarlo"),
    "dyna-q": ("tabular.dyna_q", "DynaQ"),
    "n-step-sarsa": ("tabular.n_step_sarsa", "NStepSarsa"),
    "sarsa-lambda": ("tabular.sarsa_lambda", "SarsaLambda"),
    "dyna-q-plus": ("tabular.dyna_q_plus", "DynaQPlus"),
    "prioritized-sweeping": ("tabular.prioritized_sweeping", "PrioritizedSweeping"),
    "dqn": ("deep", "DQN"),
    "reinforce": ("deep", "Reinforce"),
    "actor-critic": ("deep", "ActorCritic"),
}
_ALL = _CONTROL | {
    "td-prediction": ("tabular.prediction", "TDPrediction"),
    "monte-carlo-prediction": ("tabular.prediction", "MonteCarloPrediction"),
    "n-step-td": ("tabular.n_step_td", "NStepTD"),
    "td-lambda": ("tabular.td_lambda", "TDLambda"),
}

AGENT_NAMES = tuple(_CONTROL)
"""The agents that learn a policy. `compare` and the commands take these names, and predictors'."""

DEEP_AGENTS = {class_name: name for name, (module, class_name) in _ALL.items() if module == "deep"}


def agent_class(name: str) -> type[Agent]:
    """The built-in agent of this name, such as `q-learning`, `Q_Learning` or `QLearning`."""
    letters = re.sub("[-_ ]", "", str(name)).lower().replace("+", "plus")
    for module, class_name in _ALL.values():
        if class_name.lower() == letters:  # it is imported only now, since a deep agent loads JAX
            with stage(f"Loading {class_name}"):
                found: type[Agent] = getattr(import_module(f"gridagents.{module}"), class_name)
            return found
    raise unknown("agent", name, _ALL)


def name_of(cls: type) -> str:
    """A built-in agent's name; for any other, that of its class."""
    names = {class_name: name for name, (_, class_name) in _ALL.items()}
    return names.get(cls.__name__, cls.__name__) if is_built_in(cls) else cls.__name__


# Loading


def load(path: FilePath, env: EnvLike, **settings: Any) -> Agent:
    """Read any built-in agent, for an env of the shape that it was saved for.

    For an agent of your own, call `load` on its class. `settings` replace those saved.
    """
    return _load(path, env, Agent, settings)  # type: ignore[type-abstract]


def _load[Kind: Agent](
    path: FilePath, env: EnvLike, cls: type[Kind], changes: Mapping[str, Any]
) -> Kind:
    """Make a fresh agent with the saved settings, and then give it the saved state."""
    env = as_env(env)
    with saving.open_archive(path) as archive:
        header = saving.read_header(archive)
        cls = _saved_class(header.agent, cls)
        settings = cls.Settings.checked(**header.settings | cls.Settings.expanded(changes))
        agent = cls(env, seed=header.seed, **dict(settings))
        _check_header(agent, header)
        if saving.read_digest(archive, "states") != agent.states_digest:
            raise GridError(f"it was saved for {_OTHER_STATES}")
        fresh = agent.get_state()
        agent.set_state({name: saving.read_array(archive, name, fresh[name]) for name in fresh})
        agent.stream = Stream(header.stream)
        agent.steps, agent.episodes = header.steps, header.episodes
        agent.episode_log = EpisodeLog(*header.unfinished) if header.unfinished else None
        agent.apply_changes([k for k, v in changes.items() if v != header.settings.get(k)])
        saved_map = saving.read_digest(archive, "map")
    if saved_map and agent.map_digest and saved_map != agent.map_digest:
        message = f"{path} was saved for another map; what it learnt may not fit"
        warnings.warn(printable(message), stacklevel=3)
    return agent


def _saved_class[Kind: Agent](name: str, cls: type[Kind]) -> type[Kind]:
    """A file can name a built-in agent, or the class that is asked to load it, and no other."""
    if name == name_of(cls):
        return cls
    if name not in _ALL:
        raise GridError(f"it holds a {name!r}, so call load on that class")
    if not issubclass(found := agent_class(name), cls):
        raise GridError(f"it holds a {found.__name__}, not a {cls.__name__}")
    return found


def _check_header(agent: Agent, header: saving.Header) -> None:
    grids, spaces = (header.grid, _describe_grid(agent)), (header.shape, _describe_spaces(agent))
    for saved, wanted in grids, spaces:
        if saved is not None and wanted is not None and saved != wanted:
            raise GridError(f"it was saved for {saved}, but this env has {wanted}")
    if header.unfinished is not None:
        _, actions, next_action = header.unfinished
        if max([*actions, next_action or 0]) >= agent.n_actions:
            raise GridError("its unfinished episode has an action that the env lacks")


def _describe_spaces(agent: Agent) -> str:
    space = agent.observation_space
    seen = f"{space.n} states" if hasattr(space, "n") else f"observations of shape {space.shape}"
    return f"{seen} and {agent.n_actions} actions"


def _describe_grid(agent: Agent) -> str | None:
    if not isinstance(agent.world, GridSpec):
        return None
    maps = f"a {agent.map_size} map" if agent.map_size else "any map"
    return f"{maps} with actions {', '.join(agent.world.actions)}"
