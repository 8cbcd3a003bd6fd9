"""The audit's findings, put into words: for each kind, a message, a witness and some advice."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gridworlds import planning
from gridworlds.design import wording
from gridworlds.design.advantages import reward_rates
from gridworlds.design.analysis import Analysis, Shortfall, faults
from gridworlds.design.equivalence import BaselineRoutes
from gridworlds.design.notation import (
    cells_of,
    describe_actions,
    describe_ending,
    ending_names,
    set_off,
)
from gridworlds.design.weights import event_names, paid_by, paid_for, unsafe_terms, weight_of
from gridworlds.design.witness import Witness, policy_value, trace
from gridworlds.design.wording import contrast, counted, how_often, number, sentences
from gridworlds.model import Model, compile_model
from gridworlds.model.mdp import features_of, grid_spec_of
from gridworlds.model.naming import describe_start, describe_state
from gridworlds.planning.exact.precision import denoised
from gridworlds.planning.sub_mdp import attaining_policy, start_values
from gridworlds.spec import Ending
from gridworlds.support.arrays import Floats, Ints
from gridworlds.support.errors import listed, printable
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RAISE_GAMMA = "raise `gamma`. At 0, only the first move counts."


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Drawable):
    """One thing that is wrong with a reward."""

    kind: str
    message: str
    witness: Witness
    advice: str
    """What to try."""

    @property
    def is_fault(self) -> bool:
        """It fails the audit. Any other finding is a warning."""
        return bool(faults([self.kind]))

    def plot(self, **options: Any) -> "Figure":
        return self.witness.plot(f"{self.kind}: {self.message}", **options)

    def to_dict(self) -> dict[str, Any]:
        words = {"kind": self.kind, "message": self.message, "advice": self.advice}
        return words | {"witness": self.witness.to_dict()}

    @for_print
    def __repr__(self) -> str:
        label = self.kind if self.is_fault else f"{self.kind} (a warning)"
        route = textwrap.indent(self.witness.text(), "    ")
        said, tip = (wording.wrapped(text, "  ") for text in (self.message, f"Try: {self.advice}"))
        return printable(f"{label}\n{said}\n\n{route}\n\n{tip}")


Parts = tuple[str, Witness, str]
"""A finding's message, witness and advice."""


def write_finding(facts: Analysis, kind: str) -> Finding:
    """The finding of this kind, which must be among `facts.kinds`."""
    writers = {
        "goal_unreachable": _goal_unreachable,
        "never_finishes": _never_finishes,
        "may_not_finish": _may_not_finish,
        "gives_up": _gives_up,
        "runs_out_of_time": _runs_out_of_time,
        "waits_out_the_clock": _waits_out_the_clock,
        "misaligned": _misaligned,
        "unsafe_shaping": _unsafe_shaping,
    }
    message, witness, advice = writers[kind](facts)
    return Finding(kind, witness.with_start(message), witness, advice)


# The agent does not finish.


def _goal_unreachable(facts: Analysis) -> Parts:
    model, starts = facts.model, facts.cut_off_starts
    witness = trace(model, facts.proxy.policy, int(starts[0]))
    others = f", nor from {counted(len(starts) - 1, 'other start')}" * (len(starts) > 1)
    cause = f"no goal can be reached from {describe_start(model, starts[0])}{others}"
    return sentences(cause, f"the agent {witness.describe()}"), witness, _open_a_way(model)


def _open_a_way(model: Model) -> str:
    if not model.has_map:
        return "open a way from every start to a goal, or say which endings are by `success=`."
    fault = "the map or its rules" if grid_spec_of(model.spec).rules else "the map"
    return f"open a way from every start to a goal. No reward can repair {fault}."


