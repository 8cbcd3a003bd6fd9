"""The commands for reward design, from `audit` to `lab`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gridworlds as gw
from gridworlds import catalogue
from gridworlds.cli import code
from gridworlds.cli.common import (
    AnyWorldArgument,
    ForceOption,
    JsonOption,
    PlotOption,
    SetOption,
    WorldArgument,
    check_outputs,
    open_any,
    open_world,
    print_json,
    save_plot,
    say,
)
from gridworlds.cli.stopping import never_force_exit
from gridworlds.lab import check_extra
from gridworlds.support.errors import GridError, printable
from gridworlds.support.files import as_path
from gridworlds.support.progress import stage, stop_showing_progress

if TYPE_CHECKING:
    from gridworlds.model import Spec

IntentGammaOption = Annotated[
    float | None, typer.Option(help="The intent's discount, in place of the world's own.")
]
ToleranceOption = Annotated[float, typer.Option(help="Accept a regret this small.")]
EffortOption = Annotated[float, typer.Option(help="Multiply the work that it may do.")]
RewardOption = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE", help="Another reward: file.py:function, a .npy array or a table."
    ),
]
IntentOption = Annotated[
    str | None, typer.Option(metavar="SOURCE", help="The true reward, given in the same ways.")
]


def _open(
    world: str,
    overrides: list[str] | None,
    reward: str | None,
    intent: str | None,
    intent_gamma: float | None,
) -> "Spec":
    spec, proxy, true = open_any(world, overrides), *map(code.named_reward, (reward, intent))
    return gw.with_reward(spec, proxy, intent=true, intent_gamma=intent_gamma)


def _show(result: Any, plot: Path | None, force: bool, as_json: bool) -> None:
    save_plot(result.plot, plot, force)
    if as_json:
        print_json(result.to_dict())
    else:
        say(result)


def audit(
    world: AnyWorldArgument,
    overrides: SetOption = None,
    reward: RewardOption = None,
    intent: IntentOption = None,
    intent_gamma: IntentGammaOption = None,
    tolerance: ToleranceOption = 0.0,
    plot: PlotOption = None,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the first witness as a GIF.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check every optimal policy, and show how the reward fails. Exits with 1 if it does."""
    check_outputs(plot, gif, worlds=[world], force=force)
    if gif:
        from gridworlds.render.animation import check_gif_path

        check_gif_path(gif, force)
    spec = _open(world, overrides, reward, intent, intent_gamma)
    report = gw.audit(spec, tolerance=tolerance)
    _show(report, plot, force, as_json)
    if gif and report.findings:
        with stage("Drawing"):
            report.findings[0].witness.animate().save(gif, overwrite=force)
    elif gif:
        say(f"{gif} is not written, as there is no finding to show.", err=True)
    raise typer.Exit(0 if report.ok else 1)


