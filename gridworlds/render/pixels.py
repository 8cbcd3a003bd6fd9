"""Frames as arrays of pixels, and a window that shows them.

Each icon is painted once, and then only copied. Only the window needs a display, or pygame.
"""

import math
import weakref
from collections.abc import Hashable
from functools import cached_property, lru_cache, partial
from importlib.metadata import distribution
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from gridworlds.model import Model
from gridworlds.model.state_space import CARRIED, COLUMN, FIRST_VARIABLE, HEADING, MAP, ROW
from gridworlds.render import theme
from gridworlds.render.appearance import Appearance, Changes, World, appearance_of, model_of
from gridworlds.render.icons import CENTRE, OBJECT_CORNER, TILE_CORNER, Icon, Patch, Placement
from gridworlds.render.objects import agent_icon
from gridworlds.render.theme import Pixels
from gridworlds.spec import SIDES
from gridworlds.spec.expressions import Values
from gridworlds.support.arrays import Ints
from gridworlds.support.checks import as_number, as_whole
from gridworlds.support.errors import GridError, missing_extra, printable

MAX_CELL_SIZE = 256
MAX_FRAME_PIXELS = 100_000_000
_USUAL_CELL_SIZE, _USUAL_FRAME_SIZE = 48, 960
_CACHE_BYTES, _RECENT_BYTES, _LARGE_BYTES = 2**24, 2**22, 2**25


