"""Repair: the least change to some reward weights that makes the intended policy win.

The method is constraint generation. A policy's return is linear in the weights, so "that competing
policy must lose by a margin" is a linear constraint. Begin with the competitors that differ by one
action, and solve the linear program. Then solve the MDP at the new weights, add a constraint for
any competitor that still wins, and repeat.
"""

import functools
import itertools
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import scipy  # which loads `scipy.optimize` only when it is first used

from gridworlds import planning
from gridworlds.design.advantages import advantages, reward_rates
from gridworlds.design.analysis import Analysis, best_returns
from gridworlds.design.findings import write_finding
from gridworlds.design.notation import ending_names
from gridworlds.design.weights import (
    adjust,
    adjustable,
    as_yaml,
    paid_for,
    smallest_reward,
    spell_name,
    split_reward,
    term_names,
    weight_of,
    with_intent,
    with_true_reward,
)
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.mdp import grid_spec_of
from gridworlds.planning.graph import row_max
from gridworlds.planning.sub_mdp import SubMDP, attaining_policy, start_values
from gridworlds.planning.time_limit import limited_totals
from gridworlds.spec import DEFAULT_REWARDS, Ending, Reward, mean_of
from gridworlds.spec.limits import MAX_MAGNITUDE
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.checks import as_number
from gridworlds.support.errors import GridError, listed
from gridworlds.support.progress import stage

MOST_ROUNDS = 40
MOST_POLICIES = 5
ROWS_AT_ONCE = 200
_ROUNDING = 1e-12
_SLACK = 1e-9
_PRIZES = (1e2, 1e4, 1e8, 1e16, 1e24)
"""A far goal, or a small γ, takes a large prize."""

type Analyse = Callable[[Spec], Analysis]


class NoRepairError(GridError):
    """No change to the named rewards and scales makes the world pass the audit."""


def repair[S: Spec](
    spec: S,
    *,
    change: Sequence[str] | str | None = None,
    intent: Mapping[str, Any] | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
    margin: float | None = None,
) -> S:
    """The world with the least total change to the rewards and scales named in `change`.

    By default those are the ones that the world already has; failing that, those of every event.
    Each move that the intent would not make must lose `margin`, or less if it loses little
    true return. It is a tenth of the smallest reward or of 1, and shrinks if it cannot be met.

    The other options are the audit's. With no intent, the aim is the `assumed_intent`. A world that
    passes the audit comes back as it is. Raises `NoRepairError` if nothing works.
    """
    spec = with_intent(spec, intent, intent_gamma)
    choices, margins = _choices(spec, change), _margins(spec, margin)
    # The same weights are often audited twice running.
    analyse = functools.lru_cache(1)(lambda it: Analysis(compile_model(it), tolerance))
    if analyse(spec).ok:
        return spec
    if analyse(spec).first_fault == "goal_unreachable":
        raise NoRepairError(_first_fault(analyse(spec)))
    fixed = spec.replace(intent=assumed_intent(spec))
    # Only an intent that the user gave may call for giving up.
    target = Analysis(compile_model(with_true_reward(fixed).replace(intent=spec.intent)))
    if target.never_finishes or len(target.giving_up_starts):
        raise NoRepairError(_faulty_intent(spec, target))

    accepted = _accepted_actions(target, tolerance)
    for names in choices:
        attempts = (_nearest_weights(fixed, names, target, accepted, it, analyse) for it in margins)
        last_resort = [_true_weights(fixed, names)] if margin is None else []
        for values in itertools.chain(filter(None, attempts), last_resort):
            repaired = _with_weights(spec, values, fixed.intent)
            # Both are held at once, so that they share a solve.
            audits = analyse(repaired.replace(intent=fixed.intent)), analyse(repaired)
            if all(map(_passes, audits)):
                return cast(S, repaired)
    if not target.ok:
        raise NoRepairError(_faulty_intent(spec, target))
    others = [f"`{name}`" for name in adjustable(spec) if name not in choices[-1]]
    raise NoRepairError(
        f"no change to {listed(f'`{name}`' for name in choices[-1])} makes the intended "
        f"policy win{f' by {margin:g}' if margin else ''}"
        + (f"; try changing {listed(others, 'or')} too" if others else "")
        + (f". {describe_assumption(spec)}" if spec.intent is None else "")
    )


