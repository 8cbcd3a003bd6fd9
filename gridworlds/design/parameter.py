"""The number that a sweep varies: a reward weight, γ or a probability."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from gridworlds.design.analysis import Analysis
from gridworlds.design.noise import NoisyModels, find_noise, noises, with_noise
from gridworlds.design.weights import adjust, spell_name, term_names, weight_of
from gridworlds.design.wording import span
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.mdp import grid_spec_of
from gridworlds.spec import GridSpec
from gridworlds.spec.expressions import spelling
from gridworlds.spec.limits import MAX_MAGNITUDE
from gridworlds.support.arrays import Floats
from gridworlds.support.checks import as_number
from gridworlds.support.errors import GridError

_GAMMAS = np.unique([1e-6, 1e-4, *np.linspace(0.01, 0.9, 46), *1 - np.logspace(-1, -6, 31)])
_NEAR_AN_END = np.array([1e-5, 1e-4, 1e-3, 0.004, 0.012])
_SHARES = np.unique([*_NEAR_AN_END, *np.arange(1, 40) / 40, *1 - _NEAR_AN_END])
"""A probability is tried at these shares of the way from one end of its sweep to the other."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """One number of a world, by its full name, which goes from `low` to `high`."""

    spec: Spec
    name: str
    low: float
    high: float
    tolerance: float = 0.0
    """The audit's."""

    @classmethod
    def named(cls, spec: Spec, name: Any, low: Any, high: Any, tolerance: Any) -> Self:
        """From what a user gave. An end that is None is as far as there is."""
        tolerance = as_number("tolerance", tolerance, least=0)
        name, least, most = _find(spec, name)
        low, high = _end(low, least), _end(high, most)
        if not low < high:
            raise GridError(f"a sweep goes upwards, and cannot go from {span(low, high)}")
        if low < least or high > most:
            raise GridError(
                f"{name} can be swept from {span(least, most)}, not from {low:.15g} to {high:.15g}"
            )
        return cls(spec, name, low, high, tolerance)

    @cached_property
    def is_weight(self) -> bool:
        return _is_weight(self.spec, self.name)

    @property
    def is_noise(self) -> bool:
        return not self.is_weight and self.name != "gamma"

    @property
    def value(self) -> float:
        """The world's own."""
        if self.is_noise:
            return noises(grid_spec_of(self.spec))[self.name].value
        return weight_of(self.spec, self.name) if self.is_weight else self.spec.gamma

    @property
    def moves_intent(self) -> bool:
        """The true reward changes with it, and is not just the proxy reward."""
        spec = self.spec
        is_unsafe = not all(term.is_potential for term in spec.shaping)
        if self.name == "gamma":
            return spec.intent_gamma is None and (spec.intent is not None or is_unsafe)
        is_own = spec.intent is None and self.name not in term_names(spec)
        return is_own and (is_unsafe or spec.intent_gamma is not None)

    @cached_property
    def grid(self) -> Floats:
        """The values at which γ or a probability is tried. A weight needs none."""
        if self.is_noise:
            return np.asarray(self.low + (self.high - self.low) * _SHARES)
        return _GAMMAS[:0] if self.is_weight else _GAMMAS

    def model_at(self, value: float) -> Model:
        """All values strictly inside the range have the same states."""
        if self.is_noise:
            return self._noisy_models(value)
        return compile_model(with_value(self.spec, self.name, value))

    def facts_at(self, value: float) -> Analysis:
        return Analysis(self.model_at(value), self.tolerance)

    @cached_property
    def _noisy_models(self) -> NoisyModels:
        return NoisyModels(grid_spec_of(self.spec), self.name, self.grid[0], self.grid[-1])


def with_value[S: Spec](spec: S, name: str, value: float) -> S:
    """`spec` with `value` for a number, by the full name that a sweep of it has."""
    if name == "gamma" or _is_weight(spec, name):
        return adjust(spec, {name: value})
    return cast(S, with_noise(grid_spec_of(spec), name, value))


def _is_weight(spec: Spec, name: str) -> bool:
    return name in (*spec.reward_keys, *term_names(spec))


def _find(spec: Spec, name: Any) -> tuple[str, float, float]:
    """A number's full name, and its least and greatest values."""
    weights = [*spec.reward_keys, *term_names(spec)]
    is_taken = not isinstance(name, str) or spelling(name, weights) in weights
    if isinstance(spec, GridSpec) and not is_taken and (noise := find_noise(spec, name)):
        if not noise.most:
            raise GridError(f"{noise.name} can only be 0, since the rest of its slip adds up to 1")
        return noise.name, 0.0, noise.most
    others = noises(spec) if isinstance(spec, GridSpec) else {}
    name = spell_name(spec, name, "gamma", *(it for it, n in others.items() if n.is_given))
    return (name, 0.0, 1.0) if name == "gamma" else (name, -math.inf, math.inf)


def _end(given: object, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, float) and math.isinf(given):
        return float(given)
    return as_number("each end of a sweep", given, least=-MAX_MAGNITUDE, most=MAX_MAGNITUDE)