class FrameRenderer:
    """Paints frames of one world. By default cells are 48 pixels wide, or less on a large map.

    A state is given as its number or as its vector. Under the map is a gauge for each variable.

    What a cell shows has a *code*, whose digits are its tile's id, its object's id plus 1, and the
    agent's look plus 1. That look has two digits itself: the heading, and the load's id plus 1.
    """

    def __init__(self, world: World, cell_size: int | None = None) -> None:
        self._world, self._look = world, appearance_of(world)
        self._space = space = self._look.space
        if cell_size is None:
            fits = _USUAL_FRAME_SIZE // max(space.height, space.width)
            cell_size = min(max(fits, 1), _USUAL_CELL_SIZE)
        self.cell_size = size = as_whole("cell_size", cell_size, least=1)
        self._gauges = dict(enumerate(space.variables.items(), FIRST_VARIABLE))
        """By slot, a name and its values."""
        if self._look.reads_map:
            self._gauges[MAP] = "map", range(len(space.grids))
        self._gauge_shape = (size + 1) // 2, space.width * size
        height = space.height * size + len(self._gauges) * self._gauge_shape[0]
        self.shape = (height, space.width * size, 3)
        if cell_size > MAX_CELL_SIZE or self.shape[0] * self.shape[1] > MAX_FRAME_PIXELS:
            raise GridError(
                f"cell_size {cell_size} gives frames of {self.shape[1]}×{self.shape[0]}; the "
                f"limits are {MAX_CELL_SIZE} for a cell and {MAX_FRAME_PIXELS:,} pixels for a frame"
            )
        self._object_unit = len(self._look.icons)
        self._agent_unit = self._object_unit * (len(self._look.object_icons) + 1)
        most = _CACHE_BYTES // (3 * size * size + 200)
        self._sprite = lru_cache(most)(partial(_sprite, self._look, size))
        self._gauge = lru_cache(most // space.width + 1)(partial(_gauge, *self._gauge_shape))
        self._recent: dict[Hashable, tuple[Ints, int, Pixels]] = {}
        """What `_without_agent` gave for some contexts, which most steps stay in."""
        self._most_recent = _RECENT_BYTES // (math.prod(self.shape) + 8 * space.n_cells + 1000)
        self._spare: dict[int, memoryview] = {}
        """The memory of a batch that is no longer used, by its number of frames."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameRenderer, (self._world, self.cell_size)

    @cached_property
    def _model(self) -> Model:
        return model_of(self._world)

    def frame(self, state: Any) -> Pixels:
        """[height, width, 3] A new picture of the world in `state`, a number or a vector."""
        context: Hashable
        if not isinstance(state, int) and np.ndim(state):
            parts = np.asarray(state).tolist()
            row, column, heading = parts[ROW], parts[COLUMN], parts[HEADING]
            # A tile's `if` may read the agent's cell and heading, too.
            context = parts[MAP], *parts[0 if self._look.has_conditions else FIRST_VARIABLE :]
        elif self._space.is_dense:
            (row, column, context), heading = self._model.position_of(state), 0
        else:
            state = as_whole("state", state, most=self._model.n_states - 1)
            return self.frame(self._model.vectors([state])[0])
        if (known := self._recent.get(context)) is None:
            if len(self._recent) > self._most_recent:
                self._recent.clear()
            known = self._recent[context] = self._without_agent(state)
        codes, agent, empty_map = known
        frame = empty_map.copy()
        code = codes.item(row, column) + agent + heading * self._agent_unit
        self._by_cell(frame)[row, :, column] = self._sprite(code)
        return frame

    def _without_agent(self, state: Any) -> tuple[Ints, int, Pixels]:
        """Each cell's code, what the agent adds to one if it faces up, and the frame."""
        vectors = self._vectors("state", [state])
        codes, agent = self._look.tile_ids(vectors[0]), self._agent_unit
        for place, index in self._look.objects(vectors[0]).items():
            if place == CARRIED:
                agent += len(SIDES) * (index + 1) * self._agent_unit
            else:
                codes.flat[place] += (index + 1) * self._object_unit
        frame = self._ready_frames(vectors)[0]
        rows, columns = (codes != self._look.ready_ids[vectors[0, MAP]]).nonzero()
        self._by_cell(frame)[rows, :, columns] = self._sprites_of(codes[rows, columns])
        return codes, agent, frame

    def frames(self, states: ArrayLike) -> Pixels:
        """[len(states), height, width, 3] A new picture for each state."""
        vectors = self._vectors("states", states)
        frames = self._ready_frames(vectors)
        which, cells, codes = self._changed_cells(vectors)
        rows, columns = np.divmod(cells, self._space.width)
        self._by_cell(frames)[which, rows, :, columns] = self._sprites_of(codes)
        return frames

    def _vectors(self, name: str, states: ArrayLike) -> Ints:
        return self._look.vectors_of(self._world, name, states)

    def _changed_cells(self, vectors: Ints) -> tuple[Ints, Ints, Ints]:
        """Where a frame shows more than a ready tile: which frame, which cell, and its code."""
        look, space = self._look, self._space
        layers, agent = look.tile_changes(vectors), 1 + vectors[:, HEADING]
        if space.objects:
            places, digits = space.places(vectors), look.object_ids(vectors) + 1
            agent += len(SIDES) * (digits * (places == CARRIED)).sum(axis=1)
            shown = (places >= 0).nonzero()
            layers.append(Changes(shown[0], places[shown], digits[shown] * self._object_unit))
        layers.append(
            Changes(np.arange(len(agent)), space.cells(vectors), agent * self._agent_unit)
        )
        which, cells, _ = map(np.concatenate, zip(*layers, strict=True))
        codes = np.empty((len(vectors), space.n_cells), int)  # only these cells are ever touched
        codes[which, cells] = look.ready_ids.reshape(-1, space.n_cells)[vectors[which, MAP], cells]
        for *where, amounts in layers:
            codes[*where] += amounts
        return which, cells, codes[which, cells]

    def _sprites_of(self, codes: Ints) -> Pixels:
        """[len(codes), cell_size, 3 * cell_size]"""
        shape = -1, self.cell_size, 3 * self.cell_size
        if not (self._look.object_icons or self._space.has_heading):
            return self.sprites.reshape(shape)[codes]
        distinct, index = np.unique(codes, return_inverse=True)
        return np.array([*map(self._sprite, distinct.tolist())], np.uint8).reshape(shape)[index]

    def _ready_frames(self, vectors: Ints) -> Pixels:
        """The map of each state with all its tiles ready, and its gauges."""
        frames = self._blank_frames(len(vectors))
        top, maps = self._space.height * self.cell_size, self._look.ready_ids
        if len(maps) == 1:
            frames[:, :top] = self._first_map
        else:
            self._by_cell(frames)[:] = self.sprites[0, maps[vectors[:, MAP]]].swapaxes(2, 3)
        for slot, (name, domain) in self._gauges.items():
            values, index = np.unique(vectors[:, slot], return_inverse=True)
            gauges = np.array([self._gauge(name, domain, it) for it in values.tolist()], np.uint8)
            gauges = gauges.reshape(-1, *self._gauge_shape, 3)
            frames[:, top : top + self._gauge_shape[0]] = gauges[index]
            top += self._gauge_shape[0]
        return frames

    def _blank_frames(self, count: int) -> Pixels:
        """A large batch takes the memory of an earlier one, once nothing refers to that any more.

        New memory of this size comes from the system, which takes longer to clear it than we to
        paint it.
        """
        shape = count, *self.shape
        if math.prod(shape) < _LARGE_BYTES:
            return np.empty(shape, np.uint8)
        memory = self._spare.pop(count, None) or np.empty(math.prod(shape), np.uint8).data
        self._spare.clear()
        owner = np.frombuffer(memory, np.uint8)  # every view of the frames keeps this alive
        weakref.finalize(owner, self._spare.__setitem__, count, memory)
        return owner.reshape(shape)

    @cached_property
    def sprites(self) -> Pixels:
        """[2, icons, cell_size, 3 * cell_size] Each icon, without the agent and then with it."""
        size = self.cell_size
        sprites = np.zeros((2, len(self._look.icons), size, 3 * size), dtype=np.uint8)
        for index in self._look.possible_ids.tolist():
            sprites[:, index] = self._sprite(index), self._sprite(index + self._agent_unit)
        return sprites

    @cached_property
    def _first_map(self) -> Pixels:
        cells: Pixels = self.sprites[0, self._look.ready_ids[0]]
        return cells.swapaxes(1, 2).reshape(-1, *self.shape[1:])

    def _by_cell(self, frames: Pixels) -> Pixels:
        """A view of frames as [..., row, y within the cell, column, x and channel within it]."""
        height, width, size = self._space.height, self._space.width, self.cell_size
        maps = frames[..., : height * size, :, :] if self._gauges else frames
        return maps.reshape(*frames.shape[:-3], height, size, width, 3 * size)

    def palette(self, vectors: Ints) -> Image.Image:
        """256 colours that serve for the frames of all these states."""
        colors = self.sprites.reshape(-1, self.cell_size, 3)
        if not self._space.is_dense:  # its frames have more than the tiles and the agent
            tiles = self.sprites[0, np.unique(self._look.ready_ids)].reshape(1, -1, 3)
            images = map(Image.fromarray, chain([tiles], map(self.frame, self._varied(vectors))))
            seen = {color for image in images for _, color in image.getcolors(2**16) or ()}
            colors = np.array([sorted(seen)], np.uint8)
        return Image.fromarray(colors).quantize(method=Image.Quantize.MAXCOVERAGE)

    def _varied(self, vectors: Ints) -> Ints:
        """A few of these states, whose frames have every gauge and changed cell that any has."""
        which, _, codes = self._changed_cells(vectors)
        firsts = [which[np.unique(codes, return_index=True)[1]]]
        firsts += [np.unique(vectors[:, it], return_index=True)[1] for it in self._gauges]
        return vectors[np.unique(np.concatenate(firsts))]


def _sprite(look: Appearance, size: int, code: int) -> Pixels:
    """[size, 3 * size] One cell. It is painted large and then shrunk, which smooths the edges."""
    rest, tile_id = divmod(code, len(look.icons))
    agent, object_digit = divmod(rest, len(look.object_icons) + 1)
    tile, things = look.icons[tile_id], [None, *look.object_icons]
    zoom = max(4, 64 // size)
    side = size * zoom
    image = Image.new("RGB", (side, side), tile.background)
    pen = ImageDraw.Draw(image)

    def fill(symbol: tuple[Patch, ...]) -> None:
        for shape, color in symbol:
            pen.polygon(((shape + 0.5) * side - 0.5).ravel().tolist(), fill=color)

    def put(icon: Icon, at: Placement) -> None:
        fill(at.place(icon.symbol))
        if icon.letter:
            height, x, y = icon.letter_in(at)
            font = _font(side * height, icon.letter if icon.is_label else "")
            middle, bold = (side * (0.5 + x), side * (0.5 + y)), side * height / 40
            pen.text(middle, icon.letter, icon.letter_color, font, "mm", stroke_width=bold)

    is_covered = bool(rest) and not look.space.is_dense
    fill(tile.texture)
    if not is_covered:
        put(tile, CENTRE)
    if size >= 8:
        pen.line([(0, side - 1), (side - 1, side - 1), (side - 1, 0)], theme.GRID, zoom + 1)
    if thing := things[object_digit]:
        fill(thing.texture)
        if not agent:
            put(thing, CENTRE)
    if agent:
        load, heading = divmod(agent - 1, len(SIDES))
        icon = agent_icon(SIDES[heading] if look.space.has_heading else None, things[load])
        fills_cell = size < 8 and look.space.is_dense  # it is tiny, and has nothing else to show
        put(icon, Placement(1.7) if fills_cell else CENTRE)
        if thing:
            put(thing, OBJECT_CORNER)
    if is_covered:
        put(tile.as_badge(), TILE_CORNER)
    fill(tile.walls)
    return np.asarray(image.reduce(zoom)).reshape(size, -1)


def _gauge(height: int, width: int, name: str, domain: Values, value: int) -> Pixels:
    """A bar as long as a number is great, or with the share of one name filled; and its text."""
    is_number = isinstance(domain, range)
    index = value - domain.start if isinstance(domain, range) else value
    image = Image.new("RGB", (width, height), theme.tint(theme.GRID, 0.3))
    pen, color = ImageDraw.Draw(image), theme.tint(theme.pick_color(name), 0.4)
    if is_number:
        begin, end = 0, width * index // max(len(domain) - 1, 1)
    else:
        begin, end = width * index // len(domain), width * (index + 1) // len(domain)
    image.paste(color, (begin, 0, end, height))
    if height >= 10:
        text = " ".join(printable(f"{name} {domain[index]}").split())
        size = min(height * 0.65, max(1.7 * width / (len(text) + 1), 1))
        pen.text((size / 2, height / 2), text, theme.INK, _font(size, text), "lm")
        pen.line([(0, 0), (width, 0)], theme.SLATE)
    if len(domain) > width:  # the bar is too short to tell all values apart, so one pixel does
        pen.point((width - 1, height - 1), tuple(index.to_bytes(3)))
    return np.asarray(image)


def _font(size: float, text: str) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own has few characters. Matplotlib's has arrows and many scripts."""
    if text.isascii():
        return ImageFont.load_default(size)
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


class Window:
    """Shows frames, at most `fps` a second (0 for no limit). It opens on the first.

    If its user closes it, it shows and delays nothing more, so that a run goes on at full speed.
    """

    def __init__(self, title: str, fps: float = 4) -> None:
        self.title, self.fps = title, as_number("fps", fps, least=0)
        self._window: Any = None
        self._renderer: Any = None
        self._clock: Any = None
        self._closed_by_user = False

    def show(self, frame: Pixels) -> None:
        if self._closed_by_user:
            return
        try:
            import pygame
            from pygame._sdl2 import video  # opens several windows, in pygame and pygame-ce alike
        except ImportError:
            raise missing_extra("render_mode='human'", "human") from None
        size = frame.shape[1::-1]
        if self._window is None:
            try:
                pygame.display.init()
                self._window = video.Window(printable(self.title), size)
                self._renderer = video.Renderer(self._window)
            except RuntimeError as error:
                raise GridError(
                    f"cannot open a window ({error}); with no display, use render_mode='rgb_array'"
                ) from None
            self._clock = pygame.time.Clock()
        surface = pygame.image.frombytes(frame.tobytes(), size, "RGB")
        video.Texture.from_surface(self._renderer, surface).draw()
        self._renderer.present()
        self._clock.tick(self.fps)
        for event in pygame.event.get(pygame.WINDOWCLOSE):
            if event.window is self._window:
                self.close()
                self._closed_by_user = True
            elif event.window is not None:
                pygame.event.post(event)  # another env's

    def close(self) -> None:
        """Close the window, if it is open. The next frame opens it again."""
        self._renderer = None  # it must go before its window does
        if self._window is not None:
            self._window.destroy()
        self._window, self._closed_by_user = None, False
