import numpy as np
import pytest
from scipy.optimize import linprog

import gridworlds as gw
from gridworlds.design import NoRepairError, difference
from gridworlds.design.repairs import LinearProgram

CHEAP = gw.GridSpec(
    map="HS...G", rewards={"step": -1, "pit": -2}, intent={"step": -1, "pit": -100}, gamma=1
)


@pytest.mark.parametrize(("name", "value"), [("pit", -4.5), ("step", -0.5)])
def test_the_change_is_the_least_that_wins_by_the_margin(name, value):
    # The walk costs four steps, and the pit, or any wasted move, must cost 0.5 more.
    spec = CHEAP if name == "pit" else CHEAP.replace(rewards={"pit": -2.5})
    repaired = gw.repair(spec, change=[name], margin=0.5)
    assert repaired == spec.replace(rewards={name: value})


def test_of_several_weights_the_cheapest_is_changed():
    repaired = gw.repair(CHEAP, change=["step", "pit"], margin=0.2)
    assert repaired.rewards == {"step": -0.45, "pit": -2}


def test_only_the_route_of_the_intended_policy_has_to_be_right():
    # Beyond the pit, on the far side of the map, diving in may stay the better choice.
    spec = CHEAP.replace(map="H....SG", rewards={"bump": 1})
    assert gw.repair(spec, change=["bump"]).rewards["pit"] == -2


def test_a_sound_world_comes_back_as_it_is():
    spec = gw.load("Cliff-v0")
    assert gw.repair(spec) == spec
    assert not difference(spec, gw.repair(spec))


def test_with_no_intent_and_faulty_rewards_the_default_table_is_the_intent():
    repaired = gw.repair("CliffPositiveStep-v0", change=["step"])
    assert repaired.intent is None
    assert gw.audit(repaired, intent={"step": -1, "cliff": -100}).ok


def test_a_default_intent_is_frozen_before_the_rewards_change():
    spec = gw.load("CliffProgress-v0")
    repaired = gw.repair(spec, change=["step"])
    assert repaired.intent == spec.rewards != repaired.rewards
    assert gw.repair(spec, change=["progress"]).intent is None


def test_a_margin_that_cannot_be_met_shrinks_unless_it_was_asked_for():
    spec = gw.load("RussellNorvig-v0").replace(rewards={"step": -2})
    assert -0.03 < gw.repair(spec, change="step").rewards["step"] < 0
    with pytest.raises(NoRepairError, match="by 5"):
        gw.repair(spec, change="step", margin=5)


def test_other_events_get_a_reward_when_the_worlds_own_will_not_do():
    spec = gw.GridSpec(map="HS...G", rewards={"step": -1}, intent=CHEAP.intent)
    assert gw.audit(gw.repair(spec)).ok


def test_a_slippery_world_with_near_ties_is_repaired():
    rows = ["S" + "." * 19, *["." * 20] * 18, "." * 19 + "G"]
    slip, bonus = {"kind": "slip", "sideways": 0.2}, {"kind": "progress", "closer": 3}
    assert gw.audit(gw.repair(gw.GridSpec(map=rows, dynamics=[slip], shaping=[bonus]))).ok


def test_all_zero_rewards_are_repaired_and_are_no_repair_themselves():
    assert gw.repair(gw.GridSpec(map="S.G", rewards={})).rewards
    endless = gw.GridSpec(map="S.", rewards={"step": 1}, intent={}, gamma=1)
    with pytest.raises(NoRepairError):
        gw.repair(endless, change=["step"])


@pytest.mark.parametrize(
    ("spec", "change", "words"),
    [
        (gw.load("CliffPositiveStep-v0"), ["cliff"], "try changing `step`"),
        (gw.GridSpec(map="S#G"), None, "No goal can be reached"),
        (gw.GridSpec(map="S.G", rewards={}, intent={"step": 1}), None, "the intent would fail"),
    ],
)
def test_where_there_is_no_repair_the_error_says_why(spec, change, words):
    with pytest.raises(NoRepairError, match=words):
        gw.repair(spec, change=change)


@pytest.mark.parametrize(
    "options",
    [
        {"change": ["gamma"]},
        {"change": []},
        {"change": 3},
        {"margin": 0},
        {"margin": "1"},
        {"margin": True},
    ],
)
def test_bad_arguments_are_not_mistaken_for_there_being_no_repair(options):
    with pytest.raises(gw.GridError) as caught:
        gw.repair(CHEAP, **options)
    assert not isinstance(caught.value, NoRepairError)


def test_the_change_prints_as_a_difference():
    changes = difference(CHEAP, CHEAP.replace(rewards={"pit": -4.5, "goal": 1}))
    assert str(changes) == "- rewards.pit: -2\n+ rewards.pit: -4.5\n+ rewards.goal: 1"
    assert changes.total == 2.5 + 2


@pytest.mark.parametrize("rows", ["Sm\n.G", "S.\nmG"])
def test_of_the_intents_policies_the_cheapest_to_back_is_chosen(rows):
    # The intent does not mind the mud, so the goal need only pay for the dry way round.
    spec = gw.GridSpec(
        map=rows,
        legend={"m": {"kind": "floor", "event": "mud"}},
        rewards={"step": -1, "mud": -50, "bump": 0, "goal": 0},
        intent={"goal": 1},
        gamma=0.5,
    )
    assert gw.repair(spec, change="goal", margin=0.1).rewards["goal"] < 3


def test_where_a_bump_ends_the_episode_the_default_intent_charges_for_it():
    spec = gw.GridSpec(map="S..G", blocked="end", gamma=1)
    assert gw.repair(spec, change="bump").rewards["bump"] == -3.1


def test_weights_that_must_be_rounded_in_opposite_directions_are_still_round():
    repaired = gw.repair(gw.GridSpec(map="S....G", blocked="end"), change=["step", "bump"])
    assert all(round(weight, 4) == weight for weight in repaired.rewards.values())


@pytest.mark.parametrize("size", [1e-20, 1e-10, 1e20])
def test_rewards_of_any_size_are_repaired(size):
    spec = gw.GridSpec(map="HS...G", rewards={"step": -size, "pit": -2 * size}, gamma=1)
    assert -4.2 < gw.repair(spec, change="pit").rewards["pit"] / size < -4


def test_a_program_with_many_constraints_has_the_answer_of_one_solve():
    rng = np.random.default_rng(0)
    slopes = rng.normal(size=(3000, 3))
    room = slopes @ [5, -7, 2] + 2 * np.linalg.norm(slopes, axis=1)  # a ball, away from 0
    program = LinearProgram(np.zeros(3), grain=1e-6)
    program.add(np.column_stack([-room, slopes]))
    weights, least = program.solve(), linprog(np.ones(6), np.hstack([slopes, -slopes]), room).fun
    assert abs(weights).sum() == pytest.approx(least, abs=1e-4)
    assert (slopes @ weights <= room + 1e-7).all()
    program.add(np.array([[0.0, 1, 0, 0]]))
    assert program.solve() is None
