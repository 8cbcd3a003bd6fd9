"""Whether two rewards differ only by a potential and a positive scale (Ng, Harada and Russell).

A potential pays every route out of a state the same in total. So fix one *baseline* route out of
each state, and ask of every other move what it gains over the baseline. No potential alters these
gains, and two rewards with the same gains differ by nothing else.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr, splu

from gridworlds.design.notation import describe_actions, describe_ending
from gridworlds.design.starc import describe_distance, starc_distance
from gridworlds.design.weights import unsafe_terms, weight_of
from gridworlds.design.witness import Witness, draw_map
from gridworlds.design.wording import counted, number, sentences, signed, wrapped
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.cache import NOT_IN_A_TABLE
from gridworlds.model.mdp import features_of
from gridworlds.model.naming import describe_position
from gridworlds.planning import TIE
from gridworlds.planning.graph import moves_from, moves_until
from gridworlds.planning.solution import fill_inactive
from gridworlds.render.text import map_text
from gridworlds.spec import Ending, GridSpec
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.errors import GridError, printable
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAY_DIFFER = NOT_IN_A_TABLE - {"gamma"}
_DOUBLE, _SINGLE = 1e-11, 1e-6
"""The share of a sum that may be rounding error, in double and in single precision."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Drawable):
    """If `equivalent`, each move pays `scale * first + γΦ(s′) − Φ(s)` under the second reward."""

    model: Model
    reason: str
    scale: float | None = None
    potential: Floats | None = None
    """[S] Φ; nan where the agent never acts or arrives."""
    witnesses: tuple[Witness, ...] = ()
    """If not, the routes that rule it out, in pairs: a detour, then the route that it leaves."""
    gains: tuple[Floats, ...] = ()
    """If not, each of the two rewards, less a potential."""

    @property
    def equivalent(self) -> bool:
        return self.scale is not None

    @cached_property
    def distance(self) -> float:
        """STARC: 0 if the rewards rank all policies alike, and 1 if in opposite orders."""
        return 0.0 if self.equivalent else starc_distance(self.model, *self.gains)

    @property
    def message(self) -> str:
        return self.reason if self else f"{self.reason} {describe_distance(self.distance)}"

    def plot(self, **options: Any) -> "Figure":
        """Φ on the map, or the first detour."""
        if self.witnesses:
            return self.witnesses[0].plot(self.message, **options)
        return draw_map(self.model, self.message, {"values": self.potential} | options)

    def __bool__(self) -> bool:
        return self.equivalent

    @for_print
    def __repr__(self) -> str:
        maps = [witness.text() for witness in self.witnesses[::2]]
        if (
            self.model.has_map
            and self.potential is not None
            and np.nan_to_num(self.potential).any()
        ):
            maps = [map_text(self.model, values=self.potential)]
        return printable("\n\n".join([wrapped(self.message), *maps]))


def compare_rewards(first: Spec, second: Spec) -> Comparison:
    """Recover the scale and the potential that turn one reward into the other, or rule them out.

    The worlds must differ only in their rewards and shaping. Equivalent rewards rank all policies
    alike. Rewards that are not equivalent may still share an optimal policy: `audit` tells.
    """
    _check_same_moves(first, second)
    model = compile_model(first)
    routes = BaselineRoutes(model)
    ours, theirs = routes.gains(model), routes.gains(compile_model(second))
    scale, misfits = _fit(ours, theirs)
    if misfits.any():
        return _ruled_out(routes, ours, theirs, misfits)

    potential = scale * ours.totals - theirs.totals
    potential[abs(potential) <= TIE * (scale * abs(ours.totals) + abs(theirs.totals))] = 0
    factor = number(scale, 6)
    relation = "the first" if factor == "1" else f"{factor} times the first"
    plus = ", plus a potential" if potential[model.reachable].any() else ""
    message = f"The second reward is {relation}{plus}, so the two rank all policies alike."
    potential[model.active & ~model.reachable] = np.nan
    return Comparison(model, message, scale, locked(fill_inactive(model, potential)))


def _check_same_moves(first: Spec, second: Spec) -> None:
    if isinstance(first, GridSpec) and isinstance(second, GridSpec):
        fields = [it for it in GridSpec.model_fields if it not in _MAY_DIFFER]
        differing = [it for it in fields if _meaning(first, it) != _meaning(second, it)]
    else:
        one, other = compile_model(first), compile_model(second)
        fields = ["gamma", "starts", "first", "next_state", "terminated", "prob"]
        differing = [
            it for it in fields if not np.array_equal(getattr(one, it), getattr(other, it))
        ]
    if differing:
        raise GridError(
            f"the two worlds differ in `{differing[0]}`; expected only `rewards` and `shaping` to"
        )


def _meaning(spec: GridSpec, field: str) -> object:
    """A field, as far as it bears on the MDP. Variables and objects number the states, in order."""
    if field in ("variables", "objects"):
        return list(getattr(spec, field).items())
    if field == "map" and spec.maps:
        return None
    return spec.tiles if field == "legend" else getattr(spec, field)


