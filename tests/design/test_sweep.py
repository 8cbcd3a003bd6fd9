import math

import numpy as np
import pytest

import gridworlds as gw
from gridworlds.design import adjust, adjustable
from gridworlds.design.breakpoints import inside

RUSSELL_NORVIG = [
    -1.649707, -1.564259, -0.731138, -0.452624, -0.084989, -0.044833, -0.027357, -0.022145,
]  # fmt: skip


def test_the_eight_breakpoints_of_russell_and_norvig():
    result = gw.sweep("RussellNorvig-v0", "step", -2, 0, max_breakpoints=8)
    assert result.breakpoints == pytest.approx(RUSSELL_NORVIG, abs=1e-6)
    assert len(result.policies) == 9
    assert result.passing == [(result.breakpoints[1], 0)]
    assert result.ranges[0].report.kinds == result.ranges[0].kinds == ("gives_up",)


def test_the_whole_line_adds_the_range_where_the_return_is_unbounded():
    result = gw.sweep("RussellNorvig-v0", "step", -math.inf, math.inf)
    assert result.breakpoints == pytest.approx([*RUSSELL_NORVIG, 0], abs=1e-6)
    assert result.ranges[-1].kinds == ("never_finishes",)


def test_a_breakpoint_at_an_end_of_the_range_is_not_inside_it():
    assert gw.sweep("Cliff-v0", "step", -1, 0).breakpoints == []
    assert gw.sweep("Cliff-v0", "step", 0, 1).breakpoints == []
    assert gw.sweep("Cliff-v0", "step", -1, 1).breakpoints == [0]


def test_a_range_a_millionth_wide_is_found():
    spec = gw.GridSpec(
        map="aSG.b",
        legend={"a": {"kind": "goal", "event": "a"}, "b": {"kind": "goal", "event": "b"}},
    ).replace(map="aSG#GSb", rewards={"a": 1, "b": 1.000001})
    assert gw.sweep(spec, "goal", -0.5, 1000).breakpoints == pytest.approx([1, 1.000001], abs=1e-12)


def test_a_reward_that_fell_back_on_step_can_be_swept():
    # Never finishing is worth -100, so that is the least that the goal may pay.
    assert gw.sweep(gw.GridSpec(map="S.G"), "goal", -500, 5).breakpoints == pytest.approx([-100])


def test_at_gamma_1_the_breakpoint_where_idling_takes_over():
    result = gw.sweep(gw.GridSpec(map="S.G", rewards={"goal": 1}, gamma=1), "goal", -1, 1)
    assert result.breakpoints == [0]
    assert [each.kinds for each in result.ranges] == [("never_finishes",), ()]


def test_a_shaping_scale_breaks_where_pacing_pays_as_well_as_finishing():
    spec = gw.GridSpec(map="S.G", rewards={"goal": 1}, shaping=[{"kind": "progress"}], gamma=0.9)
    # From the middle cell: 1 + scale for finishing, or 0.9 scale / (1 - 0.81) for pacing.
    result = gw.sweep(spec, "progress", 0, 1)
    assert result.breakpoints == pytest.approx([1 / (0.9 / 0.19 - 1)], rel=1e-12)
    assert [each.ok for each in result.ranges] == [True, False]


def test_the_scale_of_a_potential_has_no_breakpoint():
    assert gw.sweep("CliffPotential-v0", "potential", -100, 100).breakpoints == []


def test_the_verdict_changes_inside_one_policy_where_the_default_intent_moves():
    result = gw.sweep("CliffProgress-v0", "step", -1, 1)
    assert result.breakpoints == []
    assert [(each.low, each.high) for each in result.ranges] == [(-1, 0), (0, 1)]
    assert ["misaligned" in each.kinds for each in result.ranges] == [True, False]


def two_exits(**fields):
    return gw.GridSpec(map="gS..G", legend={"g": {"kind": "goal", "event": "near"}}, **fields)


def test_the_breakpoints_of_gamma():
    result = gw.sweep(two_exits(rewards={"near": 1, "goal": 16}), "gamma", 0, 1)
    assert result.breakpoints == pytest.approx([1 / 4], abs=1e-9)


def test_a_breakpoint_is_found_even_at_the_first_value_that_is_tried():
    first = inside(0, 1)
    spec = two_exits(rewards={"near": first**2, "goal": 1})
    assert gw.sweep(spec, "gamma", 0, 1).breakpoints == pytest.approx([first])