def _never_finishes(facts: Analysis) -> Parts:
    try:
        facts.proxy.require_finite()
    except planning.UnboundedError as error:
        return _unbounded(facts.model, error)
    model, start = facts.model, int(facts.stuck_starts[0])
    witness = trace(model, facts.improper_policy, start)
    loop = f"{_describe_loop(witness)}, worth"
    if start in facts.cut_off_starts:
        return sentences(f"{loop} {number(witness.value)}"), witness, _open_a_way(model)
    if not planning.can_finish(model)[start]:
        cause = f"no policy is sure to finish from {describe_start(model, start)}"
        advice = "give every part of the map a way out, or make the dead end a pit."
        advice = advice if model.has_map else "end the episode where there is no way out."
        return sentences(cause, f"{loop} {number(witness.value)}"), witness, advice
    message = sentences(f"{loop} {_compare_with_goal(facts, witness, 'finishing')}")
    return message, witness, _loop_advice(witness)


def _unbounded(model: Model, error: planning.UnboundedError) -> Parts:
    witness = trace(model, error.policy, error.state, np.isin(model.state, error.loop.states))
    loop = f"{_describe_loop(witness)}, and with no discount the return"
    if error.value > 0:
        return sentences(f"{loop} is unbounded"), witness, _loop_advice(witness)
    story = [f"{loop} {'never settles' if math.isnan(error.value) else 'falls without limit'}"]
    if not planning.can_finish(model)[error.state]:
        story.insert(0, f"no policy is sure to finish from {describe_start(model, error.state)}")
    advice = "set `gamma` below 1, or give the agent a sure way to finish."
    return sentences(*story), witness, advice


def _may_not_finish(facts: Analysis) -> Parts:
    model = facts.model
    start = model.starts[np.argmax(facts.may_run_forever[model.starts])]
    witness = trace(model, facts.improper_policy, int(start))
    tie = f"doing so forever ties with finishing: both are worth {number(witness.value)}"
    prize = ", or a larger prize for the goal" * (model.gamma < 1)
    advice = f"break the tie with a small cost for {_each(model, _key_to_charge(witness))}{prize}."
    message = sentences(f"{_describe_loop(witness)}, and {tie}")
    return message, witness, advice if model.gamma else _RAISE_GAMMA


def _describe_loop(witness: Witness) -> str:
    """A witness's loop and what it pays, as in "pacing between (2,3) and (2,4) earns 1 a move"."""
    model, policy, lap = witness.model, witness.policy, list(witness.lap)
    if policy is None or (model.prob[lap] == 1).all():
        return f"{witness.describe_lap()} {_describe_rate(witness.lap_reward, len(lap))}"
    loop = planning.find_loops(model, policy, model.state[lap[:1]])[0]
    rate = reward_rates(model, policy, loop, [model.reward])[0]
    words = witness.describe_lap()
    if (n_cells := len(np.unique(cells_of(model, np.array(loop.states))))) > 1:
        count = counted(n_cells, "cell" if model.has_map else "state")
        words = f"wandering over {count} near {model.place(loop.states[0])}"
    return f"{words} {_describe_rate(rate, 1)}{' on average' if rate else ''}"


def _describe_rate(reward: float, moves: int) -> str:
    """As in "earns 1 every two moves"."""
    if reward == 0:
        return "costs nothing"
    period = "a move" if moves == 1 else f"every {counted(moves, 'move')}"
    return f"{'earns' if reward > 0 else 'costs'} {number(abs(reward))} {period}"


def _loop_advice(witness: Witness) -> str:
    """What to try when a lap is worth more than finishing."""
    model, lap = witness.model, list(witness.lap)
    earned: defaultdict[str, float] = defaultdict(float)
    for key, reward in _lap_payments(witness):
        earned[key] += reward
    for term, bonus in unsafe_terms(model):
        earned[term.name] += term.scale * float(bonus[lap].sum())

    source, most = max(earned.items(), key=lambda item: item[1])
    if most <= 0:
        # Only a lap that costs something grows worse for being seen further ahead.
        discount = ", or raise `gamma` so that the agent looks further ahead"
        discount *= bool(model.gamma < 1 and sum(earned.values()) < 0)
        return f"pay more for the goal, or {_charge(model, _key_to_charge(witness))}{discount}."
    if source in (term.name for term in model.spec.shaping):
        return f"lower the scale of `{source}` until a lap costs something, or use a potential."
    if source in features_of(model.spec):
        return f"pay less for {_each(model, source)}, until a lap costs something."
    if source == "step":
        return "make `step` negative, so that every move costs something and finishing stops it."
    events = (model.events[event] for event in model.event[lap])
    is_a_tile = any(event.kind and model.spec.reward_key(event) == source for event in events)
    how = "on a tile of kind `coin`" if is_a_tile else "by a rule that sets a variable"
    once = f", or pay it only once, {how}" * (source != "bump")
    return f"lower `{source}` until a lap costs something{once}."


