import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import gridworlds as gw
from gridworlds.catalogue.generators import lake
from gridworlds.model import compile_model
from gridworlds.planning import chance_of, evaluate, solve
from gridworlds.spec import Ending
from tests.planning.brute_force import small_models
from tests.planning.worlds import shipped, slip, walk, world

RIGHT, LEFT = 1, 3


def only_right(best):
    return (best.optimal_actions[best.model.active] == [False, True, False, False]).all()


@pytest.mark.parametrize("dynamics", [[], slip(0.2)])
def test_a_3000_cell_corridor_has_no_ties(dynamics):
    best = solve(world("S" + "." * 2998 + "G", dynamics=dynamics))
    assert only_right(best)
    assert not best.imprecise.any()
    assert (best.policy[:-1] == RIGHT).all()


@pytest.mark.parametrize(
    "fields",
    [
        {"map": "S" + "." * 2998 + "G", "gamma": 0.5},
        {"map": "HS" + "." * 2998 + "G", "gamma": 0.5, "rewards": {"goal": 1}},
        {
            "map": "S" + "m." * 2000 + "G",
            "legend": {"m": {"kind": "floor", "event": "mud"}},
            "rewards": {"step": -1, "mud": -2, "bump": -3},
        },
    ],
    ids=["underflow", "underflow beside a pit", "costs that vary"],
)
def test_where_precision_runs_out_it_says_so_and_still_walks_to_the_goal(fields):
    fields = dict(fields)
    best = solve(world(fields.pop("map"), **fields))
    assert best.imprecise[2]
    assert not best.imprecise[-100:].any()
    assert only_right(best)
    assert set(walk(best.model, best.policy)) == {RIGHT}


def test_true_ties_are_not_blamed_on_precision():
    best = solve(shipped("Cliff", rewards={"step": 0}))
    assert not best.imprecise.any()
    assert best.optimal_actions[0].all()
    assert len(walk(best.model, best.policy)) == 13


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_all_zero_rewards(gamma):
    best = solve(world("S../..G", rewards={"step": 0}, gamma=gamma))
    assert (best.values == 0).all()
    assert best.optimal_actions[:5].all()
    assert len(walk(best.model, best.policy)) == 3


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_ties_do_not_depend_on_the_unit_of_reward(scale):
    scaled = shipped("CliffSlippery", rewards={"step": -scale, "cliff": -100 * scale})
    assert_array_equal(
        solve(scaled).optimal_actions, solve(shipped("CliffSlippery")).optimal_actions
    )


@given(small_models(gammas=(0.5, 0.99)))
def test_a_huge_potential_shifts_the_values_and_changes_no_choice(model):
    heights = [
        [1e6 * (row - column) for column in range(model.width)] for row in range(model.height)
    ]
    shaped = compile_model(model.spec.replace(shaping=[{"kind": "potential", "of": heights}]))
    plain, best = solve(model), solve(shaped)
    assert_array_equal(best.optimal_actions, plain.optimal_actions)
    assert_allclose(best.q, plain.q - shaped.potential[:, None])
    assert_allclose(evaluate(shaped, best).values, best.values, atol=1e-8)
    assert evaluate(shaped, best).regret == 0


def test_an_episode_of_astronomical_length_keeps_every_digit():
    model = world(
        "S" + "." * 39 + "G",
        actions=["right", "left"],
        dynamics=[{"kind": "slip", "random": 0.2}],
        gamma=1,
        max_episode_steps=None,
    )
    evaluation = evaluate(model, np.ones(41, int))
    # Walking away from the goal, it takes t(n) = 10 + 9 t(n - 1) moves to get from n to n + 1.
    moves = sum(10 * (9 ** (n + 1) - 1) // 8 for n in range(40))
    assert evaluation.start_value == pytest.approx(-moves, rel=1e-12)
    assert evaluation.success_prob == pytest.approx(1, rel=1e-12)


def test_tiny_losses_on_a_wide_lake_do_not_add_up_to_a_bad_optimal_policy():
    model = compile_model(lake(30, seed=1, holes=0.1).replace(gamma=1))
    best = solve(model)
    worst = chance_of(model, Ending.FAILURE, allowed=best.optimal_actions)
    assert best.imprecise.any()
    assert worst.start_value == pytest.approx(1 - best.start_value, abs=1e-6)


def test_a_policy_that_is_paid_to_linger_earns_its_astronomical_value():
    model = world(
        "S" + "." * 19 + "G",
        actions=["right", "left"],
        dynamics=[{"kind": "slip", "random": 0.2}],
        rewards={"step": 1},
        gamma=1,
    )
    best = solve(model)
    assert best.start_value > 1e12
    assert best.imprecise.any()
    assert evaluate(model, best).start_value == pytest.approx(best.start_value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sideways", [1e-300, 1e-307, 1e-308, 1e-320, 5e-324])
@pytest.mark.parametrize(("step", "value"), [(0, 1), (-10, -41)])
def test_a_slip_too_rare_for_its_reciprocal_to_be_a_float(sideways, step, value):
    slip = {"kind": "slip", "sideways": sideways}
    world = gw.load("BookGrid-v0").replace(gamma=1, dynamics=[slip], rewards={"step": step})
    assert gw.solve(world).start_value == pytest.approx(value)


def test_the_policy_earns_its_value_where_a_tiny_loss_could_be_repeated_for_ever():
    gusts = {"kind": "wind", "up": [0, 0, 1, 0, 1], "gust": 0.3}
    model = world(
        "S.H../...../...../...../.H.../.H.H./...../....G",
        dynamics=[*slip(0.05), gusts],
        rewards={"goal": 1, "pit": -1},
        gamma=1,
    )
    best = solve(model)
    assert best.start_value == pytest.approx(0.991093)
    assert_allclose(evaluate(model, best).values, best.values, atol=1e-9)
    worst = chance_of(model, Ending.FAILURE, allowed=best.optimal_actions)
    assert worst.start_value == pytest.approx((1 - best.start_value) / 2)
