"""PPO (Schulman et al. 2017, Algorithm 1) on a pure JAX env, in one file.

As in PureJaxRL, the env's steps and the gradient steps are one jitted program. It uses nothing of
this package but `gw.make_jax`, so copy it and change it. To train on DoorKey-6x6:

    python -m gridagents.deep.ppo

Equations are numbered as in the paper. Unlike the paper, we normalise the advantages, clip the
gradient's norm, and bootstrap when a time limit cuts an episode short.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

import gridworlds as gw
from gridworlds.envs.jax import EnvParams, EnvState, JaxEnv


class Config(NamedTuple):
    """The hyperparameters, with the paper's symbols."""

    steps: int = 500_000  # in all, rounded up to whole iterations
    n_envs: int = 64  # N
    horizon: int = 64  # T, the steps that each env takes in an iteration
    epochs: int = 4  # K, the passes over those N T steps
    n_minibatches: int = 8  # in each pass; it must divide N T
    gamma: float = 0.97  # γ
    gae_lambda: float = 0.95  # λ
    clip_epsilon: float = 0.2  # ε
    value_weight: float = 0.5  # c₁
    entropy_weight: float = 0.01  # c₂
    lr: float = 0.002  # Adam's step size at first; it falls linearly to 0
    max_gradient_norm: float = 0.5
    width: int = 64  # of each of the two hidden layers

    @property
    def n_iterations(self) -> int:
        return math.ceil(self.steps / (self.n_envs * self.horizon))


# The network: one perceptron gives the policy's logits, and its last output is V.

type Layers = list[tuple[Array, Array]]
"""θ: the weights and the biases of each layer."""


def features(observation: Array) -> Array:
    """An egocentric view holds codes, not amounts: each cell's type and state become one-hot."""
    kind, state = observation[..., 0], observation[..., 2]
    return jnp.concatenate([jax.nn.one_hot(kind, 11), jax.nn.one_hot(state, 3)], axis=-1).ravel()


def new_layers(key: Array, sizes: list[int]) -> Layers:
    """Orthogonal weights. The last are small, so that the first policy is nearly uniform."""
    gains = [2**0.5] * (len(sizes) - 2) + [0.01]
    keys = jax.random.split(key, len(gains))
    return [
        (jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1]))
        for key, gain, shape in zip(keys, gains, itertools.pairwise(sizes), strict=True)
    ]


def forward(theta: Layers, observations: Array) -> tuple[Array, Array]:
    """log π(·|s) and V(s), for a batch."""
    x = jax.vmap(features)(observations)
    for weights, biases in theta[:-1]:
        x = jnp.tanh(x @ weights + biases)
    weights, biases = theta[-1]
    outputs = x @ weights + biases
    return jax.nn.log_softmax(outputs[:, :-1]), outputs[:, -1]


def of_actions(log_probs: Array, actions: Array) -> Array:
    """log π(a|s), for the action taken in each state."""
    return log_probs[jnp.arange(len(actions)), actions]


# Acting


class Trajectory(NamedTuple):
    """What N envs did in T steps. Each array begins [T, N]."""

    observation: Array
    action: Array
    log_prob: Array
    value: Array
    reward: Array
    next_value: Array
    """V of the state that the step led to, before any reset; 0 if the episode terminated."""
    done: Array
    is_success: Array


def collect(
    config: Config, env: JaxEnv, params: EnvParams, theta: Layers, states: EnvState, key: Array
) -> tuple[EnvState, Trajectory]:
    """Run the policy in N envs for T steps. An env that is done resets by itself."""
    observe = jax.vmap(partial(env.get_obs, params=params))
    step_envs = jax.vmap(partial(env.step, params=params))

    def step(states: EnvState, key: Array) -> tuple[EnvState, Trajectory]:
        action_key, env_key = jax.random.split(key)
        observation = observe(states)
        log_probs, value = forward(theta, observation)
        action = jax.random.categorical(action_key, log_probs)
        env_keys = jax.random.split(env_key, config.n_envs)
        _, states, reward, done, info = step_envs(env_keys, states, action)

        # Truncation is not termination: such an episode could have gone on, so it bootstraps.
        next_value = jnp.where(info["terminated"], 0, forward(theta, info["final_observation"])[1])
        log_prob = of_actions(log_probs, action)
        return states, Trajectory(
            observation, action, log_prob, value, reward, next_value, done, info["is_success"]
        )

    return jax.lax.scan(step, states, jax.random.split(key, config.horizon))


def advantages(config: Config, trajectory: Trajectory) -> Array:
    """Âₜ = δₜ + γλ Âₜ₊₁ within an episode, where δₜ = rₜ + γ V(sₜ₊₁) − V(sₜ): (11) and (12)."""

    def step_back(later: Array, step: Trajectory) -> tuple[Array, Array]:
        delta = step.reward + config.gamma * step.next_value - step.value
        advantage = delta + config.gamma * config.gae_lambda * jnp.where(step.done, 0, later)
        return advantage, advantage

    return jax.lax.scan(step_back, jnp.zeros_like(trajectory.value[0]), trajectory, reverse=True)[1]


# Learning


