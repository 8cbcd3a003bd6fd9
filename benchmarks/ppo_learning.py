"""How well the PPO script learns DoorKey-6x6 with its defaults, over ten seeds.

No setting was tuned on these seeds. Each final policy is evaluated exactly, from every start.
"""

import time

import jax
import numpy as np

import gridworlds as gw
from benchmarks.harness import Row
from gridagents.deep import ppo
from gridworlds.envs.jax import EnvState

WORLD = "DoorKey6x6-v0"
SEEDS = range(200, 210)


def run():
    env, config = gw.make_jax(WORLD, observation="egocentric"), ppo.Config()
    states = np.arange(gw.compile(WORLD).n_states)
    views = jax.vmap(env.get_obs)(EnvState(states, 0 * states))
    evaluations, seconds = [], []
    for seed in SEEDS:
        began = time.perf_counter()
        *_, theta = (theta for theta, _ in ppo.train(env, config, seed))
        policy = np.exp(ppo.forward(theta, views)[0], dtype=float)
        seconds.append(time.perf_counter() - began)
        evaluations.append(gw.evaluate(WORLD, policy / policy.sum(axis=1, keepdims=True)))

    n_solved = sum(it.success_prob >= 0.99 for it in evaluations)
    work = f"PPO succeeds in 99% of episodes of {WORLD} after {config.steps:,} steps"
    yield Row(work, n_solved, f"of {len(SEEDS)} seeds")
    best = gw.solve(WORLD).start_value
    regrets = [100 * it.regret / best for it in evaluations]
    yield Row("PPO's regret in the median seed", np.median(regrets), "% of V*")
    yield Row("PPO's regret in the worst seed", max(regrets), "% of V*")
    yield Row("one run of PPO, once compiled", np.median(seconds[1:]), "s")
