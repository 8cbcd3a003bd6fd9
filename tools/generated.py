"""Files made from the source of truth. `python -m tools.generated` writes them again."""

import inspect
import json
import re
from functools import partial

import typer

import gridworlds as gw
from benchmarks import results
from gridworlds import catalogue
from gridworlds.catalogue import IDS, world_file
from gridworlds.cli import build_app
from tools.pages import ROOT

GALLERY = """# Gallery

Each world is `gridworlds/ID` to Gymnasium, and `gridworlds new mine.yaml --from ID` copies its
file. The pictures show the optimal values of its MDP, and every optimal action. Where a state is
more than a cell, each panel fixes the rest. A world of over 20,000 states is drawn unsolved. The
reward threshold is a mean return that an optimal policy attains. Where a world has an `intent`,
that is its true reward, and its `rewards` and `shaping` are the proxy reward.
"""
HEADINGS = {
    "textbook": "The textbook worlds",
    "classic": "Classics",
    "Minigrid": "Minigrid's worlds",
    "puzzles": "Puzzles and memory",
    "map sets": "Sets of maps, for training and testing",
    "rewards": "Lessons in reward design",
    "safety": "Safety",
    "earlier": "Earlier versions",
}
COMMANDS = """# Commands

WORLD is a file or an id, or [your own env](any-env.md) as `file.py:Class`.
`--set rewards.step=0` overrides a field, and may be repeated. With `--json`, standard output is
one JSON object, with null for a number that is not finite. No command replaces a file without
`--force`.

After a second, a command says on standard error what it is doing. In a terminal that is one line,
which is erased at the end. A log gets a line every two seconds at first, and in time one a minute.
`GRIDWORLDS_PROGRESS=0` turns this off. Ctrl-C stops a command at once, even while it compiles, and
each file is then either whole or as it was. In `play`, Ctrl-C is a key that quits.

| exit status | meaning |
| --- | --- |
| 0 | done |
| 1 | `audit` found a fault, `counterexample` found a map, or `repair` found no repair |
| 2 | bad input, with a message |
| 130 | stopped by Ctrl-C |
"""
README_ROWS = [
    "`step` through `gym.make`, cliff",
    "vector `step`, 1,024 envs, cliff",
    "Q-learning on the cliff, 4,000 seeds",
    "DQN on the cliff",
    "solve a slippery 300×300 room, γ 1",
    "audit the cliff",
]
FIGURES = re.compile(r"(<!-- figures: (\w+) -->\n\n).*?(\n<!-- end -->)", re.DOTALL)


def gallery():
    parts = [GALLERY]
    for group, worlds in catalogue.GROUPS.items():
        parts.append(f"## {HEADINGS[group]}\n")
        for world_id, entry in worlds.items():
            spec = gw.load(world_id)
            parts += [
                f"### {world_id}\n\n{' '.join([spec.description, *facts(spec, entry)])}\n",
                f"![{world_id}](img/gallery/{world_id}.png)\n",
                f"```yaml\n{world_file(world_id).read_text(encoding='utf-8')}```\n",
            ]
    return "\n".join(parts)


def facts(spec, entry):
    if not entry.is_large:
        yield f"The start is worth {gw.solve(spec).start_value + 0:.6g} at γ = {spec.gamma:g}."
    if entry.reward_threshold is not None:
        yield f"The reward threshold is {entry.reward_threshold:g}."
    if "observation" in entry.options:
        yield f"Its observation is `{entry.options['observation']}` by default."
    if not entry.is_large and (kinds := gw.audit(spec).kinds):
        yield f"The audit finds `{'`, `'.join(kinds)}`."
    if spec.test_maps and (kinds := gw.audit(spec.replace(split="test")).kinds):
        yield f"On the test maps, the audit finds `{'`, `'.join(kinds)}`."


def gallery_picture(world_id):
    shown = gw.load(world_id) if catalogue.LISTING[world_id].is_large else gw.solve(world_id)
    return shown.plot(title="")


def commands():
    parts = [COMMANDS]
    for name, command in typer.main.get_command(build_app()).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        usage = " ".join(["gridworlds", name, *map(argument_name, arguments)])
        rows = [f"| `{parameter_name(p)}` | {meaning(p)} |\n" for p in command.params]
        parts.append(f"## {name}\n\n`{usage}`\n\n{inspect.cleandoc(command.help)}\n")
        parts.append(f"| argument | meaning |\n| --- | --- |\n{''.join(rows)}")
    return "\n".join(parts)


def argument_name(argument):
    name = (argument.metavar or argument.name).upper().strip("[].")
    name += "..." if argument.nargs == -1 else ""
    return name if argument.required else f"[{name}]"


def parameter_name(parameter):
    if parameter.param_type_name == "argument":
        return argument_name(parameter)
    value = "" if parameter.is_flag else parameter.metavar or parameter.name.upper()
    return (
        f"{' / '.join([max(parameter.opts, key=len), *parameter.secondary_opts])} {value}".strip()
    )


def meaning(parameter):
    has_default = parameter.default is not None and not isinstance(parameter.default, bool)
    return (parameter.help or "") + (f" Default: {parameter.default}." if has_default else "")


def with_figures(path):
    """A page's text, with the published run of the benchmarks between its markers."""
    areas, versions = results.load(results.PUBLISHED)
    parts = {area: results.table(rows) for area, rows in areas.items()}
    parts["readme"] = results.table([results.by_work(areas)[work] for work in README_ROWS])
    parts["versions"] = results.markdown(versions, [versions.values()])
    text = path.read_text(encoding="utf-8")
    return FIGURES.sub(lambda marked: marked[1] + parts[marked[2]] + marked[3], text)


PAGES = {ROOT / "docs/gallery.md": gallery, ROOT / "docs/commands.md": commands}
PAGES |= {
    path: partial(with_figures, path) for path in (ROOT / "README.md", ROOT / "docs/benchmarks.md")
}
SCHEMA = ROOT / "gridworlds/world.schema.json"

if __name__ == "__main__":
    for path, text in PAGES.items():
        path.write_text(text(), encoding="utf-8")
    SCHEMA.write_text(json.dumps(gw.json_schema(), indent=1) + "\n", encoding="utf-8")
    for world_id in IDS:
        gallery_picture(world_id).savefig(ROOT / f"docs/img/gallery/{world_id}.png", dpi=80)
