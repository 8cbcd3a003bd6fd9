"""Stepping single and vector envs, beside Gymnasium's toy text, Minigrid and faster peers."""

import os
import sys
import tempfile
from functools import partial

import envpool
import gymnasium as gym
import jax
import numpy as np
import psutil
import xminigrid
from xminigrid.wrappers import GymAutoResetWrapper

import gridworlds as gw
from benchmarks.harness import Row, best_seconds, process_seconds
from gridworlds.envs.observations import KINDS
from gridworlds.envs.single import GridEnv

LAKE = gw.lake(30, seed=0)
CLIFF_ID, LAKE_ID = "gridworlds/Cliff-v0", "benchmarks/Lake-v0"
NO_TABLE_ID = "gridworlds/DoorKey16x16-v0"
TOY_TEXT = {
    CLIFF_ID: partial(gym.make, "CliffWalking-v1"),
    LAKE_ID: partial(gym.make, "FrozenLake-v1", desc=[row.replace(".", "F") for row in LAKE.map]),
}
NAMES = {CLIFF_ID: "cliff", LAKE_ID: "slippery 30×30"}


def single_rate(env, steps, repeats=50):
    """Steps a second, with random actions and the resets that they lead to."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def walk():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / best_seconds(walk, repeats)


def step_all(envs, batches):
    for actions in batches:
        envs.step(actions)


def vector_rate(envs, n, *, steps, repeats=30, n_actions=4):
    """Steps a second, summed over `n` envs, from runs of about `steps` steps."""
    n_batches = max(1, min(steps // n, 500))
    batches = list(np.random.default_rng(0).integers(n_actions, size=(n_batches, n)))
    envs.reset()
    seconds = best_seconds(partial(step_all, envs, batches), repeats)
    envs.close()
    return n * len(batches) / seconds


def native_rate(env_id, n, steps=250_000, **options):
    return vector_rate(gym.make_vec(env_id, n, **options), n, steps=steps)


def sync_rate(env_id, n, **options):
    """SyncVectorEnv over our own envs, which is faster than over toy text and fits in memory."""
    make = partial(GridEnv, gw.load(env_id), **options)
    return vector_rate(gym.vector.SyncVectorEnv([make] * n), n, steps=2000, repeats=3)


def single_envs():
    for env_id, name in NAMES.items():
        ours, peer = single_rate(gym.make(env_id), 10_000), single_rate(TOY_TEXT[env_id](), 1000)
        yield Row(f"`step` through `gym.make`, {name}", ours, "steps/s", peer, "toy text")


def vector_envs():
    for n in 16, 1024:
        pool = envpool.make("CliffWalking-v1", env_type="gymnasium", num_envs=n)
        ours, peer = native_rate(CLIFF_ID, n), vector_rate(pool, n, steps=20_000, repeats=7)
        yield Row(f"vector `step`, {n:,} envs, cliff", ours, "steps/s", peer, "EnvPool")
    ours, peer = native_rate(LAKE_ID, 1024), sync_rate(LAKE_ID, 1024)
    yield Row("vector `step`, 1,024 envs, slippery 30×30", ours, "steps/s", peer, "SyncVectorEnv")


def xland_rate(name, n, steps=200):
    """Steps a second in one JAX scan, which hands back every observation."""
    env, params = xminigrid.make(name)
    env = GymAutoResetWrapper(env)
    actions = np.random.default_rng(0).integers(env.num_actions(params), size=(steps, n))
    first = jax.vmap(partial(env.reset, params))(jax.random.split(jax.random.key(0), n))

    def step(timestep, actions):
        timestep = jax.vmap(partial(env.step, params))(timestep, actions)
        return timestep, (timestep.observation, timestep.reward)

    walk = jax.jit(partial(jax.lax.scan, step))
    return n * steps / best_seconds(lambda: jax.block_until_ready(walk(first, actions)), 4)


def door_key():
    """With Minigrid's view. Only the 8×8 world has a table."""
    view, n = {"observation": "egocentric"}, 1024
    for size, ways in ("8x8", [True, False]), ("16x16", [False]):
        env_id, theirs = f"gridworlds/DoorKey{size}-v0", f"MiniGrid-DoorKey-{size}"
        minigrid = single_rate(gym.make(f"minigrid:{theirs}-v0"), 2000, repeats=3)
        pool = envpool.make(f"{theirs}-v0", env_type="gymnasium", num_envs=n)
        peers = {
            "EnvPool": vector_rate(pool, n, steps=50_000, repeats=5, n_actions=7),
            "XLand-MiniGrid": xland_rate(theirs, n),
        }
        for has_table in ways:
            world = f"DoorKey {size.replace('x', '×')}{'' if has_table else ' with no table'}"
            envs = gym.make_vec(env_id, n, prefer_table=has_table, **view)
            ours = vector_rate(envs, n, steps=500_000, repeats=10, n_actions=7)
            for name, peer in peers.items():
                work = f"vector `step` with `egocentric`, {n:,} envs, {world}, beside {name}"
                yield Row(work, ours, "steps/s", peer, name)
            # One env comes last: on a new install, it waits for 750,000 steps before it compiles.
            env = gym.make(env_id, prefer_table=has_table, **view)
            ours = single_rate(env, 50_000, repeats=6)
            yield Row(f"`step` with `egocentric`, {world}", ours, "steps/s", minigrid, "Minigrid")


