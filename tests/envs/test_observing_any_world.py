"""Observations of worlds with a heading, variables, objects, thin walls and several maps."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings

import gridworlds as gw
from gridworlds.envs.observations import (
    KINDS,
    PARTIAL_KINDS,
    TABLE_KINDS,
    egocentric,
    observer,
    plane_names,
    planes,
)
from gridworlds.testing import worlds

OF_VECTORS = [kind for kind in KINDS if kind not in TABLE_KINDS]
MARKOV = [kind for kind in OF_VECTORS if kind not in PARTIAL_KINDS]

ALL_PARTS = gw.GridSpec(
    maps=[["SK]D", "vx.G"], ["S.]", "xvG"], ["SKD", "S]G"]],
    test_maps=1,
    split="all",
    legend={
        "]": {"kind": "floor", "walls": ["down"]},
        "v": {"kind": "pit", "vanish": 0.5},
        "x": {"kind": "wall", "if": "lamp == 'dark'"},
    },
    objects={"K": {"kind": "key", "color": "red"}, "D": {"kind": "door", "color": "red"}},
    actions=["turn_left", "forward", "pickup", "drop", "toggle"],
    variables={"lamp": {"values": ["dark", "lit"]}},
    rules=[{"if": "event == 'pickup'", "set": {"lamp": "lit"}}],
)
BY_HAND = {
    "all parts": ALL_PARTS,
    "a wide range": gw.GridSpec(
        map="S.", variables={"n": {"range": [-5, 60], "start": "any"}}, rules=[{"set": {"n": "n"}}]
    ),
    "one item on another": gw.GridSpec(
        map="Sab", objects={"a": "item", "b": {"kind": "item", "color": "red"}},
        actions=["left", "right", "pickup", "drop"],
    ),
    "phases": gw.GridSpec(map=["S..", ".p."], objects={"p": {"kind": "patrol", "end": "none"}}),
    "maps that differ in a field": gw.GridSpec(
        maps=["SaDG", "SbDG"],
        legend={"a": "key", "b": {"kind": "key", "color": "red"}, "D": "door"},
    ),
}  # fmt: skip


def assert_markov(model, kind):
    """States that look alike differ at most in which of two equal maps they are on."""
    states, meanings = np.flatnonzero(model.reachable), {}
    for state, seen in zip(states, observer(model, kind).batch(states), strict=True):
        parts = model.parts_of(state)
        meaning = parts._replace(map=model.space.grids[parts.map].rows)
        assert meanings.setdefault(seen.tobytes(), meaning) == meaning, kind


def first_view(world, *actions, kind="egocentric", **options):
    env = gw.make(world, observation=kind, **options)
    seen, _ = env.reset(seed=0)
    for action in actions:
        seen = env.step(world.actions.index(action))[0]
    return seen


def marked(world, *actions):
    named = zip(plane_names(world), first_view(world, *actions, kind="layers"), strict=True)
    return {name: np.argwhere(plane).tolist() for name, plane in named if plane.any()}


@settings(max_examples=60)
@given(worlds())
def test_no_two_states_of_a_random_world_look_alike(spec):
    for kind in MARKOV:
        assert_markov(gw.compile(spec), kind)


@pytest.mark.parametrize("kind", MARKOV)
@pytest.mark.parametrize("name", BY_HAND)
def test_no_two_states_look_alike(name, kind):
    assert_markov(gw.compile(BY_HAND[name]), kind)


@pytest.mark.parametrize("kind", ["coordinates", "layers", "tile_layers"])
@pytest.mark.parametrize(
    "fields",
    [
        {"maps": ["S.G", "S.G"], "rules": [{"if": "map == 1", "end": "failure"}]},
        {"maps": ["S.G", "SFG"], "rules": [{"if": "glyph == 'F'", "end": "failure"}]},
    ],
)
def test_maps_that_only_a_rule_tells_apart_do_not_look_alike(fields, kind):
    model = gw.compile(gw.GridSpec(**fields))
    first, second = observer(model, kind).batch(model.starts)
    assert not np.array_equal(first, second)


@settings(max_examples=30)
@given(worlds())
def test_any_world_is_seen_the_same_with_a_table_and_with_none(spec):
    model = gw.compile(spec)
    states = np.flatnonzero(model.reachable)[::7]
    for kind in OF_VECTORS:
        direct, vectors = observer(spec, kind), model.vectors(states)
        seen = direct.of_vectors(vectors)
        assert np.array_equal(seen, observer(model, kind).batch(states))
        assert np.array_equal(seen[-1], direct.of_vector(vectors[-1]))
        assert all(map(direct.space.contains, seen))
        assert direct.of_vectors(vectors[:0]).shape == (0, *direct.shape)


@pytest.mark.parametrize("kind", KINDS)
def test_every_split_has_one_space_and_says_if_it_is_partial(kind):
    models = [gw.compile(ALL_PARTS.replace(split=it)) for it in ("train", "test", "all")]
    train, test, both = (observer(model, kind) for model in models)
    assert train.space == test.space == both.space
    assert train.is_partial == (kind in ("window", "tile_window", "egocentric"))


@pytest.mark.parametrize("kind", OF_VECTORS)
def test_an_observer_with_no_table_can_be_pickled(kind):
    vectors, direct = gw.compile(ALL_PARTS).vectors([0, 50]), observer(ALL_PARTS, kind)
    copy = pickle.loads(pickle.dumps(direct))
    assert np.array_equal(copy.of_vectors(vectors), direct.of_vectors(vectors))


@pytest.mark.parametrize("kind", TABLE_KINDS)
def test_a_states_number_needs_a_table(kind):
    with pytest.raises(gw.GridError, match="needs a table of states; these do not: coordinates"):
        observer(ALL_PARTS, kind)


def test_coordinates_and_layers_by_hand():
    world = ALL_PARTS.replace(maps=[["SK]D", "vx.G"]], test_maps=0)
    # row, column, heading, lamp, the door's phase, two rows, two columns, and the pit's flag
    assert first_view(world, kind="coordinates").tolist() == [0, 0, 1, 0, 0, 0, 0, 1, 3, 0]
    assert first_view(world, "pickup", kind="coordinates")[3:9].tolist() == [1, 0, -1, 0, -1, 3]
    before = marked(world)
    assert before == {
        "start": [[0, 0]],
        "floor": [[0, 1], [0, 3], [1, 2]],
        "floor ']'": [[0, 2]],
        "pit 'v'": [[1, 0]],
        "wall 'x'": [[1, 1]],
        "goal": [[1, 3]],
        "thin wall down": [[0, 2]],
        "thin wall up": [[1, 2]],
        "key 'K'": [[0, 1]],
        "door 'D' locked": [[0, 3]],
        "heading=right": [[0, 0]],
        "lamp=dark": [[0, 0]],
        "agent": [[0, 0]],
    }
    after = marked(world, "pickup")
    assert before.keys() - after.keys() == {"key 'K'", "lamp=dark"}
    assert after["carried key 'K'"] == after["lamp=lit"] == [[0, 0]]
    assert after["off"] == [[1, 1]]


@pytest.mark.parametrize("radius", [0, 2])
def test_a_window_is_cut_from_the_layers(radius):
    model = gw.compile(ALL_PARTS)
    states = np.flatnonzero(model.reachable)
    layers = np.pad(observer(model, "layers").batch(states), [(0, 0)] * 2 + [(radius, radius)] * 2)
    layers[:, plane_names(model).index("wall")] |= ~layers.any(axis=1)
    windows, side = observer(model, "window", radius).batch(states), 2 * radius + 1
    for state, whole, window in zip(states, layers, windows, strict=True):
        row, column, _ = model.position_of(state)
        assert np.array_equal(window, whole[:, row : row + side, column : column + side])


def straight_ahead(view):
    return view[3, ::-1].tolist()


def test_with_no_heading_the_view_is_upwards_and_each_tile_has_the_nearest_code():
    legend = {
        "c": "coin",
        "k": {"kind": "key", "color": "blue"},
        "D": {"kind": "door", "color": "blue"},
    }
    world = gw.GridSpec(map=[*"GDHCckS"], legend=legend, see_through_walls=True)
    empty, key, coin, lava, goal = [1, 0, 0], [5, 2, 0], [6, 4, 0], [9, 0, 0], [8, 1, 0]
    assert straight_ahead(first_view(world)) == [empty, key, coin, lava, lava, [4, 2, 2], goal]
    later = first_view(world, "up", "up", "down", "down")
    assert straight_ahead(later) == [empty, empty, empty, lava, lava, [4, 2, 0], goal]
    hidden = first_view(world.replace(see_through_walls=False))
    assert straight_ahead(hidden)[-2:] == [[4, 2, 2], [0, 0, 0]]


def test_a_wall_that_is_switched_off_is_seen_through():
    world = ALL_PARTS.replace(maps=["SKx.G"], test_maps=0)
    assert first_view(world)[3, ::-1, 0].tolist() == [1, 5, 2, 0, 0, 0, 0]
    assert first_view(world, "pickup")[3, ::-1, 0].tolist() == [5, 1, 1, 1, 8, 2, 0]


def test_a_cells_state_is_its_thin_walls_as_the_agent_faces_them():
    world = gw.GridSpec(map="S]..", legend={"]": {"kind": "floor", "walls": ["right"]}})
    ahead, on_the_right, behind, on_the_left = 1, 2, 4, 8
    assert first_view(world)[4:7, 6, 2].tolist() == [on_the_right, on_the_left, 0]
    assert first_view(world.replace(heading="right"))[3, 5:2:-1, 2].tolist() == [ahead, behind, 0]


def test_colours_that_minigrid_lacks_take_the_codes_that_are_free():
    colors = {"a": "orange", "b": "red", "c": "#123456"}
    objects = {glyph: {"kind": "key", "color": color} for glyph, color in colors.items()}
    view = first_view(gw.GridSpec(map="Sabc", objects=objects, heading="right"))
    assert view[3, 5:2:-1, 1].tolist() == [2, 0, 1]


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize("world", [ALL_PARTS, "KeyDoor-v0"], ids=["all parts", "hidden tiles"])
def test_planes_are_the_same_compiled(world, radius, monkeypatch):
    model = gw.compile(world)
    states = np.arange(model.n_states)
    monkeypatch.setattr(planes, "is_worth_compiling", lambda *_: False)
    expected = planes.Planes(model, radius).many(states)
    monkeypatch.setattr(planes, "is_worth_compiling", lambda *_: True)
    assert np.array_equal(planes.Planes(model, radius).many(states), expected)


@pytest.mark.parametrize("world", [ALL_PARTS, BY_HAND["phases"]], ids=["changing", "plain"])
def test_the_view_is_the_same_compiled_and_on_many_threads(world, monkeypatch):
    model = gw.compile(world)
    vectors = model.vectors(np.arange(model.n_states))
    monkeypatch.setattr(egocentric, "is_worth_compiling", lambda *_: False)
    expected = egocentric.Egocentric(world).of_vectors(vectors)
    monkeypatch.setattr(egocentric, "is_worth_compiling", lambda *_: True)
    with ThreadPoolExecutor(4) as pool:
        for seen in pool.map(egocentric.Egocentric(world).of_vectors, [vectors] * 20):
            assert np.array_equal(seen, expected)
