"""The audit, repairs and counterexamples, in a warm process. No peer does these jobs."""

import json
import subprocess
import sys
from functools import partial

import gridworlds as gw
from benchmarks.harness import Row, best_seconds, room
from gridworlds.model import compile_model

# VmHWM is this process's own peak. `ru_maxrss` would begin at its parent's.
FRESH_PROCESS = """
import json, pathlib, re, sys, time
import gridworlds as gw
world, began = gw.GridSpec(**json.load(sys.stdin)), time.perf_counter()
getattr(gw, sys.argv[1])(world)
seconds = time.perf_counter() - began
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([seconds, int(peak) * 1024e-6]))
"""
COINS = {
    "map": [
        "S..c......", "c......c..", ".c......c.", ".....c...c", "......c...", "...c...c..",
        "....c.....", ".c...c....", "..c.......", ".........G",
    ],
    "legend": {"c": "coin"},
    "rewards": {"step": -1, "coin": 5, "goal": 10},
}  # fmt: skip


def timed(work, job, repeats=5):
    job()
    return Row(work, 1000 * best_seconds(job, repeats), "ms")


def afresh(verb, world):
    """With the table built, but nothing that an earlier call has worked out from it."""
    compile_model(world).derived.clear()
    return verb(world)


def once(work, verb, world):
    compile_model(world)
    return Row(work, best_seconds(partial(afresh, verb, world), 1), "s")


def in_a_fresh_process(work, verb, fields):
    command = [sys.executable, "-c", FRESH_PROCESS, verb]
    child = subprocess.run(
        command, input=json.dumps(fields), text=True, capture_output=True, check=True
    )
    seconds, megabytes = json.loads(child.stdout)
    yield Row(f"{work}, whole process", seconds, "s")
    yield Row(f"{work}, peak memory", megabytes, "MB")


def large_worlds():
    lake = gw.lake(300, seed=0)
    careful = lake.replace(rewards={"pit": -0.1}, intent={"goal": 1})
    yield once("audit a slippery 300×300 lake", gw.audit, lake)
    yield once("audit it with a cost for holes, against an intent", gw.audit, careful)
    yield once("repair that reward", gw.repair, careful)
    yield from in_a_fresh_process("audit a 10×10 room with 14 coins", "audit", COINS)


def run():
    lake = gw.lake(100, seed=0)
    hacked = room(
        100,
        dynamics=[{"kind": "slip", "sideways": 0.2}],
        shaping=[{"kind": "progress", "closer": 3}],
    )
    yield timed("audit the cliff", lambda: gw.audit("Cliff-v0"))
    yield timed("audit `CliffProgress-v0`, which fails", lambda: gw.audit("CliffProgress-v0"))
    yield timed("audit a slippery 100×100 lake", partial(afresh, gw.audit, lake), 2)
    yield timed("audit a slippery 100×100 room with unsafe shaping", lambda: gw.audit(hacked), 2)
    yield timed("repair that room", lambda: gw.repair(hacked), 2)
    yield from large_worlds()
    lakes = gw.load("Lakes-v0").replace(rewards={"step": -0.1})
    yield timed("audit 40 lakes, and name those that fail", lambda: gw.audit(lakes).failing_maps)
    for cost, verb in (5, "find the smallest"), (100, "find a"):
        pit = gw.GridSpec(map=["S.#H", "...G"], rewards={"step": -1, "pit": -cost}, gamma=1)
        work = f"{verb} counterexample to a pit that costs {cost} moves"
        yield timed(work, partial(gw.counterexample, pit), 2)
    yield timed(
        "look in vain for a counterexample to the cliff", lambda: gw.counterexample("Cliff-v0"), 1
    )
