"""The deep agents with weighted starts, egocentric views, and no table."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

import gridworlds as gw
from gridagents import evaluate, load, train
from gridagents.deep import DQN, ActorCritic, Reinforce
from gridagents.deep.networks import Encoding, forward
from gridworlds.envs.jax import observations
from gridworlds.model import cache

HALL = gw.GridSpec(
    map=["S.#", "..G"],
    actions=["turn_left", "turn_right", "forward"],
    max_episode_steps=20,
    gamma=0.5,
)


def test_codes_act_as_one_hot_vectors():
    rng, codes = np.random.default_rng(0), np.uint8([[2, 0], [1, 1]])
    encoding = Encoding(Box(0, 255, (2, 2), np.uint8), n_codes=(3, 2))
    weights, biases = rng.normal(size=(encoding.n_inputs, 4)), rng.normal(size=4)
    expected = np.array([0, 0, 1, 1, 0, 0, 1, 0, 0, 1]) @ weights + biases
    assert forward([(weights, biases)], encoding.one(codes)) == pytest.approx(expected)


def test_a_stack_of_egocentric_views_is_still_codes():
    env = gw.make(HALL, observation="egocentric")
    stacked = DQN(gym.wrappers.FrameStackObservation(env, 2))
    assert stacked.encoding.n_inputs == 2 * DQN(env).encoding.n_inputs > 2 * 7 * 7 * 3


def test_a_run_is_the_same_with_a_table_and_without():
    histories = [
        train(DQN(env, width=8), env, 10)
        for prefer_table in (True, False)
        for env in [gw.make(HALL, observation="egocentric", prefer_table=prefer_table)]
    ]
    assert [it.path for it in histories] == ["compiled", "plain"]
    assert "no table" in histories[1].why_plain
    assert np.array_equal(histories[0].lengths, histories[1].lengths)
    assert np.array_equal(histories[0].endings, histories[1].endings)


def test_too_many_observations_take_the_plain_loop(monkeypatch):
    env = gw.make(HALL, observation="egocentric", max_episode_steps=7)
    agent = DQN(env, width=8)
    monkeypatch.setattr(observations, "MAX_BYTES", 1000)
    assert "observations of all" in train(agent, env, steps=1).why_plain


def test_nothing_enumerates_a_world_that_has_no_table(monkeypatch, tmp_path):
    monkeypatch.delattr(cache, "build_table")
    spec = HALL.replace(map=["S.#.", "..G#"])
    env = gw.make(spec, observation="egocentric", prefer_table=False)
    assert Reinforce(env).model is ActorCritic(env).model is None
    agent = DQN(env, width=8)
    train(agent, env, steps=30)
    twin = load(agent.save(tmp_path / "agent.npz"), env)
    assert twin.gamma == 0.5
    assert np.array_equal(train(agent, env, 3).lengths, train(twin, env, 3).lengths)
    assert evaluate(agent, env, 1).actions == evaluate(twin, env, 1).actions


def test_dqn_learns_to_collect_coins_with_no_table(fast_code):
    rows = ["Sc" + ".c" * 9, "c." * 10] + [".c" * 10, "c." * 10] * 9
    room = gw.GridSpec(map=rows, legend={"c": "coin"}, rewards={"coin": 1}, gamma=0.9)
    env = gw.make(room, observation="egocentric", max_episode_steps=200)
    returns = train(DQN(env, epsilon_decay=1000, batch_size=16), env, 15).returns
    assert not env.unwrapped.has_table
    assert returns[-5:].mean() > 60  # a random walk collects about 33


def test_an_egocentric_agent_moves_to_a_map_of_another_size(tmp_path):
    path = DQN(gw.make(HALL, observation="egocentric"), width=8).save(tmp_path / "agent.npz")
    larger = gw.make(HALL.replace(map=["S...", "#..G", "...."]), observation="egocentric")
    with pytest.warns(UserWarning, match="another map"):
        agent = load(path, larger)
    assert train(agent, larger, steps=5, plain=True).steps == 5


def test_the_command_labels_the_bounds_of_a_partial_view(run, tmp_path):
    (tmp_path / "hall.json").write_text(HALL.model_dump_json(exclude_unset=True))
    out = run(
        "train hall.json --agent dqn --param width=8 --observation egocentric --episodes 2"
    ).out
    assert "Exact optimum (upper bound): -5\nRegret at γ = 0.5 (upper bound): " in out


def test_the_command_reports_test_episodes_where_there_is_no_table(run):
    command = "train DoorKey16x16-v0 --set max_episode_steps=5 --episodes 2"
    assert "Use a deep agent" in run(command, status=2).err
    out = run(f"{command} --agent dqn --param width=8").out
    assert "Mean return of 10 test episodes: 0; 0% succeeded" in out
    assert "DoorKey16x16-v0 runs with no table, so there is no exact regret" in out
