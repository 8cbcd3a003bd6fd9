"""Proofs that the audit passes, or fails, at every reward weight between two that were solved.

V* is convex in a weight, which rules out most actions all the way from one to the other. If every
policy of the actions that are left would pass, or every one would fail, so does each optimal one.
"""

from collections.abc import Collection

import numpy as np

from gridworlds import planning
from gridworlds.design.analysis import Analysis
from gridworlds.design.breakpoints import Interval, WeightCover
from gridworlds.planning import TIE
from gridworlds.planning.exact.precision import NEGLIGIBLE
from gridworlds.planning.finite_horizon import best_within
from gridworlds.spec import Ending
from gridworlds.support.arrays import Bools, Floats


@np.errstate(invalid="ignore")  # at γ = 1 a value may be nan, which rules nothing out
def may_be_optimal(cover: WeightCover, left: Interval, right: Interval) -> Bools:
    """[S, A] All the actions that are optimal somewhere between two intervals, and maybe more.

    Q* lies under its chord, and V* above the straight line of each interval's policy. An action is
    ruled out if its chord stays under the higher of those two lines. It comes nearest to them at an
    end, or where they cross.
    """

    def at(weight: float, optimal: Interval, other: Interval) -> tuple[Floats, Floats]:
        """[S, A] By how much each action loses, beyond a tie; and [S, 1] the other policy."""
        (base, unit), (other_base, other_unit) = map(cover.lines, (optimal.policy, other.policy))
        tie = 2 * TIE * (base.size + abs(weight) * unit.size) + NEGLIGIBLE
        intercept = base.values.mean - other_base.values.mean
        slope = unit.values.mean - other_unit.values.mean
        return -base.gain - weight * unit.gain - tie, (intercept + weight * slope).clip(0)[:, None]

    first, first_lead = at(left.high, left, right)
    last, last_lead = at(right.low, right, left)
    share = np.nan_to_num(first_lead / (first_lead + last_lead))  # of the way, where they cross
    crossing = (1 - share) * first + share * (last - last_lead)
    actions: Bools = cover.usable & ~((first > 0) & (crossing > 0) & (last > 0))
    return actions


def all_pass(facts: Analysis, actions: Bools) -> bool:
    """The audit would pass whichever of these actions were optimal. `facts` is used up."""
    model = facts.model
    facts.optimal = facts.optimal | actions
    # At γ = 1, whether it is optimal to stay in a loop depends on the values too.
    has_loops = model.gamma == 1 and not planning.must_finish(model, actions)[model.starts].all()
    return not has_loops and facts.ok


def all_fail(facts: Analysis, actions: Bools, faults: Collection[str | None]) -> bool:
    """One of these faults holds even for the policy that best avoids it. `facts` is used up."""
    facts.optimal, model = actions, facts.model
    if "never_finishes" in faults and len(facts.stuck_starts):
        return True
    if "gives_up" in faults and model.spec.intent is None:  # or it runs forever, which is no better
        most = facts.optimal_mdp.most_likely(Ending.SUCCESS).values
        if (most < facts.most_success / 2 - TIE)[model.starts].any():
            return True
    if "misaligned" in faults:
        cost = np.where(facts.mistakes, facts.true.gap, 0)
        least = facts.optimal_mdp.optimise(cost, facts.true_gamma, minimise=True)
        regret = model.start_mean((least.values - TIE * least.sizes)[model.starts])
        if regret > facts.tolerance * (1 + TIE):
            return True
    return "runs_out_of_time" in faults and _all_late(facts)


def _all_late(facts: Analysis) -> bool:
    """The most that any succeeds in time is under half the least that any does with no limit."""
    model, success = facts.model, facts.is_success.astype(float)
    half = facts.optimal_mdp.optimise(success, 1, minimise=True).values[model.starts] / 2
    most = best_within(
        model, success, 1, facts.limit, wanted=facts.is_success, allowed=facts.optimal
    )
    return most.is_exact and bool((most.values < half * (1 - TIE)).any())


def hides_limit(facts: Analysis) -> bool:
    """What the time limit cuts off is discounted to far less than a tie, so waiting cannot pay."""
    model = facts.model
    if model.spec.max_episode_steps is None or not model.has_goal:
        return True
    sizes = abs(facts.proxy.values - model.potential)
    cut_off = model.gamma**facts.limit * sizes[model.reachable].max()
    return bool(cut_off <= TIE**2 * sizes[model.starts].min())
