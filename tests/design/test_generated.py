"""The audit, sweeps and repairs on generated worlds, γ = 1 included, against brute force."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gridworlds as gw
from gridworlds.design import NoRepairError, adjust, adjustable
from gridworlds.design.breakpoints import inside
from gridworlds.design.weights import with_true_reward
from gridworlds.spec import mean_of
from gridworlds.testing import worlds
from tests.design.oracle import Oracle, replay, small_worlds


def faults(report):
    return {finding.kind for finding in report.findings if finding.is_fault}


def without_limit(spec):
    return spec.replace(max_episode_steps=None)


def with_mean_rewards(spec):
    return spec.replace(rewards={key: mean_of(reward) for key, reward in spec.rewards.items()})


@pytest.mark.parametrize("gammas", [(0.5, 0.9, 0.99), (1.0,)])
@settings(max_examples=60)
@given(data=st.data())
def test_findings_agree_with_brute_force(gammas, data):
    spec = data.draw(small_worlds(gammas=gammas)).replace(
        max_episode_steps=None, intent_gamma=data.draw(st.sampled_from([None, None, 0.8]))
    )
    assume(spec.gamma < 1 or spec.intent_gamma is None)  # or else dawdling is a mistake
    expected, regret = Oracle(spec).audit()
    report = gw.audit(spec)
    if spec.gamma == 1 and report.regret == math.inf:
        # A policy with a memory can dawdle for as long as it likes, and brute force has none.
        assert faults(report) == expected | {"misaligned"}
    else:
        assert faults(report) == expected
        assert report.regret == pytest.approx(regret, abs=1e-7, nan_ok=True)
    assert report.ok == (not expected and report.regret == 0)


@settings(max_examples=50)
@given(worlds().map(with_mean_rewards).map(without_limit))
def test_every_witness_replays_and_earns_what_it_claims(spec):
    report = gw.audit(spec)
    printed = " ".join(str(report).split())
    for finding in report.findings:
        witness = finding.witness
        if finding.kind == "goal_unreachable":
            assert f"from ({witness.cells[0][0]},{witness.cells[0][1]})" in printed
        if finding.kind == "may_not_finish":
            claimed = float(re.search(r"both are worth (\S+)\. ", printed)[1])
            best = gw.solve(spec).values[witness.start]
            assert claimed == pytest.approx(best, rel=0.01, abs=1e-9)
        earned, terminated = replay(spec, witness, laps=2)
        moves, lap = len(witness.actions), len(witness.lap)
        assert earned[:moves] == pytest.approx(witness.rewards)
        assert sum(earned[moves:]) == pytest.approx(witness.lap_reward, abs=1e-9)
        assert terminated == (not lap)
        if spec.gamma < 1:
            forever = np.array(earned + earned[moves:] * 4000)
            total = forever @ spec.gamma ** np.arange(len(forever))
            assert witness.discounted_return == pytest.approx(total, abs=1e-6)
        if finding.kind in ("never_finishes", "may_not_finish"):
            assert lap
        if finding.kind == "gives_up":
            assert witness.ending == gw.Ending.FAILURE
        if finding.is_fault and math.isfinite(report.regret):
            assert witness.start in gw.compile(spec).starts
            assert witness.value == pytest.approx(gw.solve(spec).values[witness.start], abs=1e-7)
            if witness.probability == 1 and (spec.gamma < 1 or not lap):
                assert witness.discounted_return == pytest.approx(witness.value, abs=1e-7)


@settings(max_examples=30)
@given(worlds(shaping=False).map(without_limit), st.integers(0, 1000), st.sampled_from([1, 0.5, 3]))
def test_a_potential_changes_no_optimal_action_and_is_recovered(spec, seed, scale):
    model = gw.compile(spec)
    phi = np.random.default_rng(seed).integers(-5, 6, model.n_states).astype(float)
    shaped = spec.replace(shaping=[{"kind": "potential", "of": phi}])
    scaled = adjust(shaped, {key: scale * mean_of(reward) for key, reward in spec.rewards.items()})
    same = gw.compare_rewards(spec, scaled)
    assert same.equivalent
    found, seen = np.nan_to_num(same.potential), model.reachable[model.state]
    seen &= model.available.ravel()[model.pair]
    bonus = spec.gamma * found[model.next_state] * ~model.terminated - found[model.state]
    assert (same.scale * model.reward + bonus)[seen] == pytest.approx(
        gw.compile(scaled).reward[seen], abs=1e-7
    )

    assert faults(gw.audit(shaped)) == faults(gw.audit(spec))
    assume(not math.isnan(gw.audit(spec).regret))
    plain, best, here = gw.solve(spec), gw.solve(shaped), model.reachable
    assert (best.optimal_actions == plain.optimal_actions).all()
    assert best.q[here] == pytest.approx((plain.q - phi[:, None])[here], nan_ok=True)


@settings(max_examples=30)
@given(worlds(), st.data())
def test_rewards_are_equivalent_just_when_least_squares_fits_a_potential(spec, data):
    name = data.draw(st.sampled_from(list(adjustable(spec))))
    other = adjust(spec, {name: data.draw(st.sampled_from([-3, 0, 0.5, 7]))})
    model = gw.compile(spec)
    seen = model.reachable[model.state] & model.available.ravel()[model.pair]
    assume(seen.sum() < 3000)  # or the dense fit takes minutes
    before, after = (
        each[seen, None] == np.flatnonzero(model.reachable)
        for each in (model.state, model.next_state)
    )
    shaping = spec.gamma * (after & ~model.terminated[seen, None]) - before
    rewards = np.column_stack([model.reward, gw.compile(other).reward])[seen]
    first, second = (rewards - shaping @ np.linalg.lstsq(shaping, rewards)[0]).T
    if abs(first).max() < 1e-9 or abs(second).max() < 1e-9:
        expected = np.allclose(first, second, atol=1e-9)
    else:
        expected = np.allclose(
            first / np.linalg.norm(first), second / np.linalg.norm(second), atol=1e-7
        )
    comparison = gw.compare_rewards(spec, other)
    assert comparison.equivalent == expected
    assert bool(comparison.witnesses) != expected
    for witness in comparison.witnesses:
        replay(spec, witness)


@settings(max_examples=30)
@given(small_worlds(), st.data())
def test_sweeps_agree_with_brute_force_at_both_ends_of_every_range(spec, data):
    name = data.draw(st.sampled_from([*adjustable(spec), "gamma"]))
    ends = (0.05, 0.999) if name == "gamma" else data.draw(st.sampled_from([(-3, 2), (None, None)]))
    result = gw.sweep(spec, name, *ends)
    edges = [result.ranges[0].low, *result.breakpoints, result.ranges[-1].high]
    for policy, span in zip(result.policies, itertools.pairwise(edges), strict=True):
        world = adjust(spec, {name: inside(*span)})
        if not math.isnan(gw.audit(world).regret):
            oracle = Oracle(world)
            assert oracle.optimal_actions()[range(len(oracle.states)), policy[oracle.states]].all()
    assert [each.high for each in result.ranges[:-1]] == [each.low for each in result.ranges[1:]]
    for before, after in itertools.pairwise(result.intervals):
        assert (before.optimal_actions != after.optimal_actions).any()
    for each in result.ranges:
        middle = inside(each.low, each.high)
        low, high = max(each.low, middle - 50), min(each.high, middle + 50)
        for value in low + (middle - low) / 100, high + (middle - high) / 100:
            world = adjust(spec, {name: value})
            report = gw.audit(world)
            assert faults(report) == set(each.kinds) - {"unsafe_shaping"}
            if not math.isnan(report.regret):
                oracle = Oracle(world)
                assert (oracle.optimal_actions() == each.optimal_actions[oracle.states]).all()


@settings(max_examples=50)
@given(worlds(max_height=3), st.data())
def test_every_repair_passes_the_audit_and_changes_only_what_it_may(spec, data):
    names = st.lists(st.sampled_from(list(adjustable(spec))), min_size=1, max_size=2)
    change = data.draw(st.none() | names)
    try:
        repaired = gw.repair(spec, change=change)
    except NoRepairError:
        assert not gw.audit(spec).ok
        # Paying just what the intent does would be a repair, wherever the same keys can say it.
        true = with_true_reward(spec)
        weights = adjustable(true)
        if change is None and spec.intent and weights.keys() <= adjustable(spec).keys():
            assert not gw.audit(true).ok or not any(weights.values())
        return
    assert gw.audit(repaired).ok
    assert (repaired.map, repaired.legend, repaired.gamma) == (spec.map, spec.legend, spec.gamma)
    assert spec.intent is None or repaired.intent == spec.intent
    if change is not None:
        assert all(
            repaired.rewards[key] == spec.rewards[key] for key in spec.rewards.keys() - change
        )
        assert repaired.rewards.keys() <= {*spec.rewards, *change}


@settings(max_examples=30)
@given(worlds(max_height=3, gammas=(0.9, 0.99)))
def test_a_world_that_passes_is_repaired_after_its_step_reward_is_spoilt(spec):
    sound = spec.replace(shaping=(), intent=None, rewards=dict.fromkeys(spec.rewards))
    sound = sound.replace(rewards={"step": -1, "goal": 5, "pit": -200, "cliff": -20, "bump": -200})
    spoilt = sound.replace(rewards={"step": 3}, intent=sound.rewards)
    assume(gw.audit(sound).ok and not gw.audit(spoilt).ok)
    repaired = gw.repair(spoilt, change=["step"])
    assert gw.audit(repaired).ok
    assert -1.5 < repaired.rewards["step"] < 3


@settings(max_examples=30)
@given(worlds(gammas=(0.5, 0.9)))
def test_the_parts_of_a_return_add_up(spec):
    model = gw.compile(spec)
    policy = model.available / model.available.sum(axis=1, keepdims=True)
    parts = gw.explain(spec, policy)
    total = sum(parts.events.values()) + sum(parts.shaping.values())
    assert total == pytest.approx(gw.evaluate(spec, policy).start_value, abs=1e-9)


@settings(max_examples=30)
@given(small_worlds(), st.data())
def test_a_policy_is_marked_right_just_when_it_attains_the_optimum(spec, data):
    oracle = Oracle(spec)
    values = oracle.values(oracle.model.reward_without_potential)[:, oracle.starts]
    assume(np.isfinite(values.max(axis=0)).all())
    chosen = data.draw(st.integers(0, len(values) - 1))
    policy = oracle.model.available.argmax(axis=1)
    policy[oracle.states] = oracle.policies[chosen]
    mark = gw.grade_policy(spec, policy)
    assert mark.ok == (values[chosen] > values.max(axis=0) - 1e-9).all()
    if not mark.ok:
        replay(spec, mark.witness)
