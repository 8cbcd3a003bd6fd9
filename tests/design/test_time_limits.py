"""The audit's verdicts and figures are true of the env, with its time limit."""

import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import gridworlds as gw
from gridworlds.envs.vector import GridVectorEnv
from gridworlds.planning import finite_horizon
from gridworlds.testing import assert_audit_passes, worlds

LATE, WAITS = "runs_out_of_time", "waits_out_the_clock"
DETOUR = gw.GridSpec(
    map="c.......S.G",
    legend={"c": "coin"},
    rewards={"coin": 30, "step": -1, "goal": 5},
    max_episode_steps=12,
)
CHEAP_BUMP = gw.GridSpec(map="S........G", rewards={"step": -1, "bump": -0.001}, gamma=1)


def play(env, witness):
    """The return of the witness's actions, and whether the last move terminated and truncated."""
    env.reset(options={"start": witness.start})
    steps = [env.step(action) for action in witness.actions]
    return sum(step[1] for step in steps), *steps[-1][2:4]


@pytest.mark.parametrize(
    ("spec", "kind", "earned"),
    [
        (gw.load("Cliff-v0").replace(max_episode_steps=10), LATE, -10),
        (DETOUR, LATE, 19),
        (CHEAP_BUMP, WAITS, -1),
    ],
)
def test_a_witness_replays_up_to_the_truncation(spec, kind, earned):
    report = gw.audit(spec)
    assert report.kinds == (kind,)
    assert play(gw.make(spec), report.findings[0].witness) == (pytest.approx(earned), False, True)
    assert json.loads(json.dumps(report.to_dict()))["timeout_prob"] == (kind == LATE)
    assert report.plot().get_suptitle().startswith(kind)
    assert not gw.grade_reward(spec)
    with pytest.raises(AssertionError, match=kind):
        assert_audit_passes(spec)
    assert gw.audit(spec.replace(max_episode_steps=None)).ok


def test_waiting_is_compared_with_the_optimal_policy_and_its_advice_works():
    finding = gw.audit(CHEAP_BUMP).findings[0]
    assert "earns -1 and never succeeds, while the optimal policy earns -9" in finding.message
    assert "`bump`" in finding.advice
    assert gw.audit(CHEAP_BUMP.replace(rewards={"bump": -0.009})).ok  # a tie is not enough
    assert not gw.audit(CHEAP_BUMP.replace(rewards={"bump": -0.00899})).ok


def test_a_goal_on_the_last_move_is_in_time():
    assert gw.audit(gw.load("Cliff-v0").replace(max_episode_steps=13)).success_prob == 1


def test_a_late_policy_that_only_ties_is_found():
    spec = DETOUR.replace(map="c.SG", rewards={"coin": 3}, gamma=1, max_episode_steps=4)
    report = gw.audit(spec)
    assert (report.kinds, report.success_prob) == ((LATE,), 1)


def test_the_lake_reports_its_rates_within_100_moves():
    report = gw.audit("FrozenLake4x4-v0")
    assert report.success_prob == pytest.approx(0.740165, abs=1e-6)
    assert "succeeds in 74% of episodes, fails in 15.9% and runs out of time in 10%" in (
        report.endings
    )
    endless = gw.audit(gw.make("FrozenLake4x4-v0", max_episode_steps=-1))
    assert (endless.success_prob, endless.timeout_prob) == (pytest.approx(14 / 17), 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda limit: gw.make("Cliff-v0", max_episode_steps=limit),
        lambda limit: gym.make("gridworlds/Cliff-v0", max_episode_steps=limit),
        lambda limit: gym.make_vec("gridworlds/Cliff-v0", 2, max_episode_steps=limit),
    ],
)
def test_an_envs_own_limit_counts(make):
    assert "max_episode_steps is 10" in gw.check(make(10))[0]
    assert gw.audit(make(10)).kinds == (LATE,)
    assert gw.load(make(-1)).max_episode_steps is None
    assert gw.audit(make(2**31)).ok


@pytest.mark.parametrize(("bump", "kinds"), [(-1e-9, (WAITS,)), (-1e-8, ()), (-1e-3, ())])
def test_a_limit_too_long_to_plan_for_is_still_checked(bump, kinds, monkeypatch):
    monkeypatch.setattr(finite_horizon, "MOST_MOVES", 1000)
    report = gw.audit(CHEAP_BUMP.replace(rewards={"bump": bump}, max_episode_steps=2**31 - 1))
    assert report.kinds == kinds
    assert ("too far off" in str(report)) == (bump != -1e-3)


def test_a_large_lake_needs_no_induction(monkeypatch):
    monkeypatch.delattr(finite_horizon.BackwardInduction, "advance")
    assert not {LATE, WAITS} & set(gw.audit(gw.lake(30).replace(max_episode_steps=100_000)).kinds)