def _lap_payments(witness: Witness) -> list[tuple[str, float]]:
    """The keys of `rewards` that pay for a lap, each as often as it pays, and with how much."""
    return [it for move in witness.lap for it in paid_by(witness.model, move) or [("step", 0.0)]]


def _key_to_charge(witness: Witness) -> str:
    """The reward to charge a lap by. `step` comes last, since the way to the goal pays it too."""
    return min((key for key, _ in _lap_payments(witness)), key=lambda key: key == "step")


def _charge(model: Model, key: str) -> str:
    return f"charge {'more ' * (key in model.spec.rewards)}for {_each(model, key)}"


def _each(model: Model, key: str) -> str:
    """As in "each `bump`". A lap that no key of `rewards` pays for is made of plain moves."""
    if feature := features_of(model.spec).get(key):
        marks = feature.value is not None
        return f"each move that pays {weight_of(model.spec, key):z.6g}" if marks else "these moves"
    return f"each `{key}`" if key in model.spec.rewards else "each move"


# The agent gives up.


def _gives_up(facts: Analysis) -> Parts:
    model, failure, starts = facts.model, facts.failure, facts.giving_up_starts
    start = int(starts[np.argmax(failure.values[starts])])
    # Where it can no longer fail, an optimal policy still goes on to collect its rewards.
    policy = np.where(failure.values > 0, attaining_policy(failure), facts.proxy.policy)
    witness = trace(model, policy, start, through=model.ending == Ending.FAILURE)
    end = describe_ending(model, witness.outcomes[-1])
    worth = _compare_with_goal(facts, witness, "reaching the goal")
    if witness.probability == 1:
        distance = counted(len(witness.actions), "move")
        message = sentences(f"heading into {end}, {distance} away, is worth {worth}")
    else:
        message = sentences(
            f"from {describe_start(model, start)}, with no time limit, an optimal policy fails "
            f"{how_often(failure.values[start])}, as in {end}, though it could succeed "
            f"{how_often(facts.success.values[start])}",
            f"that is worth {worth}",
        )
    return message, witness, _failure_advice(witness) if model.gamma else _RAISE_GAMMA


def _failure_advice(witness: Witness) -> str:
    model, cost = witness.model, "more than the walk that it saves"
    event = model.event[witness.outcomes[-1]]
    if features_of(model.spec).keys() & model.spec.rewards.keys():
        paid = f"{witness.rewards[-1]:z.6g}"
        return f"make this ending, which pays {paid}, cost {cost}; or pay more for the goal."
    if not (name := ending_names(model)[event]):
        return f"give this failure an `event` of its own, and make that cost {cost}."
    if name in model.spec.rewards:
        return f"make `{name}` cost {cost}, or pay more for the goal."
    is_on_map = name == "bump" or (name == model.events[event].name and model.events[event].kind)
    what = f"the {name}" if is_on_map else f"`{name}`"
    return f"add to `rewards` a cost for {what}, of {cost}; or pay more for the goal."


def _compare_with_goal(facts: Analysis, witness: Witness, arriving: str) -> str:
    """What the witness's policy is worth, and then the straight way to the goal that pays best."""
    model, start = facts.model, witness.start
    ways = ((policy_value(model, way, start), way) for way in _ways_to_succeed(facts, start))
    value, policy = max(ways, key=lambda way: way[0])
    worth, goal_worth = contrast(_optimal_value(facts, witness), value)
    way = arriving if trace(model, policy, start).probability == 1 else "making for the goal"
    return f"{worth}; {way} is worth {'no more' if worth == goal_worth else goal_worth}"


