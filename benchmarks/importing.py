"""Exploring envs that are written in plain Python. No peer does this job."""

import contextlib

import gymnasium as gym

import gridworlds as gw
from benchmarks.harness import Row, best_seconds
from tests.importing.tutorials import Counting, Endless, Room, Seeker, Slippery


def refuse(env):
    with contextlib.suppress(gw.GridError):
        gw.explore(env)


def run():
    envs = {
        "tuples for observations": Room(100),
        "a slip": Slippery(100),
        "a step counter and a record of the episode": Counting(1000, size=100),
        "a dict of arrays and random starts": Seeker(10),
    }
    gw.explore(Room())
    for style, env in envs.items():
        seconds = best_seconds(lambda env=env: gw.explore(env), 1)
        yield Row(f"explore 10,000 states, with {style}", seconds, "s")
    for work, env in {
        "refuse an env with no end of states": Endless(),
        "refuse Blackjack, whose reset has too many branches": gym.make("Blackjack-v1"),
    }.items():
        yield Row(work, best_seconds(lambda env=env: refuse(env), 1), "s")
    taxi = gym.make("Taxi-v4")
    yield Row(
        "audit Gymnasium's Taxi, from its `P`", 1000 * best_seconds(lambda: gw.audit(taxi)), "ms"
    )