def _with_weights(spec: Spec, values: dict[str, float], intent: object) -> Spec:
    """The world with these weights, with no more written into it than has to be."""
    repaired = spec
    for _ in range(2):  # an event with no entry may have moved with the one that it falls back on
        changed = {key: to for key, to in values.items() if to != weight_of(repaired, key)}
        repaired = adjust(repaired, changed)
    has_default_intent = spec.intent is None and (spec.shaping or spec.intent_gamma is not None)
    if has_default_intent and repaired.rewards != intent:
        return repaired.replace(intent=intent)
    return repaired


def _true_weights(spec: Spec, names: list[str]) -> dict[str, float]:
    true, terms = with_true_reward(spec), term_names(spec)
    return {name: 0.0 if name in terms else weight_of(true, name) for name in names}


def _passes(facts: Analysis) -> bool:
    """The audit passes, and not just because every reward is 0."""
    model = facts.model
    return bool(model.reward_without_potential.any(where=model.possible)) and facts.ok


def _first_fault(facts: Analysis) -> str:
    assert facts.first_fault is not None
    finding = write_finding(facts, facts.first_fault)
    return f"{finding.kind}: {finding.message} Try: {finding.advice}"


def _faulty_intent(spec: Spec, target: Analysis) -> str:
    subject = "the intent" if spec.intent is not None else "with no `intent`, the default rewards"
    fault = _first_fault(target)
    return f"there is no sound policy to aim for: {subject} would fail the audit too, with {fault}"


def _choices(spec: Spec, change: Sequence[str] | str | None) -> list[list[str]]:
    """The sets of weights to try changing, in turn."""
    if change is None:
        potentials = [term.name for term in spec.shaping if term.is_potential]
        every = [name for name in adjustable(spec) if name not in potentials]
        own = [name for name in every if name in (*spec.rewards, *term_names(spec))]
        choices = [own, every] if own and own != every else [every]
        # A potential can still make it pay to wait for the time limit.
        has_limit = spec.max_episode_steps is not None
        return [*choices, [*every, *potentials]] if potentials and has_limit else choices
    names = [change] if isinstance(change, str | int | float) else change
    if not isinstance(names, Iterable) or not (names := list(names)):
        raise GridError(f"`change` must name a reward or shaping term, not {reprlib.repr(change)}")
    return [list(dict.fromkeys(spell_name(spec, name) for name in names))]


def _margins(spec: Spec, margin: float | None) -> list[float]:
    if margin is None:
        smallest = smallest_reward(spec)
        unit = min(smallest, max(1, smallest / 1e4))  # beside huge rewards, 1 would be a tie
        return [unit / 10**power for power in (1, 2, 4, 6)]
    return [as_number("margin", margin, least=1e-100, most=MAX_MAGNITUDE)]


# The intent of a world that gives none.


def assumed_intent(spec: Spec) -> Mapping[str, Reward]:
    """The rewards whose optimal policy a repair aims for: the world's `intent`, if it has one.

    Failing that, they are its plain rewards, if those pass the audit. Failing that, they are the
    default rewards, with a prize if it takes one to lead to the most rewarded ending.
    """
    if spec.intent is not None:
        return spec.intent
    if _analyse_intent(spec, spec.rewards).ok:
        return spec.rewards
    model, fall = compile_model(spec), DEFAULT_REWARDS["pit"]
    default = {key: it for key, it in DEFAULT_REWARDS.items() if key in spec.reward_keys}
    if model.has_map and grid_spec_of(spec).blocked == "end":  # or it would give up at once
        default["bump"] = fall
    successes, failures = (
        (model.ending == ending) & model.reachable[model.state]
        for ending in (Ending.SUCCESS, Ending.FAILURE)
    )
    every = _ending_names(model, successes)
    of_tiles = [event.name for event in model.events if event.kind]
    for name in _ending_names(model, failures):  # those of rules and objects cost as a pit does
        if name not in (*every, *of_tiles, "step"):
            default[name] = fall
    if not every:
        return default
    names = np.array(ending_names(model))
    paid = sum(paid_for(model, name, spec.rewards) * (names == name) for name in every)
    reward = np.asarray(paid)[model.event]
    preferred = successes & (reward == reward[successes].max())
    best = _ending_names(model, preferred)
    # The other endings are named too, or they would fall back on a prize for `goal`.
    plain = default | dict.fromkeys(every, default["step"])
    for intent in default, *(plain | dict.fromkeys(best, prize) for prize in _PRIZES):
        facts = _analyse_intent(spec, intent)
        if facts.ok and (np.array_equal(preferred, successes) or _ends_in(facts, preferred)):
            return intent
    return default


