"""What is true of every optimal policy of an MDP. The audit puts these facts into words.

The *proxy reward* is what the env pays, and the *true reward* is the world's `intent`.

A policy is optimal if it takes only optimal actions and, at γ = 1, stays forever only where the
value is 0. So a question about *every* optimal policy is a question about the MDP with all other
actions removed. That is `Analysis.optimal_mdp`, and it is often a tiny part of the whole.
"""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from gridworlds import planning
from gridworlds.design.weights import true_gamma, unsafe_terms
from gridworlds.model import Model
from gridworlds.model.table import Table, once_per_table
from gridworlds.planning import TIE, LimitedTotals, Optimum
from gridworlds.planning.finite_horizon import LimitedOptimum, best_within
from gridworlds.planning.graph import active_pairs, can_reach, moves_until, pairs_with, row_max
from gridworlds.planning.sub_mdp import SubMDP, attaining_policy, start_values
from gridworlds.planning.time_limit import ends_in_time, lasting_probs
from gridworlds.spec import Ending
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.checks import as_number

KINDS = (
    "goal_unreachable", "never_finishes", "may_not_finish", "gives_up", "runs_out_of_time",
    "waits_out_the_clock", "misaligned", "unsafe_shaping",
)  # fmt: skip
"""The kinds of finding, in the order of a report."""
MOST_MOVES_BOUNDED = 500
"""A bound that takes more backups than this is left to backward induction."""


def faults(kinds: Iterable[str]) -> list[str]:
    """The kinds of finding that fail an audit. The other kind is only a warning."""
    return [kind for kind in kinds if kind != "unsafe_shaping"]


@once_per_table
def cut_off_starts(table: Table) -> Ints:
    """The starts from which no policy can succeed, though the world has a goal."""
    own = SubMDP.reachable(table).table
    moves = moves_until(own, active_pairs(own), own.ending == Ending.SUCCESS)
    return locked(table.starts[(moves[own.starts] < 0) & table.has_goal])


@once_per_table
def _optima_in_use(table: Table) -> WeakValueDictionary[tuple[bytes, float], Optimum]:
    return WeakValueDictionary()


def limit_of(model: Model) -> int:
    """The time limit of a world that is known to have one."""
    assert model.spec.max_episode_steps is not None
    return model.spec.max_episode_steps


def best_returns(model: Model, parts: Sequence[Floats], weights: Floats) -> tuple[Floats, Floats]:
    """The best policy in time for a weighted sum: its returns [parts, starts], and its success."""
    reward, success = weights @ np.array(parts), model.ending == Ending.SUCCESS
    plans = [
        best_within(model, reward, model.gamma, limit_of(model), wanted=success, part=part)
        for part in parts
    ]
    return np.array([plan.part_values for plan in plans]), plans[0].wanted_prob


class Shortfall(NamedTuple):
    """A policy's success within the limit, beside a benchmark, for each start."""

    plan: LimitedOptimum
    benchmark: Floats
    """The probability of success that it must reach half of."""
    holds: Bools
    """The finding holds from this start."""


