"""What the benchmarks share: a row of results, ways of timing, and an open room."""

import importlib
import subprocess
import time
from typing import NamedTuple

import gridworlds as gw

AREAS = (
    "worlds", "envs", "jax_envs", "render", "planning", "design", "sweeps", "importing",
    "overoptimisation", "agents", "deep", "course", "lab",
)  # fmt: skip
SLOW_AREAS = ("deep_learning", "ppo_learning", "waits")  # run only when named


class Row(NamedTuple):
    """One measurement, and the peer's for the same work if there is one."""

    work: str
    ours: float
    unit: str
    peer: float | None = None
    peer_name: str = ""

    def times_better_than(self, other):
        """More is better in a rate or a count of seeds, and less in any other unit."""
        more_is_better = self.unit.endswith("/s") or self.unit.startswith("of ")
        return self.ours / other if more_is_better else other / self.ours


def measure(area):
    """An area is a module whose `run` yields rows."""
    return list(importlib.import_module(f"benchmarks.{area}").run())


def room(side, **fields):
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return gw.GridSpec(map=rows, **fields)


def best_seconds(work, repeats=5):
    """The least wall-clock time that `work()` takes, in `repeats` calls."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def process_seconds(command, repeats=5, **options):
    """The least time that a whole process takes. `options` go to `subprocess.run`."""
    return best_seconds(
        lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats
    )
