"""What the lab works out about a world: its analysis, its parameters, and a sweep of each.

The parameters, which have sliders, are each reward, each shaping term's scale, γ and the noise.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import gridworlds as gw
from gridworlds import design
from gridworlds.design.noise import noises
from gridworlds.design.parameter import with_value
from gridworlds.design.wording import distinct
from gridworlds.planning import Solution, UnboundedError
from gridworlds.spec import mean_of
from gridworlds.spec.dynamics import Slip
from gridworlds.spec.limits import MAX_MAGNITUDE

_NARROWEST = 1e-6
MAX_BREAKPOINTS = 40
"""More would overlap on the screen."""


class WorldSummary:
    """All that the page shows of a world at once: its values, its best actions and its audit."""

    def __init__(self, spec: gw.GridSpec) -> None:
        self.solution: Solution | None = None
        with contextlib.suppress(UnboundedError):  # which the report then explains
            self.solution = gw.solve(spec)
        self.model, self.report, self.warnings = gw.compile(spec), gw.audit(spec), gw.check(spec)

    def layers(self, finding: int = 0) -> dict[str, Any]:
        """What to draw on the map, with the witness of one of the findings if there are any."""
        layers = self.report.findings[finding].witness.layers if self.report.findings else {}
        if self.solution is None:
            return layers
        return layers | {"values": self.solution.values, "policy": self.solution.optimal_actions}


class Span(NamedTuple):
    """A slider's two ends."""

    low: float
    high: float

    @property
    def step(self) -> float:
        """A round distance between the slider's values, so that a mouse can hit 0 or -1 exactly."""
        return _round_up((self.high - self.low) / 100)

    def covers(self, value: float) -> bool:
        return self.low <= value <= self.high


_PROBABILITIES, _REWARDS = Span(0, 1), Span(-MAX_MAGNITUDE, MAX_MAGNITUDE)


@dataclass(frozen=True)
class Parameter:
    """A number that `gw.sweep` knows by `name`."""

    name: str
    label: str
    value: float
    span: Span = _PROBABILITIES
    """The values that its slider offers."""
    legal: Span = _PROBABILITIES
    remark: str = ""
    cap: float = math.inf
    """The most that the rest of the world allows: a slip's probabilities add up to at most 1."""

    def set_in(self, spec: gw.GridSpec, value: float) -> gw.GridSpec:
        """`spec` with `value` for this parameter."""
        return with_value(spec, self.name, value)

    def between(self, low: float, high: float) -> Self:
        """This parameter, with other ends."""
        if not self.legal.low <= low <= high - _NARROWEST <= high <= self.legal.high:
            raise gw.GridError(
                f"the ends of {self.label} must go upwards, within {self.legal.low:g} to "
                f"{self.legal.high:g}, not from {low:.15g} to {high:.15g}"
            )
        return replace(self, span=Span(low, high))


def parameters(spec: gw.GridSpec) -> list[Parameter]:
    weights = [_reward_weight(spec, name, value) for name, value in design.adjustable(spec).items()]
    return [*weights, Parameter("gamma", "discount γ", spec.gamma), *_probabilities(spec)]


def _reward_weight(spec: gw.GridSpec, name: str, value: float) -> Parameter:
    if is_scale := any(term.name == name for term in spec.shaping):
        remark = "scale"
    elif name not in spec.rewards:
        remark = "not set"
    else:
        remark = "" if isinstance(spec.rewards[name], float) else "mean"
    least = 1 if is_scale or name in ("step", "bump") else 5  # a reward given once must be larger
    intended = mean_of((spec.intent or {}).get(name, 0))
    end = min(_round_up(2 * max(abs(value), abs(intended), least)), MAX_MAGNITUDE)
    return Parameter(name, name, value, Span(-end, end), _REWARDS, remark)


def _round_up(size: float) -> float:
    """The next of 0.5, 1, 2, 5, 10, 20 and so on."""
    power = math.floor(math.log10(size))
    candidates = (float(f"{digits}e{power}") for digits in (1, 2, 5, 10))
    return next(round_size for round_size in candidates if round_size >= size * (1 - 1e-9))


def _probabilities(spec: gw.GridSpec) -> Iterator[Parameter]:
    for name, noise in noises(spec).items():
        label, remark = noise.field, name.rpartition(".")[0]
        if isinstance(slip := noise.entry, Slip):
            label, remark = f"slip {label}", f"on {slip.where}" if slip.where else ""
        if noise.is_given:
            yield Parameter(name, label, noise.value, remark=remark, cap=noise.most)


class SweepSummary(NamedTuple):
    """What is drawn under a slider."""

    breakpoints: list[float] | None
    """None if there are too many to show."""
    passing: list[tuple[float, float]]
    accuracy: str = ""
    """What may have been missed, if values were sampled."""

    def __str__(self) -> str:
        values = [*itertools.chain(*self.passing), *(self.breakpoints or ())]
        spelt = distinct(values)
        words = {value: it.replace("-", "−") for value, it in zip(values, spelt, strict=True)}
        spans = " and ".join(f"from {words[low]} to {words[high]}" for low, high in self.passing)
        verdict = f"{spans}, ends excluded" if spans else "nowhere"
        points = ", ".join(words[value] for value in self.breakpoints or ())
        if self.breakpoints is None:
            points = f"more than {MAX_BREAKPOINTS}; type narrower ends to see them"
        found = f"The audit passes {verdict}.\nBreakpoints: {points or 'none'}."
        return f"{found}\n{self.accuracy}".strip()


@functools.lru_cache(maxsize=64)  # an undo, a reload or a new tab asks for the same again
def summarise_sweep(spec: gw.GridSpec, parameter: Parameter) -> SweepSummary:
    low, high = parameter.span.low, min(parameter.span.high, parameter.cap)
    if high <= low:
        raise gw.GridError(f"the other probabilities leave {parameter.label} at most {high:g}")
    sweep = gw.sweep(spec, parameter.name, low, high, max_breakpoints=MAX_BREAKPOINTS)
    breakpoints = sweep.breakpoints if sweep.is_complete else None
    return SweepSummary(breakpoints, sweep.passing, sweep.accuracy)