class Induction:
    """Backward induction on the whole table, with no bound and no tolerance."""

    def __init__(self, spec):
        self.model = model = gw.compile(spec)
        self.limit, self.starts = spec.max_episode_steps, model.starts
        entries = model.prob * ~model.terminated, (model.pair, model.next_state)
        self.onward = sparse.csr_array(entries, (model.available.size, model.n_states))
        self.success, self.failure, self.reward = (
            model.expect(each) * model.active[:, None]
            for each in (
                model.ending == gw.Ending.SUCCESS,
                model.ending == gw.Ending.FAILURE,
                model.reward,
            )
        )

    def later(self, values):
        return (self.onward @ values).reshape(self.model.available.shape)

    def most(self, reward, allowed, moves, gamma=1, final=0):
        values = np.zeros(self.model.n_states) + final
        for _ in range(moves):
            q = np.where(allowed, reward + gamma * self.later(values), -np.inf)
            values, before = np.where(self.model.reachable, q.max(axis=1), 0), values
            if np.array_equal(values, before):
                break
        return values

    def is_late(self, allowed):
        ever = self.most(self.success, allowed, 3000)
        margin = self.most(-self.success / 2, allowed, self.limit, final=ever / 2)
        return (margin[self.starts] > 1e-9).any()

    def best_within_limit(self):
        """The best return, and the least and most that a policy that earns it succeeds."""
        values, least, most = np.zeros((3, self.model.n_states))
        for _ in range(self.limit):
            q = self.reward + self.model.gamma * self.later(values)
            q[~self.model.available] = -np.inf
            values = q.max(axis=1)
            ties = q > values[:, None] - 1e-10
            least = np.where(ties, self.success + self.later(least), 1).min(axis=1)
            most = np.where(ties, self.success + self.later(most), 0).max(axis=1)
        return values[self.starts], least[self.starts], most[self.starts]


@st.composite
def hurried_worlds(draw):
    spec = draw(worlds(max_height=3, max_width=6, gammas=(0.9, 0.99, 1.0)))
    if draw(st.integers(0, 3)):  # most random rewards never finish, so the limit is not checked
        rewards = {
            "step": -1,
            "bump": draw(st.sampled_from([-0.3, -0.6, -2])),
            "goal": draw(st.sampled_from([0, 3, 20])),
            "pit": draw(st.sampled_from([-2, -30])),
        }
        spec = spec.replace(rewards=dict.fromkeys(spec.rewards) | rewards)
    return spec.replace(max_episode_steps=draw(st.integers(1, 8)))


def rollouts(spec, policy, n=1000):
    """The shares of first episodes that succeed, fail and run out of time."""
    envs = GridVectorEnv(spec, num_envs=n)
    states, _ = envs.reset(seed=0)
    going, ends = np.ones(n, bool), np.zeros(3)
    while going.any():
        states, _, terminated, truncated, _ = envs.step(policy[states])
        won = terminated & (envs.last_endings == gw.Ending.SUCCESS)
        ends += [(going & each).sum() for each in (won, terminated & ~won, truncated & ~terminated)]
        going &= ~(terminated | truncated)
    return ends / n


def test_on_random_worlds_verdicts_and_rates_agree_with_induction_and_rollouts():
    seen = set()

    @settings(max_examples=150)
    @given(hurried_worlds())
    @example(CHEAP_BUMP.replace(max_episode_steps=12))
    @example(gw.GridSpec(map="S...G", max_episode_steps=3))
    def agree(spec):
        report, plain = gw.audit(spec), Induction(spec)
        found = {LATE, WAITS} & set(report.kinds)
        if np.isnan(report.regret):
            assert not found
            return
        best, limit = gw.solve(spec), plain.limit
        own = np.eye(plain.model.n_actions, dtype=bool)[best.policy]
        success, failure = (
            plain.most(each, own, limit)[plain.starts] for each in (plain.success, plain.failure)
        )
        rates = [report.success_prob, report.failure_prob, report.timeout_prob]
        ends = [success, failure, 1 - success - failure]
        expected = np.average(ends, axis=1, weights=gw.compile(spec).start_weights)
        assert rates == pytest.approx(expected, abs=1e-9)
        assert rates == pytest.approx(rollouts(spec, best.policy), abs=0.07)
        if {"never_finishes", "may_not_finish"} & set(report.kinds) or not plain.model.has_goal:
            assert not found
            return

        some_is_late = plain.is_late(best.optimal_actions)
        if spec.gamma < 1:
            assert (LATE in found) == some_is_late
        else:  # a free delay is not held against the world
            assert plain.is_late(own) <= (LATE in found) <= some_is_late
        values, least, most = plain.best_within_limit()
        pays = values > plain.most(plain.reward, own, limit, spec.gamma)[plain.starts] + 1e-8
        surely, perhaps = ((pays & (each < success / 2 - 1e-9)).any() for each in (most, least))
        assert surely <= (WAITS in found) <= perhaps

        for finding in report.findings:
            if finding.kind in found:
                witness = finding.witness
                assert witness.ending != gw.Ending.SUCCESS
                assert witness.ending or len(witness.actions) == limit
        seen.update(found or ["neither"])

    agree()
    assert seen == {LATE, WAITS, "neither"}
