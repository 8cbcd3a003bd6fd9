"""The training loop, `run_episodes`; `train` and `evaluate`, which run it; and `regret`."""

from __future__ import annotations

import inspect
import itertools
import math
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gridagents.agent import Agent
from gridagents.environments import (
    Env,
    EnvLike,
    EnvModel,
    as_env,
    compilable_env_model,
    env_model_of,
    grid_env_of,
    time_limit_of,
    why_no_model,
)
from gridagents.episodes import MAX_COUNT, EpisodeLog, Episodes
from gridworlds.jit import UnlikePythonError
from gridworlds.model import Model
from gridworlds.spec import Ending
from gridworlds.support.arrays import Floats, Ints
from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError
from gridworlds.support.notebook import Drawable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SLICE_SECONDS = 0.05
LONGEST_SLICE_SECONDS = 1.0

Progress = Callable[[int, int], object]
"""Called now and then with the work done and the work in all. It may raise, to stop the work."""


def run_episodes(agent: Agent, episodes: Iterable[Episode], *, learn: bool) -> Iterator[Episode]:
    """The loop of Sarsa and Q-learning (Sutton and Barto, 6.4 and 6.5), for any agent in any env.

    It yields the episode after each step, so the caller can stop anywhere and continue later. If
    `learn` is false, the agent acts greedily and is not updated.
    """
    choose = agent.sample_action if learn else agent.predict_action

    # Loop for each episode
    for episode in episodes:
        # Initialize S
        state, action = episode.state, episode.next_action

        # Loop for each step of the episode
        while not episode.is_over:
            # Choose A from S, unless it was chosen as A′
            if action is None:
                action = choose(state)

            # Take A, observe R and S′
            next_state, reward, terminated, truncated = episode.step(action)

            next_action = None
            if learn:
                # On-policy: choose A′ from S′
                if agent.on_policy and not terminated:
                    next_action = choose(next_state)
                agent.update(state, action, reward, next_state, terminated, next_action, truncated)

            # S ← S′, A ← A′
            state, action = next_state, next_action
            episode.next_action = action
            yield episode


class Episode:
    """An episode in progress. Making one resets the env. The agent is told of each action mask."""

    def __init__(self, agent: Agent, env: Env, seed: int, limit: int) -> None:
        self.agent, self.env, self.seed, self.limit = agent, env, seed, limit
        self.actions: list[int] = []
        self.next_action: int | None = None
        """The action that an on-policy agent has already chosen in `state`."""
        self.episode_return = self.intended_return = 0.0
        self.is_over, self.ending = False, Ending.NONE
        self._observe(*env.reset(seed=seed))

    def step(self, action: int) -> tuple[Any, float, bool, bool]:
        """Take an action. Return the next state, the reward, `terminated` and `truncated`."""
        state, env_reward, terminated, truncated, info = self.env.step(action)
        reward, terminated = float(env_reward), bool(terminated)
        self.actions.append(action)
        truncated = bool(truncated or len(self.actions) >= self.limit)
        self.episode_return += reward
        # A wrapper may make several steps and pass on the last info, so a running total is best.
        intended_return = self.intended_return + info.get("intended_reward", reward)
        self.intended_return = info.get("intended_return", intended_return)
        self._observe(state, {} if terminated else info)
        if terminated or truncated:
            self.is_over, self.ending = True, self._find_ending(terminated, reward, info)
        return self.state, reward, terminated, truncated

    @property
    def summary(self) -> tuple[float, float, int, int]:
        """This episode's entry in `Episodes`."""
        return self.episode_return, self.intended_return, len(self.actions), self.ending

    def _observe(self, state: Any, info: dict[str, Any]) -> None:
        # Some envs write each observation into the same array.
        self.state = state.copy() if isinstance(state, np.ndarray) else state
        if "action_mask" in info:
            mask = np.asarray(info["action_mask"], dtype=bool)
            if mask.shape != (self.agent.n_actions,):
                raise GridError(f"action_mask must have an entry for each action, not {mask.shape}")
            if mask.any():
                self.agent.notice_mask(self.state, mask)

    def _find_ending(self, terminated: bool, last_reward: float, info: dict[str, Any]) -> Ending:
        """Our envs know how an episode ended. Others may say, or have a reward threshold."""
        if inner := grid_env_of(self.env):
            return inner.last_ending
        threshold = self.env.spec and self.env.spec.reward_threshold
        if "is_success" in info:
            success = bool(info["is_success"])
        elif isinstance(threshold, int | float):
            success = self.episode_return >= threshold or (terminated and last_reward >= threshold)
        else:
            success = terminated
        return Ending.SUCCESS if success else Ending.FAILURE if terminated else Ending.NONE


