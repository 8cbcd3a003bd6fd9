"""The PPO script: its advantages and loss on numbers worked by hand, and that it learns."""

import jax
import numpy as np
import pytest

import gridworlds as gw
from gridagents.deep import ppo


def test_advantages_stop_at_the_end_of_an_episode():
    steps = ppo.Trajectory(*[None] * 8)._replace(
        reward=np.float32([1, 2, 3, 4]),
        value=np.float32([1, 2, 1, 4]),
        next_value=np.float32([2, 8, 4, 6]),
        done=np.array([False, True, False, False]),
    )
    found = jax.jit(ppo.advantages, static_argnums=0)(ppo.Config(gamma=0.5, gae_lambda=0.5), steps)
    assert np.array(found) == pytest.approx([1 + 4 / 4, 4, 4 + 3 / 4, 3])  # δ is 1, 4, 4 and 3


@pytest.mark.parametrize(
    ("ratios", "objective"),
    [([1.1, 0.9], 1.1 - 0.9), ([1.5, 0.5], 1.2 - 0.8), ([0.5, 1.5], 0.5 - 1.5)],
)
def test_the_loss_clips_only_a_ratio_that_has_moved_the_right_way(ratios, objective):
    views = np.zeros((2, 1, 1, 3), np.uint8)
    theta = [(np.zeros((14, 3)), np.array([0.0, 0, 2]))]  # π is uniform, and V is 2
    old_log_probs = np.log(0.5 / np.array(ratios))
    batch = ppo.Batch(views, np.array([0, 1]), old_log_probs, np.array([7.0, 3]), np.array([3, 5]))
    found = jax.jit(ppo.loss, static_argnums=1)(theta, ppo.Config(), batch)
    assert found == pytest.approx(-objective / 2 + 0.5 * 5 - 0.01 * np.log(2))


def test_it_learns_and_bootstraps_only_through_truncation():
    world = gw.GridSpec(map=["S.H", "..G"], rewards={"goal": 1}, max_episode_steps=4)
    env = gw.make_jax(world, observation="egocentric")
    config = ppo.Config(steps=10_000, n_envs=16, horizon=16, n_minibatches=2, width=16, lr=0.005)
    first, second, *_, last = (jax.device_get(steps) for _, steps in ppo.train(env, config))
    assert first.is_success.sum() / first.done.sum() < 0.2
    assert last.is_success.sum() / last.done.sum() > 0.9

    assert not second.next_value[second.is_success].any()
    assert second.next_value[second.done].any()
    assert second.next_value[~second.done].all()
