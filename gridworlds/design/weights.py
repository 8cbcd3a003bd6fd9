"""Reward weights: each reward's mean, and each shaping term's scale.

The reward of a transition is linear in them, which is what makes sweeps and repairs exact.
"""

import json
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from gridworlds.design.wording import sentences
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.mdp import MDP, features_of
from gridworlds.model.table import Table, once_per_table
from gridworlds.planning.exact.precision import denoised
from gridworlds.spec import NO_EVENT, Categorical, Normal, Reward, Shaping, mean_of
from gridworlds.spec.expressions import spelling
from gridworlds.spec.rewards import paying_keys, rewards_for
from gridworlds.support.arrays import Floats
from gridworlds.support.errors import GridError, listed, printable, unknown
from gridworlds.support.printing import for_print


def adjustable(spec: Spec) -> dict[str, float]:
    """The present weight of each event that can happen here, each feature and each term."""
    model = compile_model(spec)
    raised = [model.events[index] for index in _events_reached(model)]
    names = {name for event in raised for name in (event.name, spec.reward_key(event), *event.also)}
    names |= features_of(spec).keys() & spec.rewards.keys()
    rewards = [key for key in spec.reward_keys if key in names]
    return {name: weight_of(spec, name) for name in (*rewards, *term_names(spec))}


@once_per_table
def _events_reached(table: Table) -> list[int]:
    is_reached = np.zeros(len(table.events), bool)
    is_reached[table.event[table.reachable[table.state]]] = True
    return list(np.flatnonzero(is_reached).tolist())


def adjust[S: Spec](spec: S, weights: Mapping[str, float]) -> S:
    """`spec` with these rewards, scales or `gamma`. A random reward keeps its spread."""
    weights = {spell_name(spec, name, "gamma"): value for name, value in weights.items()}
    changes: dict[str, Any] = {"gamma": weights.pop("gamma")} if "gamma" in weights else {}
    if weights.keys() & term_names(spec):
        changes["shaping"] = [
            term.model_dump(exclude_unset=True)
            | {"kind": term.kind, "scale": weights.pop(term.name)}
            if term.name in weights
            else term
            for term in spec.shaping
        ]
    if weights:
        changes["rewards"] = {key: _with_mean(spec, key, to) for key, to in weights.items()}
    return cast(S, spec.replace(**changes))


def with_intent[S: Spec](
    spec: S, intent: Mapping[str, Any] | None, intent_gamma: float | None
) -> S:
    """The world, with whichever of these were given in place of its own."""
    fields = {"intent": intent, "intent_gamma": intent_gamma}
    given = {name: value for name, value in fields.items() if value is not None}
    return cast(S, spec.replace(**given)) if given else spec


def true_gamma(spec: Spec) -> float:
    return spec.gamma if spec.intent_gamma is None else spec.intent_gamma


def with_true_reward(spec: Spec) -> Spec:
    """The world that pays the true reward, at its discount, and has no shaping and no intent."""
    true = spec.rewards if spec.intent is None else spec.intent
    rewards, gamma = {**dict.fromkeys(spec.rewards), **true}, true_gamma(spec)
    return spec.replace(rewards=rewards, gamma=gamma, shaping=(), intent=None, intent_gamma=None)


def unsafe_terms(model: Model) -> list[tuple[Shaping, Floats]]:
    """The shaping terms that may change the optimum, each with its bonus for each outcome."""
    terms = zip(model.spec.shaping, model.term_bonus, strict=True)
    return [(term, bonus) for term, bonus in terms if term.scale != 0 and not term.is_potential]


def spell_name(spec: Spec, name: object, *others: str) -> str:
    """The reward or shaping term that `name` means, or one of `others`; or else a `GridError`."""
    name = spec.key_of(name) if isinstance(spec, MDP) else name
    if not isinstance(name, str):
        raise GridError(f"expected the name of a reward or shaping term, not {reprlib.repr(name)}")
    known = [*spec.reward_keys, *term_names(spec), *others]
    if (key := spelling(name, known)) not in known:
        raise unknown("reward or shaping term", name, [*adjustable(spec), *others])
    return key


def term_names(spec: Spec) -> list[str]:
    return [term.name for term in spec.shaping]


def weight_of(spec: Spec, name: str) -> float:
    scales = {term.name: term.scale for term in spec.shaping}
    return scales[name] if name in scales else mean_of(_reward(spec, name))


def smallest_reward(spec: Spec) -> float:
    """The size of the smallest reward that is not 0; or 1, if there is none."""
    return min(filter(None, (abs(mean_of(reward)) for reward in spec.rewards.values())), default=1)


def split_reward(spec: Spec, names: Sequence[str], *, potentials: bool = False) -> list[Floats]:
    """For each outcome: what it pays with these weights at 0, then what a unit of each one adds.

    Potentials are left out unless asked for. Only a time limit lets them change what is best.
    """
    keys = {name: 0.0 for name in names if name not in term_names(spec)}  # 0 with no spread
    model = compile_model(adjust(spec.replace(rewards=keys), dict.fromkeys(names, 0.0)))
    base = model.reward if potentials else model.reward_without_potential
    return [base, *(_feature(model, name, potentials) for name in names)]


def paid_by(model: Model, outcome: int) -> list[tuple[str, float]]:
    """The keys of `rewards` that pay for an outcome, each with what it pays."""
    rewards, features = model.spec.rewards, features_of(model.spec)
    amounts = [(key, it.amount[outcome]) for key, it in features.items() if key in rewards]
    amounts += [(key, 1) for key in paying_keys(rewards, model.events[model.event[outcome]])]
    return [(key, mean_of(rewards[key]) * float(amount)) for key, amount in amounts if amount]