@dataclass(frozen=True, repr=False, eq=False)
class History(Drawable):
    """The episodes that one call of `train` finished. Returns are undiscounted."""

    returns: Floats
    """The sum of the rewards that the agent got, shaping included."""
    intended_returns: Floats
    """Under the world's intent; the same as `returns` where it has no intent or shaping."""
    lengths: Ints
    endings: Ints
    """An `Ending` for each episode: NONE if the time limit cut it short."""
    steps: int
    """The steps taken in this call, those of an unfinished episode included."""
    why_plain: str | None
    """Why the plain loop ran, if it did."""

    @property
    def path(self) -> Literal["compiled", "plain"]:
        """Which loop ran."""
        return "plain" if self.why_plain else "compiled"

    def plot(self, **options: Any) -> Figure:
        """The return of each episode, with the intended return if that differs."""
        from gridworlds.render.charts import draw_curves

        curves = {"paid": self.returns}
        if not np.array_equal(self.returns, self.intended_returns):
            curves["intended"] = self.intended_returns
        return draw_curves(curves, **options)

    def __repr__(self) -> str:
        return (
            f"<History of {len(self.returns):,} episodes, {self.steps:,} steps, {self.path} loop>"
        )


def train(
    agent: Agent,
    env: EnvLike,
    episodes: int | None = None,
    *,
    steps: int | None = None,
    max_episode_steps: int | None = None,
    plain: bool = False,
    progress: Progress | None = None,
) -> History:
    """Train an agent for a number of episodes or of steps. A second call continues exactly.

    The compiled loop runs if it is the same computation as the plain one; the history says which
    did. Each episode is seeded from the agent's generator, so the agent's seed decides the run.

    Args:
        agent: the agent, which is changed in place.
        env: a Gymnasium env, or a spec, path or id.
        episodes: how many episodes to finish.
        steps: how many steps to take. Given both, training stops at the first.
        max_episode_steps: a tighter time limit. An env that has none gets 10,000 steps, or ten
            for each cell of a larger world.
        plain: take the plain loop in any case, as for a debugger.
        progress: called now and then with (done, total), in episodes if they were given.
    """
    if episodes is None and steps is None:
        raise GridError("say how long to train, with episodes= or steps=")
    n_episodes = MAX_COUNT if episodes is None else as_whole("episodes", episodes, most=MAX_COUNT)
    n_steps = MAX_COUNT if steps is None else as_whole("steps", steps, most=MAX_COUNT)
    _check_agent(agent)
    env, episodes_before, steps_before = as_env(env), agent.episodes, agent.steps

    def run(trainer: Trainer) -> History:
        parts = []
        for part in trainer.slices(n_episodes, n_steps):
            parts.append(part)
            if progress and episodes is not None:
                progress(agent.episodes - episodes_before, n_episodes)
            elif progress:
                progress(agent.steps - steps_before, n_steps)
        return History(*Episodes.joined(parts), agent.steps - steps_before, trainer.why_plain)

    trainer = Trainer(agent, env, max_episode_steps, plain=plain)
    if not trainer.why_plain and (undo := agent.prepare_undo()):
        try:
            return run(trainer)
        except UnlikePythonError:  # the compiled loop is now refused, so start again without it
            undo()
            trainer = Trainer(agent, env, max_episode_steps)
    return run(trainer)


@dataclass(frozen=True, repr=False, eq=False)
class Score:
    """The test episodes of a greedy agent. Returns are undiscounted."""

    returns: Floats
    intended_returns: Floats
    lengths: Ints
    endings: Ints
    actions: list[int]
    """The actions of the first episode."""

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def success_rate(self) -> float:
        """The share of episodes that reached a goal."""
        return float(np.mean(self.endings == Ending.SUCCESS))

    @property
    def finish_rate(self) -> float:
        """The share of episodes that came to an end, and were not just cut short."""
        return float(np.mean(self.endings != Ending.NONE))

    def __repr__(self) -> str:
        unfinished = "" if self.finish_rate == 1 else f", {1 - self.finish_rate:.0%} did not finish"
        return (
            f"<Score over {len(self.returns)} episodes: mean return {self.mean_return:.6g}, "
            f"{self.success_rate:.0%} succeeded{unfinished}>"
        )


def evaluate(
    agent: Agent,
    env: EnvLike,
    episodes: int = 10,
    *,
    seed: int = 0,
    max_episode_steps: int | None = None,
) -> Score:
    """Run the greedy policy, without learning. It never runs forever, and never affects training.

    Episode i is reset with `seed + i`, and is cut short as in `train`. In another library's env,
    an episode succeeds if `info["is_success"]` says so; failing that, if its return or final
    reward reaches the env's `reward_threshold`; failing that, if it terminates.
    """
    env, seed = as_env(env), as_whole("seed", seed, most=MAX_COUNT)
    _check_agent(agent).check_fits(env)
    limit = time_limit_of(env, max_episode_steps)
    seeds = range(seed, seed + as_whole("episodes", episodes, least=1))
    tests = (Episode(agent, env, it, limit) for it in seeds)
    rows, actions = [], list[int]()
    for episode in run_episodes(agent, tests, learn=False):
        if episode.is_over:
            rows.append(episode.summary)
            actions = actions or episode.actions
    return Score(*Episodes.from_rows(rows), actions)