def observations():
    for kind in "one_hot", "pixels":
        ours = single_rate(gym.make(LAKE_ID, observation=kind), 5000)
        yield Row(f"`step` with `{kind}`, slippery 30×30", ours, "steps/s")
        ours = native_rate(LAKE_ID, 256, steps=2000, observation=kind)
        peer = sync_rate(LAKE_ID, 256, observation=kind)
        work = f"vector `step` with `{kind}`, 256 envs, slippery 30×30"
        yield Row(work, ours, "steps/s", peer, "SyncVectorEnv")
    ours = single_rate(gym.make(NO_TABLE_ID, observation="window"), 50_000, repeats=4)
    yield Row("`step` with `window`, DoorKey 16×16 with no table", ours, "steps/s")


def start_up():
    script = "import gymnasium as gym; env = gym.make({!r}); env.reset(); env.step(0)"
    theirs = script.format("CliffWalking-v1")
    least = "; import pydantic, yaml; pydantic.create_model('Spec', gamma=(float, 0.99))()"
    with tempfile.TemporaryDirectory() as folder:  # both get bytecode, as installed packages have
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        in_turns = [
            process_seconds([sys.executable, "-c", program], 1, env=environment)
            for program in (script.format(f"gridworlds:{CLIFF_ID}"), theirs, theirs + least) * 20
        ]
    ours, peer, floor = (min(in_turns[turn::3]) for turn in range(3))
    yield Row("import, make and one step, whole process", ours, "s", peer, "Gymnasium")
    yield Row("Gymnasium's own, with PyYAML and one pydantic model", floor, "s", peer, "Gymnasium")


def megabytes_gained(work, repeats):
    """The most that memory grows in so many calls, after ten that have the loops compiled."""
    process, resident = psutil.Process(), []
    for _ in range(10 + repeats):
        work()
        resident.append(process.memory_info().rss)
    return (max(resident[9:]) - resident[9]) / 1e6


def long_run():
    for env_id, how in (LAKE_ID, ""), (NO_TABLE_ID, " with no table"):
        envs = gym.make_vec(env_id, 1000)
        batches = np.random.default_rng(0).integers(envs.single_action_space.n, size=(100, 1000))
        envs.reset(seed=0)
        gained = megabytes_gained(partial(step_all, envs, batches), 1000)
        yield Row(f"memory gained over 10⁸ vector steps{how}", gained, "MB")
    gained = megabytes_gained(partial(single_rate, gym.make(NO_TABLE_ID), 100_000, 1), 50)
    yield Row("memory gained over 5 million steps of one env with no table", gained, "MB")


def use_once(world, number):
    render_mode = ("rgb_array", "ansi")[number // len(KINDS) % 2]
    options = {"observation": KINDS[number % len(KINDS)], "render_mode": render_mode}
    env = gw.make(world, cell_size=8, **options)
    for played, action in (env, 0), (gym.make_vec(env.spec, 2), [0, 1]):
        played.reset(seed=number)
        played.step(action)
        played.render()
        played.close()
    gw.solve(env)


def many_worlds():
    """The first thousand fill the caches, and two large ones have the loops compiled."""
    process, resident = psutil.Process(), []
    gw.compile(gw.lake(300, seed=0))
    use_once(gw.lake(60, seed=0), 0)
    for number in range(3000):
        lake = gw.lake((4 + number % 5, 4 + number % 7), seed=number)
        use_once(lake.replace(rewards={"step": -number / 1e6}), number)
        if number >= 1000 and number % 100 == 0:
            resident.append(process.memory_info().rss)
    work = "memory gained over 2,000 worlds, each made, stepped, vectorised, rendered and solved"
    yield Row(work, (max(resident) - resident[0]) / 1e6, "MB")


def run():
    gw.register(LAKE, LAKE_ID)
    for rows in single_envs, vector_envs, door_key, observations, start_up, long_run, many_worlds:
        yield from rows()
