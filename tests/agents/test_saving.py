import io
import json
import pickle
import random
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import gridworlds as gw
from gridagents import (
    DoubleQ,
    DynaQ,
    DynaQPlus,
    MonteCarlo,
    NStepSarsa,
    NStepTD,
    PrioritizedSweeping,
    QLearning,
    Sarsa,
    SarsaLambda,
    TDLambda,
    TDPrediction,
    load,
    train,
)
from gridagents.episodes import EpisodeLog
from tests.agents import fuzz

WORLD = gw.GridSpec(map=["...G", ".#.H", "S..."])
STORED = Path(__file__).with_name("sarsa-version-1.npz")
"""Sarsa(WORLD, seed=5, lr=0.5, epsilon_end=0.1) after 1,000 steps. Never remake it."""


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "cls",
    [
        *(QLearning, Sarsa, DoubleQ, MonteCarlo, DynaQ, TDPrediction),
        *(NStepSarsa, SarsaLambda, DynaQPlus, PrioritizedSweeping, NStepTD, TDLambda),
    ],
)
def test_a_loaded_agent_carries_on_exactly(stochastic, tmp_path, cls, plain):
    agent = cls(stochastic, seed=2, lr=0.3)
    train(agent, stochastic, 9, plain=plain)
    train(agent, stochastic, steps=1, plain=plain)
    loaded = load(agent.save(tmp_path / "agent.npz"), stochastic)
    assert (type(loaded), loaded.settings, loaded.episodes) == (cls, agent.settings, 9)
    assert loaded.unfinished.length or loaded.episode_log
    expected = train(agent, stochastic, 20, plain=plain)
    assert np.array_equal(train(loaded, stochastic, 20, plain=plain).returns, expected.returns)
    assert np.array_equal(loaded.q, agent.q)
    assert np.array_equal(loaded.values, agent.values)


def test_n_may_change_on_loading(tmp_path):
    path = NStepSarsa(WORLD, n_steps=2).save(tmp_path / "agent.npz")
    assert load(path, WORLD, n_steps=64).settings.n_steps == 64


@pytest.mark.parametrize("following", [5, 6, -2])
def test_a_list_of_predecessors_that_might_never_end_is_refused(tmp_path, following):
    agent = PrioritizedSweeping(WORLD)
    agent.memory.predecessors.following[5] = following
    with pytest.raises(gw.GridError, match="predecessors are damaged"):
        load(agent.save(tmp_path / "agent.npz"), WORLD)


@pytest.mark.parametrize(("name", "value"), [("is_tried", False), ("next_state", 1)])
def test_a_model_that_disagrees_with_its_predecessors_is_refused(tmp_path, name, value):
    agent = PrioritizedSweeping(WORLD)
    agent.update(0, 0, -1.0, 0, False)
    load(agent.save(tmp_path / "whole.npz"), WORLD)
    getattr(agent.memory.model, name)[0, 0] = value
    with pytest.raises(gw.GridError, match="predecessors are damaged"):
        load(agent.save(tmp_path / "agent.npz"), WORLD)


@pytest.mark.parametrize(("last_tried", "time"), [(1, 0), (0, -1), (-np.inf, 0), (0, np.inf)])
def test_a_time_of_last_trying_that_cannot_be_is_refused(tmp_path, last_tried, time):
    agent = DynaQPlus(WORLD)
    agent.memory.last_tried[0, 0], agent.memory.time[0] = last_tried, time
    with pytest.raises(gw.GridError, match="times of last trying are damaged"):
        load(agent.save(tmp_path / "agent.npz"), WORLD)


def test_it_carries_on_in_another_librarys_env(tmp_path):
    agent = Sarsa("CliffWalkingSlippery-v1")
    train(agent, gym.make("CliffWalkingSlippery-v1"), steps=77)
    loaded = Sarsa.load(agent.save(tmp_path / "agent.npz"), "CliffWalkingSlippery-v1")
    for each in agent, loaded:
        train(each, gym.make("CliffWalkingSlippery-v1"), steps=100)
    assert np.array_equal(loaded.q, agent.q)


