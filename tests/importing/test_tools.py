"""Every tool works on an MDP from elsewhere, and on rewards that are arrays or functions."""

import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image
from scipy import sparse

import gridworlds as gw
from gridagents import QLearning, compare, evaluate, load, train
from gridworlds.cli import main
from gridworlds.design import difference
from gridworlds.testing import worlds
from tests.importing.tutorials import Nearer, Room, Seeker, Slippery

TWIN = gw.GridSpec(map="S...\n.P..\n....\n...G", legend={"P": "pit"}, max_episode_steps=None)


def test_the_audit_and_the_sweep_agree_with_the_same_world_as_a_map():
    twin, env = TWIN.replace(rewards={"step": -1, "goal": 0, "pit": -2}), Room(pit_reward=-2)
    report = gw.audit(env)
    assert report.kinds == gw.audit(twin).kinds == ("gives_up",)
    assert "failure at (1, 1)" in report.findings[0].message
    assert np.array(gw.sweep(env, -2).passing) == pytest.approx(
        np.array(gw.sweep(twin, "pit").passing)
    )
    assert gw.explain(env).events == {"step": 0, "failure": 0, "reward -1": -1, "reward -2": -1.98}
    assert gw.grade_reward(env, {-2: -9}, ending="success")
    assert not gw.grade_reward(env, ending=(3, 3))
    assert gw.grade_reward(env, {-2: -9}, ending=(3, 3))
    assert gw.grade_policy(env, gw.solve(env).policy)
    assert not gw.grade_policy(env, [0] * 16)
    for drawable in report, gw.sweep(env, -2), gw.audit(Room()), gw.grade_policy(env, [0] * 16):
        assert drawable._repr_png_().startswith(b"\x89PNG")
    assert gw.solve(env)._repr_png_() is None


def test_a_repair_says_which_number_to_change_and_that_mends_the_env():
    mdp = gw.explore(Room(pit_reward=-2))
    repaired = gw.repair(mdp, change=-2)
    assert str(difference(mdp, repaired)) == f"Make the -2 a {repaired.rewards['-2']:g}."
    assert gw.audit(Room(pit_reward=repaired.rewards["-2"])).ok
    assert not gw.audit(Room(pit_reward=repaired.rewards["-2"] + 0.2)).ok


def test_a_witness_replays_in_the_env_whatever_it_draws():
    env = Nearer(Slippery())
    witness = gw.audit(env).findings[0].witness
    assert witness.probability < 1
    generator = env.np_random
    observations, rewards, *_ = zip(*witness.replay(env), strict=True)
    assert (observations, rewards) == (witness.observations[1:], witness.rewards)
    assert env.unwrapped.cell == observations[-1]
    assert env.np_random is generator
    assert json.loads(json.dumps(witness.to_dict()))["observations"][0] == [0, 0]


def test_a_witness_is_a_gif_of_the_envs_own_frames(tmp_path):
    mdp = gw.explore(Seeker())
    finding = gw.audit(mdp, reward=lambda s, a, t: float(a == 0)).findings[0]
    assert "`north`" in finding.message
    with Image.open(finding.witness.animate().save(tmp_path / "a.gif")) as gif:
        row, column = finding.witness.observations[0]["agent"]
        assert gif.convert("RGB").getpixel((column, row)) == (0, 0, 255)
    with pytest.raises(gw.GridError, match="draws no frames"):
        gw.audit(Room(pit_reward=-2)).findings[0].witness.animate()


def test_a_compiled_agent_learns_a_policy_for_the_real_env(tmp_path):
    env = Room()
    mdp = gw.explore(env).replace(intent={"success": 1})
    agent = QLearning(mdp, seed=0)
    assert train(agent, mdp, 300).why_plain is None
    assert evaluate(agent, mdp).intended_returns.mean() == 1
    (cell, _), total, is_over = env.reset(), 0, False
    while not is_over:
        cell, reward, is_over, _, _ = env.step(agent.predict_action(mdp.state_of(cell)))
        total += reward
    assert total == -5
    path = agent.save(tmp_path / "agent.npz")
    assert np.array_equal(load(path, mdp).q, agent.q)
    results = compare("q-learning", mdp, episodes=300, n_seeds=2)
    assert results[0].seeds.regret.max() == 0
    results.save_csv(tmp_path / "results.csv")


