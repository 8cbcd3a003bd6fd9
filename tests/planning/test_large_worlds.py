"""Worlds big enough for the compiled kernels, the sweeps and a growing elimination."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gridworlds import planning
from gridworlds.catalogue.generators import lake, maze
from gridworlds.jit import compiled, compiler, threads
from gridworlds.model import compile_model
from gridworlds.planning import evaluate, evaluate_many, solve
from gridworlds.planning.exact import iteration
from gridworlds.planning.exact.chain import Chain
from gridworlds.spec import GridSpec
from tests.planning.worlds import shipped, slip, walk

ROOM = ["S" + "." * 49, *["." * 50] * 48, "." * 49 + "G"]
WORLDS = {
    "lake": lake(50),
    "lake with costly holes": lake(50, holes=0.05).replace(rewards={"pit": -1, "step": -0.01}),
    "slippery maze": maze(51).replace(dynamics=slip(2 / 3)),
    "slippery room": GridSpec(map=ROOM, dynamics=slip(0.5)),
    "slippery room with pits, where moves are nearly free": GridSpec(
        map=[*ROOM[:20], ".HH.." * 10, *ROOM[-29:]],
        dynamics=slip(0.3),
        rewards={"step": -1e-14, "goal": 1},
    ),
    "coins": GridSpec(
        map=[*ROOM[:20], "c" + "." * 48 + "c", *ROOM[-9:]],
        legend={"c": "coin"},
        rewards={"step": -1, "coin": 40},
        dynamics=slip(0.2),
    ),
}


def by_lu(model, action_probs):
    prob = model.prob * action_probs.ravel()[model.pair]
    edges = prob * ~model.terminated, (model.state, model.next_state)
    moves = sparse.csc_array(edges, shape=(model.n_states, model.n_states))
    mean_reward = np.bincount(model.state, prob * model.reward)
    return spsolve(
        sparse.eye_array(model.n_states, format="csc") - model.gamma * moves, mean_reward
    )


@pytest.mark.parametrize("gamma", [0.9, 0.99, 1])
@pytest.mark.parametrize("name", WORLDS)
def test_the_policy_earns_values_that_no_action_improves(name, gamma):
    model = compile_model(WORLDS[name].replace(gamma=gamma))
    best = solve(model)
    values = by_lu(model, np.eye(4)[best.policy])
    q = model.expect(model.reward + gamma * values[model.next_state] * ~model.terminated)
    assert_allclose(best.values[model.active], values[model.active], atol=1e-8, rtol=0)
    assert_allclose(q.max(axis=1), values, atol=1e-8, rtol=0)


@pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
def test_the_methods_agree_even_on_tiny_values(method):
    model = compile_model(lake(50).replace(gamma=0.9))
    usual, other = solve(model), solve(model, method=method)
    assert usual.start_value < 1e-12
    assert_allclose(other.values, usual.values, rtol=1e-10)
    assert_array_equal(other.optimal_actions, usual.optimal_actions)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("name", WORLDS)
def test_evaluating_the_random_policy(name, gamma):
    model = compile_model(WORLDS[name].replace(gamma=gamma))
    action_probs = np.full(model.available.shape, 0.25)
    values = evaluate(model, action_probs).values
    assert_allclose(
        values[model.active], by_lu(model, action_probs)[model.active], rtol=1e-7, atol=1e-12
    )


@pytest.mark.parametrize("gamma", [0.9, 0.99])
def test_an_agent_that_is_paid_to_stay_keeps_clear_of_the_walls(gamma):
    rewards = {"step": 1, "bump": -1}
    model = compile_model(GridSpec(map=ROOM, dynamics=slip(0.4), rewards=rewards, gamma=gamma))
    best, plain = solve(model), solve(model, method="value-iteration")
    assert best.values.max() == pytest.approx(1 / (1 - gamma))
    assert_allclose(best.values, plain.values, rtol=1e-12)
    assert_array_equal(best.optimal_actions, plain.optimal_actions)


def test_the_number_of_cores_changes_no_bit(monkeypatch):
    model, results = compile_model(WORLDS["slippery room"]), []
    monkeypatch.setattr(threads, "EDGES_A_THREAD", 1000)
    for cores in (1, 3):
        monkeypatch.setattr(os, "process_cpu_count", lambda cores=cores: cores)
        best = solve(model)
        results.append([best.q, best.policy, best.optimal_actions])
    for one, three in zip(*results, strict=True):
        assert_array_equal(one, three)


def test_the_policy_walks_through_a_maze_of_a_million_cells():
    model = compile_model(maze(1000).replace(gamma=0.9))
    assert len(walk(model, solve(model).policy)) == model.moves_to_goal[model.starts[0]]


def test_batches_are_split_and_repeats_share_an_evaluation():
    model = shipped("CliffSlippery", intent={"step": -2})
    distinct = np.random.default_rng(0).integers(4, size=(5, 48))
    distinct[0] = solve(model).policy
    grades = evaluate_many(model, np.tile(distinct, (300, 1)))
    assert_allclose(grades.regret, [evaluate(model, each).regret for each in distinct] * 300)
    intended = shipped("CliffSlippery", rewards={"step": -2, "cliff": -2})
    totals = [evaluate(intended, each).expected_return for each in distinct]
    assert_allclose(grades.intended_return, totals * 300)


def test_compiled_and_plain_kernels_give_the_same_bits(monkeypatch):
    rows = ["S" + "." * 19, *["." * 20] * 18, "." * 19 + "G"]
    slippery = GridSpec(map=rows, dynamics=slip(0.5), gamma=0.9, max_episode_steps=40)
    uniform = np.full((400, 4), 0.25)
    monkeypatch.setattr(iteration, "WIDE", 3)  # so that this room has a window
    used, results = set(), []
    monkeypatch.setattr(compiler, "compiled", lambda kernel: used.add(kernel) or compiled(kernel))
    monkeypatch.setattr(compiler, "SMALL_JOB", np.inf)
    for patience in (np.inf, 0):
        assert not used
        monkeypatch.setattr(compiler, "PATIENCE", patience)
        cliff, room = shipped("CliffSlippery", gamma=1).copy(), compile_model(slippery).copy()
        best, swept = solve(room), np.zeros(room.n_states)
        Chain.of(room, uniform, 0.9).sweep(np.ones(room.n_states), swept)
        results.append(
            [
                best.q,
                swept,
                solve(cliff).q,
                solve(shipped("Cliff")).q,
                planning.reached(cliff),
                solve(cliff, horizon=5).q,
                evaluate(room, uniform).visits,
                evaluate(room, uniform).expected_return,
                evaluate_many(room, best.policy[None]).regret,
            ]
        )
    for plain, fast in zip(*results, strict=True):
        assert_array_equal(plain, fast)
    sources = "".join(
        path.read_text("utf-8") for path in Path(planning.__file__).parent.rglob("*.py")
    )
    every_kernel = set(re.findall(r"(?<!def )\brun(?:_in_parallel)?\(\s*(\w+),", sources))
    assert {kernel.__name__ for kernel in used} == every_kernel | {"breadth_first"}


def test_a_small_world_needs_neither_numba_nor_scipy():
    script = (
        "import sys, gridworlds as gw; gw.evaluate('Cliff-v0', gw.solve('Cliff-v0').policy).regret;"
        "print({'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_a_long_solve_can_be_interrupted():
    model = compile_model(
        GridSpec(map=[*ROOM[:-1], "." * 50], rewards={"bump": 1}, gamma=1 - 1e-12)
    )
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        solve(model)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            solve(compile_model(model.spec.replace(dynamics=slip(0.5))), method="value-iteration")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
