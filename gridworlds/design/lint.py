"""Lint: warnings about what is legal in a world, but probably a mistake."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

from gridworlds import planning
from gridworlds.design.analysis import Analysis
from gridworlds.design.wording import number
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.cache import transition_function
from gridworlds.model.enumeration import TooLargeError
from gridworlds.model.mdp import grid_spec_of
from gridworlds.model.naming import describe_object, describe_site, describe_start
from gridworlds.model.state_space import FIRST_VARIABLE, MAP
from gridworlds.render.trajectory import tile_effects
from gridworlds.spec import DEFAULT_REWARDS, Ending, Event, GridSpec, Object, objects
from gridworlds.spec.dynamics import Slip
from gridworlds.spec.expressions import NEGATION, read_number, read_value, spelling
from gridworlds.spec.limits import MAX_FURTHER_EVENTS
from gridworlds.spec.rewards import paying_keys
from gridworlds.spec.rules import Rule, RuleSet
from gridworlds.spec.shaping import Potential
from gridworlds.spec.tiles import Deferred, Door
from gridworlds.support.arrays import Bools, Ints
from gridworlds.support.errors import GridError

UNLIKELY = 1 / 2
"""A best probability of success below this gets a warning."""
_STATES_AT_ONCE = 1 << 16


def check(spec: Spec) -> list[str]:
    """Warnings about what is legal in a world but suspect. With no table, only its text is read."""
    if not isinstance(spec, GridSpec):
        model = compile_model(spec)
        succeeding = _possible(model) & (model.ending == Ending.SUCCESS)
        return [*_unreachable_goals(model, succeeding), *unlikely_success(Analysis(model))]
    in_text = [*_unused_parts(spec), *_unusable_objects(spec), *_unread_variables(spec)]
    try:
        model = compile_model(spec)
    except TooLargeError:
        return in_text
    possible = _possible(model)
    raised = _raised(model, possible)
    return [
        *_unreachable_goals(model, succeeding=possible & (model.ending == Ending.SUCCESS)),
        *_cheap_falls(model, raised),
        *_unused_rewards(spec, raised),
        *in_text,
        *_unused_rules(spec),
        *_unchanging_parts(model, possible),
        *unlikely_success(Analysis(model)),
    ]


def _possible(model: Model) -> Bools:
    """The outcomes that can happen, on the maps of any split."""
    states = model.reachable if model.is_dense else model.active
    return model.for_outcomes(model.available & states[:, None])


def _raised(model: Model, outcomes: Bools) -> list[Event]:
    return [model.events[event] for event in np.unique(model.event[outcomes])]


def _and_more(first: str, count: int) -> str:
    return first + f" (and {count - 1:,} more)" * (count > 1)


# Goals and rewards.


def unlikely_success(facts: Analysis, known: float = 0.0) -> list[str]:
    """A warning, if a goal can be reached but no policy is likely to succeed.

    `known` is how often some policy succeeds, which may save the solve.
    """
    model = facts.model
    if model.is_deterministic or not model.has_goal or known >= UNLIKELY:
        return []
    may_fail = (model.ending == Ending.FAILURE)[model.active[model.state]].any()
    if not may_fail and planning.can_finish(model)[model.starts].all():
        return []
    best = float(model.start_mean(facts.most_success[model.starts]))
    if not 0 < best < UNLIKELY or len(facts.cut_off_starts):
        return []
    return [f"The best chance of success is {number(best)}, for any policy and with no time limit."]


def _unreachable_goals(model: Model, succeeding: Bools) -> Iterator[str]:
    if not model.has_goal:
        return
    unreached = model.goal_cells.ravel().copy()
    if model.has_map:
        unreached[model.site[model.next_state[succeeding]]] = False
    if len(sites := np.flatnonzero(unreached)):
        goals = _and_more(describe_site(model, sites[0]), len(sites))
        yield f"The goal at {goals} cannot be reached."
    elif not succeeding.any():
        yield "No episode can end in success."
    moves, limit = model.moves_to_goal[model.starts], model.spec.max_episode_steps
    if succeeding.any() and len(starts := model.starts[moves < 0]):
        cut_off = _and_more(describe_start(model, starts[0]), len(starts))
        yield f"No goal can be reached from the start at {cut_off}."
    if limit is not None and moves.max() > limit:
        yield (
            f"A goal is at least {moves.max()} moves from the start at "
            f"{describe_start(model, model.starts[moves.argmax()])}, "
            f"but max_episode_steps is {limit}."
        )


def _cheap_falls(model: Model, raised: list[Event]) -> Iterator[str]:
    """A fall is any move on which a tile makes the episode fail, or sends the agent to a start."""
    falls = {
        event
        for by_event in tile_effects(model).values()
        for event, effects in by_event.items()
        if any(effect.restart or effect.ending == Ending.FAILURE for effect in effects)
    }
    for event in dict.fromkeys(event._replace(also=()) for event in raised):
        if event in falls and model.spec.reward_key(event) == "step":
            yield (
                f"A fall into a {event.kind} pays only the step reward, because `rewards` has no "
                f"{event.name!r}."
            )


def _unused_rewards(spec: GridSpec, raised: list[Event]) -> Iterator[str]:
    for field in "rewards", "intent":
        table = getattr(spec, field) or {}
        used = {key for event in raised for key in paying_keys(table, event)}
        for key, reward in table.items():
            if key not in used and reward != DEFAULT_REWARDS.get(key):
                yield f"{field}.{key} can never be paid: no move that the agent can make raises it."


# Tiles, dynamics and shaping.


def _unused_parts(spec: GridSpec) -> Iterator[str]:
    world = transition_function(spec)
    grids = world.space.grids
    glyphs = dict.fromkeys(glyph for grid in grids for glyph in grid.counts)
    for glyph in glyphs:
        tile = grids[0].tiles[glyph]
        if not isinstance(tile, Door | Deferred):
            continue
        lacking = [
            n for n, it in enumerate(grids) if glyph in it.counts and not it.watched_by(tile)
        ]
        if lacking:
            where = _and_more(f"map {lacking[0]}", len(lacking)) if len(grids) > 1 else "the map"
            if isinstance(tile, Door):
                yield f"The door {glyph!r} never opens: there is no {tile.color} key on {where}."
            elif tile.after:
                lack = f"there is no {tile.after} on {where}"
                yield f"The {tile.kind} {glyph!r} does not wait: {lack}."
    for index, entry in enumerate(spec.dynamics):
        if entry.where is not None and not glyphs.keys() & set(entry.where):
            yield f"dynamics.{index} never applies: the map has none of {entry.where!r}."
        if isinstance(entry, Slip) and not entry.model_fields_set & {"sideways", "random", "stay"}:
            yield f"dynamics.{index} never slips: give it `sideways`, `random` or `stay`."
    for index, term in enumerate(spec.shaping):
        is_manhattan = isinstance(term, Potential) and term.of == "manhattan"
        if is_manhattan and world.has_goal and not world.goal_cells.any():
            yield f"shaping.{index} pays nothing: `manhattan` needs a goal tile. Use `distance`."


# Rules, variables and objects.


def _unused_rules(spec: GridSpec) -> Iterator[str]:
    """To see which rules apply, compile the world with each rule raising an event of its own."""
    numbered = list(spec.numbered_rules())
    for first in range(0, len(numbered), MAX_FURTHER_EVENTS):
        names = {n: f"rule {n}" for n in range(first, len(numbered))[:MAX_FURTHER_EVENTS]}
        rules = [it.model_copy(update={"also": names.get(n)}) for n, (_, it) in enumerate(numbered)]
        unpaid: dict[str, object] = {"rewards": {}, "intent": None, "shaping": ()}
        with contextlib.suppress(GridError):  # such a world may pass a limit that this one keeps
            fields = {"rules": rules, "variables": spec.all_variables, **unpaid}
            model = compile_model(spec.model_copy(update=fields))
            applied = {name for event in _raised(model, _possible(model)) for name in event.also}
            for entry, rule in (numbered[n] for n, name in names.items() if name not in applied):
                cause = _ended_before(rule, model)
                if isinstance(spec.rules[entry], RuleSet):
                    text = f"In rules.{entry}, the rule for `{rule.condition}` never applies."
                else:
                    text = f"rules.{entry} never applies, on any step that the agent can take."
                yield text + cause


def _ended_before(rule: Rule, model: Model) -> str:
    """A sentence to add, if the rule waits for a tile that ends the episode, as a goal does."""
    code = read_number(rule.condition, grid_spec_of(model.spec).scope()).code
    asked = {
        code[n : n + 2]
        for n in range(len(code))
        if code[n + 2 : n + 3] == (("==",),) and code[n + 3 : n + 5] != NEGATION
    }
    for glyph, by_event in tile_effects(model).items():
        for event, effects in by_event.items():
            tests = {
                (("read", "glyph"), ("name", glyph)),
                (("read", "event"), ("name", event.name)),
            }
            if asked & tests and all(effect.ending for effect in effects):
                return (
                    f" No rule runs on a step that a tile ends, as {glyph!r} does: use a floor "
                    f"tile there, and `end: {effects[0].ending.name.lower()}` in the rule."
                )
    return ""


def _readings(spec: GridSpec) -> set[tuple[object, ...]]:
    """What expressions read, as in ("read", "charge"). A variable's own update does not count."""
    scope, rules = spec.scope(), spec.all_rules
    texts = [spec.start_if, *(tile.if_ for tile in spec.legend.values())]
    texts += [entry.if_ for entry in spec.dynamics]
    texts += [text for rule in rules for text in (rule.condition, *(rule.move or ()))]
    code = {instruction for text in texts if text for instruction in read_number(text, scope).code}
    for typed, text in itertools.chain(*(rule.set.items() for rule in rules)):
        name = spelling(typed, scope.names)
        code |= set(read_value(text, scope, name).code) - {("read", name)}
    return {instruction[:2] for instruction in code}