def describe_assumption(spec: Spec) -> str:
    """A sentence that says which intent a repair of `spec` assumes; empty if it has its own."""
    if spec.intent is not None:
        return ""
    intent = assumed_intent(spec)
    table = as_yaml({key: mean_of(reward) for key, reward in intent.items()})
    if intent == spec.rewards:
        source = "its own rewards" + " without the shaping" * bool(spec.shaping)
    elif prized := [f"`{key}`" for key, reward in intent.items() if mean_of(reward) > 0]:
        source = f"the default rewards and a prize for its best-paid ending, {listed(prized)}"
    else:
        source = "the default rewards"
    return f"The world has no `intent`, so repair assumed {source}: {table}."


def _analyse_intent(spec: Spec, intent: Mapping[str, Reward]) -> Analysis:
    return Analysis(compile_model(with_true_reward(spec.replace(intent=intent))))


def _ending_names(model: Model, outcomes: Bools) -> list[str]:
    names = (ending_names(model)[event] for event in np.unique(model.event[outcomes]))
    return [name for name in dict.fromkeys(names) if name]


def _ends_in(facts: Analysis, outcomes: Bools) -> bool:
    """Every optimal policy ends in one of these outcomes at least half as often as can be done."""
    indicator = outcomes.astype(float)
    best = facts.reachable_mdp.optimise(indicator, 1.0)
    worst = facts.optimal_mdp.optimise(indicator, 1.0, minimise=True)
    return bool((worst.values >= best.values / 2)[facts.model.starts].all())


# Constraint generation.


def _nearest_weights(
    spec: Spec,
    names: list[str],
    target: Analysis,
    accepted_sets: list[Bools],
    margin: float,
    analyse: Analyse,
) -> dict[str, float] | None:
    """The nearest weights under which an optimal policy of `target` wins, if we find any.

    `target` is the world that pays the true reward. Where it has ties, some of its policies need
    less change than others. So we also try the one that `spec` pays best, after each improvement.
    """
    best, least, parts = None, np.inf, split_reward(spec, names)
    for accepted in accepted_sets:
        shares = _shares(target, accepted)
        untried, tried = [target.proxy.policy, _best_accepted(spec, target, accepted)], set[bytes]()
        while untried and len(tried) < MOST_POLICIES:
            policy = untried.pop()
            if policy.tobytes() in tried:
                continue
            tried.add(policy.tobytes())
            search = ConstraintGeneration(spec, names, parts, policy, margin, shares)
            if weights := search.run(analyse):
                change = sum(abs(to - weight_of(spec, name)) for name, to in weights.items())
                if change < least:
                    best, least = weights, change
                    untried.append(_best_accepted(adjust(spec, weights), target, accepted))
    return best


def _accepted_actions(target: Analysis, tolerance: float) -> list[Bools]:
    """[S, A] The truly optimal actions; then also those that lose a share of the tolerance."""
    losses = (tolerance * share for share in (0.01, 0.1, 1) if tolerance)
    sets = [target.optimal, *(target.optimal | (target.proxy.gap <= loss) for loss in losses)]
    return list({each.tobytes(): each for each in sets}.values())


def _best_accepted(spec: Spec, target: Analysis, accepted: Bools) -> Ints:
    """The policy of `accepted` actions that `spec` pays best, unless that is improper."""
    model = compile_model(spec)
    sub = SubMDP.of(model, accepted)
    best = planning.optimise(sub.table, sub.reward(model.reward_without_potential), model.gamma)
    if planning.find_loops(sub.table, best.policy):
        return target.proxy.policy
    return sub.in_whole(best.policy, target.proxy.policy)


def _shares(target: Analysis, accepted: Bools) -> Floats:
    """[S, A] The share of the margin that each action must lose: all, unless it loses little."""
    model, unit = target.model, smallest_reward(target.model.spec)
    is_wrong = model.available & model.active[:, None] & ~accepted
    return np.where(is_wrong, np.fmin(target.proxy.gap, unit) / unit, 0)