def test_a_file_of_version_1_still_loads_and_carries_on():
    loaded = Sarsa.load(STORED, WORLD)
    fresh = Sarsa(WORLD, seed=5, lr=0.5, epsilon_end=0.1)
    train(loaded, WORLD, steps=500)
    train(fresh, WORLD, steps=1500)
    assert np.array_equal(loaded.q, fresh.q)


def test_numpy_reads_the_file_without_pickle():
    with np.load(STORED, allow_pickle=False) as archive:
        assert np.array_equal(archive["q"], load(STORED, WORLD).q)


def test_saving_replaces_a_file_only_when_asked(tmp_path):
    agent = QLearning("Cliff-v0")
    path = agent.save(tmp_path / "agent.npz")
    agent.q = 7
    with pytest.raises(gw.GridError, match="already exists"):
        agent.save(path)
    assert (load(agent.save(path, overwrite=True), "Cliff-v0").q == 7).all()


def test_a_class_of_your_own_loads_only_through_that_class(tmp_path):
    class Mine(QLearning):
        pass

    def evenly(agent, state, weights):
        weights[:] = 1

    path = Mine("Cliff-v0", exploration=evenly).save(tmp_path / "agent.npz")
    assert type(Mine.load(path, "Cliff-v0", exploration=evenly)) is Mine
    with pytest.raises(gw.GridError, match="pass exploration="):
        Mine.load(path, "Cliff-v0")
    with pytest.raises(gw.GridError, match="holds a 'Mine', so call load on that class"):
        load(path, "Cliff-v0")
    with pytest.raises(gw.GridError, match="holds a Sarsa, not a QLearning"):
        QLearning.load(STORED, WORLD)


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ("Cliff-v0", "saved for a 3×4 map.*has a 4×12 map"),
        (gw.GridSpec(map=["S.."] * 4), "has a 4×3 map"),
        (gw.GridSpec(map=["S..."] * 3, actions=["left", "down", "right", "up"]), "actions left"),
        ("FrozenLake-v1", "saved for 12 states and 4 actions, but this env has 16 states"),
    ],
)
def test_a_world_of_another_shape_is_refused(world, message):
    with pytest.raises(gw.GridError, match=message):
        load(STORED, world)


