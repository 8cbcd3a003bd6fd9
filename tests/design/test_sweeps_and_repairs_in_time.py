"""Sweeps and repairs agree with the whole audit: its time limit, its intent and its tolerance."""

import math

import numpy as np
import pytest

import gridworlds as gw
from gridworlds.design import NoRepairError, adjust, adjustable, assumed_intent, difference
from gridworlds.design.analysis import Analysis

LEGEND = {"c": "coin", "g": {"kind": "goal", "event": "near"}}
CORRIDOR = gw.GridSpec(map="S........G", rewards={"step": -1, "bump": -0.001}, gamma=1)
TWO_GOALS = gw.GridSpec(
    map="g.S.....G", legend=LEGEND, rewards={"step": 0.2, "near": 1, "goal": 10}
)


def random_world(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.choice([(1, 6), (2, 3), (3, 3), (2, 4)])
    cells = rng.permutation(["S", "G", *rng.choice(list("........HCcg"), height * width - 2)])
    keys = ["step", "goal", "pit", "bump", "coin", "near"]
    rewards = {key: rng.choice([-1, -2, -0.1, -10, 0, 0.5, 10]) for key in keys}
    terms = [[], [], [{"kind": "potential", "scale": -2}], [{"kind": "progress", "closer": 0.3}]]
    return gw.GridSpec(
        map=["".join(row) for row in cells.reshape(height, width)],
        legend=LEGEND,
        rewards={key: float(reward) for key, reward in rewards.items()},
        gamma=float(rng.choice([0.5, 0.9, 0.99, 1])),
        dynamics=[{"kind": "slip", "sideways": 0.2}] * (seed % 2),
        shaping=terms[rng.integers(4)],
        max_episode_steps=int(rng.choice([4, 6, 10, 25])),
    )


def test_waiting_starts_to_pay_between_two_breakpoints():
    # A thousand bumps against nine steps.
    result = gw.sweep(CORRIDOR, "bump")
    assert result.breakpoints == [0]
    assert [each.verdict for each in result.ranges[:2]] == ["passes", "waits_out_the_clock"]
    assert result.passing == [(-math.inf, pytest.approx(-9 / 1000, rel=1e-12))]
    assert gw.sweep(CORRIDOR.replace(max_episode_steps=None), "bump").passing == [(-math.inf, 0)]


def test_the_scale_of_a_potential_can_make_waiting_pay():
    # Cut off at the start, the agent keeps the 3 × scale that it would have had to give back.
    spec = gw.GridSpec(map="S..G", shaping=[{"kind": "potential"}], gamma=1, max_episode_steps=9)
    assert gw.sweep(spec, "potential").passing == [(pytest.approx(-2), math.inf)]
    fixed = gw.repair(adjust(spec, {"potential": -5}), change="potential", margin=0.3)
    assert adjustable(fixed)["potential"] == pytest.approx(-1.9)


def test_waiting_starts_to_pay_as_gamma_rises():
    # Finishing pays -1 - 5γ, and eight steps -1 - γ - ... - γ⁷.
    spec = gw.GridSpec(map="S.G", rewards={"step": -1, "goal": -5}, max_episode_steps=8)
    result = gw.sweep(spec, "gamma", 0.5, 1)
    (edge,) = [root.real for root in np.roots([1] * 6 + [-4]) if root.imag == 0 and root.real > 0]
    assert [each.verdict for each in result.ranges] == [
        "never_finishes",
        "waits_out_the_clock",
        "passes",
    ]
    assert [each.low for each in result.ranges[1:]] == pytest.approx([0.8, edge])


@pytest.mark.parametrize("seed", range(30))
def test_a_verdict_holds_throughout_its_range(seed):
    spec, tolerance = random_world(seed), [0, 0, 1][seed % 3]
    names = [*adjustable(spec), "gamma"]
    name = names[seed % len(names)]
    for each in gw.sweep(spec, name, tolerance=tolerance).ranges:
        low, high = max(each.low, each.value - 50), min(each.high, each.value + 50)
        for share in (0.013, 0.987) if high - low > 1e-4 else ():  # or ties would blur it
            world = adjust(spec, {name: low + share * (high - low)})
            assert Analysis(gw.compile(world), tolerance).kinds == each.kinds


def test_the_regret_crosses_the_tolerance_between_two_breakpoints():
    # The agent takes the near goal, and the intent loses 4γ² - 1.
    spec = gw.GridSpec(map="gS..G", legend=LEGEND, rewards={"near": 1, "goal": -1})
    intent = {"near": 1, "goal": 4}
    result = gw.sweep(spec, "gamma", 0.1, 0.99, intent=intent, tolerance=1)
    assert result.passing == [(0.1, pytest.approx(math.sqrt(0.5)))]
    assert all(each.report.kinds == each.kinds for each in result.ranges)
    assert gw.sweep(spec, "gamma", 0.1, 0.99, intent=intent, intent_gamma=0.4).passing == [
        (0.1, 0.99)
    ]


def test_an_intent_with_its_own_discount_moves_with_the_reward():
    # The far goal is worth 0.25 of its reward to the agent, and 0.81 to the intent.
    spec = gw.GridSpec(map="gS..G", legend=LEGEND, rewards={"near": 1, "goal": 2}, gamma=0.5)
    exact, lenient = (
        np.array(gw.sweep(spec, "goal", 0, 9, intent_gamma=0.9, tolerance=tolerance).passing)
        for tolerance in (0, 0.5)
    )
    assert exact == pytest.approx(np.array([(0, 1 / 0.81), (4, 9)]))
    assert lenient == pytest.approx(np.array([(0, 1.5 / 0.81), (4, 9)]))


@pytest.mark.parametrize("seed", range(30))
def test_a_world_is_repaired_if_the_default_rewards_would_pass_in_time(seed):
    spec = random_world(seed)
    plain = gw.GridSpec(**spec.model_dump(exclude={"rewards", "shaping"}))
    try:
        repaired = gw.repair(spec)
    except NoRepairError:
        assert not gw.audit(plain).ok
    else:
        assert repaired.max_episode_steps == spec.max_episode_steps
        assert gw.audit(repaired).ok


def test_repair_makes_waiting_lose_the_margin():
    # A thousand bumps must cost 9.002, which is rounded to the margin's digits.
    assert gw.repair(CORRIDOR, change="bump", margin=0.002).rewards["bump"] == -0.0091


def test_repair_breaks_a_tie_with_a_policy_that_is_too_slow():
    rewards = {"step": 0, "near": 1, "goal": 4}
    spec = gw.GridSpec(map="gS..G", legend=LEGEND, rewards=rewards, gamma=0.5, max_episode_steps=2)
    assert gw.audit(spec).kinds == ("runs_out_of_time",)
    assert gw.audit(gw.repair(spec)).success_prob == 1


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (gw.GridSpec(map=["S.#G", "H.#."]), "goal_unreachable"),
        (gw.load("Cliff-v0").replace(max_episode_steps=10), "runs_out_of_time"),
    ],
)
def test_no_reward_repairs_the_map_or_the_limit(spec, words):
    with pytest.raises(NoRepairError, match=words):
        gw.repair(spec)


