"""Observations of every sort, and clear errors for what an agent cannot take."""

import importlib
import sys

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import gridworlds as gw
from gridagents import train
from gridagents.deep import DQN, ActorCritic, Reinforce
from gridagents.deep.agent import Masks
from gridagents.deep.networks import Encoding


@pytest.mark.parametrize(
    ("space", "observation", "encoded"),
    [
        (Discrete(3, start=-1), 1, np.int32(2)),
        (Box(-9, 9, (1, 2)), [[1.5, -2]], np.float32([1.5, -2])),
        (Box(-9, 9, ()), 3.0, np.float32([3])),
        (Box(np.array([0, -8]), np.array([4, 2]), dtype=int), [1, -4], np.float32([0.25, -0.5])),
        (Box(0, 1, (2,), np.uint8), [0, 1], np.float32([0, 1])),
        (Box(0, 255, (2, 1), np.uint8), [[7], [255]], np.uint8([7, 255])),
    ],
)
def test_encoding(space, observation, encoded):
    np.testing.assert_array_equal(Encoding(space).one(observation), encoded, strict=True)
    in_jax = jax.jit(lambda encode, it: encode(it)[0])(
        Encoding(space).encode, np.array(observation)
    )
    np.testing.assert_array_equal(in_jax, encoded, strict=True)


def test_two_states_that_look_alike_keep_their_own_masks():
    masks, seen = Masks(2, None), np.int32(0)
    assert masks.of(seen).tolist() == [True, True]
    masks.notice(seen, [1, 0])
    masks.notice(seen, [0, 1])
    assert masks.of(seen, earlier=True).tolist() == [True, False]
    assert masks.of(seen).tolist() == [False, True]


def cartpole():
    return DQN(gym.make("CartPole-v1"))


def restored(**changes):
    agent = DQN("Cliff-v0")
    agent.set_state(agent.get_state() | {name: np.array(new) for name, new in changes.items()})


HUGE_REWARD = gw.GridSpec(map="SG", rewards={"goal": 1e20})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DQN(gym.make("Blackjack-v1")), "Discrete or Box observations"),
        (lambda: DQN("Cliff-v0", batch_size=0), "batch_size=0"),
        (lambda: DQN("Cliff-v0", buffer_size=10**8), "lower buffer_size"),
        (lambda: DQN("Cliff-v0", width=4096, depth=16), "lower width or depth"),
        (lambda: Reinforce("Cliff-v0", horizon=10**6, width=512), "one update would take"),
        (lambda: Reinforce("Cliff-v0", weight="all"), "'total', 'to-go' or 'baseline'"),
        (lambda: DQN("Cliff-v0").sample_action(48), "from 0 to 47"),
        (lambda: DQN("Cliff-v0").predict_action(-1), "from 0 to 47"),
        (lambda: DQN("Cliff-v0").update(0, 4, -1, 1, False), "action must be"),
        (lambda: DQN("Cliff-v0").update(0, 0, np.nan, 1, False), "reward must be"),
        (lambda: DQN("Cliff-v0").update(0, 0, None, 1, False), "reward must be"),
        (lambda: DQN("Cliff-v0").notice_mask(0, [0, 0, 0, 0]), "one of them true"),
        (lambda: ActorCritic("Cliff-v0", critic="sarsa").update(0, 0, 0, 1, False), "next_action"),
        (lambda: cartpole().sample_action([0, 0]), r"shape \(4,\)"),
        (lambda: cartpole().sample_action([0, 0, 0, np.nan]), "numbers within"),
        (lambda: train(DQN(HUGE_REWARD), HUGE_REWARD, 1), "rewards within"),
        (lambda: restored(action=4), "saved action"),
        (lambda: restored(elapsed=2**40), "saved episode"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(gw.GridError, match=message):
        mistake()


def test_settings_that_jax_cannot_hash_are_refused():
    class Layered(DQN):
        class Settings(DQN.Settings):
            sizes: list[int]

    with pytest.raises(gw.GridError, match="tuples, not lists"):
        Layered("Cliff-v0", sizes=[8, 8])


def test_without_jax_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "gridagents.deep")
    with pytest.raises(gw.GridError, match=r"\.\[deep\]"):
        importlib.import_module("gridagents.deep")
