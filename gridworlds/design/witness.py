"""A witness: a trajectory that anyone can replay to check a claim, and how to find one."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridworlds import planning
from gridworlds.design.notation import describe_actions, describe_ending, describe_staying
from gridworlds.design.wording import caption
from gridworlds.model import Model
from gridworlds.model.labels import Player, Route, as_plain
from gridworlds.model.naming import describe_start
from gridworlds.model.state_space import Parts
from gridworlds.model.table import Table
from gridworlds.planning.exact.precision import denoised
from gridworlds.planning.sub_mdp import SubMDP
from gridworlds.render.routes import draw_route, route_text
from gridworlds.render.text import map_text
from gridworlds.spec import DIRECTIONS, Ending
from gridworlds.spec.actions import TURNING
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.errors import GridError, listed
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gridworlds.render.animation import Animation


@dataclass(frozen=True, eq=False, repr=False)
class Witness(Drawable):
    """A route that ends the episode, runs to the time limit, or leads into an endless lap.

    To replay it, reset an env with `options={"start": witness.start}` and take its `actions`.
    Where moves are stochastic, the env follows this very route with its `probability`. For an env
    that was explored, call `replay`.
    """

    model: Model
    outcomes: tuple[int, ...]
    """Each move, as an index into the model's table."""
    loop_start: int | None = None
    """The index of the lap's first move, or None if there is no lap."""
    policy: Ints | None = None
    """[S] The policy that this is a likely route of, if the claim is about one."""

    @property
    def start(self) -> int:
        return self.states[0]

    @cached_property
    def states(self) -> tuple[int, ...]:
        """The state before each move, and then the last one arrived in."""
        return int(self.model.state[self.outcomes[0]]), *self._along(self.model.next_state)

    @property
    def cells(self) -> tuple[tuple[int, int], ...]:
        """The row and column of each of `states`."""
        return tuple(self.model.position_of(state)[:2] for state in self.states)

    @property
    def parts(self) -> tuple[Parts, ...]:
        """All that each of `states` is made of: its map, heading, variables and objects too."""
        return tuple(map(self.model.parts_of, self.states))

    @property
    def observations(self) -> tuple[Any, ...]:
        """Each of `states` as an explored env has it: its observation, or what `key` gave."""
        return tuple(self.model.labels.states[state] for state in self.states)

    @property
    def actions(self) -> tuple[int, ...]:
        return self._along(self.model.action)

    @property
    def events(self) -> tuple[str, ...]:
        return tuple(self.model.events[event].name for event in self._along(self.model.event))

    @property
    def also(self) -> tuple[tuple[str, ...], ...]:
        """The further events that rules raise on each move."""
        return tuple(self.model.events[event].also for event in self._along(self.model.event))

    @property
    def rewards(self) -> tuple[float, ...]:
        """What each move pays, shaping included. A random reward counts as its mean."""
        return self._along(self.model.reward)

    @property
    def ending(self) -> Ending:
        return Ending(self.model.ending[self.outcomes[-1]])

    @property
    def probability(self) -> float:
        return float(math.prod(self._along(self.model.prob)))

    @property
    def lap(self) -> tuple[int, ...]:
        """The outcomes that repeat."""
        return () if self.loop_start is None else self.outcomes[self.loop_start :]

    @property
    def lap_reward(self) -> float:
        """What one lap pays, undiscounted."""
        rewards = self.model.reward[list(self.lap)]
        total = math.fsum(rewards)
        return total if abs(total) > planning.TIE * np.abs(rewards).sum() else 0.0

    @property
    def discounted_return(self) -> float:
        """The return of this route, with its lap repeated forever."""
        gamma = self.model.gamma
        terms = self.rewards * gamma ** np.arange(len(self.outcomes))
        lead_in, lap = np.split(terms, [len(self.outcomes) - len(self.lap)])
        if gamma < 1 and self.lap:
            return float(lead_in.sum() + lap.sum() / (1 - gamma ** len(lap)))
        return self.lap_reward * math.inf if self.lap_reward else float(lead_in.sum())

    @cached_property
    def value(self) -> float:
        """The policy's expected return from `start`; with no policy, the route's own."""
        if self.policy is None:
            return self.discounted_return
        return policy_value(self.model, self.policy, self.start)

    def first_loop(self) -> "Witness | None":
        """The route up to the first time that it comes back to a state, with that as its lap."""
        seen: dict[int, int] = {}
        for move, state in enumerate(self.states[: len(self.outcomes) + (not self.ending)]):
            if seen.setdefault(state, move) < move:
                return Witness(self.model, self.outcomes[:move], seen[state])
        return None

    def describe(self) -> str:
        """What the route comes to, as in "ends in the pit at (1,3)"."""
        ends = "ends" if self.probability == 1 else "may end"
        if self.lap:
            return f"{ends} up {self.describe_lap()}"
        return f"{ends} in {describe_ending(self.model, self.outcomes[-1])}"

    def describe_lap(self) -> str:
        """The lap, as in "pacing between (2,3) and (2,4)"."""
        model, taken = self.model, dict.fromkeys(self.actions[self.loop_start :])
        places = list(dict.fromkeys(map(model.place, self.states[self.loop_start : -1])))
        moves = (*DIRECTIONS, "forward", *TURNING * (len(places) > 1))
        others = [it for it in taken if model.actions[it] not in moves * model.has_map]
        others *= model.has_map or len(places) == 1
        doing = describe_actions(model, others, "and") if others else ""
        if len(places) == 1:
            return f"{doing} at {places[0]}" if doing else describe_staying(model, self.lap[0])
        way = f"{'going round' if len(places) > 2 else 'pacing between'} {listed(places)}"
        if len(places) > 4:
            way = f"going round the loop through {places[0]} and {places[len(places) // 2]}"
        return f"{way} while {doing}" if doing else way

    def with_start(self, message: str) -> str:
        """`message`, and then where the route begins, unless it or the cell says so."""
        model, start = self.model, describe_start(self.model, self.start)
        is_clear = start == model.place(self.start) or start in message
        if is_clear or self.start not in model.starts:
            return message
        return f"{message} The route begins at {start}."

    def text(self, **options: Any) -> str:
        """The map, with the route drawn on it. With no map, a line for each move."""
        if not self.model.has_map:
            return route_text(self.model, self.outcomes, self.loop_start)
        return map_text(self.model, **self.layers, **options)

    def plot(self, message: str | None = None, **options: Any) -> "Figure":
        if not self.model.has_map:
            return draw_route(self.text(), **_titled(message, options))
        return draw_map(self.model, message, self.layers | options)

    def replay(self, env: Any = None) -> list[tuple[Any, ...]]:
        """Take an explored env along the route, and give what its `step` returns for each move.

        Its draws are made to come out as on the route. `env` is reset first; by default, a copy
        of the env that was explored is used.
        """
        return self._player.replay(self._route, env)

    def animate(self, fps: float = 4) -> "Animation":
        """The route as frames, with three laps if it has one. An explored env draws its own."""
        from gridworlds.render.animation import animate_frames, animate_states

        laps = Witness(self.model, self.outcomes + self.lap * 2)
        if self.model.has_map:
            return animate_states(self.model, laps.states, fps=fps)
        return animate_frames(self._player.frames(laps._route), self.model.spec.name, fps=fps)

    @property
    def _player(self) -> Player:
        if (player := self.model.labels.player) is None:
            raise GridError("there is no env to replay this in: it is not from `gw.explore`")
        return player

    @property
    def _route(self) -> Route:
        actions = [self.model.labels.actions[action] for action in self.actions]
        return Route(self.observations, actions, self.rewards)

    @property
    def layers(self) -> dict[str, Any]:
        """The route, as the keyword arguments that the drawing functions take."""
        split = len(self.outcomes) - len(self.lap)
        layers = {"path": self.states[: split + 1], "path_actions": self.actions[:split]}
        if self.lap:
            layers |= {"loop": self.states[split:], "loop_actions": self.actions[split:]}
        return layers

    def to_dict(self) -> dict[str, Any]:
        fields = ("start", "states", "actions", "events", "rewards", "loop_start", "probability")
        plain = {field: getattr(self, field) for field in fields}
        if self.model.source.further_events:
            plain["also"] = self.also
        if not self.model.has_map:
            plain["observations"] = as_plain(self.observations)
        if not self.model.is_dense:
            plain["parts"] = list(map(_as_dict, self.parts))
        return plain

    @for_print
    def __str__(self) -> str:
        return self.text()

    @for_print
    def __repr__(self) -> str:
        return f"<Witness: {len(self.outcomes)} moves from state {self.start}>"

    def _along(self, per_outcome: Any) -> tuple[Any, ...]:
        return tuple(per_outcome[list(self.outcomes)].tolist())