class Gains(NamedTuple):
    """A reward, seen from the baseline routes."""

    of_outcome: Floats
    """What each outcome gains over the baseline route."""
    totals: Floats
    """[S] What the baseline route pays."""
    rounding: Floats
    """How far off each outcome's gain may be. A gain smaller than that is given as 0."""


class BaselineRoutes:
    """A route out of each reachable state: to an ending if there is one, or else a loop."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.allowed = model.available & model.reachable[:, None]
        self.baseline: Ints = np.full(model.n_states, -1)
        """[S] The outcome that each state's baseline route begins with."""
        self._lead_to(model.ending == Ending.SUCCESS)
        self._lead_to(model.terminated)
        self.roots = self._roots()
        """One state of each closed class, a set of states that can never be left."""
        self._lead_to(np.isin(model.next_state, self.roots))

        self._moves = self.baseline >= 0
        """[S] The baseline route goes on from here."""
        if model.gamma == 1:  # a lap repeated forever has no total, so stop at its root
            self._moves[self.roots] = False
        entries = ~model.terminated * 1.0, (np.arange(len(model.prob)), model.next_state)
        self._onward = sparse.csr_array(entries, shape=(len(model.prob), model.n_states))
        """[outcomes, S] Picks out the value of what comes next, which is 0 after an ending."""
        self._chain = sparse.diags_array(self._moves * model.gamma) @ self._onward[self.baseline]
        """[S, S] The discounted transitions along the baseline routes."""
        self._solver = splu((sparse.eye_array(model.n_states) - self._chain).tocsc())

    def gains(self, model: Model) -> Gains:
        """The gains of `model`'s reward. Its transitions must be those of the routes.

        Each part of the reward is summed by itself, so that a huge one cannot hide a small one.
        """
        gains, rounding = np.zeros((2, len(model.prob)))
        totals = -model.potential
        for weight, part in _parts(model):
            each = self._gains_of_part(part)
            gains += weight * each.of_outcome
            totals = totals + weight * each.totals
            rounding += abs(weight) * each.rounding
        return Gains(np.where(model.possible & (abs(gains) > rounding), gains, 0), totals, rounding)

    def nearest(self, outcomes: Bools) -> int:
        """The one of these outcomes that is fewest moves from a start, and the likeliest there."""
        found = np.flatnonzero(outcomes)
        distance = moves_from(self.model, self.allowed)[self.model.state[found]]
        return int(found[np.argmin(distance - self.model.prob[found] / 2)])

    def witness(self, outcome: int) -> Witness:
        """The route that begins with this outcome, and is the baseline one from there on."""
        model, route = self.model, {outcome: 0}
        while not model.terminated[outcome]:
            outcome = int(self.baseline[model.next_state[outcome]])
            if outcome in route:
                return Witness(model, tuple(route), loop_start=route[outcome])
            route[outcome] = len(route)
        return Witness(model, tuple(route))

    def describe_detour(self, outcome: int) -> str:
        """How the route that begins with this outcome differs from the baseline."""
        model, witness = self.model, self.witness(outcome)
        here, move = describe_position(model, witness.start), self._describe_move(outcome)
        if witness.start in witness.states[1 : len(witness.outcomes) + bool(witness.lap)]:
            length = witness.states.index(witness.start, 1)
            if length == 1:
                return f"{move} from {here}, which leads straight back,"
            return f"a cycle of {counted(length, 'move')} from {here}, which begins by {move},"
        end = f" into {describe_ending(model, outcome)}" if model.terminated[outcome] else ""
        instead = self._describe_move(self.baseline[witness.start])
        return f"{move} from {here}{end}, instead of {instead},"

    def _describe_move(self, outcome: int) -> str:
        model = self.model
        move = describe_actions(model, [model.action[outcome]])
        landing = describe_position(model, model.next_state[outcome])
        return f"{move} (and landing on {landing})" if model.prob[outcome] < 1 else move

    def _gains_of_part(self, reward: Floats) -> Gains:
        model, onward = self.model, self._onward
        totals, sizes = (
            self._solver.solve(each[self.baseline] * self._moves) for each in (reward, abs(reward))
        )
        has_levels = model.gamma == 1 and len(self.roots) > 0
        if has_levels:
            levels = self._levels(reward + onward @ totals - totals[model.state])
            totals, sizes = totals + levels, sizes + sizes.max() + abs(levels).max()
        gains = reward + model.gamma * (onward @ totals) - totals[model.state]
        size = abs(reward) + onward @ sizes + sizes[model.state]
        if (reward != reward.round()).any():  # a user's term, which may have been float32
            return Gains(gains, totals, _SINGLE * size)
        is_exact = model.gamma == 1 and not has_levels  # sums of whole numbers
        return Gains(gains, totals, _DOUBLE * (abs(gains) if is_exact else size))

    def _lead_to(self, targets: Bools) -> None:
        """Give a shortest route to `targets` to each state that has a way there and no route."""
        model = self.model
        moves = moves_until(model, self.allowed, targets)
        left = np.where(targets, 0, np.where(model.terminated, -2, moves[model.next_state]))
        nearer = model.possible & (left == moves[model.state] - 1) & (moves[model.state] > 0)
        steps = np.flatnonzero(nearer & (self.baseline[model.state] < 0))
        steps = steps[np.argsort(-model.prob[steps], kind="stable")]
        states, likeliest = np.unique(model.state[steps], return_index=True)
        self.baseline[states] = steps[likeliest]

    def _roots(self) -> Ints:
        model = self.model
        moves = model.possible & (self.baseline[model.state] < 0)
        before, after = model.state[moves], model.next_state[moves]
        edges = sparse.csr_array((model.prob[moves], (before, after)), shape=(model.n_states,) * 2)
        part = connected_components(edges, connection="strong")[1]
        closed = before[~np.isin(part[before], part[before[part[before] != part[after]]])]
        return closed[np.unique(part[closed], return_index=True)[1]]

    def _levels(self, gains: Floats) -> Floats:
        """[S] At γ = 1, a closed class's totals can all be raised alike, to fit its way in."""
        model, roots = self.model, self.roots
        basin = connected_components(self._chain, directed=False)[1]
        members = sparse.eye_array(int(basin.max()) + 1, format="csr")[basin][:, basin[roots]]
        crossings = (members[model.state] - self._onward @ members)[model.possible]
        fit = lsqr(crossings, gains[model.possible], atol=1e-15, btol=1e-15)[0]
        return np.asarray(members @ fit)


