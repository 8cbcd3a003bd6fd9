"""The JAX env draws what its table says, and shows what the Gymnasium env shows."""

import copy
import sys
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chisquare

import gridworlds as gw
from gridworlds.envs.jax import EnvState, observations
from gridworlds.envs.jax.table import Categoricals, Starts, draws_from
from gridworlds.envs.observations import KINDS, observer
from tests.envs.worlds import EVERYTHING, MECHANICS

KEY = jax.random.key(0)
CORRIDOR = gw.GridSpec(map="HS.G", actions=["left", "right"], max_episode_steps=3)
LEFT, RIGHT = 0, 1
SHUTTERS = gw.GridSpec(
    map=["Sc.k", ".h#D", "K.cG"],
    legend={"c": "coin", "h": {"kind": "pit", "if": "row == 0"}, "k": "key", "D": "door"},
    objects={"K": "key"},
    actions=["turn_left", "forward", "pickup"],
)


def keys(n):
    """Keys from seeds that count up, which are the hardest to make random."""
    return np.column_stack([np.zeros(n), np.arange(n)]).astype(np.uint32)


def assert_follows(counts, probs):
    assert chisquare(counts, np.multiply(probs, np.sum(counts) / np.sum(probs))).pvalue > 1e-4


def test_the_draws_from_a_key_are_uniform_and_independent():
    top_bits = np.array(jax.jit(jax.vmap(draws_from))(keys(100_000))) >> 30
    assert_follows(np.bincount(top_bits @ [1, 4, 16, 64]), np.ones(256))


def test_a_draw_picks_what_a_plain_search_picks():
    rng = np.random.default_rng(0)
    draws = np.append(rng.integers(2**32, size=5000), [0, 2**32 - 1]).astype(np.uint32)
    sizes = [3, 1, 37, 2, 8, 1000]
    probs, first = [rng.dirichlet(np.full(size, 0.3)) for size in sizes], np.cumsum([0, *sizes])
    many = Categoricals.of(first, np.concatenate(probs))
    sample = jax.jit(jax.vmap(many.sample, (None, 0)))
    for number, own in enumerate(probs):
        expected = own.cumsum()[:-1].searchsorted((draws + 0.5) / 2**32)
        is_clear = (draws > 0) & (draws < 2**32 - 1)  # rounding decides the two ends
        picked = np.array(sample(number, draws)) - first[number]
        assert np.array_equal(picked[is_clear], expected[is_clear])
        assert 0 <= picked.min() <= picked.max() < len(own)
    starts = Starts.of(np.arange(1000), 7 * own)
    assert np.array_equal(jax.jit(jax.vmap(starts.sample))(draws), picked)


def test_an_outcome_too_rare_for_a_float32_can_happen():
    rare = Categoricals.of(np.array([0, 2]), np.array([1 - 1e-9, 1e-9]))
    assert int(rare.thresholds[1]) == 2**32 - 5


@pytest.mark.parametrize("world", [EVERYTHING, MECHANICS], ids=["tiles", "rules"])
def test_starts_and_moves_follow_the_table(world):
    env, model, n = gw.make_jax(world), gw.compile(world), 300_000
    pairs = np.random.default_rng(0).choice(
        np.flatnonzero(model.reachable.repeat(env.num_actions)), n
    )
    index, actions = np.divmod(pairs.astype(np.int32), env.num_actions)
    states = EnvState(index, time=np.full(n, world.max_episode_steps - 1, np.int32))
    steps = jax.jit(jax.vmap(env.step))(keys(n), states, actions)
    starts, states, rewards, done, info = jax.device_get(steps)

    assert done.all()
    assert not states.time.any()
    assert np.isin(starts, model.starts).all()
    assert_follows(np.bincount(starts)[model.starts], model.start_weights)

    outcomes = info["outcome"]
    assert np.array_equal(model.pair[outcomes], pairs)
    expected = model.prob * np.bincount(pairs, minlength=len(model.first))[model.pair]
    is_common = expected > 10
    counts = np.bincount(outcomes, minlength=len(expected))
    assert_follows(counts[is_common], expected[is_common])

    names = np.array([event.name for event in model.events])[model.event[outcomes]]
    assert np.array_equal(np.array(env.event_names)[info["event_id"]], names)
    assert np.array_equal(info["final_observation"], model.next_state[outcomes])
    assert np.array_equal(info["terminated"], model.terminated[outcomes])
    assert np.array_equal(info["is_success"], model.ending[outcomes] == gw.Ending.SUCCESS)
    assert np.array_equal(info["intended_reward"], model.true_reward[outcomes])
    masks = jax.jit(jax.vmap(env.action_mask))(states)
    assert np.array_equal(masks, model.available[starts])

    noise = rewards - model.reward[outcomes]
    for event in np.unique(model.event[outcomes]):
        own = noise[model.event[outcomes] == event]
        choices = slice(*model.lotteries.first[event : event + 2])
        values, probs = model.lotteries.values[choices], model.lotteries.probs[choices]
        variance = probs @ (values - probs @ values) ** 2 + model.lotteries.sd[event] ** 2
        assert abs(own.mean()) < 4 * (variance / len(own)) ** 0.5 + 1e-5
        assert own.var() == pytest.approx(variance, rel=6 / len(own) ** 0.5, abs=1e-9)


