import gc
import sys
import weakref

import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

import gridworlds as gw
from gridworlds.render import theme
from gridworlds.render.pixels import FrameRenderer, Window
from gridworlds.render.theme import rgb
from tests.render.worlds import EVERY_KIND, cliff, world


def cell(frame, row, column, size=48):
    return frame[row * size : (row + 1) * size, column * size : (column + 1) * size]


def test_a_map_that_is_not_square_is_not_scrambled():
    rows = ["S#..#", "..#..", "#...G"]
    frame = FrameRenderer(world("/".join(rows))).frame(0)
    assert (frame.shape, frame.dtype) == ((144, 240, 3), np.uint8)
    walls = (frame[24::48, 24::48] == rgb(theme.SLATE)).all(axis=2)
    assert walls.tolist() == [[glyph == "#" for glyph in row] for row in rows]


def test_a_move_changes_only_the_two_cells():
    renderer = FrameRenderer(cliff())
    moved = (renderer.frame(13) != renderer.frame(26)).reshape(4, 48, 12, -1).any(axis=(1, 3))
    assert np.flatnonzero(moved).tolist() == [13, 26]


@pytest.mark.parametrize("size", [1, 8, 21])
def test_a_batch_is_the_single_frames_and_no_two_states_look_alike(size):
    model = gw.compile(EVERY_KIND)
    states = np.random.default_rng(0).permutation(np.flatnonzero(model.active))
    renderer = FrameRenderer(model, size)
    frames = renderer.frames(states)
    assert np.array_equal(frames, [renderer.frame(state) for state in states])
    assert len({frame.tobytes() for frame in frames}) == len(states)
    assert renderer.frames([]).shape == (0, *renderer.shape)


def test_every_kind_differs_in_shape_and_not_only_in_colour():
    model = gw.compile(EVERY_KIND)
    frame = FrameRenderer(model).frame(29).astype(int)
    kinds = [(0, column) for column in range(10)] + [(1, column) for column in range(1, 9)]
    kinds.remove((0, 6))  # a wall has no symbol: it differs from floor by being dark
    outlines = [
        (np.abs(np.diff(cell(frame, *kind)[:-2, :-2].sum(axis=2))) > 30)
        for kind in [*kinds, (2, 0)]
    ]
    for number, outline in enumerate(outlines):
        assert all((outline != other).sum() > 15 for other in outlines[:number]), number


def test_flags_take_coins_open_their_own_doors_and_wake_a_goal():
    model = gw.compile(EVERY_KIND)
    renderer = FrameRenderer(model)
    before = renderer.frame(29)

    def changed_by(bits):
        after = renderer.frame(model.state_at(2, 9, bits))
        return np.argwhere((after != before).reshape(3, 48, 10, -1).any(axis=(1, 3))).tolist()

    assert changed_by(0b001) == [[0, 1], [1, 9]]
    assert changed_by(0b010) == [[0, 2], [0, 3]]
    assert changed_by(0b100) == [[0, 4], [0, 5]]
    assert np.array_equal(cell(renderer.frame(model.state_at(2, 9, 1)), 0, 1), cell(before, 2, 0))


def test_a_plugin_has_an_icon_of_its_own_that_follows_its_flag(plugin_world):
    renderer = FrameRenderer(plugin_world)
    frames = renderer.frames([0, plugin_world.state_at(0, 0, 1)])
    seen = [cell(frame, 0, column).tobytes() for frame in frames for column in (1, 2)]
    assert len({*seen, cell(FrameRenderer(cliff()).frame(5), 0, 0).tobytes()}) == 5


def test_cells_shrink_on_a_large_map():
    assert FrameRenderer(world("/".join(["S" * 480] * 10))).frame(0).shape == (20, 960, 3)
    assert FrameRenderer(world("S" + "." * 2999)).frame(0).shape == (1, 3000, 3)


