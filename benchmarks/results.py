"""Saved runs of the benchmarks, and the Markdown tables made from them."""

import json
import platform
from importlib import metadata
from pathlib import Path

from benchmarks.harness import Row

PUBLISHED = Path(__file__).with_name("results.json")  # the run that the docs show
LIBRARIES = (
    "Gymnasium", "NumPy", "numba", "JAX", "EnvPool", "stormpy", "QuantEcon", "xminigrid", "navix",
    "Stable-Baselines3",
)  # fmt: skip


def versions():
    """The versions of Python and of those libraries that are installed."""
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in LIBRARIES}
    found = {name: library.version for name, library in installed.items() if library}
    return {"Python": platform.python_version(), **found}


def load(path):
    """The rows of each area of a saved run, and the versions that it was made with."""
    run = json.loads(path.read_text(encoding="utf-8"))
    areas = {area: [Row(**row) for row in rows] for area, rows in run["areas"].items()}
    return areas, run["versions"]


def save(path, area, rows):
    """Put an area's rows in a file, and keep the other areas that the file has."""
    areas = (load(path)[0] if path.exists() else {}) | {area: rows}
    fields = {area: [row._asdict() for row in rows] for area, rows in areas.items()}
    text = json.dumps({"versions": versions(), "areas": fields}, indent=1, ensure_ascii=False)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text + "\n", encoding="utf-8")
    partial.replace(path)


def by_work(areas):
    return {row.work: row for rows in areas.values() for row in rows}


def rounded(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def figure(number, unit):
    for size, prefix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if number >= size and unit.endswith("/s"):
            return f"{rounded(number / size)}{prefix} {unit}"
    return f"{rounded(number)} {unit}"


def ratio(row, other):
    """Blank where there is nothing to compare with, or where a figure is zero."""
    return f"{rounded(row.times_better_than(other))}×" if row.ours and other else ""


def markdown(header, lines):
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *lines])


def table(rows):
    """Our figures, with two more columns if any row has a peer."""
    n_columns = 4 if any(row.peer_name for row in rows) else 2
    lines = []
    for row in rows:
        peer = f"{row.peer_name}: {figure(row.peer, row.unit)}" if row.peer_name else ""
        lines.append([row.work, figure(row.ours, row.unit), peer, ratio(row, row.peer)][:n_columns])
    return markdown(["work", "gridworlds", "peer", "ratio"][:n_columns], lines)


def comparison(old_path, new_path):
    """Our figures in two saved runs, side by side. A ratio above 1 favours the new run."""
    old, new = by_work(load(old_path)[0]), by_work(load(new_path)[0])
    lines = []
    for work in old | new:
        rows = old.get(work), new.get(work)
        figures = [figure(row.ours, row.unit) if row else "" for row in rows]
        lines.append([work, *figures, ratio(new[work], old[work].ours) if all(rows) else ""])
    return markdown(["work", "old", "new", "ratio"], lines)