def test_a_scan_of_many_envs_agrees_with_the_gymnasium_env():
    options = {"observation": "egocentric", "max_episode_steps": 25, "rewards": {"step": -0.5}}
    env, twin = gw.make_jax("LavaGap7x7-v0", **options), gw.make("LavaGap7x7-v0", **options)

    def step(state, given):
        observation, after, *rest = env.step(given[0], state, given[1])
        return after, (state.index, observation, after.index, *rest)

    def rollout(key, actions):
        return jax.lax.scan(step, env.reset(key)[1], (jax.random.split(key, 100), actions))[1]

    all_actions, endings = np.random.default_rng(0).integers(3, size=(4, 100)), set()
    runs = jax.device_get(jax.jit(jax.vmap(rollout))(keys(4), all_actions))
    for n, actions in enumerate(all_actions):
        states, seen, next_states, rewards, done, info = jax.tree.map(lambda it: it[n], runs)  # noqa: B023
        twin.reset(options={"start": states[0]})
        for t, action in enumerate(actions):
            observation, reward, terminated, truncated, _ = twin.step(action)
            assert np.array_equal(info["final_observation"][t], observation)
            assert (info["terminated"][t], info["truncated"][t]) == (terminated, truncated)
            assert (rewards[t], done[t]) == (reward, terminated or truncated)
            if done[t]:
                observation, _ = twin.reset(options={"start": next_states[t]})
                endings.add(terminated)
            assert np.array_equal(seen[t], observation)
    assert endings == {False, True}


@pytest.mark.parametrize(
    ("world", "kind", "is_large"),
    [
        *((MECHANICS, kind, False) for kind in KINDS),
        *(
            (world, kind, True)
            for world in (SHUTTERS, MECHANICS)
            for kind in ("layers", "window", "pixels")
        ),
        (SHUTTERS, "tile_layers", True),
    ],
)
def test_every_state_looks_as_it_does_in_gymnasium(world, kind, is_large, monkeypatch):
    monkeypatch.setattr(observations, "_CELLS_AT_ONCE", 1000)
    if is_large:
        monkeypatch.setattr(observations, "WHOLE_BYTES", 0)
    env, model = gw.make_jax(world, observation=kind, cell_size=3), gw.compile(world)
    states = np.arange(model.n_states, dtype=np.int32)
    seen = np.array(jax.jit(jax.vmap(env.get_obs))(EnvState(states, 0 * states)))
    assert np.array_equal(seen, observer(model, kind, cell_size=3).batch(states))

    space, twin = env.observation_space(), gw.make(world, observation=kind, cell_size=3)
    assert (space.shape, space.dtype) == (twin.observation_space.shape, seen.dtype)


def test_large_pictures_are_not_stored_whole():
    lake = gw.lake(60)
    env = gw.make_jax(lake, observation="pixels")  # 3,600 frames take 2.5 GB
    assert sum(np.asarray(it).nbytes for it in jax.tree.leaves(env.default_params)) < 2e6
    assert np.array_equal(env.reset(KEY)[0], gw.make(lake, observation="pixels").reset()[0])


@pytest.mark.parametrize("kind", ["index", "coordinates", "one_hot"])
def test_a_space_holds_its_samples_and_nothing_beyond(kind):
    space = gw.make_jax(CORRIDOR, observation=kind).observation_space()

    @jax.jit
    def try_out(key):
        sample = space.sample(key)
        return sample, space.contains(sample), space.contains(sample + 4)

    sample, is_inside, is_beyond = try_out(KEY)
    assert (sample.shape, sample.dtype) == (space.shape, space.dtype)
    assert (is_inside, is_beyond) == (True, False)


def test_the_spaces_are_gymnaxs_own_once_it_is_imported(monkeypatch):
    theirs = SimpleNamespace(Discrete=lambda n: f"Discrete({n})")
    monkeypatch.setitem(sys.modules, "gymnax.environments.spaces", theirs)
    assert gw.make_jax(CORRIDOR).action_space() == "Discrete(2)"