def _unread_variables(spec: GridSpec) -> list[str]:
    readings = _readings(spec) if spec.all_variables else set()
    unread = (name for name in spec.all_variables if ("read", name) not in readings)
    return [f"The variable `{name}` is never read, so it only adds states." for name in unread]


def _unusable_objects(spec: GridSpec) -> Iterator[str]:
    for thing in dict.fromkeys(transition_function(spec).space.objects):
        if (never := _never(thing, spec)) and (cause := _why_unusable(thing, spec)):
            yield f"The {describe_object(thing)} {never}: {cause}."


def _never(thing: Object, spec: GridSpec) -> str:
    """What it means for an object to stay as it began; nothing, if it is of use all the same."""
    traits = thing.traits(thing.phases[0])
    if isinstance(thing, objects.Door):
        return "never opens" * traits.solid
    if ("count", thing.name) in _readings(spec):
        return ""
    return "cannot be pushed" if traits.pushable else "cannot be picked up" * traits.portable


def _why_unusable(thing: Object, spec: GridSpec) -> str:
    """The cause, where the world's text shows it."""
    phase, things = thing.phases[0], transition_function(spec).space.objects
    if thing.traits(phase).pushable:
        return ""
    action = "toggle" if isinstance(thing, objects.Door) else "pickup"
    if action not in spec.actions:
        return f"`actions` has no `{action}`"
    if action == "toggle" and all(thing.toggle(phase, it) == phase for it in (None, *things)):
        return f"no object is a {thing.color} key"
    return ""


