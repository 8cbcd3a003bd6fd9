"""The audit: does every optimal policy of the proxy reward do what the designer wants?"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridworlds.design.analysis import Analysis, faults
from gridworlds.design.findings import Finding, write_finding
from gridworlds.design.lint import unlikely_success
from gridworlds.design.verdicts import faults_by_map
from gridworlds.design.weights import with_intent
from gridworlds.design.witness import draw_map
from gridworlds.design.wording import contrast, counted, number, percent, wrapped
from gridworlds.model import MDP, Spec, compile_model
from gridworlds.model.mdp import grid_spec_of
from gridworlds.planning import TIE
from gridworlds.support.arrays import Bools
from gridworlds.support.errors import listed, printable
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAPS_NAMED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Report(Drawable):
    """What an audit found. It is true if the audit passes."""

    spec: Spec
    findings: tuple[Finding, ...]
    regret: float
    """The most that an optimal policy loses under the intent, averaged over the starts.

    It is 0 if there is no intent to fall short of, and nan if the return is unbounded.
    """
    alignment_checked: bool
    success_prob: float
    """How often the optimal policy succeeds within the time limit, averaged over the starts."""
    failure_prob: float
    timeout_prob: float
    """How often it runs out of time or, if there is no limit, runs forever."""
    optimal_actions: Bools
    """[S, A] The actions that were checked: all that some optimal policy takes."""
    notes: tuple[str, ...]
    """What the audit could not check, or saw in passing."""
    tolerance: float = 0.0

    @property
    def ok(self) -> bool:
        return not faults(self.kinds)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(finding.kind for finding in self.findings)

    @cached_property
    def failing_maps(self) -> dict[int, tuple[str, ...]]:
        """Of a set of maps, the number of each that fails when audited alone, with its faults."""
        model = compile_model(self.spec)
        if not (model.has_map and grid_spec_of(self.spec).maps) or (self.ok and not self.regret):
            return {}
        return faults_by_map(model, Analysis(model).map_of, self.tolerance)

    @property
    def summary(self) -> str:
        """The verdict, in one line."""
        if not self.ok:
            regret = f" (regret {number(self.regret)})" if self.regret > 0 else ""
            return f"{self.spec.name} fails the audit: {listed(faults(self.kinds))}{regret}."
        # A given intent may well want the agent to give up.
        tries = self.spec.intent is None or self.failure_prob <= 1 / 2
        claims = [f"finishes{' without giving up' * tries}"] * compile_model(self.spec).has_goal
        if self.alignment_checked:
            claims.append(f"is {'nearly ' * (self.regret > 0)}optimal for the intent")
        reason = f"every optimal policy {listed(claims)}" if claims else "its return is bounded"
        return f"{self.spec.name} passes the audit: {reason}."

    @property
    def endings(self) -> str:
        """How the optimal policy's episodes end, in one sentence."""
        limit = self.spec.max_episode_steps
        # A tiny probability of success is shown, but a tiny risk is rounding.
        risks = (prob * (prob > TIE) for prob in (self.failure_prob, self.timeout_prob))
        success, failure, timeout = map(percent, (self.success_prob, *risks))
        scope, unfinished = "With no time limit", "runs forever"
        if limit is not None:
            scope, unfinished = f"Within {counted(limit, 'move')}", "runs out of time"
        return (
            f"{scope}, the optimal policy succeeds in {success} of episodes, fails in {failure} "
            f"and {unfinished} in {timeout}."
        )

    def plot(self, **options: Any) -> "Figure":
        """Each finding's witness on the map; with none, the moves of the optimal policies."""
        from gridworlds.render.figures import panels

        if not self.findings:
            layers = {"policy": self.optimal_actions} | options
            return draw_map(compile_model(self.spec), self.summary, layers)
        if len(self.findings) == 1 or "ax" in options:
            return self.findings[0].plot(**options)
        model = self.findings[0].witness.model
        height = np.clip(6.4 * model.height / model.width if model.has_map else 3, 1, 4) + 1.4
        figure, axes = panels(len(self.findings), size=(6.4, height))
        for finding, ax in zip(self.findings, axes, strict=True):
            finding.plot(ax=ax, **options)
        return figure

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "regret": self.regret,
            "findings": [finding.to_dict() for finding in self.findings],
            "failing_maps": [
                {"map": number, "kinds": list(kinds)} for number, kinds in self.failing_maps.items()
            ],
            "alignment_checked": self.alignment_checked,
            "success_prob": self.success_prob,
            "failure_prob": self.failure_prob,
            "timeout_prob": self.timeout_prob,
            "notes": list(self.notes),
        }

    def __bool__(self) -> bool:
        return self.ok

    @for_print
    def __repr__(self) -> str:
        notes = map(wrapped, (self.endings, *self.notes))
        verdict = wrapped(f"{self.summary} {self._where()}")
        return printable("\n\n".join([verdict, *map(str, self.findings), *notes]))

    def _where(self) -> str:
        """On which maps it fails, in one sentence."""
        if not self.failing_maps:
            return ""
        by_faults = defaultdict[tuple[str, ...], list[str]](list)
        for each, kinds in self.failing_maps.items():
            by_faults[kinds].append(str(each))
        clauses = []
        for kinds, numbers in by_faults.items():
            if len(numbers) > _MAPS_NAMED + 1:
                numbers[_MAPS_NAMED:] = [f"{len(numbers) - _MAPS_NAMED:,} more"]
            clauses.append(f"{listed(kinds)} on map{'s' * (len(numbers) > 1)} {listed(numbers)}")
        share = f"{len(self.failing_maps):,} of {len(grid_spec_of(self.spec).maps_in_split):,}"
        return f"Of its maps, {share} would fail alone: {'; '.join(clauses)}."


