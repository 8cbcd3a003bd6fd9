"""The loops: they agree, carry on exactly, obey masks and stop when they should.

Each new agent, setting or shape of world takes a second or two to compile, so tests share a few.
"""

import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import gridworlds as gw
from gridagents import compare, evaluate, load, train
from gridagents.deep import DQN, ActorCritic, Reinforce
from gridagents.deep.compiled import env_draws
from gridworlds.spec import Ending

MASKED = gw.GridSpec(
    map=["S..", ".#.", "H.G"],
    blocked="mask",
    rewards={"step": -0.1, "pit": -2, "goal": 1},
    intent={"goal": 1, "bump": -1000},
    shaping=[{"kind": "potential", "of": "distance"}],
    max_episode_steps=6,
)
SMALL = {
    DQN: {"width": 8, "buffer_size": 50, "batch_size": 4, "learning_starts": 5, "target_every": 7},
    Reinforce: {"width": 8, "horizon": 5},
    ActorCritic: {"width": 8, "critic": "sarsa", "batch_size": 4},
}
each_agent = pytest.mark.parametrize("agent_class", SMALL)


def small(agent_class, world=MASKED, seed=0):
    return agent_class(world, seed=seed, **SMALL[agent_class])


def assert_same_state(one, other):
    np.testing.assert_equal(one.get_state(), other.get_state())


def assert_paths_agree(make_agent, env):
    compiled, plain = make_agent(), make_agent()
    fast, slow = train(compiled, env, 30), train(plain, env, 30, plain=True)
    assert (fast.path, slow.path) == ("compiled", "plain")
    for column in "returns", "intended_returns", "lengths", "endings":
        assert np.array_equal(getattr(fast, column), getattr(slow, column))
    for name, network in compiled.train_state.networks.items():
        expected = np.array(plain.train_state.networks[name].parameters)
        assert np.array(network.parameters) == pytest.approx(expected, abs=1e-4)
    return fast


@each_agent
def test_the_plain_and_compiled_loops_agree_and_obey_masks_and_the_time_limit(agent_class):
    history = assert_paths_agree(lambda: small(agent_class), gw.make(MASKED))
    assert set(history.intended_returns) == {0, 1}  # nobody bumped
    assert set(history.endings) == set(Ending)
    assert set(history.lengths[history.endings == Ending.NONE]) == {6}


def test_the_compiled_loop_sees_the_envs_own_observations():
    env = gw.make(MASKED, observation="coordinates")
    assert_paths_agree(lambda: DQN(env, depth=0, learning_starts=5, buffer_size=50), env)


@each_agent
@pytest.mark.parametrize("plain", [False, True])
def test_a_saved_agent_carries_on_exactly_from_the_middle_of_an_episode(
    agent_class, plain, tmp_path
):
    whole, first_half = small(agent_class), small(agent_class)
    history = train(whole, MASKED, steps=200, plain=plain)
    pause = history.lengths[:9].sum() + 1
    before = train(first_half, MASKED, steps=pause, plain=plain)
    evaluate(first_half, MASKED, 1)
    for resumed in (
        load(first_half.save(tmp_path / "agent.zip"), MASKED),
        pickle.loads(pickle.dumps(first_half)),
    ):
        after = train(resumed, MASKED, steps=200 - pause, plain=plain)
        assert np.array_equal(np.append(before.returns, after.returns), history.returns)
        assert_same_state(resumed, whole)


def test_the_envs_draws_depend_only_on_the_seed_and_the_step():
    assert np.array_equal(env_draws(3, 0)[5:], env_draws(3, 5)[:-5])


def test_results_do_not_depend_on_how_seeds_are_split():
    def returns(n_threads, **seeds):
        with ThreadPoolExecutor(n_threads) as pool:
            result = compare(DQN, MASKED, 20, params=SMALL[DQN], executor=pool, **seeds)
        return result[0].returns.mean

    alone = [train(small(DQN, seed=seed), MASKED, 20).returns for seed in range(3)]
    assert not np.array_equal(alone[0], alone[1])
    assert np.array_equal(returns(1, n_seeds=1, seed=2), alone[2])
    assert np.array_equal(returns(1, n_seeds=3), returns(3, n_seeds=3))
    assert returns(3, n_seeds=3) == pytest.approx(np.mean(alone, axis=0))


def test_random_rewards_are_added_up_as_drawn_and_true_rewards_as_their_means():
    noisy = MASKED.replace(rewards={"step": {"mean": 0, "sd": 3}, "pit": 0, "goal": 0}, shaping=[])
    history = train(small(DQN, noisy), noisy, 400)
    ordinary_steps = history.lengths - (history.endings != Ending.NONE)
    assert np.std(history.returns / np.sqrt(ordinary_steps)) == pytest.approx(3, rel=0.15)
    assert np.array_equal(history.intended_returns, history.endings == Ending.SUCCESS)


def test_an_unfinished_episode_is_dropped_in_a_world_where_it_cannot_go_on():
    agent, moved = small(DQN), MASKED.replace(map=["###", "#SG", "###"])
    train(agent, MASKED, steps=1)
    assert train(agent, moved, 1).lengths.tolist() == [1]


def test_a_state_asked_about_by_hand_gets_the_worlds_mask():
    agent = small(DQN)
    assert {agent.sample_action(3) for _ in range(40)} == {0, 2}
    assert agent.predict_action(0) == 1  # every Q is 0, and action 0 is not allowed


@pytest.mark.parametrize("agent_class", [DQN, Reinforce, ActorCritic])
def test_the_defaults_find_a_shortest_path(agent_class, fast_code):
    trial = compare(agent_class, "ShortestPath3x3-v0", n_seeds=2, checkpoints=1)[0]
    assert trial.seeds.greedy_return.tolist() == [-4, -4]
    assert np.abs(trial.seeds.bias).max() < 0.5


def test_dqn_learns_in_another_librarys_env(fast_code):
    env = gym.make("CartPole-v1")
    agent = DQN(env, epsilon_decay=500)
    assert evaluate(agent, env, 2).mean_return < 15
    assert train(agent, env, steps=4000).path == "plain"
    assert evaluate(agent, env, 2).mean_return > 60  # with room for another processor's rounding


def test_overriding_a_method_of_the_loop_gets_the_plain_path():
    class Lazy(DQN):
        def update(self, *step):
            pass

    history = train(Lazy(MASKED, **SMALL[DQN]), MASKED, 1)
    assert history.why_plain == "Lazy overrides update"


@pytest.mark.parametrize("plain", [False, True])
def test_divergence_stops_with_a_message(plain):
    agent = DQN(MASKED, lr=1e6, depth=0, replay=False, learning_starts=0)
    with pytest.raises(gw.GridError, match=r"diverged: after \d steps.*smaller lr"):
        train(agent, MASKED, 1000, plain=plain)
    with pytest.raises(gw.GridError, match="diverged"):
        agent.predict_action(0)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("plain", [False, True])
def test_ctrl_c_stops_endless_training_and_leaves_the_agent_whole(plain):
    agent, env = small(DQN), gw.make(MASKED)
    train(agent, env, 2, plain=plain)
    on_alarm = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    on_ctrl_c = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for delay in np.linspace(0.003, 0.02, 15):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                signal.setitimer(signal.ITIMER_REAL, delay)
                train(agent, env, 10**12, plain=plain)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.signal(signal.SIGINT, on_ctrl_c)
    assert len(train(agent, env, 3, plain=plain).returns) == 3