def sweep(
    world: AnyWorldArgument,
    name: Annotated[str, typer.Argument(help="A reward, a shaping term, gamma or a probability.")],
    low: Annotated[
        float | None, typer.Option("--from", help="By default -inf for a weight, or else 0.")
    ] = None,
    high: Annotated[
        float | None, typer.Option("--to", help="By default inf for a weight, or else 1.")
    ] = None,
    max_breakpoints: Annotated[int | None, typer.Option(help="List no more than this.")] = None,
    effort: EffortOption = 1.0,
    overrides: SetOption = None,
    reward: RewardOption = None,
    intent: IntentOption = None,
    intent_gamma: IntentGammaOption = None,
    tolerance: ToleranceOption = 0.0,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find where the optimal policy and the audit's verdict change, as one number is varied."""
    check_outputs(plot, worlds=[world], force=force)
    spec = _open(world, overrides, reward, intent, intent_gamma)
    result = gw.sweep(
        spec, name, low, high, max_breakpoints=max_breakpoints, effort=effort, tolerance=tolerance
    )
    _show(result, plot, force, as_json)


def repair(
    world: AnyWorldArgument,
    change: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A reward or term that may change. Repeat it for more."),
    ] = None,
    margin: Annotated[float | None, typer.Option(help="What each wrong move must lose.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the repaired world."),
    ] = None,
    overrides: SetOption = None,
    reward: RewardOption = None,
    intent: IntentOption = None,
    intent_gamma: IntentGammaOption = None,
    tolerance: ToleranceOption = 0.0,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the least change that makes the reward pass the audit. Exits with 1 if none does."""
    from gridworlds.design import NoRepairError, describe_assumption, difference, wording

    spec = _open(world, overrides, reward, intent, intent_gamma)
    if output and not isinstance(spec, gw.GridSpec):
        raise GridError("--output writes a world file, which cannot hold code or arrays")
    check_outputs(plot, worlds=[world], force=force)
    check_outputs(plot, output, worlds=[], force=force)  # a world may be repaired in place
    names = [name.strip() for given in change for name in given.split(",")] if change else None
    try:
        repaired = gw.repair(spec, change=names, margin=margin, tolerance=tolerance)
    except NoRepairError as error:
        if as_json:
            print_json({"ok": False, "message": str(error)})
        say(f"No repair: {error}", err=True)
        raise typer.Exit(1) from None

    changes, report = difference(spec, repaired), gw.audit(repaired, tolerance=tolerance)
    assumption = describe_assumption(spec) if changes else ""
    # The answer comes first, so that a file which cannot be written does not lose it.
    if as_json:
        fields = repaired.model_dump(mode="json", exclude_unset=True)
        print_json({"ok": True, **changes.to_dict(), "assumption": assumption, "world": fields})
    else:
        say(changes, "", *[wording.wrapped(assumption), ""] * bool(assumption), report.summary)
    if output:
        gw.save(repaired, output, overwrite=force)
        say(f"Wrote {output}", err=True)
    save_plot(report.plot, plot, force)


def goodhart(
    world: AnyWorldArgument,
    epsilon: Annotated[
        float | None,
        typer.Option(help="In place of the curve, the worst policy this near to optimal."),
    ] = None,
    overrides: SetOption = None,
    reward: RewardOption = None,
    intent: IntentOption = None,
    intent_gamma: IntentGammaOption = None,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show how hard the reward may be optimised before the true return falls."""
    check_outputs(plot, worlds=[world], force=force)
    spec = _open(world, overrides, reward, intent, intent_gamma)
    _show(
        gw.goodhart(spec) if epsilon is None else gw.worst_case(spec, epsilon), plot, force, as_json
    )


def counterexample(
    world: WorldArgument,
    max_cells: Annotated[int | None, typer.Option(help="Try no larger map than this.")] = None,
    effort: EffortOption = 1.0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the world found.")
    ] = None,
    overrides: SetOption = None,
    intent_gamma: IntentGammaOption = None,
    tolerance: ToleranceOption = 0.0,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the smallest map on which the rewards fail the audit. Exits with 1 if there is one."""
    from gridworlds.design.counterexamples import search_maps
    from gridworlds.design.weights import with_intent

    spec = with_intent(open_world(world, overrides), None, intent_gamma)
    check_outputs(plot, output, worlds=[world], force=force)
    with stage("Searching", "maps") as progress:
        search = search_maps(
            spec, max_cells=max_cells, effort=effort, tolerance=tolerance, progress=progress
        )
    _show(search, plot, force, as_json)
    if output and search.counterexample is not None:
        gw.save(search.counterexample, output, overwrite=force)
        say(f"Wrote {output}", err=True)
    raise typer.Exit(0 if search.counterexample is None else 1)


def lab(
    world: WorldArgument = "Cliff-v0",
    overrides: SetOption = None,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, show_default="any that is free", help="Where to listen."),
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Edit a world in the browser, and watch its values, arrows and audit follow."""
    check_extra()
    from gridworlds.lab.server import serve
    from gridworlds.lab.session import UndoStack

    def announce(url: str) -> None:
        stop_showing_progress()
        never_force_exit()  # the lab has drafts to save, and workers to end
        say(f"The lab is at {url} (Ctrl-C stops it).")

    history = UndoStack.of(*open_with_text(world, overrides))
    serve(history, port, announce, browser=browser)


def open_with_text(world: str, overrides: list[str] | None) -> tuple["gw.GridSpec", str]:
    """A world and its text, from one reading of its file, which may be a pipe."""
    from gridworlds.lab.session import text_of
    from gridworlds.spec.files import parse_world, read_text

    if catalogue.find_id(world) or not os.path.lexists(path := as_path(world)):
        return open_world(world, overrides), text_of(world)
    text = re.sub(r"\r\n?", "\n", read_text(world))  # as the YAML pane would hold it
    source, name = printable(world), printable(path.stem)
    return parse_world(text, source=source, name=name, overrides=overrides or ()), text
