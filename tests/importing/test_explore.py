"""`gw.explore` gives the MDP that an independent solver has, or a refusal that names the cause."""

import itertools
import math
import pickle
import random
import secrets
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import gridworlds as gw
from gridworlds.importing import branches
from gridworlds.importing.draws import CannotFollow, Draws
from tests.importing import tutorials
from tests.importing.tutorials import (
    Board,
    Counting,
    Endless,
    Gusty,
    Locked,
    Maze,
    Nearer,
    Room,
    Seeker,
    Slippery,
    plain,
)


class Hidden(gym.Wrapper):
    """It changes nothing, but nobody can know that, so `P` cannot be trusted."""

    def step(self, action):
        return self.env.step(action)


def contents(env):
    return pickle.dumps(env), random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002


def refusal(env, **options):
    with pytest.raises(gw.GridError) as caught:
        gw.explore(env, **options)
    return str(caught.value)


def with_step(base, step, **first):
    """A `base` env whose step is passed through `step`, and whose reset sets these attributes."""

    class Changed(base):
        def reset(self, seed=None, options=None):
            vars(self).update({name: pickle.loads(pickle.dumps(it)) for name, it in first.items()})
            return super().reset(seed=seed)

        def step(self, action):
            return step(self, *super().step(action))

    return Changed()


KNOWN = [
    ("Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3", {}, 6.327464, 200),
    ("FrozenLake-v1", {}, 0.542026, 100),
    ("FrozenLake8x8-v1", {}, 0.414640, 200),
    ("CliffWalking-v1", {}, -12.247898, None),
]


@pytest.mark.parametrize(("env_id", "options", "value", "limit"), KNOWN)
def test_toy_text_has_its_known_value_from_p_and_by_stepping(env_id, options, value, limit):
    env = gym.make(env_id, **options)
    read, stepped = gw.explore(env), gw.explore(Hidden(env))
    assert "`P`" in read.assumptions[0]
    assert "`P`" not in stepped.assumptions[0]
    reachable = gw.compile(read).reachable
    assert np.array_equal(gw.compile(stepped).reachable, reachable)
    assert gw.solve(stepped).q[reachable] == pytest.approx(gw.solve(read).q[reachable])
    for mdp in read, stepped:
        assert gw.solve(mdp).start_value == pytest.approx(value, abs=1e-6)
        assert mdp.max_episode_steps == limit
        assert gw.audit(mdp).ok


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (Room, None),
        (Seeker, None),
        (Slippery, None),
        (Counting, None),
        (lambda: Counting(limit=3), None),
        (Board, None),
        (Maze, None),
        (lambda: Nearer(wrappers.TimeLimit(Slippery(), 50)), None),
        (Locked, lambda env: (env.cell, env.has_key)),
    ],
)
def test_a_tutorials_env_has_the_values_of_its_own_mdp_and_is_left_alone(make, key):
    env = make()
    env.reset(seed=0)
    env.step(1)
    before = contents(env)
    mdp = gw.explore(env, gamma=0.9, key=key)
    assert contents(env) == before

    values, start_value = tutorials.solve(env, 0.9)
    best = gw.solve(mdp)
    states = np.flatnonzero(best.model.reachable)
    assert {plain(mdp.states[it]): best.values[it] for it in states} == pytest.approx(values)
    assert best.start_value == pytest.approx(start_value)
    starts = {plain(mdp.states[it]): best.model.start_chances[it] for it in best.model.starts}
    assert starts == pytest.approx(env.starts())


@pytest.mark.parametrize("limit", [1, 3, 30, 5000])
def test_a_count_that_only_truncates_is_the_time_limit(limit):
    env = Counting(limit)
    assert gw.explore(env).max_episode_steps == limit
    assert gw.explore(wrappers.TimeLimit(env, 20)).max_episode_steps == min(limit, 20)
    if limit == 3:
        assert gw.audit(env).kinds == ("runs_out_of_time",)


def test_a_time_limit_under_a_wrapper_that_repeats_actions_counts_the_wrappers_steps():
    class Twice(gym.Wrapper):
        def step(self, action):
            first = self.env.step(action)
            return first if first[2] or first[3] else self.env.step(action)

    assert gw.explore(Twice(wrappers.TimeLimit(Room(5), 20))).max_episode_steps == 10


def test_a_state_that_holds_the_time_ends_with_it():
    mdp = gw.explore(Counting(limit=5), gamma=1, key=lambda env: (env.cell, env.n_steps))
    assert gw.solve(mdp).start_value == -5  # the goal is six moves away


