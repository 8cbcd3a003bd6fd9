"""Sweeps with too many breakpoints to list: their verdicts, their proofs, and what they admit."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridworlds as gw
from gridworlds.design import adjust, adjustable
from gridworlds.design.analysis import Analysis
from gridworlds.design.parameter import with_value
from gridworlds.design.proofs import may_be_optimal
from tests.design.oracle import Oracle, small_worlds

SLIP = [{"kind": "slip", "sideways": 0.5}]
NORVIG = gw.load("RussellNorvig-v0").replace(max_episode_steps=None)


def passes(sweep, value):
    return any(low < value < high for low, high in sweep.passing)


def assert_agrees(sweep, values, margin=1e-7):
    """With the audit, at these values and on both sides of each edge."""
    beside = [it.value + step * abs(it.value) for it in sweep.edges for step in (-margin, margin)]
    for value in *values, *filter(None, beside):
        model = gw.compile(with_value(sweep.spec, sweep.name, value))
        assert passes(sweep, value) == Analysis(model, sweep.tolerance).ok, value


def test_a_narrow_failing_range_among_hundreds_of_breakpoints_is_found_and_all_is_proved():
    spec = gw.lake(30, seed=0).replace(max_episode_steps=None)
    found = gw.sweep(spec, "step", 1e-6, 1e-4, max_breakpoints=2)
    (_, begin), (end, _) = found.passing
    assert 1.7e-5 < begin < end < 1.8e-5
    assert (found.unproved, found.resolution, found.accuracy) == ([], 0, "")
    assert_agrees(found, np.geomspace(1.1e-6, 0.9e-4, 9).tolist(), margin=1e-4)


@settings(max_examples=12)
@given(small_worlds(), st.data())
def test_what_is_called_proved_agrees_with_brute_force(spec, data):
    spec = spec.replace(max_episode_steps=None)
    name = data.draw(st.sampled_from(list(adjustable(spec))))
    found = gw.sweep(spec, name, max_breakpoints=0)
    for interval in gw.sweep(spec, name).intervals:
        if not any(low < interval.value < high for low, high in found.unproved):
            world = adjust(spec, {name: interval.value})
            is_fine = not Oracle(world).audit()[0] and gw.audit(world).regret == 0
            assert passes(found, interval.value) == is_fine


def test_no_action_that_is_optimal_in_between_is_ruled_out():
    found = gw.sweep(NORVIG, "step", -2, 0)
    intervals, n_ruled_out = found.intervals, 0
    for first in range(len(intervals)):
        for last in range(first + 2, len(intervals)):
            actions = may_be_optimal(found._cover, intervals[first], intervals[last])
            assert all((it.optimal_actions <= actions).all() for it in intervals[first : last + 1])
            n_ruled_out += np.count_nonzero(found._cover.usable & ~actions)
    assert n_ruled_out > 300


@pytest.mark.parametrize(
    ("spec", "name", "options"),
    [
        (NORVIG, "step", {}),
        (NORVIG, "pit", {"intent": dict(NORVIG.rewards)}),
        (NORVIG, "pit", {"intent": dict(NORVIG.rewards), "tolerance": 0.02}),
        (NORVIG.replace(gamma=0.9, max_episode_steps=5), "pit", {}),
        (gw.load("CliffProgress-v0").replace(max_episode_steps=None), "progress", {}),
    ],
)
def test_a_search_finds_the_edges_that_a_complete_list_does(spec, name, options):
    whole, found = (gw.sweep(spec, name, max_breakpoints=n, **options) for n in (None, 0))
    assert (whole.is_complete, found.is_complete) == (True, False)
    assert np.array(found.passing) == pytest.approx(np.array(whole.passing), rel=1e-12)
    assert bool(found.unproved) == bool(spec.max_episode_steps and found.passing)


def test_rounding_is_not_taken_for_a_regret():
    # Both ends are misaligned, and the least regret between them comes out as 1e-15.
    rewards = {"step": -0.1, "goal": 10, "bump": -0.2, "pit": -10}
    spec = gw.GridSpec(
        map=[".GHH", "HS.."],
        dynamics=SLIP,
        rewards=rewards,
        intent=rewards | {"step": -2},
        gamma=0.9,
    )
    whole, found = (gw.sweep(spec, "pit", max_breakpoints=n) for n in (None, 0))
    assert found.passing == [pytest.approx(whole.passing[0])]


def test_the_list_stops_at_the_cap_and_says_so():
    whole, found = (gw.sweep(NORVIG, "step", -2, 0, max_breakpoints=n) for n in (8, 3))
    assert (len(found.breakpoints), len(found.policies)) == (3, 4)
    for value, policy in zip(found.breakpoints, found.policies[1:], strict=True):
        n = whole.breakpoints.index(pytest.approx(value))
        assert any(np.array_equal(policy, each) for each in whole.policies[n : n + 2])
    assert [each.verdict for each in found.ranges] == ["gives_up", "passes"]
    assert [each.report.ok for each in found.ranges] == [False, True]
    text = " ".join(str(found).split())
    assert text.index("passes strictly between -1.56426 and 0.") < text.index("stopped at 3.")
    assert "stopped" not in str(whole)


def test_an_edge_inside_one_policy_is_found_and_the_clock_is_not_called_proved():
    # A thousand bumps against nine steps.
    corridor = gw.GridSpec(map="S........G", rewards={"step": -1}, gamma=1)
    found = gw.sweep(corridor, "bump", max_breakpoints=0)
    assert found.passing == [(-math.inf, pytest.approx(-9 / 1000, rel=1e-7))]
    assert found.unproved[0][0] == -math.inf
    assert "as far as was checked" in found.summary
    assert "wait out the clock is not proved" in found.accuracy


def test_an_intent_that_moves_is_not_called_proved():
    found = gw.sweep(NORVIG, "step", -2, -0.1, intent_gamma=0.9, max_breakpoints=0, effort=0.05)
    assert "The verdict is not proved" in found.accuracy
    assert found.unproved[0][0] < found.passing[0][0] < found.unproved[0][1] == -0.1


@pytest.mark.parametrize("name", ["gamma", "slip"])
def test_gamma_and_noise_are_sampled_and_an_edge_says_how_exact_it_is(name):
    spec = gw.GridSpec(map=["H.H", "S..", "H.G"], dynamics=SLIP, rewards={"step": -1, "pit": -2.5})
    spec = spec.replace(max_episode_steps=None)
    found, rough = (gw.sweep(spec, name, 0.3, max_breakpoints=0, effort=it) for it in (0.2, 0.06))
    assert found.unproved == [(0.3, 1)]
    assert found.edges
    assert all(edge.is_exact for edge in found.edges)
    assert_agrees(found, np.linspace(0.31, 0.99, 7).tolist())
    assert found.resolution < rough.resolution
    assert not rough.edges[0].is_exact
    assert "An edge may be off by" in rough.accuracy


def test_the_command_answers_with_json_and_a_picture(run, tmp_path):
    command = "sweep RussellNorvig-v0 step --max-breakpoints 2 --effort 0.5 --json --plot s.png"
    found = json.loads(run(command).out)
    assert (found["is_complete"], len(found["breakpoints"])) == (False, 2)
    assert found["passing"] == [[pytest.approx(-1.564259), 0]]
    assert (tmp_path / "s.png").exists()
    assert "effort" in run("sweep Cliff-v0 step --effort 0", status=2).err
