"""What the commands share: their arguments, reading a world, saving files and printing."""

import json
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import gridworlds as gw
from gridworlds import catalogue
from gridworlds.cli import code
from gridworlds.support.errors import GridError, printable
from gridworlds.support.files import as_path, check_writable, is_same_file
from gridworlds.support.progress import stage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gridworlds.model import Spec

_JSON_PART = 100_000

WorldArgument = Annotated[
    str, typer.Argument(metavar="WORLD", help="A world file, a map, or an id such as Cliff-v0.")
]
AnyWorldArgument = Annotated[
    str,
    typer.Argument(
        metavar="WORLD",
        help="A world file, a map, any registered id, or your own env as file.py:Class or "
        "module:Class, which runs its code.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Override a field, as in rewards.step=0."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
PlotOption = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Save a picture: PNG, SVG or PDF.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files that already exist.")]


def open_any(world: str, overrides: list[str] | None = None) -> "Spec":
    """As `open_world`, but anyone's env will do, and is explored."""
    from gridworlds.api import make_if_registered, spec_of
    from gridworlds.spec.overrides import assigned, override

    given = code.named_world(world) if code.names_code(world) else make_if_registered(world)
    if given is None:
        return open_world(world, overrides)
    spec = spec_of(given)
    if isinstance(spec, gw.GridSpec):
        return override(spec, overrides) if overrides else spec
    return spec.replace(**assigned(overrides or ()))


@stage("Reading the world")
def open_world(world: str, overrides: list[str] | None = None) -> "gw.GridSpec":
    from gridworlds.spec.files import read_world
    from gridworlds.spec.overrides import override

    if world.lower().endswith(".py"):
        raise GridError(f"name the env in that file too, as in {world}:MyEnv")
    if code.names_code(world):
        return gw.load(open_any(world, overrides))
    if overrides and not catalogue.find_id(world) and os.path.lexists(as_path(world)):
        return read_world(world, overrides)  # which need not be valid without them
    return override(gw.load(world), overrides) if overrides else gw.load(world)


def check_outputs(
    plot: Path | None, *others: Path | None, worlds: Sequence[str], force: bool
) -> None:
    """Refuse files that could not all be written, before any work is lost to them."""
    paths = [path for path in (plot, *others) if path]
    files = (it.rpartition(":")[0] if code.names_code(it) else it for it in worlds)
    inputs = [world for world in files if not catalogue.find_id(world)]
    for number, path in enumerate(paths):
        if any(is_same_file(path, world) for world in inputs):
            raise GridError(f"cannot write {path}: it is the world that is being read")
        check_writable(path, overwrite=force)
        for earlier in paths[:number]:
            if is_same_file(earlier, path):
                raise GridError(
                    f"{earlier} and {path} are one file; each output needs a file of its own"
                )
    if plot:
        from gridworlds.render.figures import check_figure_path

        check_figure_path(plot, overwrite=force)


def save_plot(draw: Callable[[], "Figure"], path: Path | None, overwrite: bool) -> None:
    if path:
        with stage("Drawing"):
            from gridworlds.render.figures import save_figure

            save_figure(draw(), path, overwrite=overwrite)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def say(*lines: object, err: bool = False) -> None:
    """Print lines that may hold users' text. On standard error, they can stand beside `--json`."""
    echo(printable("\n".join(map(str, lines))), err=err)


def echo(text: str, *, err: bool = False) -> None:
    """Left to choose on Windows, Typer would go round the streams that erase the progress line."""
    typer.echo(text, sys.stderr if err else sys.stdout)


@stage("Drawing")
def print_map(spec: "Spec", **layers: Any) -> None:
    """Print a map with any of the layers of `gw.draw_text`, in colour on a terminal."""
    echo(gw.draw_text(spec, color=wants_colour(), **layers))


@stage("Writing JSON")
def print_json(fields: Mapping[str, object]) -> None:
    """Arrays become lists, and numbers that are not finite become null."""
    members = (f"{json.dumps(name)}: {_as_json(value)}" for name, value in fields.items())
    echo(f"{{{', '.join(members)}}}")


def _as_json(value: object) -> str:
    """A long array goes in parts, since `json` would hold up both progress and Ctrl-C."""
    if isinstance(value, np.ndarray) and value.size > _JSON_PART:
        if len(value) == 1:
            return f"[{_as_json(value[0])}]"
        return f"[{', '.join(_as_json(half)[1:-1] for half in np.array_split(value, 2))}]"
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            return np.where(np.isfinite(value), value, np.array(None)).tolist()
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