def _unchanging_parts(model: Model, possible: Bools) -> Iterator[str]:
    """The variables that have one value in every state, and the objects that stay as they began."""
    space, spec = model.space, grid_spec_of(model.spec)
    if not (space.variables or space.objects):
        return
    states = np.union1d(np.flatnonzero(model.active), model.next_state[possible])
    maps = model.site[states] // model.n_cells
    firsts = model.vectors(states[np.unique(maps, return_index=True)[1]])  # one on each map

    varies = np.zeros(len(space.slots), bool)
    is_used = np.zeros((len(firsts), len(space.objects)), bool)
    for begin in range(0, len(states), _STATES_AT_ONCE):
        vectors = model.vectors(states[begin : begin + _STATES_AT_ONCE])
        varies |= (vectors != firsts[0]).any(axis=0)
        own = firsts[:, MAP].searchsorted(vectors[:, MAP])
        rows, things = np.nonzero(_are_missing(model, firsts[own], vectors))
        is_used[own[rows], things] = True

    for slot, (name, value) in enumerate(space.parts(firsts[0]).variables.items(), FIRST_VARIABLE):
        if not varies[slot]:
            yield f"The variable `{name}` never changes: it is always {value}."
    sites = firsts[:, MAP, None] * model.n_cells + space.places(firsts)
    for thing in dict.fromkeys(space.objects):
        unused = sites[
            ~is_used & (space.places(firsts) >= 0) & [it == thing for it in space.objects]
        ]
        if len(unused) and (never := _never(thing, spec)) and not _why_unusable(thing, spec):
            where = _and_more(describe_site(model, unused[0]), len(unused))
            yield f"The {describe_object(thing)} at {where} {never}."


def _are_missing(model: Model, before: Ints, after: Ints) -> Bools:
    """[N, objects] No object like this one of `before` has its place and phase in `after`."""
    space = model.space
    places, phases = space.places(after), space.phases(after)
    missing = np.empty(places.shape, bool)
    for n, thing in enumerate(space.objects):
        alike = [it == thing for it in space.objects]
        is_there = places[:, alike] == space.places(before)[:, [n]]
        missing[:, n] = ~(is_there & (phases[:, alike] == space.phases(before)[:, [n]])).any(axis=1)
    return missing