def event_names(model: Model) -> list[str]:
    """Every name that an outcome raises, as its event or as a further one."""
    names = (name for event in model.events for name in (event.name, *event.also))
    return [name for name in dict.fromkeys(names) if name]


def times_raised(model: Model, name: str) -> Floats:
    """For each of the model's events, how often it raises `name`."""
    return np.array([(event.name, *event.also).count(name) for event in model.events], float)


def paid_for(model: Model, name: str, rewards: Mapping[str, Reward]) -> Floats:
    """For each of the model's events, the part of its mean reward that is for raising `name`."""
    paid = np.array([event.also.count(name) for event in model.events], float)
    paid *= mean_of(rewards.get(name, 0.0))
    for index, event in enumerate(model.events):
        if event.name == name:
            paid[index] += sum(map(mean_of, rewards_for(rewards, event._replace(also=()))))
    return paid


def _feature(model: Model, name: str, potentials: bool) -> Floats:
    for term, bonus in zip(model.spec.shaping, model.term_bonus, strict=True):
        if term.name == name:
            return np.zeros_like(bonus) if term.is_potential and not potentials else bonus
    if feature := features_of(model.spec).get(name):
        return np.asarray(feature.amount, float)
    pays = [paying_keys(model.spec.rewards, event).count(name) for event in model.events]
    return np.array(pays, dtype=float)[model.event]


def _reward(spec: Spec, key: str) -> Reward:
    """The entry for `key`; failing that, what the events that it would pay fall back on now."""
    if key in spec.rewards:
        return spec.rewards[key]
    table = {**spec.rewards, key: 0.0}
    events = (event._replace(also=()) for event in compile_model(spec).events)
    event = next((event for event in events if paying_keys(table, event) == [key]), NO_EVENT)
    return next(iter(rewards_for(spec.rewards, event)), 0.0)


def _with_mean(spec: Spec, key: str, mean: float) -> object:
    reward = _reward(spec, key)
    if isinstance(reward, Normal):
        return {"mean": mean, "sd": reward.sd}
    if isinstance(reward, Categorical):
        size = abs(reward.mean) + abs(mean)
        values = [denoised(value - reward.mean + mean, size) for value in reward.values]
        return {"values": values, "probs": reward.probs}
    return mean


# What changed between two worlds.


class Change(NamedTuple):
    """One field, named as `--set` names it. None stands for an entry that is not there."""

    field: str
    old: Any
    new: Any


@dataclass(frozen=True, repr=False)
class Difference:
    """The changes from one world to another. It is false if there are none."""

    changes: tuple[Change, ...]
    total: float
    """The sum of the changes in size to the rewards' means and the terms' scales."""
    advice: str = ""
    """For an MDP with no world file to edit, what to do to its author's own code."""

    def to_dict(self) -> dict[str, Any]:
        return {"changes": [change._asdict() for change in self.changes], "total": self.total} | (
            {"advice": self.advice} if self.advice else {}
        )

    def __bool__(self) -> bool:
        return bool(self.changes)

    @for_print
    def __repr__(self) -> str:
        lines = [
            f"{sign} {field}: {as_yaml(value)}"
            for field, *values in self.changes
            for sign, value in zip("-+", values, strict=True)
            if value is not None
        ]
        return printable(self.advice or "\n".join(lines)) or "No change."


def difference(before: Spec, after: Spec) -> Difference:
    """Each reward, scale and other field that is not the same in the two worlds."""
    old, new = _entries(before), _entries(after)
    fields = [field for field in old | new if old.get(field) != new.get(field)]
    weights = [
        name
        for name in dict.fromkeys([*before.rewards, *after.rewards, *term_names(after)])
        if all(name in (*spec.reward_keys, *term_names(spec)) for spec in (before, after))
    ]
    changes = tuple(Change(field, old.get(field), new.get(field)) for field in fields)
    total = sum(abs(weight_of(after, name) - weight_of(before, name)) for name in weights)
    has_no_file = isinstance(before, MDP) and before.grid_spec is None
    if has_no_file and changes and all(it.startswith("rewards.") for it in fields):
        changed = [name for name in weights if f"rewards.{name}" in fields]
        edits = (_edit(before, name, weight_of(after, name)) for name in changed)
        return Difference(changes, total, sentences(listed(edits)))
    return Difference(changes, total)


def _edit(spec: Spec, name: str, new: float) -> str:
    old, feature = weight_of(spec, name), features_of(spec).get(name)
    if feature is None:
        moves = "every move" if name == "step" else f"each move that ends in {name}"
        return f"add {as_yaml(new - old)} to the reward of {moves}"
    if feature.value is None:
        return f"multiply the reward by {as_yaml(new / old if old else new)}"
    return f"make the {as_yaml(old)} a {as_yaml(new)}"


def _entries(spec: Spec) -> dict[str, Any]:
    fields = spec.model_dump(mode="json")
    entries = {f"rewards.{key}": reward for key, reward in fields.pop("rewards").items()}
    for term in fields.pop("shaping"):
        entries |= {f"shaping.{term['name']}.{key}": value for key, value in term.items()}
    return entries | fields


def as_yaml(value: Any) -> str:
    """`value` as it would be written in a world file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    return f"{value:z.15g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