def regret(agent: Agent, env: EnvLike) -> float:
    """V* less the value of the greedy policy, exactly, over the env's starts and at its world's γ.

    Under a partial view this is an upper bound, since V* is that of an agent that sees the state.
    """
    from gridworlds import planning

    _check_agent(agent).check_fits(env := as_env(env))
    if (env_model := env_model_of(env, time_limit_of(env))) is None:
        raise GridError(f"there is no exact regret, since {why_no_model(env)}; use evaluate")
    return planning.evaluate(env_model.model, agent.greedy(env_model).policy).regret


class Trainer:
    """An agent and an env, with the loop that suits them."""

    def __init__(
        self, agent: Agent, env: Env, max_episode_steps: int | None = None, *, plain: bool = False
    ) -> None:
        agent.check_fits(env)
        self.agent = agent
        limit = time_limit_of(env, max_episode_steps)
        found = "the plain loop was asked for" if plain else compilable_env_model(env, limit)
        self.why_plain = agent.why_plain(found) if isinstance(found, EnvModel) else found
        self.unfinished_return = 0.0
        """The rewards so far of the episode in which the last slice stopped; 0 between two."""
        self._run: Callable[[int, int], Episodes]
        if isinstance(found, EnvModel) and not self.why_plain:
            agent.episode_log = None
            self._run, self._timer = partial(self._run_compiled, found), SliceTimer(found.model)
        else:
            _check_update(agent)
            episodes = _training_episodes(agent, env, limit, agent.episode_log)
            self._loop = run_episodes(agent, episodes, learn=True)
            self._run, self._timer = self._run_plain, SliceTimer()

    def slices(self, episodes: int, steps: int = MAX_COUNT) -> Iterator[Episodes]:
        """Train, and yield the episodes that have finished after each fraction of a second."""
        agent = self.agent
        last_episode, last_step = agent.episodes + episodes, agent.steps + steps
        while agent.episodes < last_episode and agent.steps < last_step:
            with self._timer as step_budget:
                steps = min(step_budget, last_step - agent.steps)
                part = self._run(last_episode - agent.episodes, steps)
            yield part

    def _run_compiled(self, env_model: EnvModel, episodes: int, steps: int) -> Episodes:
        finished = self.agent.run_compiled(env_model, episodes, steps)
        episode = self.agent.unfinished
        self.unfinished_return = episode.episode_return if episode.length else 0.0
        return finished

    def _run_plain(self, episodes: int, steps: int) -> Episodes:
        """As `Agent.run_compiled`, on the plain loop."""
        agent, finished = self.agent, []
        agent.episode_log = None
        for episode in itertools.islice(self._loop, steps):
            agent.steps += 1
            if episode.is_over:
                agent.episodes += 1
                finished.append(episode.summary)
                if len(finished) == episodes:
                    break
        self.unfinished_return = 0.0 if episode.is_over else episode.episode_return
        if not episode.is_over:
            agent.episode_log = EpisodeLog(episode.seed, episode.actions, episode.next_action)
        return Episodes.from_rows(finished)


class SliceTimer:
    """`with timer as steps` gives the steps for one slice, which grow until it is long enough.

    Long work is cut into slices so that, between them, Python can see Ctrl-C and report progress.
    """

    def __init__(self, model: Model | None = None) -> None:
        # A plain step may take any time at all, and a compiled one may sweep the whole table.
        self.steps = min(1 + (1 << 22) // model.n_states, 1 << 14) if model else 1
        self._quickest = math.inf

    def __enter__(self) -> int:
        self._began = time.perf_counter()
        return self.steps

    def __exit__(self, *_: object) -> None:
        seconds = time.perf_counter() - self._began + 1e-6
        # In a huge world even an empty slice takes a while, which must not become most of the work.
        self._quickest = min(self._quickest, seconds)
        speed_up = min(max(SLICE_SECONDS, 10 * self._quickest), LONGEST_SLICE_SECONDS) / seconds
        self.steps = min(int(self.steps * min(speed_up, 16)) + 1, 1 << 24)


def _training_episodes(
    agent: Agent, env: Env, limit: int, log: EpisodeLog | None
) -> Iterator[Episode]:
    """Any unfinished episode, and then new ones without end, seeded from the agent's generator."""
    if log is not None:
        episode = Episode(agent, env, log.seed, limit)
        for action in log.actions:
            if not episode.is_over:  # it ends early only if this is another env
                episode.step(action)
        episode.next_action = log.next_action
        yield episode
    while True:
        yield Episode(agent, env, int(agent.stream.draw() * 2**32), limit)


def _check_agent(agent: object) -> Agent:
    """Refuse anything but an agent, such as its class."""
    if not isinstance(agent, Agent):
        raise GridError(f"expected an agent, such as QLearning(env), not {reprlib.repr(agent)}")
    return agent


def _check_update(agent: Agent) -> None:
    """Textbooks give `update` five arguments, and the loop passes seven."""
    _, *names = inspect.signature(Agent.update).parameters
    try:
        inspect.signature(agent.update).bind(*names)
    except TypeError:
        raise GridError(f"{type(agent).__name__}.update must take {', '.join(names)}") from None
