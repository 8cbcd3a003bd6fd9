"""Breakpoints: the values of a reward weight, γ or a probability at which optimal actions change.

Solve at any one value, and work out how far that solution holds in each direction. Then do the
same in the gaps that are left. That takes one solve for each interval, however short it is.
"""

import bisect
import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy  # which loads `scipy.optimize` only when it is first used
from cachetools import LRUCache, cachedmethod

from gridworlds import planning
from gridworlds.design.advantages import Advantage, advantages, reward_rates
from gridworlds.design.parameter import Parameter
from gridworlds.design.weights import split_reward
from gridworlds.model import Model, compile_model
from gridworlds.planning import TIE, Optimum
from gridworlds.planning.graph import pairs_with
from gridworlds.spec.limits import MAX_MAGNITUDE
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.progress import stage

_SAME = 1e-9
"""Two breakpoints that differ by a smaller share than this are one."""
_IRRATIONAL = 2 / math.pi
_ROUNDING = 1e-13
_SPREAD = 1e3
"""Rewards within this factor of each other count as being of one size."""
_KEPT = 2_000_000
"""The advantages of so many state-action pairs are remembered."""
_CLEAR_OF_TIES = 1e-3
"""At this share of an interval from its end, the actions that tie at the end show a difference."""


class Interval(NamedTuple):
    """Values with the same optimal actions. Where the return is unbounded, no action is optimal."""

    low: float
    high: float
    policy: Ints
    optimal_actions: Bools
    scale: float = 1.0
    """Values of about this size show these actions most clearly."""

    @property
    def value(self) -> float:
        """One of the values."""
        return inside(self.low, self.high, self.scale)


class Gap(NamedTuple):
    """Values that no interval covers yet."""

    low: float
    high: float


def cover_of(parameter: Parameter) -> "Cover":
    return WeightCover(parameter) if parameter.is_weight else SampledCover(parameter)


class Cover(ABC):
    """The intervals that have been found so far, in order, and the gaps that they leave."""

    scale = 1.0

    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter
        self.found: list[Interval] = []
        self.gaps = [Gap(clamped(parameter.low), clamped(parameter.high))]

    def complete(self, most: int) -> bool:
        """Fill every gap, if that makes no more than `most` breakpoints. Says whether it did."""
        with stage("Listing", "breakpoints") as progress:
            for _ in range(10 * most + 100):  # a probe that lands on a breakpoint finds no interval
                progress(count := len(self._wide) + len(self.gaps) - 1)
                if not self.gaps or (count > most and self.found):
                    break
                self.fill(self.gaps[0], inside(*self.gaps[0], self.scale))
        return not self.gaps and len(self.intervals()) <= most + 1

    def fill(self, gap: Gap, value: float) -> Interval:
        """Find the interval around one of the gap's values."""
        interval = self._probe(gap.low, value, gap.high)
        is_at_end = [math.isclose(value, each, rel_tol=_SAME) for each in interval[:2]]
        if any(is_at_end) and not all(is_at_end):  # ties on a breakpoint
            interval = self._probe(gap.low, interval.value, gap.high)
        rest = Gap(gap.low, interval.low), Gap(interval.high, gap.high)
        self.gaps.remove(gap)
        self.gaps += [each for each in rest if is_wide(*each)]
        bisect.insort(self.found, interval, key=lambda each: each[:2])
        return interval

    def interval_near(self, value: float) -> Interval:
        """The interval that holds `value`; or, if that is a breakpoint, one beside it."""
        for gap in self.gaps:
            if gap.low < value < gap.high:
                return self.fill(gap, value)
        return min(self.found, key=lambda each: max(each.low - value, value - each.high))

    def gaps_within(self, low: float, high: float) -> list[Gap]:
        return sorted(gap for gap in self.gaps if low <= gap.low and gap.high <= high)

    def intervals(self) -> list[Interval]:
        """Those found, end to end but for the gaps, with neighbours that are alike made one."""
        low, high = self.parameter.low, self.parameter.high
        kept = self._wide[:1] or self.found[:1]
        for interval in self._wide[1:]:
            if self.gaps_within(kept[-1].high, interval.low):
                kept.append(interval)
            elif self._alike(last := kept[-1], interval):
                fewest = min(last, interval, key=lambda each: each.optimal_actions.sum())
                kept[-1] = fewest._replace(low=last.low, high=interval.high)
            else:
                kept[-1:] = last._replace(high=interval.low), interval
        if not self.gaps_within(low, kept[0].low):
            kept[0] = kept[0]._replace(low=low)
        if not self.gaps_within(kept[-1].high, high):
            kept[-1] = kept[-1]._replace(high=high)
        return kept

    def is_exact(self, left: Interval, right: Interval) -> bool:
        """The breakpoint between these neighbours is right to 10⁻⁹."""
        return True

    @property
    def _wide(self) -> list[Interval]:
        """On a breakpoint, or among ties that rounding blurs, an interval is a single value."""
        return [each for each in self.found if is_wide(each.low, each.high)]

    def _alike(self, left: Interval, right: Interval) -> bool:
        return np.array_equal(left.optimal_actions, right.optimal_actions)

    @abstractmethod
    def _probe(self, low: float, value: float, high: float, /) -> Interval:
        """The interval around `value`, cut off at the other two."""


