"""Cuts: the values at which the audit's verdict may change, though the optimal actions do not."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # which loads `scipy.optimize` only when it is first used

from gridworlds import planning
from gridworlds.design.analysis import best_returns, limit_of
from gridworlds.design.breakpoints import (
    Interval,
    beside,
    changes,
    clamped,
    far_weight,
    is_wide,
    scales_of,
)
from gridworlds.design.parameter import Parameter
from gridworlds.design.weights import split_reward
from gridworlds.model import Spec, compile_model
from gridworlds.planning import TIE
from gridworlds.support.arrays import Floats

_SMALL_CORNER = 1e-3
"""With stochastic moves the envelope has countless corners. One that is lower than this share of
the return is looked at only if the probability of success is near enough to change the verdict."""


def pieces(
    parameter: Parameter, intervals: list[Interval], intent_breakpoints: list[float]
) -> list[list[Interval]]:
    """Each interval in pieces, so that one verdict holds throughout a piece."""
    cuts, spec = intent_breakpoints, parameter.spec
    if parameter.is_weight and _feels_limit(spec, spec.gamma):
        cuts = sorted([*cuts, *WaitingCuts(spec, parameter.name, intervals).cuts()])
    return [
        [piece for part in _cut(each, cuts) for piece in _cut(part, _sampled_cuts(parameter, part))]
        for each in intervals
    ]


def _feels_limit(spec: Spec, gamma: float) -> bool:
    """It may pay to wait out the clock. A strong discount hides the limit."""
    limit = spec.max_episode_steps
    return limit is not None and compile_model(spec).has_goal and gamma**limit > 1e-100


def _cut(interval: Interval, cuts: list[float]) -> Iterator[Interval]:
    """The pieces that the sorted `cuts` make of an interval."""
    for cut in cuts:
        if is_wide(clamped(interval.low), cut) and is_wide(cut, clamped(interval.high)):
            yield interval._replace(high=cut)
            interval = interval._replace(low=cut)
    yield interval


def _sampled_cuts(parameter: Parameter, interval: Interval) -> list[float]:
    """The changes that no straight line predicts, found by running the audit and bisecting.

    A probability can change any finding, and γ can make waiting pay. Where the intent moves, the
    regret can cross the tolerance.
    """
    facts, tolerance = functools.lru_cache(4)(parameter.facts_at), parameter.tolerance
    first, last = (beside(end, interval.value, interval.scale) for end in interval[:2])
    between = [interval.value] if parameter.is_weight else parameter.grid.tolist()
    points = [first, *(value for value in between if first < value < last), last]
    if parameter.is_noise:
        return list(changes(lambda value: facts(value).kinds, points))

    def waits(gamma: float) -> bool:
        return _feels_limit(parameter.spec, gamma) and "waits_out_the_clock" in facts(gamma).kinds

    cuts = [] if parameter.is_weight else list(changes(waits, points))
    if tolerance and parameter.moves_intent:
        regret = functools.cache(lambda value: facts(value).regret)
        if parameter.is_weight and all(regret(value) > tolerance for value in points):
            points.append(_lowest(regret, first, last, interval.scale))
        cuts += changes(lambda value: regret(value) > tolerance, sorted(points))
    return sorted(cuts)


def _lowest(convex: Callable[[float], float], low: float, high: float, scale: float) -> float:
    """Where a convex function is least. The search is on a log scale, as the ends may be far."""
    ends = math.asinh(low / scale), math.asinh(high / scale)
    with np.errstate(invalid="ignore"):  # the function may be infinite
        found = scipy.optimize.minimize_scalar(lambda x: convex(scale * math.sinh(x)), bounds=ends)
    return scale * math.sinh(found.x)


class Line(NamedTuple):
    """The policy that earns most within the limit at `weight`."""

    weight: float
    intercept: float
    slope: float
    success_prob: Floats
    """[starts]"""

    def at(self, weight: float) -> float:
        return self.intercept + weight * self.slope

    def size(self, weight: float) -> float:
        return abs(self.intercept) + abs(weight * self.slope)


class WaitingCuts:
    """The weights at which it may start or stop paying to wait out the clock.

    Within the limit, each policy's return is a straight line in the weight, and the best return is
    the upper envelope of those lines. Take the best policies at two weights, and solve again where
    their lines cross. Either that is a corner of the envelope, or it gives a new line between them.
    """

    def __init__(self, spec: Spec, name: str, intervals: Sequence[Interval]) -> None:
        self.model = model = compile_model(spec)
        self.parts, limit = split_reward(spec, [name], potentials=True), limit_of(model)
        self.thresholds = [
            (each, half)
            for each in intervals
            if each.optimal_actions.any()
            and (half := planning.within_limit(model, each.policy, limit).success_prob / 2).any()
        ]
        """The intervals whose policy can succeed in time, each with half its probability."""

    def cuts(self) -> list[float]:
        """The corners beside which the best policy succeeds under half as often as the optimal."""
        if not self.thresholds:
            return []
        far = far_weight(scales_of(*self.parts))
        low, high = self.thresholds[0][0].low, self.thresholds[-1][0].high
        low = low if np.isfinite(low) else -max(far, 2 * abs(min(high, 0)))
        high = high if np.isfinite(high) else max(far, 2 * abs(max(low, 0)))
        return sorted(self._corners(self._line(low), self._line(high)))

    def _line(self, weight: float) -> Line:
        returns, success_prob = best_returns(self.model, self.parts, np.array([1, weight]))
        intercept, slope = self.model.start_mean(returns).tolist()
        return Line(weight, intercept, slope, success_prob)

    def _corners(self, first: Line, last: Line) -> Iterator[float]:
        pairs = [(first, last)]
        while pairs:
            left, right = pairs.pop()
            if not is_wide(left.slope, right.slope):
                continue
            gap = left.intercept - right.intercept
            is_level = abs(gap) <= TIE * abs(left.intercept) / 1000
            weight = 0.0 if is_level else gap / (right.slope - left.slope)
            is_between = left.weight < weight < right.weight  # or else the two tie at an end
            weight = min(max(weight, left.weight), right.weight)
            middle = self._line(weight) if is_between else left
            rise = middle.at(weight) - left.at(weight)
            size = max(left.size(weight), right.size(weight))
            halves = self._halves(left.weight, right.weight)
            probs = np.array([line.success_prob for line in (left, middle, right)])
            if rise <= TIE * size:
                if (probs[:, None] < halves).any():
                    yield weight
            elif not (rise <= _SMALL_CORNER * size and self._is_steady(probs, halves)):
                pairs += [(left, middle), (middle, right)]

    def _halves(self, low: float, high: float) -> Floats:
        """[intervals, starts] The thresholds that apply somewhere between these weights."""
        halves = [half for each, half in self.thresholds if each.low <= high and low <= each.high]
        return np.reshape(halves, (-1, len(self.model.starts)))

    def _is_steady(self, probs: Floats, halves: Floats) -> bool:
        """These probabilities of success differ far less than it takes to cross a threshold."""
        room = np.where(halves > 0, abs(probs[:, None] - halves), np.inf)
        return not self.model.is_deterministic and bool((4 * np.ptp(probs, axis=0) < room).all())