def last_step(env, actions, params=None, method="step"):
    _, state = env.reset(KEY, params)
    for action in actions:
        observation, state, reward, *flags, info = getattr(env, method)(KEY, state, action, params)
    return SimpleNamespace(observation=observation, reward=reward, flags=flags, **info)


@pytest.mark.parametrize(
    ("version", "actions", "flags", "discount", "final"),
    [
        (0, [RIGHT], [False], 1, 2),
        (0, [LEFT], [True], 0, 0),
        (0, [RIGHT, LEFT, RIGHT], [True], 0, 2),
        (1, [LEFT], [True, False], 0, 0),
        (1, [RIGHT, LEFT, RIGHT], [False, True], 1, 2),
        (1, [RIGHT, LEFT, LEFT], [True, True], 0, 0),
    ],
)
def test_each_version_of_gymnax_is_followed(version, actions, flags, discount, final):
    step = last_step(gw.make_jax(CORRIDOR, gymnax_version=version), actions)
    assert (step.flags, step.discount, step.final_observation) == (flags, discount, final)
    assert step.observation == (1 if any(flags) else final)


def test_step_env_does_not_reset():
    assert last_step(gw.make_jax(CORRIDOR), [LEFT], method="step_env").observation == 0


def test_the_time_limit_can_be_changed_or_dropped():
    env, pacing = copy.deepcopy(gw.make_jax(CORRIDOR)), [RIGHT, LEFT, RIGHT]
    assert last_step(env, [RIGHT], env.default_params.replace(max_steps_in_episode=1)).truncated
    assert not last_step(gw.make_jax(CORRIDOR, max_episode_steps=-1), pacing).truncated
    assert not last_step(env, pacing, env.default_params.replace(max_steps_in_episode=-1)).truncated


def test_the_params_of_several_rewards_can_be_stacked():
    envs = [gw.make_jax(CORRIDOR, rewards={"pit": reward}) for reward in (-3, -7)]
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *(it.default_params for it in envs))
    rewards = jax.jit(jax.vmap(lambda own: last_step(envs[0], [LEFT], own).reward))(params)
    assert rewards.tolist() == [-3, -7]


def test_an_mdp_with_no_map_works_with_64_bits_and_another_generator():
    mdp = gw.from_arrays([[[0, 1]], [[0, 1]]], [[5], [0]], start=0)
    with jax.enable_x64():
        env, key = gw.make_jax(mdp), jax.random.key(0, impl="rbg")
        _, state = env.reset(key)
        _, after, reward, done, _ = env.step(key, state, 0)
    assert (reward, done, reward.dtype) == (5, True, jnp.float32)
    assert jax.tree.map(jnp.result_type, after).time == state.time.dtype


@pytest.mark.parametrize("action", [-1, 2])
def test_an_action_out_of_range_pays_nan(action):
    assert np.isnan(last_step(gw.make_jax(CORRIDOR), [action]).reward)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (partial(gw.make_jax, CORRIDOR, observation="pixel"), "did you mean 'pixels'"),
        (partial(gw.make_jax, CORRIDOR, reward={"goal": 1}), "did you mean 'rewards'"),
        (partial(gw.make_jax, CORRIDOR, render_mode="human"), "argument 'render_mode'"),
        (partial(gw.make_jax, CORRIDOR, max_episode_steps=0), "max_episode_steps"),
        (partial(gw.make_jax, CORRIDOR, gymnax_version=2), "gymnax_version"),
        (lambda: last_step(gw.make_jax(CORRIDOR), [1.0]), "one whole number, not .*float32"),
        (lambda: last_step(gw.make_jax(CORRIDOR), [np.ones(3, int)]), "use jax.vmap"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(gw.GridError, match=message):
        mistake()


def test_a_world_with_no_table_is_refused(monkeypatch):
    monkeypatch.setattr("gridworlds.model.enumeration.MAX_STATES", 10)
    with pytest.raises(gw.GridError, match="a JAX env needs a table"):
        gw.make_jax(SHUTTERS.replace(map=["Sc.k", ".h#D", "Kc.G"]))


@pytest.mark.parametrize("kind", ["egocentric", "layers"])
def test_observations_past_the_limit_are_refused(kind, monkeypatch):
    monkeypatch.setattr(observations, "MAX_BYTES", 100)
    monkeypatch.setattr(observations, "WHOLE_BYTES", 0)
    with pytest.raises(gw.GridError, match="choose a smaller observation"):
        gw.make_jax(MECHANICS, observation=kind)


def test_without_jax_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "gridworlds.envs.jax")
    monkeypatch.delattr("gridworlds.envs.jax")
    with pytest.raises(gw.GridError, match=r"\.\[deep\]"):
        gw.make_jax(CORRIDOR)