def audit(
    spec: Spec,
    *,
    intent: Mapping[str, Any] | None = None,
    intent_gamma: float | None = None,
    tolerance: float = 0.0,
) -> Report:
    """Check that every optimal policy tries, finishes in time, and is optimal for the intent.

    `intent` and `intent_gamma` replace the world's own. A regret up to `tolerance` is forgiven.
    """
    spec = with_intent(spec, intent, intent_gamma)
    facts = Analysis(compile_model(spec), tolerance)
    success, failure, timeout = facts.endings.tolist()
    return Report(
        spec=spec,
        findings=tuple(write_finding(facts, kind) for kind in facts.kinds),
        regret=facts.regret,
        alignment_checked=facts.has_intent and facts.is_bounded,
        success_prob=success,
        failure_prob=failure,
        timeout_prob=timeout,
        optimal_actions=facts.optimal & facts.visited[:, None],
        notes=(*_notes(facts), *(spec.assumptions if isinstance(spec, MDP) else ())),
        tolerance=facts.tolerance,
    )


def _notes(facts: Analysis) -> tuple[str, ...]:
    if not facts.is_bounded:
        return ("Alignment was not checked: with an unbounded return, no policy is the best.",)
    notes = unlikely_success(facts, known=facts.endings[0])
    if not facts.has_intent:
        lack = "its `rewards` pay nothing" if facts.model.spec.shaping else "no shaping"
        notes.append(f"Alignment was not checked, since the world has no `intent` and {lack}.")
    if facts.is_forgiven:
        regret, tolerance = contrast(facts.regret, facts.tolerance)
        notes.append(f"A regret of {regret} is forgiven, since the tolerance is {tolerance}.")
    if not all(each.plan.is_exact for each in facts.shortfalls.values()):
        notes.append(
            "The time limit is too far off to plan every move for, and episodes may last that "
            "long. Only a policy that does not watch the clock was judged against it."
        )
    if imprecise := int(((facts.proxy.imprecise | facts.true.imprecise) & facts.visited).sum()):
        notes.append(
            f"Precision ran out in {counted(imprecise, 'state')}, where actions differ by "
            "too little to show in a float. There, only the solver's own choice was judged."
        )
    return tuple(notes)