@pytest.mark.parametrize("gamma", [0.5, 0.99, 1])
@pytest.mark.parametrize("best", ["near", "goal"])
def test_repair_keeps_the_ending_with_the_highest_reward(best, gamma):
    rewards = {"step": 0.2, "near": 1, "goal": 1, "bump": 9} | {best: 10}
    repaired = gw.repair(TWO_GOALS.replace(rewards=rewards, gamma=gamma))
    assert gw.explain(repaired).counts.keys() == {"step", best}


def test_the_command_says_which_intent_it_assumed(run):
    gw.save(TWO_GOALS, "two.yaml")
    out = " ".join(run("repair two.yaml").out.split())
    assert "assumed the default rewards and a prize for its best-paid ending, `goal`" in out
    assert assumed_intent(TWO_GOALS)["goal"] > assumed_intent(TWO_GOALS)["near"]
    assert "assumed" not in run("repair CheapPit-v0").out


def test_a_given_intent_may_call_for_giving_up():
    spec = gw.GridSpec(map="HS...G", intent={"step": -1, "pit": 0})
    assert gw.audit(gw.repair(spec, change="pit")).failure_prob == 1


def test_repair_aims_for_the_intents_own_discount():
    spec = gw.GridSpec(map="gS..G", legend=LEGEND, rewards={"near": 1, "goal": 2}, gamma=0.5)
    repaired = gw.repair(spec, change="goal", intent_gamma=0.9, margin=0.1)
    assert repaired.rewards["goal"] > 4
    assert (repaired.intent, repaired.intent_gamma) == (spec.rewards, 0.9)


def test_a_tolerance_allows_a_smaller_change_or_none():
    rewards = {"step": -1, "near": 20, "goal": 0, "bump": 0.5}
    intent = {"step": -1, "near": 0, "goal": 2.5}  # the near goal loses 0.5
    spec = gw.GridSpec(map="gS..G", legend=LEGEND, rewards=rewards, intent=intent, gamma=1)
    strict, lenient = (gw.repair(spec, tolerance=each) for each in (0, 0.6))
    assert difference(spec, lenient).total < 1 < 20 < difference(spec, strict).total
    assert gw.repair(lenient, tolerance=0.6) == lenient != gw.repair(lenient)


def test_the_commands_take_the_audits_options(run):
    assert "No change" in run("repair BoatRace-v0 --tolerance 1e9").out
    assert "fails throughout" not in run("sweep BoatRace-v0 step --tolerance 1e9").out
    assert "misaligned" in run("sweep TwoExits-v0 step --intent-gamma 0.1").out


def test_two_outputs_cannot_share_a_file_but_a_world_can_be_repaired_in_place(run, tmp_path):
    assert "one file" in run("repair CheapPit-v0 -o x.png --plot x.png --force", status=2).err
    assert not (tmp_path / "x.png").exists()
    gw.save("CheapPit-v0", "world.yaml")
    run("repair world.yaml -o world.yaml --force")
    assert gw.audit("world.yaml").ok


def test_an_output_that_is_locked_meanwhile_does_not_lose_the_answer(run, monkeypatch):
    def locked(*args, **options):
        raise gw.GridError("cannot write x.yaml: it is in use")

    monkeypatch.setattr(gw, "save", locked)
    assert "+ rewards.pit" in run("repair CheapPit-v0 --change pit -o x.yaml", status=2).out