def _as_dict(parts: Parts) -> dict[str, Any]:
    objects = [
        {"name": thing.name, "color": thing.color, "cell": cell, "phase": phase}
        for thing, cell, phase in parts.objects
    ]
    return parts._asdict() | {"objects": objects}


def draw_map(model: Model, message: str | None, layers: dict[str, Any]) -> "Figure":
    """The map, with `message` as its title unless `layers` give another."""
    from gridworlds.render.pictures import draw

    options = _titled(message, layers)
    if not model.has_map and message:
        return draw_route("", options["title"], options.get("ax"))
    return draw(model, **options)


def _titled(message: str | None, options: dict[str, Any]) -> dict[str, Any]:
    return {"title": caption(message), **options} if message else options


def policy_value(model: Model, policy: Ints | Floats, start: int | None = None) -> float:
    """A policy's value at a state, or else over the starts; exactly 0 where its rewards cancel."""
    sub, own = SubMDP.of_policy(model, policy, None if start is None else [start])
    reward, potential = sub.reward(model.reward_without_potential), model.potential[sub.states]
    values = planning.policy_values(sub.table, own, reward, model.gamma)
    sizes = abs(values)
    if reward.min() < 0 < reward.max():
        sizes = planning.policy_values(sub.table, own, abs(reward), model.gamma)
    both = np.array([values - potential, sizes + abs(potential)])
    return denoised(*sub.table.start_mean(both[:, sub.table.starts]))