def test_running_out_of_time_is_no_success_where_the_state_holds_the_time():
    farmed = wrappers.TimeLimit(
        with_step(Room, lambda _, o, r, *rest: (o, r + 3 * (o == (0, 0)), *rest)), 12
    )
    report = gw.audit(gw.explore(wrappers.TimeAwareObservation(farmed), gamma=1))
    assert (report.kinds, report.success_prob) == (("gives_up",), 0)


def test_a_prize_that_shrinks_with_time_is_a_success_whenever_it_comes():
    env = with_step(Counting, lambda env, o, r, *rest: (o, (o == env.goal) / env.n_steps, *rest))
    model = gw.compile(gw.explore(env, key=lambda env: (env.cell, env.n_steps)))
    assert np.array_equal(model.ending == gw.Ending.SUCCESS, model.reward > 0)


def test_a_step_that_was_patched_in_is_not_passed_over():
    env = gym.make("FrozenLake-v1")
    step = env.step
    env.step = lambda action: step(0)
    assert "the variable `step`, which is the env itself" in refusal(env)


def test_a_truncation_that_the_state_decides_is_an_ending():
    env = with_step(Room, lambda _, cell, r, ends, __, info: (cell, r, ends, cell == (0, 1), info))
    mdp = gw.explore(env, gamma=1)
    assert (gw.solve(mdp).start_value, mdp.max_episode_steps) == (-1, None)


def fuel(env, cell, reward, ends, truncated, info):
    env.fuel -= 1
    return cell, reward, ends or env.fuel == 0, truncated, info


def hurry(env, cell, reward, ends, truncated, info):
    return cell, reward + 5 * (cell == env.goal and env.n_steps < 12), ends, truncated, info


def tiring(env, cell, reward, ends, _, info):
    env.time += 1
    return cell, reward - (cell == env.goal and env.time > 900), ends, env.time >= 1000, info


def novelty(env, cell, reward, *rest):
    is_new = cell not in env.seen
    env.seen.add(cell)
    return cell, reward + is_new, *rest


def remembers(env, cell, reward, *rest):
    env.visited.add(cell)
    return cell, reward + (cell == env.goal and {(0, 3), (3, 0), (2, 2)} <= env.visited), *rest


def lever(env, cell, reward, *rest):
    env.levers["pulled"] ^= cell == (3, 0)
    return cell, reward + (cell == env.goal and env.levers["pulled"]), *rest


def bumps(env, cell, reward, ends, _, info):
    env.bumps, env.last = env.bumps + (cell == env.last), cell
    return cell, reward, ends, env.bumps >= 4, info


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (Locked(), "`has_key`"),
        (with_step(Room, fuel, fuel=150), "`fuel`"),
        (with_step(Counting, hurry), "`n_steps`"),
        (with_step(Room, tiring, time=0), "`time`"),
        (with_step(Counting, lambda _, o, r, e, t, i: (o, r - 9 * t, e, t, i)), "`n_steps`"),
        (with_step(Counting, lambda _, o, r, e, t, i: (o, r, e or t, t, i)), "only as `truncated`"),
        (with_step(Room, novelty, seen=set()), "`seen`"),
        (wrappers.TimeLimit(with_step(Room, remembers, visited=set()), 14), "`visited`"),
        (with_step(Room, lever, levers={"pulled": False}), "`levers`"),
        (with_step(Room, bumps, bumps=0, last=(0, 0)), "`bumps`"),
        (wrappers.FilterObservation(Seeker(), ["agent"]), "`_target`"),
        (wrappers.NormalizeReward(Room()), "NormalizeReward."),
    ],
)
def test_a_hidden_attribute_that_matters_is_named(env, cause):
    message = refusal(env)
    assert "hidden attribute" in message
    assert cause in message


def test_what_a_reset_leaves_over_is_noticed():
    class Forgetful(Locked):
        has_key = False

        def reset(self, seed=None, options=None):
            return Room.reset(self, seed)

    assert "`has_key`" in refusal(Forgetful(), key=lambda env: (env.cell, env.has_key))


RNG = np.random.default_rng(0)


