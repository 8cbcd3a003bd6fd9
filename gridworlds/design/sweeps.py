"""A sweep: for which values of a reward weight, γ or a probability does the audit pass?

A small world has few breakpoints, so the sweep lists them all and audits each range between them.
A large one has thousands. There `passing` finds the verdicts first, and the list stops at a cap.
"""

import dataclasses
import itertools
import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gridworlds.design.analysis import faults
from gridworlds.design.audits import Report, audit
from gridworlds.design.breakpoints import Cover, Interval, cover_of
from gridworlds.design.cuts import pieces
from gridworlds.design.parameter import Parameter, with_value
from gridworlds.design.passing import Search, Verdict, joined, search
from gridworlds.design.weights import with_intent, with_true_reward
from gridworlds.design.wording import caption, counted, distinct, number, span, wrapped
from gridworlds.model import Model, Spec, compile_model
from gridworlds.model.naming import describe_state
from gridworlds.render.routes import draw_route
from gridworlds.render.text import map_text
from gridworlds.support.arrays import Bools, Ints, locked
from gridworlds.support.checks import as_number, as_whole
from gridworlds.support.errors import listed, printable
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print
from gridworlds.support.progress import stage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WORK = 4_000_000
"""Divided by a world's outcomes, it is how many solves take a few seconds."""
FEW = 100
"""With stochastic moves and more breakpoints than this, to audit every range takes too long."""
MOST_DRAWN = 12


class Edge(NamedTuple):
    """A value where one range ends and the next begins."""

    value: float
    is_exact: bool
    """It is right to 10⁻⁹. If not, the actions on either side differ by too little to place it."""


@dataclass(frozen=True, eq=False, repr=False)
class Range:
    """The values strictly between `low` and `high`, which share their policy and their verdict."""

    low: float
    high: float
    value: float
    """One of the values."""
    spec: Spec
    """The world at that value."""
    policy: Ints
    """[S] An optimal policy or, where the return is unbounded, one that makes it so."""
    optimal_actions: Bools
    kinds: tuple[str, ...]
    """What the audit finds."""
    tolerance: float = 0.0

    @property
    def ok(self) -> bool:
        return not faults(self.kinds)

    @property
    def verdict(self) -> str:
        return ", ".join(faults(self.kinds)) or "passes"

    @property
    def arrows(self) -> Bools | Ints:
        """What to draw: the optimal actions or, where there are none, the policy."""
        return self.optimal_actions if self.optimal_actions.any() else self.policy

    @cached_property
    def report(self) -> Report:
        """The whole audit at `value`."""
        return audit(self.spec, tolerance=self.tolerance)

    @for_print
    def __repr__(self) -> str:
        return _row(self.low, self.high, self.kinds)