def _parts(model: Model) -> Iterator[tuple[float, Floats]]:
    """The weights and parts whose products add up to the reward, less its declared potentials."""
    by_event = model.event_reward[model.event]
    for reward in np.unique(by_event[by_event != 0]).tolist():
        yield reward, (by_event == reward).astype(float)
    for key, feature in features_of(model.spec).items():
        yield weight_of(model.spec, key), np.asarray(feature.amount, float)
    for term, bonus in unsafe_terms(model):
        yield term.scale, bonus


def _fit(ours: Gains, theirs: Gains) -> tuple[float, Bools]:
    """The scale that the most precise pair of gains calls for, and the outcomes that misfit it."""
    agree = np.flatnonzero(np.sign(ours.of_outcome) * np.sign(theirs.of_outcome) > 0)
    if not len(agree):
        return 1.0, (ours.of_outcome != 0) | (theirs.of_outcome != 0)
    shares = [each.rounding[agree] / abs(each.of_outcome[agree]) for each in (ours, theirs)]
    errors = shares[0] + shares[1]
    sample, error = agree[errors.argmin()], errors.min()
    scale = float(theirs.of_outcome[sample] / ours.of_outcome[sample])
    scaled = scale * ours.of_outcome
    # A gain given as 0 may be off by twice its rounding.
    allowed = 2 * (theirs.rounding + scale * ours.rounding + error * abs(scaled))
    return scale, abs(theirs.of_outcome - scaled) > allowed


def _ruled_out(routes: BaselineRoutes, ours: Gains, theirs: Gains, misfits: Bools) -> Comparison:
    """The plainest proof: gains of opposite signs, or a gain of 0, or two that fit no one scale."""
    first, second = ours.of_outcome, theirs.of_outcome

    def plainest(outcomes: Bools) -> int:
        sizes = np.where(outcomes, np.maximum(abs(first), abs(second)), 0)
        return routes.nearest(sizes > sizes.max() / 1000)

    signs = np.sign(first) * np.sign(second)
    opposed, one_is_zero = signs < 0, misfits & (signs == 0)
    if opposed.any() or one_is_zero.any():
        outcomes = [plainest(opposed if opposed.any() else one_is_zero)]
        reason = "a potential cannot alter such a change, and a positive scale keeps its sign"
    else:
        outcomes = [plainest(~misfits & (signs > 0)), plainest(misfits)]
        reason = "a potential cannot alter such changes, and no one scale fits both"
    # The scale that each outcome calls for must be seen to differ.
    ratios = [second[each] / first[each] for each in outcomes if signs[each] > 0]
    digits = 3 if len(ratios) < 2 else max(3, 2 - int(np.log10(abs(1 - ratios[0] / ratios[1]))))
    proofs = [
        f"{routes.describe_detour(each)} changes the return by {signed(first[each], digits)} "
        f"under the first and by {signed(second[each], digits)} under the second"
        for each in outcomes
    ]
    message = sentences("the rewards really differ", *proofs, reason)
    pairs = [(each, int(routes.baseline[routes.model.state[each]])) for each in outcomes]
    witnesses = tuple(map(routes.witness, chain(*pairs)))
    return Comparison(routes.model, message, witnesses=witnesses, gains=(first, second))