def swallowing(env):
    try:
        return env.np_random.normal()
    except:  # noqa: E722
        return 1


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda _: random.random(), "Python's global `random`"),
        (lambda _: np.random.rand(), "the global `np.random`"),  # noqa: NPY002
        (lambda _: RNG.random(), "the global `RNG`"),
        (lambda env: env.rng.random(), "`rng`"),
        (lambda env: env.action_space.sample(), "`Room.action_space`"),
        (lambda env: env.observation_space.sample()[0], "`observation_space`"),
        (lambda _: secrets.randbelow(100) / 100, "another source of randomness"),
        (lambda env: env.np_random.normal(), "np_random.normal"),
        (swallowing, "np_random.normal"),
        (lambda env: 0 if isinstance(env.np_random.random(), float) else 1, "a real generator"),
        (lambda env: float(env.np_random.random()), "as a number"),
    ],
)
def test_other_randomness_is_named_and_put_back(draw, cause):
    before = contents(None), RNG.bit_generator.state
    assert cause in refusal(Gusty(draw))
    assert (contents(None), RNG.bit_generator.state) == before


COINS = [(0, 1)]


def test_a_global_that_the_env_changes_is_named_and_put_back():
    def take(_, cell, reward, *rest):
        found = cell in COINS
        COINS[:] = [it for it in COINS if it != cell]
        return cell, reward + found, *rest

    assert "the global `COINS`" in refusal(with_step(Room, take))
    assert COINS == [(0, 1)]


class Settings:
    visits = 0


def test_a_helper_class_that_the_env_changes_is_named_and_put_back():
    def count(_, *given):
        Settings.visits += 1
        return given

    assert "`Settings.visits`" in refusal(with_step(Room, count))
    assert Settings.visits == 0


def test_a_lambda_that_reads_the_env_reads_the_copy():
    inner = Room()
    inner.reset()
    env = wrappers.TransformReward(inner, lambda reward: reward - inner.cell[1])
    assert gw.solve(gw.explore(env, gamma=1)).start_value == -5 - 1 - 2 - 3


def test_a_step_that_has_come_apart_from_p_is_believed():
    class Costly(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, 3 * reward, *rest

    assert gw.solve(Costly()).start_value == pytest.approx(3 * 0.542026, abs=1e-5)


def test_p_is_read_where_the_draws_cannot_be_followed():
    class Own(FrozenLakeEnv):
        scale = 1

        def step(self, action):
            _, self.s, reward, done = random.choice(self.P[self.s][action])
            return self.s, reward - 1 + self.scale, done, False, {}

    assert gw.solve(Own()).start_value == pytest.approx(0.542026, abs=1e-6)
    Own.scale = 2
    assert "global `random`" in refusal(Own())


def test_our_own_env_under_a_reward_wrapper_is_the_world_with_those_rewards():
    world = gw.load("FrozenLake4x4-v0").replace(map=["SS.", ".H.", "..G"])
    env = wrappers.TransformReward(gw.make(world), lambda reward: 2 * reward - 0.1)
    same = world.replace(rewards={"step": -0.1, "goal": 1.9})
    assert gw.solve(env).values == pytest.approx(gw.solve(same).values)
    assert gw.explore(env).actions == world.actions


def distinct_three(rng):
    found = set()
    while len(found) < 3:
        found.add(int(rng.integers(4)))
    return tuple(sorted(found))


def three_tries(rng):
    for _ in range(3):
        if drawn := rng.integers(2):
            break
    return int(drawn)


def capped_run(rng):
    length = 0
    while rng.random() < 0.5:
        length = min(length + 1, 2)
    return length


def nested_loops(rng):
    while True:
        while (first := rng.integers(3)) == 0:
            pass
        if (pair := (int(first), int(rng.integers(2)))) != (1, 1):
            return pair


def shuffled(rng):
    rng.shuffle(cards := [1, 2, 3])
    return tuple(cards)


def one_draw_twice(rng):
    draw = 1 - 2 * rng.uniform()
    return 0 if draw > 0.8 else 1 if draw > np.float64(-0.5) else 2


@pytest.mark.parametrize(
    ("draw", "probs"),
    [
        (distinct_three, dict.fromkeys(itertools.combinations(range(4), 3), 1 / 4)),
        (three_tries, {0: 1 / 8, 1: 7 / 8}),
        (capped_run, {0: 1 / 2, 1: 1 / 4, 2: 1 / 4}),
        (nested_loops, dict.fromkeys([(1, 0), (2, 0), (2, 1)], 1 / 3)),
        (shuffled, dict.fromkeys(itertools.permutations([1, 2, 3]), 1 / 6)),
        (one_draw_twice, {0: 0.1, 1: 0.65, 2: 0.25}),
        (lambda rng: int((rng.random(2) < 0.1).sum()), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda rng: math.floor(-2 * rng.random()), {-2: 0.5, -1: 0.5}),
        (lambda rng: int(rng.binomial(2, 0.1)), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda rng: int(rng.integers(2, dtype=bool) is True), {0: 0.5, 1: 0.5}),
        (lambda rng: int(rng.integers(1, 2, endpoint=True)), {1: 0.5, 2: 0.5}),
        (lambda rng: plain(rng.choice([(0, 1), (2, 3)])), {(0, 1): 0.5, (2, 3): 0.5}),
        (
            lambda rng: plain(rng.choice(3, 2, replace=False, p=[0.5, 0.5, 0])),
            {(0, 1): 0.5, (1, 0): 0.5},
        ),
    ],
)
def test_draws_have_their_exact_probabilities(draw, probs):
    class Drawn(gym.Env):
        action_space = gym.spaces.Discrete(1)

        def reset(self, seed=None, options=None):
            return draw(self.np_random), {}

        def step(self, action):
            return -1, 0, True, False, {}

    mdp = gw.explore(Drawn())
    chances = zip(mdp.states, gw.compile(mdp).start_chances, strict=True)
    assert {state: prob for state, prob in chances if prob} == pytest.approx(probs, abs=1e-12)
    rng = np.random.default_rng(0)
    seen = Counter(draw(rng) for _ in range(2000))
    assert {it: count / 2000 for it, count in seen.items()} == pytest.approx(probs, abs=0.04)


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (Endless(), {"max_states": 500}, "more than 500 states"),
        (wrappers.TimeLimit(Endless(), 20), {"max_states": 500}, "Only its time limit of 20"),
        (with_step(Room, lambda *_: sys.exit()), {}, "on action 0 in (0, 0), it raised SystemExit"),
        (gym.make("CartPole-v1"), {}, "uniform draw as a number"),
        (gym.make("Pendulum-v1"), {}, "expected Discrete"),
        (with_step(Room, lambda _, *given: given[:4]), {}, "must return (observation, reward,"),
        (with_step(Room, lambda _, *given: 1 / 0), {}, "(test_explore.py, line"),
        (with_step(Room, lambda _, o, r, *rest: (o, np.nan, *rest)), {}, "pays nan"),
        (Room(), {"key": lambda env: env}, "by a Room"),
        (Room(), {"key": "cell"}, "key must be a function"),
        (Room(), {"gamma": 2}, "gamma"),
    ],
)
def test_what_has_no_finite_mdp_is_refused(env, options, cause):
    assert cause in refusal(env, **options)