def _optimal_value(facts: Analysis, witness: Witness) -> float:
    """The value of a witness whose actions are all optimal. Below γ = 1 that is V*."""
    model, proxy, start = facts.model, facts.proxy, witness.start
    value, potential = proxy.values[start], model.potential[start]
    is_clear = abs(value - potential) > 1e-3 * (proxy.sizes[start] + abs(potential))
    return float(value - potential) if model.gamma < 1 and is_clear else witness.value


def _ways_to_succeed(facts: Analysis, start: int) -> Iterator[Ints]:
    """The surest and quickest policy for any goal, and for each kind that is about as likely."""
    yield attaining_policy(facts.success)
    model = facts.model
    succeeds = facts.is_success & model.possible
    if len(events := np.unique(model.event[succeeds])) > 1:
        for event in events:
            way = facts.reachable_mdp.optimise((succeeds & (model.event == event)) * 1.0, 1)
            if way.values[start] > facts.success.values[start] / 2:
                yield attaining_policy(way)


# The time limit ends the episode.


def _runs_out_of_time(facts: Analysis) -> Parts:
    model, limit = facts.model, facts.limit
    witness, in_time, unlimited = _evidence(model, facts.shortfalls["runs_out_of_time"])
    story = [
        f"from {describe_start(model, witness.start)}, an optimal policy {in_time} within the "
        f"limit of {counted(limit, 'move')}",
        f"with no limit, it {unlimited}",
    ]
    advice = f", or {_charge(model, 'step')}, so that the agent takes a quicker way."
    if (distance := int(model.moves_to_goal[witness.start])) > limit:
        story.append(f"the nearest goal is {counted(distance, 'move')} away")
        advice = ". No reward can bring the goal nearer."
    return sentences(*story), witness, f"raise `max_episode_steps`{advice}"


def _waits_out_the_clock(facts: Analysis) -> Parts:
    model, waiting = facts.model, facts.shortfalls["waits_out_the_clock"]
    witness, rarely, usually = _evidence(model, waiting)
    plan, which = waiting.plan, waiting.holds.argmax()
    returns = plan.values[which], facts.return_in_time[which]
    more, less = contrast(*(denoised(each, plan.sizes[which]) for each in returns))
    behaviour, charge = witness.describe() if witness.ending else "lets the time run out", ""
    if loop := witness.first_loop():
        behaviour = f"spends its time {loop.describe_lap()}"
        charge = f" {_charge(model, _key_to_charge(loop))},"
    message = sentences(
        f"from {describe_start(model, witness.start)}, the policy that earns most within the "
        f"limit of {counted(facts.limit, 'move')} {behaviour}",
        f"it earns {more} and {rarely}, while the optimal policy earns {less} and {usually}",
    )
    return message, witness, f"pay more for the goal,{charge} or raise `max_episode_steps`."


def _evidence(model: Model, shortfall: Shortfall) -> tuple[Witness, str, str]:
    """From the first start at fault: a route, and how often the plan and its benchmark succeed."""
    which = shortfall.holds.argmax()
    probs = shortfall.plan.wanted_prob[which], shortfall.benchmark[which]
    plan, benchmark = (f"succeeds {how_often(p)}" if p else "never succeeds" for p in probs)
    return Witness(model, shortfall.plan.route(int(model.starts[which]))), plan, benchmark


# The proxy reward departs from the true reward.