class Batch(NamedTuple):
    """Steps to learn from, in any order."""

    observation: Array
    action: Array
    old_log_prob: Array
    advantage: Array
    value_target: Array


def loss(theta: Layers, config: Config, batch: Batch) -> Array:
    """−(L_CLIP − c₁ L_VF + c₂ S), which is (9) negated."""
    log_probs, value = forward(theta, batch.observation)
    advantage = (batch.advantage - batch.advantage.mean()) / (batch.advantage.std() + 1e-8)

    # L_CLIP = the mean of min(r Â, clip(r, 1 − ε, 1 + ε) Â), where r = π(a|s) / π_old(a|s): (7)
    ratio = jnp.exp(of_actions(log_probs, batch.action) - batch.old_log_prob)
    clipped_ratio = jnp.clip(ratio, 1 - config.clip_epsilon, 1 + config.clip_epsilon)
    objective = jnp.minimum(ratio * advantage, clipped_ratio * advantage).mean()

    value_error = jnp.mean((value - batch.value_target) ** 2)
    entropy = -jnp.sum(jnp.exp(log_probs) * log_probs, axis=1).mean()
    return -(objective - config.value_weight * value_error + config.entropy_weight * entropy)


def optimiser(config: Config) -> optax.GradientTransformation:
    n_gradient_steps = config.n_iterations * config.epochs * config.n_minibatches
    adam = optax.adam(optax.linear_schedule(config.lr, 0, n_gradient_steps), eps=1e-5)
    return optax.chain(optax.clip_by_global_norm(config.max_gradient_norm), adam)


def learn(config: Config, theta: Layers, adam: Any, batch: Batch, key: Array) -> tuple[Layers, Any]:
    """K epochs of gradient steps. Each shuffles the batch and cuts it into minibatches."""

    def gradient_step(carry: tuple[Layers, Any], rows: Array) -> tuple[tuple[Layers, Any], None]:
        theta, adam = carry
        gradient = jax.grad(loss)(theta, config, Batch(*(array[rows] for array in batch)))
        change, adam = optimiser(config).update(gradient, adam)
        return (optax.apply_updates(theta, change), adam), None

    rows = jnp.tile(jnp.arange(len(batch.action)), (config.epochs, 1))
    rows = jax.random.permutation(key, rows, axis=1, independent=True)
    minibatches = rows.reshape(config.epochs * config.n_minibatches, -1)
    return jax.lax.scan(gradient_step, (theta, adam), minibatches)[0]


# The training loop


class TrainState(NamedTuple):
    """All that one iteration hands to the next."""

    theta: Layers
    adam: Any
    states: EnvState
    key: Array


@jax.jit(static_argnums=(0, 1))
def begin(config: Config, env: JaxEnv, params: EnvParams, key: Array) -> TrainState:
    """A new network, and N envs at the start of an episode."""
    key, network_key, env_key = jax.random.split(key, 3)
    env_keys = jax.random.split(env_key, config.n_envs)
    observations, states = jax.vmap(partial(env.reset, params=params))(env_keys)
    n_inputs = features(observations[0]).size
    theta = new_layers(network_key, [n_inputs, config.width, config.width, env.num_actions + 1])
    return TrainState(theta, optimiser(config).init(theta), states, key)


@jax.jit(static_argnums=(0, 1))
def iterate(
    config: Config, env: JaxEnv, params: EnvParams, train_state: TrainState
) -> tuple[TrainState, Trajectory]:
    """One iteration of Algorithm 1: act, estimate the advantages, and learn."""
    theta, adam, states, key = train_state
    key, collect_key, learn_key = jax.random.split(key, 3)
    states, steps = collect(config, env, params, theta, states, collect_key)
    advantage = advantages(config, steps)
    columns = steps.observation, steps.action, steps.log_prob, advantage, steps.value + advantage
    batch = Batch(*(jax.lax.collapse(column, 0, 2) for column in columns))  # [T, N] becomes [T N]
    theta, adam = learn(config, theta, adam, batch, learn_key)
    return TrainState(theta, adam, states, key), steps


def train(env: JaxEnv, config: Config, seed: int = 0) -> Iterator[tuple[Layers, Trajectory]]:
    """After each iteration, the network and the steps that it has just learnt from.

    This loop could be a `scan` too, but then it could neither report progress nor be interrupted.
    """
    train_state = begin(config, env, env.default_params, jax.random.key(seed))
    for _ in range(config.n_iterations):
        train_state, steps = iterate(config, env, env.default_params, train_state)
        yield train_state.theta, steps


def main(config: Config) -> None:
    """Train on DoorKey-6x6, and report the episodes that ended in each tenth of the run."""
    env = gw.make_jax("DoorKey6x6-v0", observation="egocentric")
    n_steps = n_episodes = n_successes = 0
    for iteration, (_, steps) in enumerate(train(env, config), start=1):
        n_steps += steps.done.size
        n_episodes += int(steps.done.sum())
        n_successes += int(steps.is_success.sum())
        if iteration * 10 % config.n_iterations < 10:
            print(f"{n_steps:>9,} steps: {n_successes:,} of {n_episodes:,} episodes succeeded")
            n_episodes = n_successes = 0


if __name__ == "__main__":
    main(Config())
