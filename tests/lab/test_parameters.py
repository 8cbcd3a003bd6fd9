import math

import pytest

import gridworlds as gw
from gridworlds.catalogue import SMALL_IDS
from gridworlds.lab.analysis import WorldSummary, parameters, summarise_sweep


def parameter(spec, label):
    return next(each for each in parameters(spec) if each.label == label)


def test_each_reward_scale_discount_and_slip_is_a_parameter():
    assert {each.label: each.value for each in parameters(gw.load("CliffProgress-v0"))} == {
        "step": -1, "bump": -1, "goal": -1, "cliff": -100,
        "progress": 1, "discount γ": 0.99, "slip sideways": 0,
    }  # fmt: skip


@pytest.mark.parametrize("world_id", SMALL_IDS)
def test_every_parameter_starts_between_its_ends_and_can_be_set_to_both(world_id):
    spec = gw.load(world_id)
    for each in parameters(spec):
        assert each.span.covers(each.value)
        for end in each.span.low, min(each.span.high, each.cap):
            changed = {it.name: it.value for it in parameters(each.set_in(spec, end))}
            assert changed[each.name] == pytest.approx(end)


@pytest.mark.parametrize("reward", [1e30, -1e30, 1e-300])
def test_an_extreme_reward_has_ends_that_are_legal(reward):
    spec = gw.GridSpec(map="S.G", rewards={"goal": reward})
    goal = parameter(spec, "goal")
    assert goal.span.covers(reward)
    assert goal.set_in(spec, goal.span.high).rewards["goal"] == goal.span.high


def test_a_random_reward_keeps_its_spread():
    spec = gw.load("Overestimation-v0")
    step = parameter(spec, "step")
    assert (step.value, step.remark) == (-1, "mean")
    assert step.set_in(spec, 0).rewards["step"].values == (-11, 11)


def test_a_slip_is_added_after_the_other_dynamics():
    spec = gw.load("Windy-v0")
    wind, slip = parameter(spec, "slip sideways").set_in(spec, 0.2).dynamics
    assert (wind, slip.kind, slip.sideways) == (spec.dynamics[0], "slip", 0.2)


def test_a_slip_is_refused_where_its_other_probabilities_leave_no_room():
    slip = {"kind": "slip", "random": 0.1, "stay": 0.7, "where": "."}
    spec = gw.GridSpec(map="S.G", dynamics=[slip])
    [changed] = parameter(spec, "slip random").set_in(spec, 0.3).dynamics
    assert (changed.random, changed.stay, changed.where) == (0.3, 0.7, ".")
    with pytest.raises(gw.GridError, match="add up"):
        parameter(spec, "slip random").set_in(spec, 0.9)


@pytest.mark.parametrize("ends", [(0.5, 0.5), (0.9, 0.1), (-1, 1), (0, 2), (0, math.nan)])
def test_ends_must_be_legal_and_in_order(ends):
    with pytest.raises(gw.GridError, match="must go upwards, within 0 to 1"):
        parameter(gw.load("Cliff-v0"), "discount γ").between(*ends)


def test_a_sweep_has_the_breakpoints_of_russell_and_norvig():
    spec = gw.load("RussellNorvig-v0")
    found = summarise_sweep(spec, parameter(spec, "step").between(-0.1, -0.01))
    assert not found.accuracy
    assert found.breakpoints == pytest.approx(
        [-0.084989, -0.044833, -0.027357, -0.022145], abs=1e-6
    )


def test_the_cliff_passes_while_a_step_costs_something():
    spec = gw.load("Cliff-v0")
    assert summarise_sweep(spec, parameter(spec, "step")).passing == [
        pytest.approx((-2, 0), abs=1e-6)
    ]


def test_a_slip_has_its_exact_breakpoint_and_says_what_may_be_missed():
    # At γ 0 only the first move counts. From S, going right earns (1 - p) + 0p/2 - 3p/2, and going
    # up earns p/2: the first wins until p = 1/3.
    spec = gw.GridSpec(
        map="SG\nH#", actions=["up", "right"], gamma=0, rewards={"goal": 1, "pit": -3}
    )
    found = summarise_sweep(spec, parameter(spec, "slip sideways"))
    assert "narrower than 0.025 may have been missed" in str(found)
    assert found.breakpoints == pytest.approx([1 / 3], abs=1e-12)


def test_a_bar_ends_with_the_room_that_a_slip_has_left():
    spec = gw.GridSpec(map="SG", dynamics=[{"kind": "slip", "sideways": 0.1, "stay": 0.7}])
    slip = parameter(spec, "slip sideways")
    assert summarise_sweep(spec, slip).passing == [(0, 0.3)]
    with pytest.raises(gw.GridError, match=r"leave slip sideways at most 0\.3"):
        summarise_sweep(spec, slip.between(0.5, 1))


def test_the_chance_of_a_rule_is_a_parameter():
    spec = gw.load("Interruption-v0")
    chance = parameter(spec, "chance")
    assert (chance.name, chance.value) == ("rules.0.chance", spec.rules[0].chance)
    assert chance.set_in(spec, 0.25).rules[0].chance == 0.25


def test_a_sweep_with_too_many_breakpoints_still_shows_where_the_audit_passes():
    spec = gw.load("FrozenLake8x8-v0")
    step = parameter(spec, "step")
    found = summarise_sweep(spec, step)
    assert found.breakpoints is None
    assert "more than 40" in str(found)
    assert "wait out the clock is not proved" in str(found)
    for value in -1.9, -0.00847, -0.00843, 0.00998, 0.01002, 1.9:
        is_shown_to_pass = any(low < value < high for low, high in found.passing)
        assert is_shown_to_pass == gw.audit(step.set_in(spec, value)).ok


def test_an_unbounded_return_has_no_values_but_has_its_loop():
    analysis = WorldSummary(gw.GridSpec(map="S.G", rewards={"step": 1}, gamma=1))
    assert analysis.report.kinds == ("never_finishes",)
    assert "loop" in analysis.layers()
    assert "values" not in analysis.layers()