class ConstraintGeneration:
    """The search for weights under which `policy` beats every competing policy.

    Each `_beat` method gives constraints, as rows for the `LinearProgram`.
    """

    def __init__(
        self,
        spec: Spec,
        names: list[str],
        parts: list[Floats],
        policy: Ints,
        margin: float,
        shares: Floats,
    ) -> None:
        self.spec, self.names, self.policy = spec, names, policy
        self.margin, self.shares = margin, shares
        self.model, self.parts = compile_model(spec), parts

    @functools.cached_property
    def values(self) -> Floats:
        """[parts, starts] What the policy earns."""
        return start_values(self.model, self.policy, self.parts, self.model.gamma)

    @stage("Generating constraints")
    def run(self, analyse: Analyse) -> dict[str, float] | None:
        """The nearest weights under which each wrong action loses its margin, if there are any."""
        present = np.array([weight_of(self.spec, name) for name in self.names])
        program = LinearProgram(present, grain=self.margin / 10)
        program.add(self._beat_single_actions())
        for _ in range(MOST_ROUNDS):
            weights = program.solve()
            if weights is None or abs(weights).max() > MAX_MAGNITUDE:
                return None
            competitor = self._best_competitor(weights)
            if self.shares[self._actions_of(competitor)].any():
                program.add(self._beat(competitor))
            if not program.allows(weights):
                continue
            # No wrong action pays now, but a faulty policy that takes none may still tie.
            named = dict(zip(self.names, (weights + 0.0).tolist(), strict=True))
            facts = analyse(adjust(self.spec, named))
            if facts.ok:
                return named
            if facts.kinds[0] == "waits_out_the_clock":
                program.add(self._beat_waiting(weights, facts))
            elif (faulty := self._faulty_policy(facts)) is not None:
                program.add(self._beat(faulty))
            if program.allows(weights):
                return None
        return None

    def _actions_of(self, policy: Ints) -> Bools:
        """[S, A] The actions that a policy may take, in the states that it may reach."""
        taken = np.eye(self.model.n_actions, dtype=bool)[policy]
        return taken & planning.reached(self.model, taken)[:, None]

    def _margins(self, margin: float) -> Floats:
        """For each outcome, the margin that its action must lose."""
        return margin * self.model.for_outcomes(self.shares)

    def _best_competitor(self, weights: Floats) -> Ints:
        """The best policy when margins count as reward; not in full, so that it cannot just tie."""
        reward = self._margins(0.999 * self.margin)
        for weight, part in zip((1, *weights), self.parts, strict=True):
            reward += weight * part
        return attaining_policy(SubMDP.reachable(self.model).optimise(reward, self.model.gamma))

    def _faulty_policy(self, facts: Analysis) -> Ints | None:
        """The optimal policy behind the first finding. If time runs out, that is the slowest."""
        if facts.kinds[0] != "runs_out_of_time":
            return write_finding(facts, facts.kinds[0]).witness.policy
        return facts.optimal_mdp.optimise(np.ones_like(self.model.prob), 1.0).policy

    def _beat_single_actions(self) -> Floats:
        """One wrong action, anywhere on the policy's way, must lose its margin."""
        wrong = (self.shares > 0) & row_max(self._actions_of(self.policy))[:, None]
        sub = SubMDP.of(self.model, wrong | np.eye(self.model.n_actions, dtype=bool)[self.policy])
        parts, wrong = list(map(sub.reward, self.parts)), wrong[sub.states]
        gains = advantages(sub.table, self.policy[sub.states], parts, self.model.gamma)
        rows = np.column_stack([gain.beyond(_ROUNDING)[wrong] for gain in gains])
        rows[:, 0] += self.margin * self.shares[sub.states][wrong]
        return rows

    def _beat(self, competitor: Ints) -> Floats:
        """`competitor` must lose the margins of its wrong actions or, with none, the whole one."""
        model, margin, parts = self.model, self.margin, [*self.parts, self._margins(self.margin)]
        if model.gamma == 1:  # a loop that any weight touches must make a loss
            loops = planning.find_loops(model, competitor)
            laps = [reward_rates(model, competitor, loop, parts) for loop in loops]
            rows = [[lap[0] + (lap[-1] or margin), *lap[1:-1]] for lap in laps if lap[:-1].any()]
            if rows:
                return np.array(rows)
        values = start_values(model, competitor, parts, model.gamma)
        theirs, margins = values[:-1], values[-1]
        leads = _leads(theirs, self.values, 0 if margins.any() else margin)
        leads[:, 0] += margins
        return leads

    def _beat_waiting(self, weights: Floats, facts: Analysis) -> Floats:
        """The policy that waits out the clock must lose the margin, within the time limit."""
        model, parts = self.model, split_reward(self.spec, self.names, potentials=True)
        theirs, _ = best_returns(model, parts, np.append(1, weights))
        ours, _ = limited_totals(model, self.policy, parts, facts.limit, model.gamma)
        return _leads(theirs, ours, self.margin)[facts.shortfalls["waits_out_the_clock"].holds]


