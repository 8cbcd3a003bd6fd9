"""Solving, beside the quickest method of the model checker Storm and of QuantEcon's DiscreteDP."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import stormpy
from quantecon.markov import DiscreteDP
from scipy import sparse

import gridworlds as gw
from benchmarks.harness import Row, best_seconds, process_seconds, room

PRECISION = 1e-6
"""Storm's default, which QuantEcon is given too. It is a share of the largest value."""
ACCURACY = 1e-4
"""A peer's method counts if its values are this near ours."""
SLIPPERY = {"dynamics": [{"kind": "slip", "sideways": 0.4}]}
SOKOBAN = """
    ########
    #  .   #
    # $ #$ #
    # .  . #
    #  $ # #
    #@     #
    ########"""


def as_matrix(model):
    """P and r in the form that suits the peers: sparse, with no walls and one absorbing state."""
    states = np.append(np.flatnonzero(model.active), -1)
    number = np.full(model.n_states, len(states) - 1)
    number[states[:-1]] = np.arange(len(states) - 1)
    onward = np.where(model.terminated, len(states) - 1, number[model.next_state])
    pairs = np.flatnonzero(model.active.repeat(model.n_actions))
    moves = sparse.csr_array((model.prob, (model.pair, onward)))[pairs]
    absorbing = sparse.csr_array(([1.0], ([0], [len(states) - 1])))
    reward = np.append(model.expect(model.reward).ravel()[pairs], 0)
    return sparse.vstack([moves, absorbing], format="csr"), reward


def quantecon_solvers(model, largest):
    moves, reward = as_matrix(model)
    pairs = np.divmod(np.arange(len(reward)), model.n_actions)
    peer = DiscreteDP(reward, sparse.csr_matrix(moves), model.gamma, *pairs)
    for method in ("value_iteration", "modified_policy_iteration"):
        peer.solve(method, max_iter=1)  # to load its compiled code
        solver = partial(peer.solve, method, epsilon=PRECISION * largest, max_iter=10**6)
        yield f"QuantEcon's {method.replace('_', ' ')}", solver, lambda result: result.v[:-1]


def as_storm_model(model, gamma):
    """With discounting as a probability of ending. Storm wants rewards that are not negative."""
    moves, reward = as_matrix(model)
    rows, end = np.arange(len(reward)), moves.shape[1] - 1
    ending = sparse.csr_array((np.full(len(rows), 1 - gamma), (rows, np.full(len(rows), end))))
    moves = (gamma * moves + ending).sorted_indices().tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](
        force_dimensions=False, has_custom_row_grouping=True
    )
    entries = moves.row, moves.col, moves.data, rows[:: model.n_actions]
    builder.add_next_values(*(it.tolist() for it in entries))
    labels = stormpy.models.StateLabeling(end + 1)
    for label, state in ("init", np.count_nonzero(model.active[: model.starts[0]])), ("end", end):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = {"": stormpy.models.SparseRewardModel[float](None, abs(reward).tolist())}
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, rewards)
    return stormpy.models.SparseMdp[float](parts)


def storm_solvers(model):
    """Its quick methods, which prove no bound on their error. The sound ones are slower."""
    sign, aim = (1, "Rmax") if model.reward.max() > 0 else (-1, "Rmin")
    until = "C" if model.gamma == 1 and sign > 0 else 'F "end"'
    methods, ending = stormpy.environments.MinMaxMethod, as_storm_model(model, model.gamma)
    ways = [
        ("value iteration", methods.VALUE_ITERATION, ending, until),
        ("topological value iteration", methods.TOPOLOGICAL, ending, until),
    ]
    if model.gamma < 1:
        discounted = as_storm_model(model, 1), f"Cdiscount={model.gamma}"
        ways.append(("discounted value iteration", methods.TOPOLOGICAL, *discounted))

    def values(result):
        return sign * np.array([result.get_value(it) for it in range(ending.nr_states - 1)])

    for name, method, peer, path in ways:
        environment = stormpy.Environment()
        environment.solver().min_max().method = method
        formula = stormpy.parse_property(f"{aim}=? [{path}]")
        solver = partial(stormpy.model_checking, peer, formula, environment=environment)
        yield f"Storm's {name}", solver, values


def seconds_to_solve(model, repeats):
    """On a new copy each time, which has kept nothing from an earlier solve."""
    return min(best_seconds(partial(gw.solve, model.copy()), 1) for _ in range(repeats))


def beside_peers(name, spec):
    model = gw.compile(spec)
    values = gw.solve(model).values[model.active]
    is_finite = np.isfinite(values)
    largest = abs(values[is_finite]).max()
    peers = [*storm_solvers(model), *(quantecon_solvers(model, largest) if model.gamma < 1 else ())]
    times = []
    for peer, solver, values_of in peers:
        results = []
        seconds = best_seconds(lambda: results.append(solver()), 1)  # noqa: B023
        if abs(values_of(results[0])[is_finite] - values[is_finite]).max() <= ACCURACY * largest:
            times.append((seconds, peer, solver))
    seconds, peer, solver = min(times)
    repeats = 5 if seconds < 0.5 else 2
    theirs, ours = min(seconds, best_seconds(solver, repeats - 1)), seconds_to_solve(model, repeats)
    return Row(f"solve {name}, γ {model.gamma:g}", 1000 * ours, "ms", 1000 * theirs, peer)


def with_no_peer(name, spec):
    return Row(f"solve {name}", seconds_to_solve(gw.compile(spec), 1), "s")


def from_file_to_policy():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "maze.yaml")
        gw.save(gw.maze(1000), path)
        script = "import sys, gridworlds; gridworlds.solve(sys.argv[1])"
        seconds = process_seconds([sys.executable, "-c", script, path], repeats=3)
    return Row("1,000×1,000 maze from file to policy, whole process", seconds, "s")


WORLDS = {
    "a slippery 100×100 room": lambda: room(100, **SLIPPERY),
    "a slippery 300×300 room": lambda: room(300, **SLIPPERY),
    "a 100×100 lake": lambda: gw.lake(100),
    "a 300×300 lake": lambda: gw.lake(300),
    "a 300×300 maze": lambda: gw.maze(300),
    "Sokoban with three boxes": lambda: gw.sokoban(SOKOBAN),
    "DoorKey 8×8": lambda: gw.load("DoorKey8x8-v0"),
}


def run():
    yield beside_peers("an 8×8 lake", gw.lake(8))
    for name, world in WORLDS.items():
        for gamma in (0.9, 0.99, 1):
            yield beside_peers(name, world().replace(gamma=gamma))
    paid = {"step": 1, "bump": -1}
    yield with_no_peer(
        "a slippery 300×300 room that pays to stay", room(300, rewards=paid, **SLIPPERY)
    )
    yield with_no_peer("a slippery 1,000×1,000 room, γ 1", room(1000, gamma=1, **SLIPPERY))
    yield with_no_peer("a 1,000×1,000 lake, γ 0.99", gw.lake(1000, seed=7))
    yield from_file_to_policy()