class Sweep(Drawable):
    """How the optimal policy and the audit's verdict change with one number of a world."""

    def __init__(self, parameter: Parameter, max_breakpoints: int | None, effort: float) -> None:
        self.spec, self.name, self.tolerance = parameter.spec, parameter.name, parameter.tolerance
        self.low, self.high = parameter.low, parameter.high
        self._parameter, self._cover = parameter, cover_of(parameter)
        model = compile_model(self.spec)

        def allowed(solves_each: int, least: int, most: int) -> int:
            return math.ceil(
                effort * min(max(least, WORK // (solves_each * len(model.prob))), most)
            )

        if max_breakpoints is None:
            max_breakpoints = allowed(1 if parameter.is_weight else 8, 5, 1000)
        self.max_breakpoints = most = max_breakpoints

        self._search: Search | None = None
        """Where the audit passes, unless that comes from a complete list."""
        may_have_many = parameter.is_weight and not model.is_deterministic
        if not self._lists_all(min(allowed(4, 5, FEW), most) if may_have_many else most):
            each, least = (5, 8) if parameter.is_noise else (3, 12)  # noise shares no solves
            self._search = search(self._cover, allowed(each, least, 80), allowed(each, least, 300))
            if not self._search.is_settled and self._lists_all(most):
                self._search = None

    # Where does the audit pass?

    @property
    def passing(self) -> list[tuple[float, float]]:
        """The open spans in which the audit passes. At their ends, a faulty policy may tie."""
        if self._search:
            verdicts = self._search.verdicts
            return [(it.low, it.high) for it in verdicts if it.low < it.high and not it.faults]
        return joined((each.low, each.high, each.ok) for each in self.ranges)

    @property
    def unproved(self) -> list[tuple[float, float]]:
        """The spans in which values were only sampled, so that a narrow range may be missing."""
        if self._search:
            return self._search.unproved
        return [] if self._parameter.is_weight else [(self.low, self.high)]

    @property
    def resolution(self) -> float:
        """A range that is narrower than this may have been missed. It is 0 if none can be."""
        tried = self._tried
        gaps = (np.diff(np.clip([low, *tried, high], low, high)) for low, high in self.unproved)
        return float(max(map(np.max, gaps), default=0))

    @property
    def _tried(self) -> list[float]:
        return (
            [it.value for it in self._search.samples] if self._search else [*self._parameter.grid]
        )

    @cached_property
    def ranges(self) -> tuple[Range, ...]:
        """The sweep, cut at each breakpoint and wherever else the verdict changes.

        If the list of breakpoints stopped, it is cut only where the audit starts or stops passing.
        """
        if not self._lists_all(self.max_breakpoints):
            return self._outline
        cuts = [each.low for each in self._intent.intervals()[1:]] if self._intent else []
        ranges: list[Range] = []
        with stage("Auditing", "ranges") as progress:
            for n, parts in enumerate(pieces(self._parameter, self.intervals, cuts)):
                progress(n, len(self.intervals))
                for _, run in itertools.groupby(map(self._audited, parts), lambda it: it.kinds):
                    alike = list(run)
                    ranges.append(dataclasses.replace(alike[0], high=alike[-1].high))
        return tuple(ranges)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """Where each of the `ranges` meets the next."""
        if self._search and not self._lists_all(self.max_breakpoints):
            return tuple(Edge(value, not error) for value, error in self._search.edges)
        pairs = itertools.pairwise(self.intervals)
        inexact = [left.high for left, right in pairs if not self._cover.is_exact(left, right)]
        return tuple(Edge(each.low, each.low not in inexact) for each in self.ranges[1:])

    @cached_property
    def _outline(self) -> tuple[Range, ...]:
        """The ranges that a picture chooses from. After a search, there is one for each verdict."""
        return tuple(map(self._summarised, self._search.verdicts)) if self._search else self.ranges

    # Where do the optimal actions change?

    @cached_property
    def is_complete(self) -> bool:
        """`breakpoints` holds them all. If not, the list stopped at `max_breakpoints`."""
        return self._cover.complete(self.max_breakpoints)

    @cached_property
    def intervals(self) -> list[Interval]:
        """Values with the same optimal actions. If the list stopped, there are gaps between."""
        self._cover.complete(self.max_breakpoints)
        return self._cover.intervals()

    @property
    def breakpoints(self) -> list[float]:
        """Where the set of optimal actions changes, in any state that some policy can reach."""
        return list(self._policy_at)

    @property
    def policies(self) -> list[Ints]:
        """A policy for the values before, between and after the breakpoints.

        If the list stopped, each is known to be optimal only where its values begin.
        """
        return [locked(each) for each in (self.intervals[0].policy, *self._policy_at.values())]

    @cached_property
    def _policy_at(self) -> dict[float, Ints]:
        """Each breakpoint that is listed. Of too many, those kept are spread over the sweep."""
        ends = {end: each.policy for each in self.intervals for end in (each.low, each.high)}
        found = [(end, policy) for end, policy in ends.items() if self.low < end < self.high]
        return dict(found[n] for n in _spread(len(found), self.max_breakpoints))

    # In words and pictures.

    @property
    def summary(self) -> str:
        spans = [f"between {span(*ends).replace(' to ', ' and ')}" for ends in self.passing]
        verdict = f"passes strictly {listed(spans)}" if spans else "fails throughout"
        sweep = f"`{self.name}` goes from {span(self.low, self.high)}"
        if self._search is None:
            count = counted(len(self.breakpoints), "breakpoint")
            return f"{self.spec.name} has {count} as {sweep}. The audit {verdict}."
        caveat = ", as far as was checked" * bool(self.unproved)
        return f"As {sweep} in {self.spec.name}, the audit {verdict}{caveat}."

    @property
    def accuracy(self) -> str:
        """Which edges are exact, and what sampling may have missed; nothing, if all is proved."""
        if not self.unproved:
            return ""
        if self._search and self._parameter.is_weight:
            what = (
                "Whether it pays to wait out the clock"
                if self._search.is_settled
                else "The verdict"
            )
            spans = listed(f"from {span(*ends, 3)}" for ends in self.unproved)
            count = sum(low <= it <= high for it in self._tried for low, high in self.unproved)
            return (
                f"{self._exactness()}{what} is not proved {spans}. It was checked there at "
                f"{counted(count, 'value')}, and a range between two of them may have been missed."
            )
        return (
            f"{self._exactness()}The values were sampled, so a range that is narrower than "
            f"{number(self.resolution)} may have been missed."
        )

    def _exactness(self) -> str:
        if self._search:
            error = max((error for _, error in self._search.edges), default=0)
            return f"An edge may be off by {number(error, 2)}; raise effort to narrow it. " * (
                error > 0
            )
        inexact = distinct([edge.value for edge in self.edges if not edge.is_exact], 3)
        if not inexact:
            return "Every edge is exact to 1e-9. " * bool(self.edges)
        return (
            f"Near {listed(inexact)}, actions differ by too little to place an edge exactly. "
            + "The other edges are exact to 1e-9. " * (len(inexact) < len(self.edges))
        )

    def plot(self, **options: Any) -> "Figure":
        """A strip of the policies. Of many, it shows a dozen, with each change of verdict first."""
        from gridworlds.render.pictures import draw_strip

        if not self._model.has_map:
            return draw_route("\n".join(map(str, self._shown())), caption(self.summary))
        shown = self._shown()
        some = f" ({len(shown)} of {len(self._outline)} ranges)" * (len(shown) < len(self._outline))
        options = {"title": f"{self.spec.name}: optimal actions by {self.name}{some}", **options}

        def at(each: Range) -> str:
            return f"\n(drawn at {each.value:.3g})" if self._search else ""

        return draw_strip(
            self._model,
            [each.arrows for each in shown],
            [f"{span(each.low, each.high, 4)}\n{each.verdict}{at(each)}" for each in shown],
            ok=[each.ok for each in shown],
            **options,
        )

    def _shown(self) -> list[Range]:
        ranges = self._outline
        turns = [n for n in range(1, len(ranges)) if ranges[n].kinds != ranges[n - 1].kinds]
        wanted = dict.fromkeys([0, len(ranges) - 1, *turns, *_spread(len(ranges), MOST_DRAWN)])
        return [ranges[n] for n in sorted(itertools.islice(wanted, MOST_DRAWN))]

    def to_dict(self) -> dict[str, Any]:
        fields = ("low", "high", "ok", "kinds")
        ranges = [
            {field: getattr(each, field) for field in fields} | {"policy": each.policy.tolist()}
            for each in self.ranges
        ]
        cuts: dict[str, Any] = {"passing": self.passing, "unproved": self.unproved}
        cuts |= {"breakpoints": self.breakpoints, "is_complete": self.is_complete}
        accuracy = {"edges": [it._asdict() for it in self.edges], "resolution": self.resolution}
        return {"name": self.name, **cuts, **accuracy, "ranges": ranges}

    @for_print
    def __repr__(self) -> str:
        parts = [wrapped(f"{self.summary} {self.accuracy}")]
        if self._search:
            rows = (_row(each.low, each.high, each.faults) for each in self._search.verdicts)
            return printable("\n".join([*parts, "", *rows, "", wrapped(self._list())]))
        model = self._model
        if len(self.ranges) > MOST_DRAWN or not model.has_map:
            return printable("\n".join([*parts, "", *map(str, self.ranges)]))
        maps: list[str] = [map_text(model, policy=each.arrows) for each in self.ranges]
        for n, (each, text) in enumerate(zip(self.ranges, maps, strict=True)):
            if n and text == maps[n - 1]:
                text += _hidden_change(model, self.ranges[n - 1], each)
            parts.append(f"{each}\n{textwrap.indent(text, '    ')}")
        return printable("\n\n".join(parts))

    def _list(self) -> str:
        values = ", ".join(distinct(self.breakpoints)) or "none"
        if self.is_complete:
            return f"The breakpoints are: {values}."
        return (
            f"The list of breakpoints stopped at {len(self.breakpoints):,}. To see more, sweep a "
            f"shorter range or raise max_breakpoints. Those listed are: {values}."
        )

    @property
    def _model(self) -> Model:
        """The policies are for these states. At a probability of 0 or 1, there may be fewer."""
        return compile_model(self._outline[0].spec if self._parameter.is_noise else self.spec)

    @cached_property
    def _intent(self) -> Cover | None:
        """The intervals of the true reward, if its optimum moves."""
        if self._parameter.is_noise or not self._parameter.moves_intent:
            return None
        return cover_of(dataclasses.replace(self._parameter, spec=with_true_reward(self.spec)))

    def _lists_all(self, most: int) -> bool:
        """Neither the proxy reward nor the true one has more than `most` breakpoints."""
        return all(each.complete(most) for each in (self._cover, self._intent) if each)

    def _audited(self, piece: Interval) -> Range:
        return self._range(piece, piece.value, self._parameter.facts_at(piece.value).kinds)

    def _summarised(self, verdict: Verdict) -> Range:
        sample = verdict.samples[len(verdict.samples) // 2]
        whole = sample.interval._replace(low=verdict.low, high=verdict.high)
        return self._range(whole, sample.value, verdict.faults)

    def _range(self, piece: Interval, value: float, kinds: tuple[str, ...]) -> Range:
        spec = with_value(self.spec, self.name, value)
        arrows = locked(piece.policy), locked(piece.optimal_actions)
        return Range(piece.low, piece.high, value, spec, *arrows, kinds, self.tolerance)


def sweep(
    spec: Spec,
    name: str | float,
    low: float | None = None,
    high: float | None = None,
    *,
    max_breakpoints: int | None = None,
    effort: float = 1.0,
    intent: Mapping[str, Any] | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Sweep:
    """Vary a reward, a term's scale, `gamma` or a probability, by default all the way.

    Each breakpoint costs a solve, so the list of them stops at `max_breakpoints`. The default
    allows a few seconds' work, and `effort` multiplies that. The other options are the audit's.
    """
    parameter = Parameter.named(with_intent(spec, intent, intent_gamma), name, low, high, tolerance)
    most = None if max_breakpoints is None else as_whole("max_breakpoints", max_breakpoints)
    return Sweep(parameter, most, as_number("effort", effort, least=0.01, most=100))


def _row(low: float, high: float, kinds: tuple[str, ...]) -> str:
    return f"{span(low, high)}: {', '.join(faults(kinds)) or 'passes'}"


def _spread(count: int, most: int) -> list[int]:
    """At most so many of `range(count)`, evenly spaced."""
    return [round(each) for each in np.linspace(0, count - 1, min(count, most))]


def _hidden_change(model: Model, before: Range, after: Range) -> str:
    """A line for two ranges whose maps are alike: where their optimal actions differ, if at all."""
    differs = (before.optimal_actions != after.optimal_actions).any(axis=1) & model.reachable
    if not differs.any():
        return ""
    example = describe_state(model, int(differs.argmax()))
    return f"\nThe policy changes in states that are not shown, such as {example}."