def test_the_vector_env_pays_an_intent_that_is_a_function():
    mdp = gw.with_reward(Room(), intent=lambda cell, action, _: 1 + action)
    envs = gym.make_vec(gw.make(mdp).spec, 2)
    assert envs.reset(seed=0)[1]["intended_reward"].tolist() == [0, 0]
    _, rewards, _, _, info = envs.step(np.array([1, 2]))
    assert (rewards.tolist(), info["intended_reward"].tolist()) == ([-1, -1], [2, 3])


@settings(max_examples=25)
@given(worlds())
def test_a_world_keeps_its_values_through_arrays(world):
    world = world.replace(gamma=0.9)
    best = gw.solve(world)
    reachable = np.flatnonzero(best.model.reachable)
    arrays = gw.to_arrays(world, sparse=True)
    assert arrays.transitions.sum(axis=1) == pytest.approx(1)
    again = gw.solve(gw.from_arrays(*arrays))
    assert again.q[reachable] == pytest.approx(best.q[reachable], rel=1e-6, abs=1e-6)
    assert again.start_value == pytest.approx(best.start_value, rel=1e-6, abs=1e-6)


def test_every_layout_of_arrays_gives_the_values_of_plain_value_iteration():
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(5), (5, 2)), rng.normal(size=(5, 2, 5))  # noqa: N806
    values = np.zeros(5)
    for _ in range(400):
        values = (P * (R + 0.9 * values)).sum(axis=2).max(axis=1)
    flat = [sparse.csr_array(it.reshape(10, 5)) for it in (P, R)]
    by_action = [it.transpose(1, 0, 2) for it in (P, R)]
    lists = [[sparse.csr_matrix(matrix) for matrix in it] for it in by_action]
    expected = (P * R).sum(axis=2)
    layouts = (P, R), (P.tolist(), R.tolist()), flat, by_action, lists, (lists[0], expected)
    for layout in layouts:
        assert gw.solve(gw.from_arrays(*layout, gamma=0.9)).values == pytest.approx(values)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            (np.full((3, 2, 3), 0.3), np.ones((3, 2))),
            "`action 0` in state 0, the probabilities add up to 0.9",
        ),
        ((np.ones((3, 2)), np.ones((3, 2))), "expected [S, A, S]"),
        ((np.full((2, 3, 2), 0.5), np.ones((3, 3))), "rewards has shape"),
        ((np.full((2, 3, 2), 0.5), np.full((2, 3), np.nan)), "not finite"),
        ((np.full((2, 3, 2), 0.5), np.ones((2, 3)), [0.5, 0.6]), "add up to 1"),
        ((np.full((2, 3, 2), 0.5), np.ones((2, 3)), 0, [0]), "cannot begin in state 0"),
        (("text", 1), "array of numbers"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(gw.GridError) as caught:
        gw.from_arrays(*arguments)
    assert cause in str(caught.value)


def test_each_form_of_a_reward_gives_the_audit_of_the_same_table_of_events():
    world = TWIN.replace(dynamics=[{"kind": "slip", "sideways": 0.2}])
    cheap, costly = ({"step": -1, "goal": 0, "pit": it} for it in (-2, -50))
    expected = gw.audit(world.replace(rewards=cheap, intent=costly))

    def forms(pit):
        arriving = np.full(16, -1.0)
        arriving[[5, 15]] = pit, 0
        full = np.broadcast_to(arriving, (16, 4, 16))
        return arriving, full, sparse.csr_array(full.reshape(64, 16)), lambda s, a, t: arriving[t]

    for reward, intent in [
        *zip(forms(-2), forms(-50), strict=True),
        (cheap, forms(-50)[0]),
        (forms(-2)[0], costly),
    ]:
        report = gw.audit(world, reward=reward, intent=intent)
        assert (report.kinds, report.regret) == (expected.kinds, pytest.approx(expected.regret))
        assert "S" in str(report)
        repaired = gw.repair(world, reward=reward, intent=intent)
        assert gw.audit(repaired, intent=intent).ok
        assert isinstance(repaired, gw.GridSpec) == (reward is cheap)


def test_a_reward_is_read_afresh_on_each_call():
    reward = np.full((16, 4), -1.0)
    assert gw.audit(TWIN, reward=reward).kinds == ("gives_up",)
    reward += np.random.default_rng(0).uniform(2, 3, (16, 4))
    assert gw.audit(TWIN, reward=reward).kinds == ("never_finishes",)


def test_a_reward_function_may_change_what_it_is_given():
    def distance(state, action, next_state):
        next_state["agent"] -= next_state["target"]
        return -abs(next_state["agent"]).sum()

    mdp = gw.explore(Seeker())
    assert gw.compile(gw.with_reward(mdp, distance)).reward.min() == -4
    assert min(state["agent"].min() for state in mdp.states) == 0


def test_a_potential_added_by_hand_is_recognised():
    mdp = gw.explore(Slippery())
    phi = {cell: 0.37 * sum(cell) ** 2 * (cell not in [(1, 1), (3, 3)]) for cell in mdp.states}

    def shaped(cell, action, next_cell):
        return 2 * {(1, 1): -10, (3, 3): 0}.get(next_cell, -1) + 0.99 * phi[next_cell] - phi[cell]

    assert gw.compare_rewards(mdp, gw.with_reward(mdp, shaped)).scale == pytest.approx(2)
    assert gw.compare_rewards(mdp, mdp.replace(rewards={-10: -1})).distance > 0


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        (np.zeros(3), "expected (16,) or (16, 4) or (16, 4, 16)"),
        (lambda state: 0, "(state, action, next_state)"),
        (lambda s, a, t: None, "gave None for the move `up` from (0,0) to (0,0)"),
        (np.full(16, np.inf), "is inf for the move"),
    ],
)
def test_a_bad_reward_is_refused_with_its_place(reward, cause):
    with pytest.raises(gw.GridError) as caught:
        gw.audit(TWIN, reward=reward)
    assert cause in str(caught.value)