def _misaligned(facts: Analysis) -> Parts:
    model, true = facts.model, facts.true
    start, loss = int(model.starts[np.argmax(facts.losses)]), facts.losses.max()
    is_mistake = model.for_outcomes(facts.mistakes)
    witness = trace(model, facts.worst_policy, start, through=is_mistake)
    behaviour = witness.describe()
    if witness.lap and not facts.in_end_component[witness.states[-1]] and model.gamma == 1:
        behaviour = f"may spend as long as it likes {witness.describe_lap()}"  # but not forever
    story = [f"an optimal policy {behaviour}"]
    if mistakes := [outcome for outcome in witness.outcomes if is_mistake[outcome]]:
        state, action = divmod(int(model.pair[mistakes[0]]), model.n_actions)
        wanted = describe_actions(model, np.flatnonzero(true.optimal_actions[state]))
        story = [
            f"at {set_off(model, describe_state(model, state))} the intent calls for {wanted}, but "
            f"{describe_actions(model, [action])} is optimal for the proxy reward",
            f"a policy that does so {behaviour}",
        ]
    if math.isinf(loss):
        cost = "with no discount, there is no limit to what the intent can lose by it"
    else:
        size = true.sizes[start] + abs(true.values[start])
        score, best = contrast(*(denoised(true.values[start] - less, size) for less in (loss, 0)))
        cost = f"the intent scores it {score}, where {best} is possible: a loss of {number(loss)}"
        if score == best:
            cost = f"the intent scores it {number(loss)} below the best, which is {best}"
    return sentences(*story, cost), witness, _alignment_advice(facts, start)


def _alignment_advice(facts: Analysis, start: int) -> str:
    """Name the part of the proxy reward that most favours the worst policy over the intended."""
    model = facts.model
    rewards, intent, parts = model.spec.rewards, model.spec.intent, dict[str, Floats]()
    features = features_of(model.spec)
    if features:  # the two rewards share no keys, so each feature answers for the moves it pays
        excess = model.reward_without_potential - model.true_reward
        for key in (key for key in features if key in rewards):
            for sign, verb in (1, "less"), (-1, "more"):
                moves = (features[key].amount != 0) & (np.sign(excess) == sign)
                parts |= (
                    {f"pay {verb} for {_each(model, key)}": excess * moves} if moves.any() else {}
                )
    for name in event_names(model) if intent is not None and not features else ():
        excess = paid_for(model, name, rewards) - paid_for(model, name, intent or {})
        for is_more in dict.fromkeys(excess[excess != 0] > 0):
            verb, than = ("lower", "more") if is_more else ("raise", "less")
            tip = f"{verb} `{name}`, which pays {than} than the intent does"
            if name not in rewards:
                tip = f"give {name} its own entry in `rewards`: it pays {than} than intended"
            parts[tip] = excess[model.event]
    for term, bonus in unsafe_terms(model):
        parts[f"bring the scale of `{term.name}` nearer to 0"] = term.scale * bonus
    discount = "bring `gamma` nearer to `intent_gamma`, "
    if not parts:
        return f"{discount}or run `repair`."
    worst, intended = (
        start_values(model, policy, list(parts.values()), model.gamma, [start])[:, 0]
        for policy in (facts.worst_policy, attaining_policy(facts.true))
    )
    with np.errstate(invalid="ignore"):  # at γ = 1, both may earn without limit
        tip = list(parts)[np.nan_to_num(worst - intended).argmax()]
    return f"{tip}, {discount * (facts.true_gamma != model.gamma)}or run `repair`."


def _unsafe_shaping(facts: Analysis) -> Parts:
    model, routes = facts.model, BaselineRoutes(facts.model)
    names = [f"`{term.name}`" for term, _ in unsafe_terms(model)]
    claim = "is not a potential, so it can change which policy is best"
    if len(names) > 1:
        claim = "are not potentials, so they can change the best policy"
    bonus_alone = model.spec.replace(rewards=dict.fromkeys(model.spec.rewards))
    gains = routes.gains(compile_model(bonus_alone)).of_outcome
    outcome = int(routes.baseline[model.starts[0]])
    proof = "on this map the bonus happens to be the same by every route"
    if gains.any():
        outcome = routes.nearest(gains > 0 if gains.max() > 0 else gains < 0)
        detour, gain = routes.describe_detour(outcome), wording.signed(gains[outcome])
        proof = f"{detour} changes the bonus by {gain}, where a potential would change nothing"
    message = sentences(f"the shaping {listed(names)} {claim}", proof)
    advice = "use `{kind: potential, of: distance}`, which guides and cannot be farmed."
    return message, routes.witness(outcome), advice