def _leads(theirs: Floats, ours: Floats, margin: float) -> Floats:
    """[starts, parts] How much more a competitor earns of each part; and the margin, if unequal."""
    differs = ~np.isclose(theirs, ours, rtol=_ROUNDING, atol=0)
    leads: Floats = np.subtract(theirs, ours, out=np.zeros_like(ours), where=differs).T
    leads[:, 0] += margin * leads.any(axis=1)
    return leads


class LinearProgram:
    """Minimise Σ |weights − present|, subject to `constant + slopes · weights ≤ 0` for each row."""

    def __init__(self, present: Floats, grain: float) -> None:
        self.present, self.grain = present, grain
        self.rows = np.empty((0, 1 + len(present)))

    def add(self, rows: Floats) -> None:
        """Add constraints, each as [constant, slopes...]."""
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        # A constraint about a far-off state is tiny but no less binding, so bring all to one size.
        slopes = abs(rows[:, 1:]).max(axis=1, keepdims=True)
        unit = max(1, 100 * self.grain)
        rows = rows / np.maximum(slopes, _SLACK * abs(rows[:, :1]) / unit)
        self.rows = np.vstack([self.rows, rows])

    def allows(self, weights: Floats) -> bool:
        return bool((self._excess(weights) <= 0).all())

    def solve(self) -> Floats | None:
        """The best weights, rounded to about `grain`; or None, if the constraints conflict.

        There may be a row for each state, of which few matter. So this too generates constraints.
        """
        is_used, change = np.zeros(len(self.rows), bool), np.zeros_like(self.present)
        while True:
            excess = np.where(is_used, -np.inf, self._excess(self.present + change))
            if not (excess > 0).any():
                return next(filter(self.allows, self._rounded(change)), self.present + change)
            is_used[np.argsort(-excess)[:ROWS_AT_ONCE]] = True
            if (found := self._least_change(np.unique(self.rows[is_used], axis=0))) is None:
                return None
            change = found

    def _excess(self, weights: Floats) -> Floats:
        """By how much the weights break each constraint, beyond rounding."""
        point = np.append(1, weights)
        return np.asarray(self.rows @ point - _SLACK * (abs(self.rows) @ abs(point)))

    def _least_change(self, rows: Floats) -> Floats | None:
        slopes, room = rows[:, 1:], -rows @ np.append(1, self.present)
        # Each change is a rise less a fall, both at least 0, so that its size is their sum.
        cost, matrix = np.ones(2 * len(self.present)), np.hstack([slopes, -slopes])
        result = scipy.optimize.linprog(
            cost, A_ub=matrix, b_ub=room / self.grain, options={"presolve": False}
        )
        if result.x is None:
            return None
        rise, fall = np.split(result.x * self.grain, 2)
        return np.asarray(rise - fall)

    def _rounded(self, change: Floats) -> Iterator[Floats]:
        """The new weights to ever more digits: the nearest, and then each rounded either way."""
        first = -math.floor(math.log10(self.grain))
        changed = np.flatnonzero(abs(change) > _SLACK * self.grain)
        exact = (self.present + change)[changed]
        for digits in range(first, first + 8):
            nudges = itertools.product((0, 0.5, -0.5), repeat=len(changed))
            for nudge in itertools.islice(nudges, 100):
                weights = self.present.copy()
                weights[changed] = (exact + np.multiply(nudge, 10.0**-digits)).round(digits)
                yield weights