def trace(model: Model, policy: Ints, start: int, through: Bools | None = None) -> Witness:
    """A likely route of `policy`, which takes one of the outcomes `through` if it can.

    From there it goes on into a loop if the policy may run forever, and otherwise to an ending.
    """
    sub, own = SubMDP.of_policy(model, policy, [start])
    route, lap = _route_and_lap(sub.table, own, None if through is None else through[sub.outcomes])
    return Witness(model, sub.route_in_whole(route + lap), len(route) if lap else None, policy)


def _route_and_lap(
    table: Table, policy: Ints, through: Bools | None
) -> tuple[list[int], list[int]]:
    start = int(table.starts[0])
    route = [] if through is None else _likeliest(table, policy, start, through)
    if route and table.terminated[route[-1]]:
        return route, []
    here = int(table.next_state[route[-1]]) if route else start
    loops = planning.find_loops(table, policy, np.array([here]))
    if not loops:
        return route + _likeliest(table, policy, here, table.terminated), []
    if here not in loops[0].states:
        route += _likeliest(table, policy, here, _arriving(table, loops[0].states))
        here = int(table.next_state[route[-1]])
    lap = _likeliest(table, policy, here, _arriving(table, [here]))
    while route and route[-1] == lap[-1]:  # the way in is already going round
        lap = [route.pop(), *lap[:-1]]
    return route, lap


def _arriving(table: Table, states: Sequence[int]) -> Bools:
    return np.isin(table.next_state, states) & ~table.terminated


def _likeliest(model: Table, policy: Ints, start: int, wanted: Bools) -> list[int]:
    """The likeliest run of outcomes that ends in a wanted one, by Dijkstra's search on −log p."""
    came_by: dict[int, int] = {start: -1}
    frontier: list[tuple[float, int, int]] = []
    state, cost, length = start, 0.0, 0
    while True:
        for outcome in model.outcomes(state, policy[state]):
            heapq.heappush(frontier, (cost - math.log(model.prob[outcome]), length, outcome))
        while state in came_by and frontier:
            cost, length, outcome = heapq.heappop(frontier)
            if wanted[outcome]:
                route = [outcome]
                while (outcome := came_by[int(model.state[outcome])]) >= 0:
                    route.append(outcome)
                return route[::-1]
            if not model.terminated[outcome]:
                state = int(model.next_state[outcome])
        if state in came_by:
            return []
        came_by[state] = outcome
        length += 1