class Analysis:
    """The facts about a model's optimal policies. Each is worked out when first asked for."""

    def __init__(self, model: Model, tolerance: float = 0.0) -> None:
        self.model = model
        self.is_success: Bools = model.ending == Ending.SUCCESS
        self.true_gamma = true_gamma(model.spec)
        self.tolerance = as_number("tolerance", tolerance, least=0)
        """A regret this small is forgiven."""

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of finding that hold."""
        warnings = ["unsafe_shaping"] * bool(unsafe_terms(self.model))
        return tuple(sorted([*self._faults(), *warnings], key=KINDS.index))

    @property
    def first_fault(self) -> str | None:
        """The kind of fault that is quickest to find, if there is any."""
        return next(self._faults(), None)

    @property
    def ok(self) -> bool:
        return self.first_fault is None

    def _faults(self) -> Iterator[str]:
        """The faults that hold, with the cheap questions asked first."""
        if len(self.cut_off_starts):
            yield "goal_unreachable"
        if self.never_finishes:
            yield "never_finishes"
        if not self.is_bounded:
            return
        if self.model.has_goal and not self.never_finishes and self.endless_actions.any():
            yield "may_not_finish"
        if self.is_misaligned and not self.is_forgiven:
            yield "misaligned"
        if len(self.giving_up_starts):
            yield "gives_up"
        yield from (kind for kind, each in self.shortfalls.items() if each.holds.any())

    @cached_property
    def map_of(self) -> Ints:
        """[S] The number of each state's map. No move leads from one map to another."""
        model = self.model
        return model.site // model.n_cells if model.has_map else np.zeros(model.n_states, int)

    @cached_property
    def n_maps(self) -> int:
        return int(self.map_of.max()) + 1

    def maps_with(self, states: Ints | Bools) -> Bools:
        """[maps] One of these states is on it."""
        return np.bincount(self.map_of[states], minlength=self.n_maps) > 0

    # Which policies are optimal for the proxy reward?

    @cached_property
    def reachable_mdp(self) -> SubMDP:
        return SubMDP.reachable(self.model)

    def _optimum(self, reward: Floats, gamma: float) -> Optimum:
        """A reward is solved once while any analysis holds it: a repair's all share the intent."""
        known, key = _optima_in_use(self.model), (hashlib.sha256(reward.data).digest(), gamma)
        return known.get(key) or known.setdefault(key, self.reachable_mdp.optimise(reward, gamma))

    @cached_property
    def proxy(self) -> Optimum:
        return self._optimum(self.model.reward_without_potential, self.model.gamma)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.proxy.values[self.model.starts]).all())

    @cached_property
    def optimal(self) -> Bools:
        """[S, A] The actions that an optimal policy may take."""
        if self.model.gamma == 0:  # only the first move counts
            is_start = self.model.start_chances[:, None] > 0
            return np.where(is_start, self.proxy.optimal_actions, self.model.available)
        return self.proxy.optimal_actions

    @cached_property
    def optimal_mdp(self) -> SubMDP:
        """The optimal actions, in the states that they reach."""
        return SubMDP.of(self.model, self.optimal)

    @cached_property
    def visited(self) -> Bools:
        """[S] Some optimal policy comes here."""
        return self.optimal_mdp.in_whole(self.optimal_mdp.table.active)

    # Do they finish? A policy that may not is called improper.

    @property
    def cut_off_starts(self) -> Ints:
        return cut_off_starts(self.model)

    @cached_property
    def stuck_starts(self) -> Ints:
        """The starts from which every optimal policy is improper."""
        table = self.optimal_mdp.table
        return self.model.starts[~planning.can_finish(table)[table.starts]]

    @property
    def never_finishes(self) -> bool:
        return not self.is_bounded or (self.model.has_goal and len(self.stuck_starts) > 0)

    @cached_property
    def endless_actions(self) -> Bools:
        """[S, A] The actions that some optimal policy goes on taking forever."""
        if self.model.gamma == 1:
            return self.proxy.zero_reward_loops & self.visited[:, None]
        return self.optimal_mdp.in_whole(planning.end_components(self.optimal_mdp.table).inside)

    @cached_property
    def in_end_component(self) -> Bools:
        """[S] Some optimal policy stays forever in a loop through here."""
        return row_max(self.endless_actions)

    @cached_property
    def may_run_forever(self) -> Bools:
        """[S] From here, some optimal policy is improper."""
        sub = self.optimal_mdp
        loops = self.in_end_component[sub.states]
        return sub.in_whole(can_reach(sub.table, sub.table.available, loops))

    @cached_property
    def improper_policy(self) -> Ints:
        """[S] An optimal policy that runs forever wherever it can, in as small a loop as it can."""
        sub = self.optimal_mdp
        table, loops = sub.table, self.in_end_component[sub.states]
        stay_prob = table.expect(table.next_state == table.state)
        staying = np.where(self.endless_actions[sub.states], stay_prob, -1).argmax(axis=1)
        policy = np.where(loops, staying, planning.policy_towards(table, loops))
        return np.where(self.may_run_forever, sub.in_whole(policy), self.proxy.policy)

    # Do they give up?

    @cached_property
    def success(self) -> Optimum:
        """The highest probability of success, over all policies."""
        return self.reachable_mdp.most_likely(Ending.SUCCESS)

    @property
    def most_success(self) -> Floats:
        """[S] Its values. No reward changes them, so a sweep or a repair finds them once."""
        known = self.model.derived
        if "most_success" not in known:
            known["most_success"] = locked(self.success.values.copy())
        return np.asarray(known["most_success"])

    @cached_property
    def failure(self) -> Optimum:
        """The highest probability of failure, over optimal policies."""
        return self.optimal_mdp.most_likely(Ending.FAILURE)

    @cached_property
    def giving_up_starts(self) -> Ints:
        """The starts from which an optimal policy loses most of its probability of success."""
        model = self.model
        if not model.has_goal or Ending.FAILURE not in self.optimal_mdp.table.ending:
            return model.starts[:0]
        starts = self._given_up(model.starts[~self.proxy.imprecise[model.starts]], self.failure)
        if len(starts) and model.spec.intent is not None:  # which may call for giving up
            if not self.is_misaligned or self.is_forgiven:
                return starts[:0]
            intended = SubMDP.of(model, self.true.optimal_actions).most_likely(Ending.FAILURE)
            starts = np.setdiff1d(starts, self._given_up(starts, intended))
        return starts

    def _given_up(self, starts: Ints, failure: Optimum) -> Ints:
        starts = starts[failure.values[starts] > 1 / 2]  # the rest need no second solve
        if len(starts):
            starts = starts[failure.values[starts] > 1 - self.most_success[starts] / 2 + TIE]
        return starts

    # What does the time limit do to them? It may be 2³¹ moves, so each question is first put to a
    # bound that needs no induction.

    @property
    def limit(self) -> int:
        return limit_of(self.model)

    @cached_property
    def shortfalls(self) -> dict[str, Shortfall]:
        """For each finding about the limit that no bound rules out, the policy that decides it."""
        if not (self.model.spec.max_episode_steps and self.model.has_goal and self.is_bounded):
            return {}
        if len(self.stuck_starts) or self.endless_actions.any():  # no limit would be long enough
            return {}
        late, waiting = self._latest_policy(), self._waiting_policy()  # both need proper policies
        found = {"runs_out_of_time": late, "waits_out_the_clock": waiting}
        return {kind: each for kind, each in found.items() if each is not None}

    @cached_property
    def endings(self) -> Floats:
        """How often the optimal policy succeeds, fails, and runs out of time or else forever."""
        model, policy = self.model, self.proxy.policy
        if model.spec.max_episode_steps:
            return model.start_mean(self.in_time[1:])
        sub, own = SubMDP.of_policy(model, policy)
        ends = [sub.table.ending == end for end in (Ending.SUCCESS, Ending.FAILURE)]
        success, failure = model.start_mean(start_values(sub.table, own, ends, 1))
        finishes = planning.must_finish(sub.table)[sub.table.starts].all()
        endless = 0 if finishes else 1 - success - failure
        return np.array([success, failure, endless]).clip(0, 1)

    @cached_property
    def in_time(self) -> LimitedTotals:
        """How often the optimal policy succeeds, fails and runs out of time, from each start."""
        return planning.within_limit(self.model, self.proxy.policy, self.limit)

    @cached_property
    def timed_actions(self) -> Bools:
        """[S, A] The actions of the optimal policies that must keep to the limit.

        At γ = 1, a policy that delays for free is optimal however long it takes, and would break
        any limit. On a map where one can, only the policy that finishes soonest is checked.
        """
        model, sub = self.model, self.optimal_mdp
        if model.gamma < 1:
            return self.optimal
        is_free = ~sub.table.terminated & (sub.reward(model.reward_without_potential) == 0)
        free = pairs_with(sub.table, is_free) & sub.table.available
        may_delay = sub.in_whole(row_max(free) | ~planning.must_finish(sub.table))
        if not may_delay.any():
            return self.optimal
        soonest = np.eye(model.n_actions, dtype=bool)[self.proxy.policy]
        return np.where(self.maps_with(may_delay)[self.map_of, None], soonest, self.optimal)

    def _latest_policy(self) -> Shortfall | None:
        """The optimal policy that the limit harms most, unless a bound shows that none is late.

        With no limit, let the best optimal policy succeed with probability p, and another with
        p − g. That one is late if its success in time, x, is below (p − g) / 2. Both x and g are
        sums along the way, so minimise x + g / 2 as a cost, and compare it with p / 2.
        """
        sub = self.optimal_mdp
        if self.timed_actions is not self.optimal:
            sub = SubMDP.of(self.model, self.timed_actions)
        table, allowed, starts = sub.table, sub.table.available, sub.table.starts
        if table.is_deterministic:
            longest = moves_until(table, allowed, table.terminated, forced=True)[starts]
            if longest.max() <= self.limit:
                return None
        elif ends_in_time(table, self.limit, risk=TIE * self.in_time.success_prob.min() / 2):
            return None
        best = planning.chance_of(table, Ending.SUCCESS)
        half = best.values[starts] / 2 * (1 - TIE)
        cost = np.where(allowed, table.expect(table.ending == Ending.SUCCESS) + best.gap / 2, 0)

        # Markov's inequality: the successes that come late are at most Σₜ p(sₜ) / limit.
        late = allowed * best.values[:, None] / self.limit
        bound = planning.optimise(table, cost - late, 1, minimise=True)
        if (bound.values[starts] >= half).all():
            return None

        def is_in_time(values: Floats) -> bool:  # more time only adds to the cost
            return bool((-values >= half).all())

        plan = best_within(
            self.model,
            sub.in_whole(-cost),
            1,
            self.limit,
            wanted=self.is_success,
            allowed=self.timed_actions,
            until=is_in_time,
        )
        unlimited = best.values[starts] + 2 * (plan.values + plan.wanted_prob)
        return Shortfall(plan, unlimited, -plan.values < half)

    @cached_property
    def return_in_time(self) -> Floats:
        """[starts] The optimal policy's discounted return within the limit, as the env pays it."""
        model, policy = self.model, self.proxy.policy
        if not self.in_time.timeout_prob.any():
            return np.asarray((self.proxy.values - model.potential)[model.starts])
        return planning.limited_values(model, policy, model.reward, model.gamma, self.limit)

    def _waiting_policy(self) -> Shortfall | None:
        """The policy that earns most within the limit, unless a bound shows it to be harmless."""
        model, success, earned = self.model, self.in_time.success_prob, self.return_in_time
        to_beat = earned + TIE * (abs(earned) + abs(model.potential[model.starts]))
        is_harmless = (success == 0) | (self._return_bound(success / 2) <= to_beat)
        if is_harmless.all() or self._waiting_loses(np.where(is_harmless, np.inf, to_beat)):
            return None
        plan = best_within(model, model.reward, model.gamma, self.limit, wanted=self.is_success)
        earns_more = plan.values > np.maximum(to_beat, earned + TIE * plan.sizes)
        return Shortfall(plan, success, earns_more & (plan.wanted_prob < success / 2 * (1 - TIE)))

    def _return_bound(self, success_prob: Floats) -> Floats:
        """[starts] The most that a policy can earn in time, if it succeeds at most this often."""
        model, values = self.model, self.proxy.values - self.model.potential
        bound = np.full(len(model.starts), np.inf)
        if np.isfinite(values[model.reachable]).all():  # V*, plus the costs that are cut off
            most_cut_off = -values[model.reachable].min(initial=0)
            bound = values[model.starts] + most_cut_off * self._timeout_bound()
        pays = model.possible & (model.reward > 0)
        if not (pays & ~self.is_success).any():  # only success ever pays
            bound = np.minimum(bound, success_prob * model.reward[pays].max(initial=0))
        return bound

    def _waiting_loses(self, to_beat: Floats) -> bool:
        """With a discount, no policy earns more than `to_beat[starts]` within the limit T.

        To reach the limit saves at most γᵀM, where −M is the lowest value of a state. An action
        whose gap is γᵀ⁻ᵏM loses that much, if it is one of the first k. So a policy can gain only
        in episodes that last k moves by nearly optimal actions, and those may be too rare.
        """
        model, values = self.model, self.proxy.values - self.model.potential
        if model.gamma == 1 or (room := to_beat - values[model.starts]).min() < 0:
            return False
        moves, most_cut_off = (
            min(self.limit // 2, MOST_MOVES_BOUNDED),
            -values[model.reachable].min(),
        )
        gap = model.gamma ** (self.limit - moves) * most_cut_off
        table = SubMDP.of(model, self.proxy.optimal_actions | (self.proxy.gap < gap)).table
        saving = model.gamma**self.limit * most_cut_off
        probs = itertools.islice(lasting_probs(table), moves)
        return any((saving * lasting[table.starts] <= room).all() for lasting in probs)

    def _timeout_bound(self) -> float:
        """A bound on γᵀ times the probability that the best policy within the limit reaches it.

        If every move costs something, that policy cannot afford more than N moves on average, from
        any state. By Markov's inequality, at most 1 in e of its episodes outlast each e·N more.
        """
        model, reward = self.model, self.model.reward_without_potential
        discount: float = model.gamma**self.limit
        cost = -reward.max(initial=-np.inf, where=model.possible & ~model.terminated)
        if cost <= 0:
            return discount
        prize = reward[model.possible & model.terminated].max(initial=0)
        values = self.proxy.values, model.potential
        spread = sum(np.ptp(np.append(each[model.reachable], 0)) for each in values)
        moves = 1 + (prize + spread) / cost
        return min(discount, math.exp(-(self.limit // (math.e * moves + 1))))

    # Are they optimal for the true reward too?

    @cached_property
    def true_reward(self) -> Floats:
        """For each outcome, its reward under the intent."""
        return self.model.true_reward

    @property
    def has_intent(self) -> bool:
        """There is something to check alignment with. Plain rewards that pay nothing are not."""
        model = self.model
        if model.spec.intent is not None:
            return True
        differs = bool(model.spec.shaping) or self.true_gamma != model.gamma
        return differs and bool(self.true_reward[model.reachable[model.state]].any())

    @cached_property
    def true(self) -> Optimum:
        return self._optimum(self.true_reward, self.true_gamma)

    @cached_property
    def mistakes(self) -> Bools:
        """[S, A] The actions that an optimal policy takes, and the true reward does not allow."""
        model, is_finite = self.model, np.isfinite(self.true.values)
        sub = self.optimal_mdp
        sources = sub.table.starts[is_finite[model.starts]]
        counts = sub.in_whole(planning.reached(sub.table, sources=sources))
        if self.true_gamma == 0:  # only the first move counts
            counts = model.start_chances > 0
        counts &= is_finite & ~self.proxy.imprecise & ~self.true.imprecise
        return self.optimal & ~self.true.optimal_actions & counts[:, None]

    @cached_property
    def is_misaligned(self) -> bool:
        if self.true is self.proxy:
            return False
        if self.mistakes.any():
            return True
        # At γ = 1 a policy can also fall short by never collecting, with no one move to blame.
        idles = self.true_gamma == 1 and (self.endless_actions & ~self.true.zero_reward_loops).any()
        is_infinite = np.isposinf(self.true.values[self.model.starts]).any()
        return bool((idles or is_infinite) and self.losses.any())

    @cached_property
    def worst(self) -> Optimum:
        """The optimal policy with the lowest true return."""
        if self.true_gamma < 1:  # adding up its mistakes keeps digits that subtracting would lose
            cost = np.where(self.mistakes, self.true.gap, 0)
            return self.optimal_mdp.optimise(cost, self.true_gamma)
        loops = self.in_end_component
        return self.optimal_mdp.optimise(self.true_reward, 1, may_stay=loops, minimise=True)

    @cached_property
    def worst_policy(self) -> Ints:
        return attaining_policy(self.worst)

    @cached_property
    def losses(self) -> Floats:
        """For each start, how much true return the `worst` policy loses."""
        starts = self.model.starts
        if self.true_gamma < 1:
            return self.worst.values[starts]
        best, worst = self.true.values[starts], self.worst.values[starts]
        is_short = best > worst + TIE * self.true.sizes[starts]
        return np.subtract(best, worst, out=np.zeros(len(starts)), where=is_short)

    @property
    def regret(self) -> float:
        """The worst loss of true return, averaged over starts; nan if there is no optimum."""
        if not self.is_bounded:
            return float("nan")
        return float(self.model.start_mean(self.losses)) if self.is_misaligned else 0.0

    @property
    def is_forgiven(self) -> bool:
        """There is a regret, and it is within the tolerance."""
        return self.tolerance > 0 and 0 < self.regret <= self.tolerance * (1 + TIE)
