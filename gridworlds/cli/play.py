"""The `play` command: episodes of a world, played with the keyboard in a terminal."""

import re
import string
import sys
import textwrap
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

import gridworlds as gw
from gridworlds.catalogue import default_options
from gridworlds.cli.common import SetOption, WorldArgument, open_world, say, wants_colour
from gridworlds.support.errors import printable
from gridworlds.support.progress import stop_showing_progress

# Each action's keys, of which the help shows the first. The digits lie as on a number pad.
_MOVE_KEYS = {
    "up": "↑wk8",
    "down": "↓sj2",
    "left": "←ah4",
    "right": "→dl6",
    "up_left": "7y",
    "up_right": "9u",
    "down_left": "1b",
    "down_right": "3n",
    "stay": "5. ",
}
_KEYS = _MOVE_KEYS | {
    "forward": "↑wf",
    "turn_left": "←az",
    "turn_right": "→dx",
    "pickup": "p",
    "drop": "o",
    "toggle": "t",
}
_USUAL_MOVES = {key: action for action, keys in _MOVE_KEYS.items() for key in keys}
_RESTART, _QUIT = "r", "q"
_SPARE_KEYS = string.ascii_lowercase + string.digits + string.punctuation + string.ascii_uppercase
# What the arrow keys send: in a terminal's two modes, and in Windows' two.
_ARROWS = {
    prefix + code: arrow
    for prefix, codes in {"\x1b[": "ABDC", "\x1bO": "ABDC", "\xe0": "HPKM", "\0": "HPKM"}.items()
    for code, arrow in zip(codes, "↑↓←→", strict=True)
}
_ONE_KEY = re.compile(r"\x1b\[[0-9;]*.|\x1bO.|[\xe0\0].|.", re.DOTALL)
_MOVES_SHOWN = 5
_LINES_BELOW = 6
"""Kept free under the map, for the note of a crop, the score and the last move."""


def play(
    world: WorldArgument,
    overrides: SetOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The seed of the world's randomness.")
    ] = None,
) -> None:
    """Walk round a world with the arrow keys, and see each move's event and reward."""
    game = Game(open_world(world, overrides), seed, **default_options(world))
    stop_showing_progress()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        for key in _keys():
            if line := game.press(key):
                say(line)
        say(game.status())
        return

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(no_color=not wants_colour())
    with Live(console=console, auto_refresh=False) as live:
        live.update(Text.from_ansi(game.screen(*console.size)), refresh=True)
        for key in _keys():
            game.press(key)
            live.update(Text.from_ansi(game.screen(*console.size)), refresh=True)


def bind_keys(actions: Sequence[str]) -> dict[str, str]:
    """The action of each key. A world's own action gets a free key, from its name if it can."""
    bound: dict[str, str] = {}
    for action, keys in _KEYS.items():
        bound |= {key: action for key in keys if action in actions and key not in bound}
    for action in actions:
        wished = (key for key in action + _SPARE_KEYS if key in _SPARE_KEYS)
        free = (key for key in wished if key not in bound and key.lower() not in (_RESTART, _QUIT))
        if action not in _KEYS and (key := next(free, None)):
            bound[key] = action
    return bound


class Game:
    """Episodes of one world, driven by keys."""

    def __init__(self, spec: "gw.GridSpec", seed: int | None, **options: Any) -> None:
        from gridworlds.envs.episode import LiveEpisode

        # Nothing reads the observation, but to name one spares a long search for a table.
        options |= {"observation": "coordinates"}
        self._spec, self._episode = spec, LiveEpisode(spec, seed, **options)
        self._bound = bind_keys(spec.actions)
        self._log: deque[str] = deque(maxlen=_MOVES_SHOWN)

    def press(self, key: str) -> str:
        """Act on a key, and say what came of it. A key that means nothing gives no text."""
        key, episode = key if key in self._bound else key.lower(), self._episode
        action = self._bound.get(key) or _USUAL_MOVES.get(key)
        if key == _RESTART:
            episode.restart()
            self._log.clear()
            line = "A new episode."
        elif action is None or episode.is_over:
            return ""
        elif action not in self._spec.actions:
            line = f"This world has no action {action}."
        else:
            line = episode.describe(episode.step(self._spec.actions.index(action)))
        self._log.append(line)
        return line

    def status(self) -> str:
        episode = self._episode
        return (
            f"{episode.score.capitalize()}." + f" {episode.ending}: press r or q." * episode.is_over
        )

    def screen(self, columns: int, lines: int) -> str:
        from gridworlds.render.text import map_text

        first = {action: key for key, action in reversed(self._bound.items())}
        shown = (action for action in self._spec.actions if action in first)
        keys = [f"{first[action]}\N{NO-BREAK SPACE}{printable(action)}" for action in shown]
        keys += ["r\N{NO-BREAK SPACE}restart", "q\N{NO-BREAK SPACE}quit"]
        top = [printable(self._spec.name), *textwrap.wrap("  ".join(keys), columns), ""]
        below = _LINES_BELOW + (not self._episode.space.is_dense)  # for the variables
        rows = max(lines - len(top) - below, 3)
        grid = map_text(
            self._spec,
            state=self._episode.vector,
            color=True,
            max_rows=rows,
            max_columns=max(columns - 1, 1),
        )
        screen = [*top, *grid.split("\n"), "", self.status()]
        log = [part for line in self._log for part in textwrap.wrap(line, columns)]
        return "\n".join(screen + log[-max(lines - len(screen) - 1, 1) :])


def _keys() -> Iterator[str]:
    """The keys pressed, or piped in, until q, Escape, Ctrl-C, Ctrl-D or the end of the input."""
    presses = iter(typer.getchar, "") if sys.stdin.isatty() else sys.stdin
    try:
        for text in presses:
            for key in _ONE_KEY.findall(text):
                if key.lower() in (_QUIT, "\x1b"):
                    return
                yield _ARROWS.get(key) or key
    except (KeyboardInterrupt, EOFError):
        return
    except UnicodeDecodeError as error:
        raise gw.GridError(f"the keys that were piped in are not {error.encoding} text") from None
