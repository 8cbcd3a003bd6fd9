"""Sweeps, each with its printed report, in a warm process. No peer does this job."""

import gridworlds as gw
from benchmarks.harness import Row, best_seconds, room


def timed(work, world, name, *ends, repeats=1):
    return Row(work, best_seconds(lambda: str(gw.sweep(world, name, *ends)), repeats), "s")


def run():
    str(gw.sweep(gw.lake(60, seed=1), "step"))  # loads the compiled solver
    yield timed("sweep `step` in `RussellNorvig-v0`", "RussellNorvig-v0", "step", -2, 0, repeats=5)
    yield timed("sweep the slip in `Bridge-v0`", "Bridge-v0", "slip", repeats=2)
    for side in 30, 100, 300:
        yield timed(f"sweep `step` on a slippery {side}×{side} lake", gw.lake(side), "step")
    for name in "pit", "gamma", "slip":
        yield timed(f"sweep `{name}` on a slippery 100×100 lake", gw.lake(100), name)
    hacked = room(
        100,
        dynamics=[{"kind": "slip", "sideways": 0.2}],
        shaping=[{"kind": "progress", "closer": 3}],
    )
    yield timed("sweep a shaping term in a slippery 100×100 room", hacked, "progress")