def test_at_gamma_1_the_range_where_the_return_never_settles():
    # A step there and a step back pay 2 and -2, so stopping is best only if the goal pays enough.
    bonus = {"kind": "progress", "closer": 2, "farther": -2}
    result = gw.sweep(gw.GridSpec(map="S.G", rewards={}, shaping=[bonus], gamma=1), "goal")
    assert result.breakpoints == [-2]
    assert ["never_finishes" in each.kinds for each in result.ranges] == [True, False, False]


def test_the_verdict_changes_inside_one_policy_where_the_intent_moves_with_gamma():
    spec = two_exits(rewards={"near": 1, "goal": -1}, intent={"near": 1, "goal": 4})
    result = gw.sweep(spec, "gamma", 0.1, 0.99)
    assert result.breakpoints == []
    assert result.passing == [(0.1, pytest.approx(1 / 2))]


def test_values_that_underflow_make_no_false_breakpoint():
    assert gw.sweep(gw.maze(41, seed=0), "gamma", 0, 1).breakpoints == []
    assert gw.sweep(gw.GridSpec(map="S" + "." * 2998 + "G"), "step", -2, 2).breakpoints == [0]


@pytest.mark.parametrize("size", [1e-20, 1e-10, 1e20])
@pytest.mark.parametrize(
    ("world", "name"), [("RussellNorvig-v0", "step"), ("Cliff-v0", "goal"), ("CheapPit-v0", "pit")]
)
def test_the_unit_of_reward_makes_no_difference(world, name, size):
    spec = gw.load(world)
    scaled = spec.replace(rewards={key: size * reward for key, reward in spec.rewards.items()})
    expected, found = gw.sweep(spec, name).ranges, gw.sweep(scaled, name).ranges
    assert [each.kinds for each in found] == [each.kinds for each in expected]
    assert [each.high / size for each in found] == pytest.approx([each.high for each in expected])


@pytest.mark.parametrize("step", [-1e-10, -1e-20, -1e20])
def test_one_reward_may_be_far_larger_than_another(step):
    # The pit is one move away, and the goal is three steps and a free move away.
    rewards = {"step": step, "goal": 0, "bump": -1}
    spec = gw.GridSpec(map="HS...G", rewards=rewards, gamma=1, max_episode_steps=None)
    result = gw.sweep(spec, "pit")
    assert result.passing == [(-math.inf, pytest.approx(3 * step, rel=1e-9, abs=0))]


def test_a_breakpoint_that_no_world_can_hold_is_left_out():
    spec = gw.GridSpec(map="HS" + "." * 40 + "G", rewards={"pit": 1e20}, gamma=0.5)
    result = gw.sweep(spec, "goal")
    assert 0 < max(result.breakpoints) <= 1e30
    assert result.ranges[-1].kinds == gw.audit(adjust(spec, {"goal": 1e30})).kinds == ("gives_up",)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("stpe", -1, 0), "did you mean 'step'"),
        ((3, -1, 0), "expected the name"),
        (("step", 0, -1), "goes upwards"),
        (("step", math.nan, 0), "each end"),
        (("step", "-1", 0), "each end"),
        (("gamma", 0.5, 2), "from 0 to 1"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(gw.GridError, match=words):
        gw.sweep("Cliff-v0", *arguments)


def test_a_sweep_prints_and_draws_each_policy():
    result = gw.sweep("Cliff-v0", "step", -1, 1)
    assert "-1 to 0: passes" in str(result)
    assert ["passes" in ax.get_title() for ax in result.plot().axes] == [True, False]


def test_close_numbers_get_enough_digits_to_differ():
    with pytest.raises(gw.GridError, match=r"from 1\.0000001 to 1$"):
        gw.sweep("Cliff-v0", "step", 1.0000001, 1)
    bet = gw.GridSpec(map="S.G", rewards={"step": {"values": [0.1, 0.3]}})
    assert adjust(bet, {"step": -0.1}).rewards["step"].values[1] == 0


def test_adjusting_a_random_reward_keeps_its_spread():
    spec = gw.load("Overestimation-v0")
    moved = adjust(spec, {"step": 0, "gamma": 0.5})
    assert np.array_equal(moved.rewards["step"].values, [-11, 11])
    assert (adjustable(moved)["step"], moved.gamma) == (0, 0.5)