def test_success_is_as_given_or_else_the_best_paid_ending():
    env = Room(pit_reward=1)
    assert "which pay 1," in gw.explore(env).assumptions[-1]
    assert gw.audit(env).ok
    told = gw.explore(env, success=lambda state, action, cell: cell == env.goal)
    assert gw.audit(told).kinds == ("gives_up",)
    assert "is_success" in gw.explore(Seeker()).assumptions[-1]


def test_a_policy_is_in_the_envs_own_numbers_where_they_begin_at_one():
    class FromOne(gym.Env):
        action_space = gym.spaces.Discrete(2, start=1)
        observation_space = gym.spaces.Discrete(4, start=1)

        def reset(self, seed=None, options=None):
            self.x = 2
            return self.x, {}

        def step(self, action):
            self.x += {1: -1, 2: 1}[action]
            return self.x, {1: -10, 4: 10}.get(self.x, -1), self.x in (1, 4), False, {}

    env, best = FromOne(), gw.solve(FromOne())
    assert best.policy[[2, 3]].tolist() == [2, 2]
    assert best.start_value == pytest.approx(-1 + 0.99 * 10)
    witness = gw.audit(env, reward=lambda s, a, t: -(t != 1)).findings[0].witness
    assert [step[0] for step in witness.replay()] == [1]

    env.action_space = gym.spaces.Discrete(2, start=-1)
    assert "lambda a: a + -1, Discrete(2)" in refusal(env)


def test_a_deal_with_too_many_branches_is_refused_from_its_first_few(monkeypatch):
    draws, runs = Draws(), []

    def deal():
        runs.append(1)
        return [draws.pick(7) for _ in range(4)]

    monkeypatch.setattr(branches, "MAX_OPTIONS", 7**4)
    assert len(branches.branches(deal, draws)) == 7**4
    n_for_all = len(runs)
    monkeypatch.setattr(branches, "MAX_OPTIONS", 7**4 - 1)
    with pytest.raises(CannotFollow, match="about 2,000 ways"):
        branches.branches(deal, draws)
    assert len(runs) - n_for_all < n_for_all / 4
