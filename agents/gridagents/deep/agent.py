"""What the deep agents share: it turns four pure functions into an `Agent`, in either loop."""

import collections
import functools
import itertools
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, SupportsFloat

import jax
import numpy as np
from gymnasium.spaces import Discrete
from jax import Array
from numpy.typing import NDArray
from pydantic import Field

from gridagents.agent import Agent, Arrays
from gridagents.deep import compiled
from gridagents.deep.algorithm import Algorithm, TrainState, captured
from gridagents.deep.buffer import Buffer, Experience, Packed
from gridagents.deep.networks import LARGEST, Encoding, Network, Networks
from gridagents.environments import Env, EnvLike, EnvModel, as_env, grid_env_of
from gridagents.episodes import NO_ACTION, Episodes, Greedy, UnfinishedEpisode
from gridagents.forks import check_not_forked
from gridagents.introspection import is_built_in, own_methods
from gridagents.settings import Settings
from gridagents.training import SliceTimer
from gridworlds.model.enumeration import TooLargeError
from gridworlds.support.arrays import Bools
from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError
from gridworlds.support.interrupts import ctrl_c_deferred
from gridworlds.support.progress import stage

MAX_BYTES = 2**29
"""The most that an agent's buffer, network or update may take."""

_KEYS_IN_FILES = {
    "buffer": "memory",
    "length": "elapsed",
    "episode_return": "paid",
    "intended_return": "intended",
}

StepSize = Annotated[float, Field(gt=0, le=1e30)]
EntropyWeight = Annotated[float, Field(ge=0, le=1000)]


class DeepSettings(Settings):
    lr: StepSize = 0.0005
    """Adam's step size."""
    clip: float = Field(1.0, ge=1e-6, le=LARGEST)
    """A gradient with a larger norm is scaled down to this."""
    width: int = Field(64, ge=1, le=4096)
    """Units in each hidden layer."""
    depth: int = Field(2, ge=0, le=16)
    """Hidden layers. With none, the network is linear."""


class PolicySettings(DeepSettings):
    critic_lr: StepSize = 0.003
    """The step size of the network that estimates values; `lr` is the policy's."""
    entropy: EntropyWeight = 0.05
    """The bonus for keeping the policy stochastic, as a share of the typical advantage."""
    horizon: int = Field(1000, ge=1, le=10**6)
    """The most steps that a Monte Carlo return adds up. The critic estimates the rest."""


