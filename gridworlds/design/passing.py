"""Where the audit passes, found without listing every breakpoint.

Between two values with different verdicts there is an edge, so bisect. Between two with the same
verdict, try to prove that it holds all the way. Failing that, bisect there too.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gridworlds import planning
from gridworlds.design.breakpoints import (
    Cover,
    Interval,
    WeightCover,
    beside,
    best_actions,
    clamped,
    is_wide,
)
from gridworlds.design.parameter import Parameter
from gridworlds.design.proofs import all_fail, all_pass, hides_limit, may_be_optimal
from gridworlds.spec.limits import MAX_MAGNITUDE
from gridworlds.support.progress import stage

_HOPELESS = 0.9
"""With more than this share of the actions left, a proof is slow and nearly always fails."""
_STEPS_TO_AN_END = 8
"""Enough to reach the largest weight. Where rounding blurs every interval, no number would do."""
_LEAST_STEP = 10 * math.e
"""A step towards 0 or infinity is by this factor or more. Breakpoints are often round numbers."""


class Sample(NamedTuple):
    """The audit at one value."""

    value: float
    fault: str | None
    """The first that it finds."""
    interval: Interval
    """The values that are known to share its optimal actions: for γ or a probability, no others."""
    rests_on_intent: bool
    """The verdict rests on a true reward that moves with the weight."""
    rests_on_clock: bool
    """It rests on whether it pays to wait out the clock."""

    @property
    def ok(self) -> bool:
        return self.fault is None

    @property
    def is_steady(self) -> bool:
        """The audit passes throughout its interval, or fails throughout."""
        return not (self.rests_on_intent or self.rests_on_clock)


class Verdict(NamedTuple):
    """The audit passes from `low` to `high`, or fails, and does the other on each side."""

    low: float
    high: float
    samples: list[Sample]

    @property
    def faults(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.fault for each in self.samples if each.fault))


class Search:
    """The audit at some values, in order, and what is known between them.

    For γ or a probability, nothing is proved, and the values are `n_audits` from its grid. Up to
    `n_bisections` more narrow down the edges.
    """

    def __init__(self, parameter: Parameter, n_audits: int, n_bisections: int) -> None:
        self.parameter, self._n_audits, self._n_bisections = parameter, n_audits, n_bisections
        self._unproved: set[float] = set()
        """The values of the samples after which there is no proof."""
        with stage("Finding where the audit passes", "audits") as self._progress:
            self.samples: list[Sample] = []
            self._begin()
            pairs = deque(itertools.pairwise(sorted(self.samples, key=_value)))
            while pairs:
                left, right = pairs.popleft()
                if self._proves(left, right):
                    continue
                if middle := self._between(left, right):
                    pairs += (left, middle), (middle, right)
                else:
                    self._unproved.add(left.value)
        self.samples.sort(key=_value)

    @property
    def verdicts(self) -> list[Verdict]:
        runs = [list(run) for _, run in itertools.groupby(self.samples, lambda each: each.ok)]
        ends = [self.parameter.low, *(value for value, _ in self.edges), self.parameter.high]
        return list(map(Verdict, ends, ends[1:], runs))

    @property
    def edges(self) -> list[tuple[float, float]]:
        """Where the audit starts or stops passing, each with the most that it is off by."""
        pairs = itertools.pairwise(self.samples)
        return [_edge(left, right) for left, right in pairs if left.ok != right.ok]

    @property
    def is_settled(self) -> bool:
        """Each verdict is proved, but for whether it pays to wait out the clock."""
        return not (self._unproved or any(self._open_ends))

    @property
    def unproved(self) -> list[tuple[float, float]]:
        """The spans in which the verdict is known only at the samples."""
        samples, (before, after) = self.samples, self._open_ends
        is_open = [
            left.value in self._unproved or not (left.is_steady and right.is_steady)
            for left, right in itertools.pairwise(samples)
        ]
        is_open = [before or not samples[0].is_steady, *is_open, after or not samples[-1].is_steady]
        ends = [self.parameter.low, *map(_value, samples), self.parameter.high]
        return joined(zip(ends, ends[1:], is_open, strict=False))

    @property
    def _open_ends(self) -> tuple[bool, bool]:
        """The first interval stops short of its end of the sweep; and the last."""
        low, high = clamped(self.parameter.low), clamped(self.parameter.high)
        first, last = self.samples[0].interval, self.samples[-1].interval
        return is_wide(low, first.low), is_wide(last.high, high)

    def _begin(self) -> None:
        parameter = self.parameter
        low, high, grid = parameter.low, parameter.high, parameter.grid
        grid = np.array([low, *grid[(low < grid) & (grid < high)], high])
        shares = (np.arange(self._n_audits) + 1 / 2) / self._n_audits
        values = {*np.interp(shares, np.linspace(0, 1, len(grid)), grid).tolist(), parameter.value}
        for value in sorted(values):
            if low < value < high:
                self._audit(value)

    def _proves(self, left: Sample, right: Sample) -> bool:
        return False

    def _between(self, left: Sample, right: Sample) -> Sample | None:
        """A sample between the two, unless there is nothing to learn or no work left."""
        if left.ok == right.ok or not (is_wide(left.value, right.value) and self._may_bisect()):
            return None
        shared = left.interval if left.interval is right.interval else None
        return self._audit(self._middle(left.value, right.value), shared)

    def _may_bisect(self) -> bool:
        self._n_bisections -= 1
        return self._n_bisections >= 0

    def _middle(self, low: float, high: float) -> float:
        return (low + high) / 2

    def _audit(self, value: float, interval: Interval | None = None) -> Sample:
        self._progress(len(self.samples))
        facts = self.parameter.facts_at(value)
        fault = facts.first_fault
        if interval is None:
            interval = Interval(value, value, *best_actions(facts.model, facts.proxy))
        intent = self.parameter.moves_intent and fault in (None, "misaligned")
        clock = fault == "waits_out_the_clock" or (fault is None and not hides_limit(facts))
        self.samples.append(sample := Sample(value, fault, interval, intent, clock))
        return sample


class WeightSearch(Search):
    """For a weight, each sample stands for an interval, and V* is convex between two of them.

    An edge is always followed to its breakpoint. Proofs are sought until `n_audits` are spent.
    """

    def __init__(self, cover: WeightCover, n_audits: int, n_bisections: int) -> None:
        self._cover = cover
        super().__init__(cover.parameter, n_audits, n_bisections)

    @property
    def _is_spent(self) -> bool:
        """An audit that finds a fault ends early, and counts as half."""
        return sum(1 if each.ok else 1 / 2 for each in self.samples) >= self._n_audits

    def _begin(self) -> None:
        cover, low, high = self._cover, self.parameter.low, self.parameter.high
        for _ in range(_STEPS_TO_AN_END):
            for gap in cover.gaps_within(low, cover.found[0].low)[:1]:
                cover.fill(gap, self._towards(gap.low, gap.high))
            for gap in cover.gaps_within(cover.found[-1].high, high)[-1:]:
                cover.fill(gap, self._towards(gap.high, gap.low))
        first, last = cover.found[0], cover.found[-1]
        for end, interval in (first.low, first), (last.high, last):
            if not (self.samples and self.samples[0].interval is interval):
                middle = self._audit(interval.value, interval)
            if not middle.is_steady and is_wide(interval.low, interval.high):
                self._audit(beside(end, interval.value, interval.scale), interval)

    def _proves(self, left: Sample, right: Sample) -> bool:
        """The verdict is known at every value between the two, but for waiting out the clock."""
        is_edge, faults = left.ok != right.ok, {left.fault, right.fault}
        if left.rests_on_intent or right.rests_on_intent:
            return False
        if left.interval is right.interval:
            return not (is_edge and is_wide(left.value, right.value))
        if not is_wide(left.interval.high, right.interval.low):
            return not (is_edge and _nearer_to_breakpoint(left, right))
        if faults <= {"goal_unreachable", "waits_out_the_clock"}:
            return True
        if is_edge or not all(it.optimal_actions.any() for it in (left.interval, right.interval)):
            return False
        if left.ok and self._is_spent:  # this proof would cost a whole audit
            return False
        actions = may_be_optimal(self._cover, left.interval, right.interval)
        visited = planning.reached(self._cover.model, actions)
        if actions[visited].sum() > _HOPELESS * self._cover.usable[visited].sum():
            return False
        facts = self.parameter.facts_at(left.value)
        return all_pass(facts, actions) if left.ok else all_fail(facts, actions, faults)

    def _between(self, left: Sample, right: Sample) -> Sample | None:
        if left.interval is right.interval:
            return super()._between(left, right)
        if left.ok == right.ok and self._is_spent:
            return None
        is_blurred = not (is_wide(*left.interval[:2]) and is_wide(*right.interval[:2]))
        if left.ok != right.ok and is_blurred and not self._may_bisect():
            return None
        if is_wide(low := left.interval.high, high := right.interval.low):
            interval = self._cover.interval_near(self._middle(low, high))
            is_new = low <= interval.low and interval.high <= high
            return self._audit(interval.value, interval) if is_new else None
        nearer = _nearer_to_breakpoint(left, right)
        return self._audit(*nearer) if nearer else None

    def _middle(self, low: float, high: float) -> float:
        """Halfway, on a log scale. Towards 0 or infinity, a step that grows as it goes."""
        near, far = sorted([low, high], key=abs)
        scale, least, most = self._cover.scale, abs(near) * (near * far > 0), abs(far)
        if most >= MAX_MAGNITUDE:
            step = max(_LEAST_STEP, math.sqrt(least / scale))
            size = min(max(least * step, scale / math.e), most * (1 - 1e-10))
        elif least:
            size = math.sqrt(least) * math.sqrt(most)
        else:
            size = min(most / max(_LEAST_STEP, math.sqrt(scale / most)), scale / math.e)
        return math.copysign(size, far)

    def _towards(self, end: float, other: float) -> float:
        return self._middle(end, other) if abs(end) >= MAX_MAGNITUDE else beside(end, other)


def search(cover: Cover, n_audits: int, n_bisections: int) -> Search:
    if isinstance(cover, WeightCover):
        return WeightSearch(cover, n_audits, n_bisections)
    return Search(cover.parameter, n_audits, n_bisections)


def joined(spans: Iterable[tuple[float, float, bool]]) -> list[tuple[float, float]]:
    """Of spans that lie end to end, those marked true, with neighbours made one."""
    runs = (list(run) for marked, run in itertools.groupby(spans, lambda it: it[2]) if marked)
    return [(run[0][0], run[-1][1]) for run in runs]


def _value(sample: Sample) -> float:
    return sample.value


def _nearer_to_breakpoint(left: Sample, right: Sample) -> tuple[float, Interval] | None:
    """Where to audit next between neighbours, since the verdict may change inside either."""
    for side in left, right:
        if not side.is_steady and is_wide(side.interval.low, side.interval.high):
            value = beside(right.interval.low, side.interval.value)
            if left.value < value < right.value:
                return value, side.interval
    return None


def _edge(left: Sample, right: Sample) -> tuple[float, float]:
    """Where the verdict changes between two samples, and the most that this is off by."""
    low, high = left.interval.high, right.interval.low
    if left.interval is right.interval:
        low, high = left.value, right.value
    return ((low + high) / 2, (high - low) / 2) if is_wide(low, high) else (high, 0.0)