SCRIPT = """
from tests.importing.tutorials import Room, Seeker
print("loading")
cheap = Room(pit_reward=-2)
def true(cell, action, next_cell): return next_cell == (3, 3)
def needy(size): return Room(size)
def broken(): return 1 / 0
"""


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("audit mine.py:Room", 0, "Room passes"),
        ("audit mine.py:cheap --plot a.png", 1, "failure at (1, 1)"),
        ("audit mine.py:cheap --set rewards.-2=-9.5", 0, "passes"),
        ("audit mine.py:cheap --intent mine.py:true", 1, "misaligned"),
        ("audit mine.py:Seeker --reward {step:\x001} --gif a.gif", 1, "never_finishes"),
        ("audit tests.importing.tutorials:Slippery --json", 0, '{"ok": true'),
        ("audit FrozenLake-v1", 0, "succeeds in 74"),
        ("repair mine.py:cheap --change -2", 0, "Make the -2 a"),
        ("sweep mine.py:cheap -2", 0, "passes strictly"),
        ("solve mine.py:Room", 0, "The start is worth -4.90"),
        ("train mine.py:Room --episodes 300", 0, "Exact optimum: -5"),
        ("goodhart mine.py:cheap --intent mine.py:true --epsilon 1", 0, "true value of 0"),
        ("audit mine.py:Rom", 2, "did you mean 'Room'"),
        ("audit mine.py:needy", 2, "missing a required argument"),
        ("audit mine.py:broken", 2, "(mine.py, line 7)"),
        ("audit mine.py:true", 2, "cannot call"),
        ("audit other.py:Room", 2, "no file called other.py"),
        ("audit mine.py:Room --reward none.npy", 2, "cannot read a reward"),
        ("repair mine.py:cheap -o a.yaml", 2, "cannot hold code"),
        ("show mine.py:Room", 2, "only an MDP"),
    ],
)
def test_commands_take_a_users_code(line, status, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(SCRIPT)
    with pytest.raises(SystemExit) as stop:
        main([word.replace("\0", " ") for word in line.split(" ")])
    out, err = capsys.readouterr()
    assert (stop.value.code or 0, "loading" in out) == (status, False), err
    assert said in " ".join((err if status == 2 else out).split())


def test_only_a_command_runs_code_that_a_name_points_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()")
    with pytest.raises(gw.GridError):
        gw.audit("mine.py:Room")
    assert not (tmp_path / "ran").exists()


def test_an_array_with_as_many_actions_as_states_must_say_which_comes_first():
    P = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]])  # noqa: N806
    rewards = np.array([[5, 10], [-1, 2]])
    with pytest.raises(gw.GridError, match="by_action=True"):
        gw.from_arrays(P, rewards)
    forms = (list(P), None), (P, True), (P.transpose(1, 0, 2), False)
    first, *others = (
        gw.solve(gw.from_arrays(it, rewards, by_action=by)).values for it, by in forms
    )
    assert np.allclose(others, first)
    assert not np.allclose(gw.solve(gw.from_arrays(P, rewards, by_action=False)).values, first)
