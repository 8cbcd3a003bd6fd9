"""How well the deep agents learn, over ten seeds. It takes about five minutes on two cores.

No setting was tuned on these seeds.
"""

import gymnasium as gym
import numpy as np

from benchmarks.harness import Row
from gridagents import compare, evaluate, train
from gridagents.deep import DQN, ActorCritic, Reinforce

SEEDS = range(200, 210)
UNIT = f"of {len(SEEDS)} seeds"


def on_a_grid(agent_class, world, enough, **settings):
    trial = compare(agent_class, world, params=settings, n_seeds=len(SEEDS), seed=SEEDS[0])[0]
    reached = np.sum(trial.seeds.greedy_return >= enough - 1e-6)
    name = " ".join([agent_class.__name__, *(f"{key}={it}" for key, it in settings.items())])
    return Row(f"{name} reaches {enough} on {world}", reached, UNIT)


def on_cartpole(agent_class, steps, **settings):
    env, reached = gym.make("CartPole-v1"), 0
    for seed in SEEDS:
        agent = agent_class(env, seed=seed, **settings)
        train(agent, env, steps=steps)
        reached += evaluate(agent, env).mean_return >= 400
    work = f"{agent_class.__name__} scores 400 on CartPole-v1 after {steps:,} steps"
    return Row(work, reached, UNIT)


def run():
    for agent_class in DQN, Reinforce, ActorCritic:
        yield on_a_grid(agent_class, "ShortestPath3x3-v0", -4)
    for critic in "q-learning", "sarsa", "monte-carlo":
        yield on_a_grid(ActorCritic, "ShortestPath3x3-v0", -4, critic=critic)
    yield on_a_grid(DQN, "Cliff-v0", -13)
    yield on_a_grid(Reinforce, "Cliff-v0", -17)
    yield on_a_grid(ActorCritic, "Cliff-v0", -17)
    yield on_cartpole(
        DQN,
        40_000,
        lr=0.001,
        double=True,
        batch_size=256,
        update_every=4,
        target_every=25,
        buffer_size=5000,
        epsilon_end=0.2,
        epsilon_decay=3000,
    )
    yield on_cartpole(ActorCritic, 80_000, batch_size=64, gamma=0.98, entropy=0.01)