class DeepAgent[SettingsT: DeepSettings](Agent):
    """An agent made of networks, for `Discrete` or `Box` observations.

    A subclass defines the abstract methods. The static ones are traced by JAX, so they must be
    pure; overriding them keeps the compiled loop.
    """

    Settings: ClassVar[type[DeepSettings]] = DeepSettings
    settings: SettingsT
    keeps_steps: ClassVar[bool] = False
    """Whether steps stay in the buffer after `learn` has seen them."""

    @abstractmethod
    def buffer_capacity(self) -> int:
        """How many steps to make room for."""

    @abstractmethod
    def new_networks(self) -> Networks:
        """The untrained networks, by name."""

    def steps_per_update(self) -> int:
        """How many steps one update works on."""
        return self.buffer_capacity()

    def needs_next_action(self) -> bool:
        """Whether `learn` reads the action that is taken next, as Sarsa does."""
        return False

    @staticmethod
    @abstractmethod
    def judge(
        settings: SettingsT, networks: Networks, observation: Array, mask: Array
    ) -> tuple[Array, Array]:
        """The forward pass: a score for each action, of which greedy takes the best; and V."""

    @staticmethod
    @abstractmethod
    def explore(settings: SettingsT, scores: Array, mask: Array, steps: Array, key: Array) -> Array:
        """An action, from scores that are already masked. `steps` is the buffer's `n_added`."""

    @staticmethod
    @abstractmethod
    def is_due(settings: SettingsT, buffer: Buffer) -> Array:
        """Whether to update now. It is asked after each step."""

    @staticmethod
    @abstractmethod
    def learn(settings: SettingsT, networks: Networks, buffer: Buffer, key: Array) -> Networks:
        """The networks after one update."""

    def __init__(self, env: EnvLike, *, seed: int | None = 0, **settings: Any) -> None:
        check_not_forked()
        super().__init__(env := as_env(env), seed=seed, **settings)
        try:
            hash(self.settings)  # JAX tells its compilations apart by them
        except TypeError as error:
            raise GridError(f"a deep agent's settings need tuples, not lists: {error}") from None
        self.on_policy = self.needs_next_action()
        self.encoding = Encoding(self.observation_space, _n_codes(env))
        available = None if self.model is None else self.model.available
        sees_states = available is not None and self.observation_space == Discrete(len(available))
        self._masks = Masks(self.n_actions, available if sees_states else None)
        self._rng = np.random.default_rng(self.seed)
        key = self._rng.integers(2**32, size=2, dtype=np.uint32)
        buffer = self._new_buffer()
        self._store(TrainState(self.new_networks(), buffer, jax.device_put(key)))
        self._episode, self._timer = UnfinishedEpisode(), SliceTimer()
        self._timer.steps = 1  # a large network can be slow, and JAX cannot be interrupted

    @property
    def train_state(self) -> TrainState:
        """The networks and buffer as they stand. Training reuses their arrays: copy to keep."""
        check_not_forked()
        return self._train_state

    def _store(self, train_state: TrainState) -> None:
        self._train_state = train_state
        self._drawn: tuple[object, tuple[Array, Array]] | None = None
        """What `update` last drew an action for; and that action, with the next key."""

    @property
    def algorithm(self) -> Algorithm:
        check_not_forked()
        functions = self.judge, self.explore, self.is_due, self.learn
        own = [it for it in functions if not is_built_in(it)]
        outside = captured(own + own_methods(self.Settings)) if own else ()
        return Algorithm(self.settings, self.on_policy, self.keeps_steps, *functions, outside)

    def unused_settings(self) -> dict[str, str]:
        return {"width": "while depth is 0"} if self.settings.depth == 0 else {}

    def new_mlp(self, n_outputs: int) -> Network:
        """A perceptron from the observation, through `depth` hidden layers of `width` units."""
        sizes = self.encoding.n_inputs, *[self.settings.width] * self.settings.depth, n_outputs
        weights = sum(n_in * n_out for n_in, n_out in itertools.pairwise(sizes))
        _check_size(f"a network of layers {sizes}", 12 * weights, "width or depth")
        activations = self.steps_per_update() * (self.encoding.n_read(sizes[1]) + sum(sizes[1:]))
        _check_size("one update", 4 * activations, "batch_size, horizon or width")
        return Network.random(sizes, self.encoding.n_nonzero, self._rng)

    def _new_buffer(self) -> Buffer:
        size, blank = self.buffer_capacity(), self.encoding.blank
        nbytes = size * (2 * blank.nbytes + 4 * (5 + 2 * self.n_actions))
        _check_size(f"a memory of {size:,} steps", nbytes, "buffer_size, batch_size or horizon")
        return Buffer.empty(size, blank, self.n_actions)

    # The plain loop

    def notice_mask(self, state: Any, mask: Bools) -> None:
        self._masks.notice(self.encoding.one(state), mask)

    def sample_action(self, state: Any) -> int:
        algorithm, seen = self.algorithm, self.encoding.one(state)
        mask = self._masks.of(seen)
        if self._drawn and self._drawn[0] == (algorithm, seen.tobytes(), mask.tobytes()):
            action, key = self._drawn[1]
        else:
            action, key = _act(algorithm, self._train_state, seen, mask)
        self._store(self._train_state._replace(key=key))
        return int(self._checked(action))

    def predict_action(self, state: Any) -> int:
        seen = self.encoding.one(state)
        action, _ = _greedy(self.algorithm, self._train_state.networks, seen, self._masks.of(seen))
        return int(self._checked(action))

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
        action = as_whole("the action", action, most=self.n_actions - 1)
        if self.on_policy and not terminated:
            next_action = as_whole("next_action", next_action, most=self.n_actions - 1)
        else:
            next_action = NO_ACTION
        if not isinstance(reward, SupportsFloat) or not abs(float(reward)) <= LARGEST:
            raise GridError(f"a reward must be a number within ±{LARGEST:g}, not {reward!r}")
        seen, next_seen = self.encoding.one(state), self.encoding.one(next_state)
        mask = self._masks.of(seen, earlier=not terminated).copy()
        mask[action] = True  # it was taken, so its probability cannot have been 0
        next_mask = self._masks.everything if terminated else self._masks.of(next_seen)
        step = Experience(
            seen, mask, action, reward, next_seen, next_mask, next_action, terminated, truncated
        )
        algorithm = self.algorithm
        with ctrl_c_deferred():  # JAX overwrites the old state, so the new one must be stored
            self._train_state, drawn = _observe(algorithm, self._train_state, step.packed(np))
            self._drawn = (algorithm, next_seen.tobytes(), next_mask.tobytes()), drawn

    def _checked(self, actions: Array) -> Any:
        chosen = np.asarray(actions)
        if chosen.min() == NO_ACTION:
            raise self._divergence()
        return chosen

    def _divergence(self) -> GridError:
        return GridError(
            f"training diverged: after {self.steps:,} steps, the network of {self!r} gives "
            "enormous numbers or NaN; try a smaller lr, or smaller rewards"
        )

    # The compiled loop

    def why_plain(self, env_model: EnvModel) -> str | None:
        if reason := super().why_plain(env_model):
            return reason
        check_not_forked()
        try:
            compiled.jax_env(env_model, self.encoding.n_codes)
        except TooLargeError as error:
            return str(error)
        return None

    def run_compiled(self, env_model: EnvModel, episodes: int, steps: int) -> Episodes:
        algorithm, env = self.algorithm, compiled.jax_env(env_model, self.encoding.n_codes)
        draws = compiled.env_draws(self.seed, self.steps)
        episode = self._episode if self._episode.fits(env_model.model) else UnfinishedEpisode()
        resume_at = np.array([episode.state, episode.length, episode.action], np.int32)
        with ctrl_c_deferred(), self._timer as allowance:
            steps = min(steps, allowance, compiled.MAX_STEPS)
            episodes = min(episodes, steps)  # so that it fits in an int32
            with stage("Compiling"):  # only a call that compiles lasts long enough to be shown
                train_state, loop = compiled.run(
                    algorithm, self._train_state, env, draws, resume_at, episodes, steps
                )
            self._store(train_state)
            finished, self._episode = compiled.split_into_episodes(loop, episode, env_model.model)
            self._timer.steps = int(loop.steps)
            self.steps += int(loop.steps)
            self.episodes += len(finished.returns)
        if loop.diverged:
            raise self._divergence()
        return finished

    def greedy(self, env_model: EnvModel) -> Greedy:
        model, networks = env_model.model, self.train_state.networks
        policy, values = np.zeros(model.n_states, int), np.zeros(model.n_states)
        width = self.settings.width
        at_once = max(1, 2**22 // (self.encoding.n_read(width) + width))
        for states in np.split(np.arange(model.n_states), range(at_once, model.n_states, at_once)):
            seen = self.encoding.encode(env_model.observer.batch(states))
            masks = model.available[states]
            actions, values[states] = _greedy(self.algorithm, networks, seen, masks)
            policy[states] = self._checked(actions)
        return Greedy(policy, values)

    # Saving

    def get_state(self) -> Arrays:
        return {name: np.array(leaf) for name, leaf in self._named_leaves().items()}

    def set_state(self, arrays: Arrays) -> None:
        structure = jax.tree.structure((self.train_state, self._episode))
        train_state, episode = jax.tree.unflatten(structure, map(arrays.get, self._named_leaves()))
        episode = UnfinishedEpisode(*(number.item() for number in episode))
        as_whole("the saved episode's length", episode.length, most=2**31 - 2)
        as_whole("the saved action", episode.action, least=NO_ACTION, most=self.n_actions - 1)
        self._store(jax.tree.map(jax.numpy.array, train_state))
        self._episode = episode

    def _named_leaves(self) -> dict[str, Any]:
        named = {}
        for path, leaf in jax.tree.leaves_with_path((self.train_state, self._episode)):
            field, *rest = jax.tree_util.keystr(path[1:], simple=True, separator=".").split(".")
            named[".".join([_KEYS_IN_FILES.get(field, field), *rest])] = leaf
        return named


_act = jax.jit(Algorithm.act, static_argnums=0)
_greedy = jax.jit(Algorithm.greedy, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _observe(
    algorithm: Algorithm, agent: TrainState, packed: Packed
) -> tuple[TrainState, tuple[Array, Array]]:
    """Learn from a step, and draw the next action too: a call into JAX costs more than either."""
    agent, step = algorithm.observe(agent, packed), packed.unpacked()
    return agent, algorithm.act(agent, step.next_observation, step.next_mask)


def _n_codes(env: Env) -> tuple[int, ...]:
    """How many codes each channel has, if the agent gets egocentric views or a stack of them."""
    inner, space = grid_env_of(env), env.observation_space
    if inner is None or not (view := inner.observer).n_codes or space.dtype != view.dtype:
        return ()
    return view.n_codes if (space.shape or ())[-3:] == view.shape else ()


def _check_size(what: str, nbytes: int, settings: str) -> None:
    if nbytes > MAX_BYTES:
        raise GridError(
            f"{what} would take {nbytes >> 20:,} MiB, and the limit is {MAX_BYTES >> 20}; "
            f"lower {settings}, or choose a smaller observation"
        )


class Masks:
    """The masks of the last two observations: where a step began, and where it arrived.

    The plain loop announces them apart from the steps. Any other observation gets its mask from
    `table`, which has one for each state of a world; with no table, it allows every action.
    """

    def __init__(self, n_actions: int, table: Bools | None) -> None:
        self.everything = np.ones(n_actions, bool)
        self._table = table
        self._recent: collections.deque[tuple[bytes, Bools]] = collections.deque(maxlen=2)

    def notice(self, observation: NDArray[Any], mask: Bools) -> None:
        mask = np.array(mask, bool)
        if mask.shape != self.everything.shape or not mask.any():
            raise GridError(
                f"an action mask needs {len(self.everything)} entries, one of them true, not {mask}"
            )
        self._recent.appendleft((observation.tobytes(), mask))

    def of(self, observation: NDArray[Any], *, earlier: bool = False) -> Bools:
        """Its latest mask or, since two states may look alike, the `earlier` one."""
        for seen, mask in reversed(self._recent) if earlier else self._recent:
            if seen == observation.tobytes():
                return mask
        return self.everything if self._table is None else self._table[observation]