def members():
    with zipfile.ZipFile(STORED) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(changes, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in (members() | changes).items():
            if member is not None:
                archive.writestr(name, member)
    return content.getvalue()


def with_header(**changes):
    return repacked({"agent.json": json.dumps(json.loads(members()["agent.json"]) | changes)})


def with_numbers(name, numbers, from_end=0):
    member, new = members()[name], np.array(numbers).tobytes()
    end = len(member) - from_end
    return repacked({name: member[: end - len(new)] + new + member[end:]})


def with_a_flipped_bit():
    content = bytearray(STORED.read_bytes())
    content[content.index(members()["q.npy"]) + 200] ^= 1
    return content


FAULTS = {
    "empty": (lambda: b"", "not a saved agent"),
    "pickle": (lambda: pickle.dumps({"q": 1}), "not a saved agent"),
    "cut short": (lambda: STORED.read_bytes()[:-30], "damaged"),
    "flipped bit": (with_a_flipped_bit, "q.npy is damaged"),
    "no header": (lambda: repacked({"agent.json": None}), "no agent.json"),
    "no array": (lambda: repacked({"q.npy": None}), "no q.npy"),
    "compressed": (lambda: repacked({}, zipfile.ZIP_DEFLATED), "compressed"),
    "long array": (lambda: repacked({"q.npy": bytes(10**6)}), "too long"),
    "long header": (lambda: repacked({"agent.json": bytes(10**7)}), "too long"),
    "deep header": (lambda: repacked({"agent.json": "[" * 10**5}), "damaged"),
    "objects": (lambda: repacked({"q.npy": members()["q.npy"].replace(b"<f8", b"|O8")}), "float"),
    "later version": (lambda: with_header(version=2, new=1), "format version 2"),
    "module name": (lambda: with_header(agent="os.system"), "call load on that class"),
    "bad setting": (lambda: with_header(settings={"lr": -1}), "lr=-1"),
    "argument as setting": (lambda: with_header(settings={"env": "x"}), "unknown hyperparameter"),
    "bad count": (lambda: with_header(steps=-1), "agent.json.steps"),
    "bad action": (lambda: with_header(unfinished=[0, [4], None]), "action that the env lacks"),
    "nan": (lambda: with_numbers("q.npy", np.nan), "holds nan"),
    "infinity": (lambda: with_numbers("q.npy", np.inf), "no finite best value"),
    "no action": (lambda: with_numbers("q.npy", [-np.inf] * 4), "no finite best value"),
    "bad epsilon": (lambda: with_numbers("epsilon.npy", 2.0), "epsilon must be"),
    "bad promise": (lambda: with_numbers("promise.npy", [0, 4]), "action must be"),
    "bad state": (lambda: with_numbers("pause.npy", 12, from_end=40), "state must be"),
    "bad next action": (lambda: with_numbers("pause.npy", 4, from_end=32), "action must be"),
    "bad length": (lambda: with_numbers("pause.npy", -5, from_end=24), "length must be"),
    "bad return": (lambda: with_numbers("pause.npy", np.nan), "return must be"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_file_is_refused(tmp_path, fault):
    make, message = FAULTS[fault]
    (tmp_path / "agent.npz").write_bytes(make())
    with pytest.raises(gw.GridError, match=f"cannot load .*agent.npz: .*{message}"):
        load(tmp_path / "agent.npz", WORLD)


@pytest.mark.parametrize("name", ["missing.npz", ""])
def test_a_missing_file_or_a_folder_is_refused(tmp_path, name):
    with pytest.raises(gw.GridError, match="no such file"):
        load(tmp_path / name, "Cliff-v0")


def test_a_memory_that_points_out_of_range_is_an_error_and_no_crash():
    agent = DynaQ("Cliff-v0")
    agent.memory.n_tried[0] = 10**12
    with pytest.raises(gw.GridError, match="out of range"):
        train(agent, "Cliff-v0", 1)


def test_a_file_that_could_not_be_loaded_is_never_written(tmp_path):
    agent = QLearning(WORLD)
    agent.episode_log = EpisodeLog(0, [0] * 3_000_000, None)
    with pytest.raises(gw.GridError, match="too long"):
        agent.save(tmp_path / "agent.npz")
    assert not list(tmp_path.iterdir())


def test_a_diverged_agent_never_replaces_a_sound_file(tmp_path):
    agent = QLearning(WORLD)
    path = agent.save(tmp_path / "agent.npz")
    agent.q[0, 0] = np.nan
    with pytest.raises(gw.GridError, match="q holds nan"):
        agent.save(path, overwrite=True)
    assert not load(path, WORLD).q.any()


def test_a_file_saved_under_the_home_folder_loads_by_the_same_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    QLearning(WORLD, seed=7).save("~/agent.npz")
    assert load("~/agent.npz", WORLD).seed == 7


@pytest.mark.filterwarnings("ignore:.*another map")
def test_a_file_damaged_at_random_loads_or_is_refused(tmp_path):
    names = "sarsa", "dyna-q", "double-q", "monte-carlo", "td-lambda", "dqn"  # each must compile
    inputs = (fuzz.damaged(random.Random(seed), names) for seed in range(300))
    outcomes = {fuzz.outcome(content, tmp_path / "agent.npz") for content in inputs}
    assert outcomes == {"loaded", "refused"}


def test_another_map_of_the_same_size_is_allowed_and_said(tmp_path):
    agent = QLearning(WORLD, initial_q=3)
    path = agent.save(tmp_path / "agent.npz")
    with pytest.warns(UserWarning, match="agent.npz was saved for another map") as said:
        moved = load(path, WORLD.replace(map=["G...", ".#.H", "S..."]))
    assert said[0].filename == __file__
    assert np.array_equal(moved.q, agent.q)
    load(path, WORLD.replace(rewards={"step": -2}))  # any other warning fails a test


def test_another_of_gymnasiums_lakes_is_said_too(tmp_path):
    path = QLearning("FrozenLake-v1").save(tmp_path / "agent.npz")
    load(path, "FrozenLake-v1")
    with pytest.warns(UserWarning, match="another map"):
        load(path, gym.make("FrozenLake-v1", desc=["SFFF", "FFFF", "FFFF", "FFFG"]))