def test_a_frame_is_the_callers_to_change():
    renderer = FrameRenderer(cliff())
    expected = renderer.frame(3).copy()
    renderer.frame(3)[:] = renderer.frames([3])[:] = 0
    assert np.array_equal(renderer.frame(3), expected)
    assert np.array_equal(renderer.frames([3])[0], expected)


def test_drawing_does_not_keep_a_model_alive():
    model = object.__new__(type(cliff()))  # one that the compiler's cache does not hold
    vars(model).update(vars(cliff()))
    FrameRenderer(model).frame(0)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("size", [0, -1, 2.5, "8", 10**6])
def test_a_bad_cell_size_is_refused(size):
    with pytest.raises(gw.GridError, match="cell_size"):
        FrameRenderer(cliff(), size)


@pytest.mark.parametrize("state", [-1, 48, 0.5])
def test_a_bad_state_is_refused(state):
    with pytest.raises(gw.GridError, match="from 0 to 47"):
        FrameRenderer(cliff()).frame(state)
    with pytest.raises(gw.GridError, match="from 0 to 47"):
        FrameRenderer(cliff()).frames([0, state])


def test_a_gif_holds_the_episode(tmp_path):
    states = [36, 24, 25, 36]
    with Image.open(gw.save_gif(cliff(), states, tmp_path / "walk.gif", fps=5)) as gif:
        frames = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    assert [duration for _, duration in frames] == [200, 200, 200, 1200]
    error = np.array([frame for frame, _ in frames]).astype(int) - FrameRenderer(cliff()).frames(
        states
    )
    assert np.abs(error).max() < 24


def test_a_gif_may_be_one_frame(tmp_path):
    with Image.open(gw.save_gif(cliff(), [36], tmp_path / "still.gif")) as gif:
        assert gif.n_frames == 1


@pytest.mark.parametrize(
    ("states", "name", "options", "message"),
    [
        ([0], "old.gif", {}, "already exists"),
        ([0], "a.png", {}, r"ends in \.gif"),
        ([], "a.gif", {}, "empty"),
        ([0], "a.gif", {"fps": 1000}, "0.1 to 50"),
        ([0] * 10**5, "a.gif", {}, "too much for a GIF"),
    ],
)
def test_a_bad_gif_is_refused_and_nothing_is_written(tmp_path, states, name, options, message):
    (tmp_path / "old.gif").write_text("mine")
    with pytest.raises(gw.GridError, match=message):
        gw.save_gif(cliff(), states, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_windows_show_their_own_frames():
    frames = [FrameRenderer(cliff()).frame(36), FrameRenderer(world("S/G")).frame(0)]
    windows = [Window("one", fps=1000), Window("two", fps=0)]
    for window, frame in zip(windows, frames, strict=True):
        window.show(frame)
    for window, frame in zip(windows, frames, strict=True):
        shown = pygame.surfarray.array3d(window._renderer.to_surface())
        assert np.array_equal(shown.swapaxes(0, 1), frame)
        window.close()
        window.close()


def test_a_window_that_its_user_closes_stays_closed():
    window, frame = Window("one", fps=1000), FrameRenderer(cliff()).frame(36)
    window.show(frame)
    pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE, window=window._window))
    window.show(frame)
    window.show(frame)
    assert window._window is None


def test_a_window_without_pygame_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(gw.GridError, match="'human' extra"):
        Window("one").show(FrameRenderer(cliff()).frame(36))


def test_the_memory_of_a_large_batch_is_used_again_only_when_no_view_of_it_is_left(monkeypatch):
    monkeypatch.setattr("gridworlds.render.pixels._LARGE_BYTES", 0)
    renderer = FrameRenderer(gw.compile(gw.GridSpec(map="S..G")), 8)
    kept = renderer.frames([0, 1])[0, :, ::2]
    expected, address = kept.copy(), kept.ctypes.data
    later = [renderer.frames([2, 2]) for _ in range(3)]
    assert np.array_equal(kept, expected)
    assert address not in [it.ctypes.data for it in later]
    del kept
    again = renderer.frames([2, 2])
    assert again.ctypes.data == address
    assert np.array_equal(again, later[0])