class WeightCover(Cover):
    """The exact intervals of the reward `base + weight * unit`.

    Under a fixed policy, the advantage of each other action is a straight line in the weight. The
    policy stays optimal until the first of those lines crosses zero.
    """

    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self.model = model = compile_model(parameter.spec)
        self.base, self.unit = split_reward(parameter.spec, [parameter.name])
        self.usable = model.available & model.reachable[:, None]
        self.scales = scales_of(self.base, self.unit)
        self.scale = self.scales[0]
        self._lines: LRUCache[bytes, list[Advantage]] = LRUCache(1 + _KEPT // self.usable.size)
        if model.gamma == 1:
            low, high = parameter.low, parameter.high
            below, above = self._unbounded(low, high), self._unbounded(high, low)
            ends = [each for each in (below, above) if each]
            wide = [each for each in ends if is_wide(clamped(each.low), clamped(each.high))]
            rest = Gap(clamped(below.high if below else low), clamped(above.low if above else high))
            self.gaps = [rest] if is_wide(*rest) or not ends else []
            self.found = wide if self.gaps else wide or ends

    @cachedmethod(lambda self: self._lines, key=lambda self, policy: policy.tobytes())
    def lines(self, policy: Ints) -> list[Advantage]:
        """The intercepts and the slopes of a policy's values and advantages."""
        return advantages(self.model, policy, [self.base, self.unit], self.model.gamma)

    def _reward(self, weight: float) -> Floats:
        reward = self.base + weight * self.unit
        return np.where(abs(reward) > _ROUNDING * abs(self.base), reward, 0)

    def _solve(self, weight: float) -> Optimum:
        return planning.optimise(self.model, self._reward(weight), self.model.gamma)

    def _finite(self, weight: float) -> float:
        return (
            weight
            if abs(weight) < MAX_MAGNITUDE
            else float(np.sign(weight) * far_weight(self.scales))
        )

    def _probe(self, low: float, weight: float, high: float) -> Interval:
        """The interval around `weight` or, if rounding blurs the actions there, around another."""
        tries = [(weight, self.scales[0]), *((inside(low, high, s), s) for s in self.scales[1:])]
        found = []
        for at, scale in tries:
            interval, n_false_ties = self._near(low, at, high)
            found.append((n_false_ties, interval._replace(scale=scale)))
            if not n_false_ties:
                break
        return min(found, key=lambda each: each[0])[1]

    def _near(self, low: float, weight: float, high: float) -> tuple[Interval, int]:
        # With no optimum at `weight`, there may yet be one towards either end.
        for at in weight, *(self._finite(end) * (1 - 1e-6) + weight * 1e-6 for end in (low, high)):
            best = self._solve(at)
            if np.isfinite(best.values[self.model.starts]).all():
                return self._of(best, low, at, high)
        return Interval(low, high, best.policy, np.zeros_like(self.usable)), 0

    def _of(self, best: Optimum, low: float, weight: float, high: float) -> tuple[Interval, int]:
        """The interval of `best`, the optimum at `weight`; and how many of its ties are false."""
        model, optimal = self.model, best.optimal_actions & self.usable
        base, unit = self.lines(best.policy)
        others = self.usable & np.isfinite(best.q)
        intercept, slope = base.beyond(_ROUNDING)[others], unit.beyond(10 * TIE)[others]
        n_false_ties = np.count_nonzero(optimal[others] & ((intercept != 0) | (slope != 0)))
        if model.gamma == 1:  # staying forever in a free loop is one more choice, and is worth 0
            free = (planning.end_components(model, optimal).label >= 0) & np.isfinite(best.values)
            free &= best.values >= -TIE * best.sizes  # or its cost is only too small to show
            intercept = np.append(intercept, base.of_stopping(_ROUNDING)[free])
            slope = np.append(slope, unit.of_stopping(10 * TIE)[free])
        if np.isfinite(intercept).all() and np.isfinite(slope).all():
            rising, falling = slope > 0, slope < 0
            high = np.min(-intercept[rising] / slope[rising], initial=high)
            low = np.max(-intercept[falling] / slope[falling], initial=low)
        else:  # the policy goes round a loop that is free at this one weight
            low = high = weight
        low, high = float(min(low, weight)) + 0.0, float(max(high, weight)) + 0.0
        return Interval(low, high, best.policy, optimal), int(n_false_ties)

    def _unbounded(self, end: float, other_end: float) -> Interval | None:
        """At γ = 1, the interval at this end of the range in which some loop makes a profit.

        Find such a loop, move to the weight at which it breaks even, and repeat until none is left.
        """
        edge = self._finite(end)
        if (found := self._profitable(edge)) is None:
            return None
        policy = found[0]
        while found:
            _, fixed, per_unit = found
            break_even = -fixed / per_unit + 0.0 if per_unit else np.inf
            if not min(edge, other_end) < break_even < max(edge, other_end):
                edge = edge if np.isclose(break_even, edge, rtol=TIE, atol=0) else other_end
                break
            just_past = break_even + np.sign(break_even - edge) * TIE * abs(break_even)
            edge, found = break_even, self._profitable(just_past)
        none = np.zeros_like(self.usable)
        return Interval(min(end, edge), max(end, edge), policy, none, self.scales[0])

    def _profitable(self, weight: float) -> tuple[Ints, float, float] | None:
        """A policy that earns without limit, and what `base` and `unit` pay a move in its loop."""
        model, best = self.model, self._solve(weight)
        sources = np.flatnonzero(np.isposinf(best.values) & model.reachable)
        rewards = [self._reward(weight), self.base, self.unit]
        for loop in planning.find_loops(model, best.policy, sources) if len(sources) else ():
            profit, fixed, per_unit = reward_rates(model, best.policy, loop, rewards).tolist()
            if profit > 0:
                return best.policy, fixed, per_unit
        return None


def scales_of(base: Floats, unit: Floats) -> list[float]:
    """The weights at which `unit` is as large as the rewards in `base`, smallest first.

    A reward of 1e-10 is lost in a sum with one of 1, so a weight should be tried near its own size.
    """
    if not (base.any() and unit.any()):
        return [1.0]
    scales: list[float] = []
    for size in (np.unique(abs(base[base != 0])) / abs(unit).max()).tolist():
        if not scales or size > _SPREAD * scales[-1]:
            scales.append(size)
    return scales


def far_weight(scales: list[float]) -> float:
    """A weight so large that the other rewards hardly count, to stand for an infinite one."""
    return clamped(1e7 * _SPREAD * scales[-1])


class SampledCover(Cover):
    """The intervals of γ or of a probability, in which advantages are not straight lines.

    Step along a grid until some other action has overtaken the policy, and close in on the
    crossing with Brent's method. Two changes that undo each other within one step can be missed.
    """

    def is_exact(self, left: Interval, right: Interval) -> bool:
        """Each one's policy is beaten just across the breakpoint, by more than rounding."""
        grid = self.parameter.grid
        for own, other, at in (left, right, right.low + _SAME), (right, left, right.low - _SAME):
            if own.optimal_actions.any():
                at = float(np.clip(at, grid[0], grid[-1]))
                is_ahead = self._advantage(own.policy, at).beyond(_ROUNDING / 10) > 0
                if other.optimal_actions.any():
                    is_ahead[:, :-1] &= other.optimal_actions
                if not is_ahead.any():
                    return False
        return True

    def _alike(self, left: Interval, right: Interval) -> bool:
        """One only adds ties to the other, as where a small γ or slip hides what is far away."""
        first, second = left.optimal_actions, right.optimal_actions
        is_nested = first.any() == second.any() and (
            (first <= second).all() or (second <= first).all()
        )
        return super()._alike(left, right) or (bool(is_nested) and not self.is_exact(left, right))

    def _mdp(self, value: float) -> tuple[Model, float]:
        """The model and the discount."""
        if self.parameter.is_noise:
            return self.parameter.model_at(value), self.parameter.spec.gamma
        return compile_model(self.parameter.spec), value

    def _solve(self, value: float) -> tuple[Ints, Bools]:
        model, gamma = self._mdp(value)
        return best_actions(model, planning.optimise(model, model.reward_without_potential, gamma))

    def _advantage(self, policy: Ints, value: float) -> Advantage:
        """[S, A + 1] At γ = 1, to stay forever in a free loop is one more choice, worth 0."""
        model, gamma = self._mdp(value)
        reward, is_free = model.reward_without_potential, np.zeros(model.n_states, bool)
        if gamma == 1:
            free_pairs = model.available & ~pairs_with(model, reward != 0)
            is_free = planning.end_components(model, free_pairs).label >= 0
        gain, size, values = advantages(model, policy, [reward], gamma)[0]
        usable = np.column_stack([model.available, is_free]) & model.reachable[:, None]
        gain = np.where(usable, np.column_stack([gain, -values.mean]), 0)
        size = np.column_stack([size, values.size])
        # Of an infinite gain, only the sign matters.
        return Advantage(np.nan_to_num(gain, posinf=1), np.nan_to_num(size, posinf=0), values)

    def _probe(self, begin: float, value: float, end: float) -> Interval:
        policy, optimal = self._solve(value)
        advantage = functools.lru_cache(4)(functools.partial(self._advantage, policy))

        def holds_until(limit: float) -> float:
            """How far from `value` towards `limit` the policy stays optimal."""
            steps = self._steps(value, limit, [_CLEAR_OF_TIES, 1e-7])
            if not optimal.any():
                return next(changes(lambda at: self._solve(at)[1].any(), steps), limit)
            for safe, step in itertools.pairwise(steps):
                if (ahead := advantage(step).beyond(TIE) > 0).any():
                    return first_crossing(ahead, safe, step)
            return limit

        def first_crossing(ahead: Bools, safe: float, unsafe: float) -> float:
            """Look just before a crossing too, where another action may have been ahead."""
            found = crossing(ahead, safe, unsafe)
            *_, safe, before = self._steps(value, found, [_CLEAR_OF_TIES])
            ahead = advantage(before).beyond(TIE) > 0
            is_earlier = abs(before - value) < abs(found - value) and ahead.any()
            return first_crossing(ahead, safe, before) if is_earlier else found

        def crossing(ahead: Bools, safe: float, unsafe: float) -> float:
            def gains(at: float) -> Floats:
                gain, size, _ = advantage(at)
                return gain[ahead] / np.where(size[ahead] > 0, size[ahead], 1)

            if gains(safe).max() >= 0:  # level, to within rounding
                return safe
            rise = gains(unsafe) - gains(safe)  # with one slope, their maximum is nearly straight
            root = scipy.optimize.brentq(
                lambda at: np.max(gains(at) / rise), safe, unsafe, xtol=1e-13
            )
            return float(root)

        low, high = max(holds_until(begin), begin), min(holds_until(end), end)
        return Interval(min(low, value), max(high, value), policy, optimal)

    def _steps(self, value: float, limit: float, shares: list[float]) -> list[float]:
        """From `value` along the grid, and last those that are these shares short of `limit`."""
        grid = self.parameter.grid
        last = (limit + np.array(shares) * (value - limit)).clip(grid[0], grid[-1])
        between = grid[(grid - value) * (grid - last[0]) < 0]
        return [value, *sorted(between.tolist(), reverse=limit < value), *last.tolist()]


def best_actions(model: Model, best: Optimum) -> tuple[Ints, Bools]:
    """A policy and the optimal actions, of which there are none if the return is unbounded."""
    is_bounded = np.isfinite(best.values[model.starts]).all()
    return best.policy, best.optimal_actions & model.reachable[:, None] & is_bounded


def inside(low: float, high: float, scale: float = 1.0) -> float:
    """A value between the two, as near to `scale` in size as they allow.

    Breakpoints are often round numbers, so this is not one.
    """
    low, high = clamped(low), clamped(high)
    nearest = min(max(0.0, low), high)
    farthest = low if nearest - low >= high - nearest else high
    reach = min(abs(farthest - nearest), scale + abs(nearest))
    return nearest + math.copysign(_IRRATIONAL * reach, farthest - nearest)


def beside(end: float, value: float, scale: float = 1.0) -> float:
    """Just clear of the ties at an `end`, on the side of `value`. Very far, if it is infinite."""
    if abs(end) >= MAX_MAGNITUDE:
        return math.copysign(clamped(1e7 * (scale + abs(value))), end)
    return end + min(1e-5 * max(1, abs(end / (value - end))), 0.5) * (value - end)


def clamped(value: float) -> float:
    """The nearest value that a world may hold."""
    return min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)


def is_wide(low: float, high: float) -> bool:
    return low < high and not math.isclose(low, high, rel_tol=_SAME, abs_tol=1e-200)


def changes(measure: Callable[[float], object], points: Iterable[float]) -> Iterator[float]:
    """Where `measure` changes between neighbouring points, in their order, by bisection."""

    def between(begin: float, before: object, end: float, after: object) -> Iterator[float]:
        if before == after:
            return
        middle, (low, high) = (begin + end) / 2, sorted([begin, end])
        if is_wide(low, high) and high - low > 1e-60:  # or a change at 0 has no end
            found = measure(middle)
            yield from between(begin, before, middle, found)
            yield from between(middle, found, end, after)
        else:
            yield 0.0 if low <= 0 <= high else middle

    for first, second in itertools.pairwise((point, measure(point)) for point in points):
        yield from between(*first, *second)
