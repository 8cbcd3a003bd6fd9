"""The `gridworlds` command. Each subcommand is a function in one of the modules of this package.

A command imports what it needs as it runs, so that the others start quickly.
"""

import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import typer

from gridworlds.cli import design, learning, play, teaching, worlds
from gridworlds.cli.stopping import stopping_on_ctrl_c
from gridworlds.support.errors import GridError, printable
from gridworlds.support.printing import TO_ASCII
from gridworlds.support.progress import showing_progress, stage

COMMANDS: dict[str, dict[Callable[..., None], str]] = {
    "Worlds": {
        worlds.list_: "Listing",
        worlds.show: "Showing",
        worlds.new: "Writing",
        worlds.check: "Checking",
        play.play: "Starting",
        worlds.schema: "Writing",
    },
    "Planning and learning": {
        learning.solve: "Solving",
        learning.train: "Training",
        learning.compare: "Training",
    },
    "Reward design": {
        design.audit: "Auditing",
        design.sweep: "Sweeping",
        design.repair: "Repairing",
        design.goodhart: "Optimising",
        design.counterexample: "Searching",
        design.lab: "Starting the lab",
    },
    "Teaching": {
        teaching.course: "Writing",
        teaching.assignment: "Writing",
        teaching.grade: "Grading",
    },
}
"""The commands of each topic, and what each says that it is doing while a user waits."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Declare grid worlds, solve them exactly, train agents and debug rewards.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for topic, commands in COMMANDS.items():
        for command, doing in commands.items():
            # What is swept may be a reward such as -2, which looks like an option.
            settings = {"ignore_unknown_options": command is design.sweep}
            name = command.__name__.removesuffix("_")
            add = app.command(name, rich_help_panel=topic, context_settings=settings)
            add(stage(doing)(command))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. With no `arguments`, the whole process is that command."""
    _prepare_streams()
    if arguments is not None:
        _run(arguments)
    with stopping_on_ctrl_c(), showing_progress():
        _run(None)


def _run(arguments: list[str] | None) -> NoReturn:
    """Bad input exits with 2, after a message and no traceback."""
    try:
        # On Windows, Typer would expand `$` and `%` in arguments, and so change a map.
        sys.exit(build_app()(arguments, prog_name="gridworlds", windows_expand_args=False))
    except (GridError, OSError) as error:  # such as a full disk under `> FILE`
        message = str(error)
    except MemoryError:
        message = "out of memory; try a smaller world, or fewer seeds or episodes"
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def _prepare_streams() -> None:
    """Let the standard streams work when they are closed, or their encoding lacks a character."""
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115 (it stays open)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=TO_ASCII)
