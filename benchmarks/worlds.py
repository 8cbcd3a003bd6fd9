"""Building worlds, beside Gymnasium's FrozenLake, and enumerating states, beside Storm."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gymnasium.envs.toy_text import FrozenLakeEnv

import gridworlds as gw
from benchmarks.harness import Row, best_seconds
from gridworlds.model import compile_model

FRESH_PROCESS = """
import json, resource, sys, time
import gridworlds as gw
fields = json.load(sys.stdin)
began = time.perf_counter()
try:
    gw.compile(gw.GridSpec(**fields))
except gw.GridError as error:
    assert "too large" in str(error)
seconds = time.perf_counter() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([seconds, peak * (1e-6 if sys.platform == "darwin" else 1024e-6)]))
"""
SLIPPERY = {"dynamics": [{"kind": "slip", "sideways": 2 / 3}], "rewards": {"goal": 1}}
BOXES = {
    "map": ["S.....", ".b..b.", "......", "......", ".b..b.", "......"],
    "objects": {"b": "box"},
}
COINS = {"map": ["S" + "." * 19, *["c" * 20] * 10, *["." * 20] * 9], "legend": {"c": "coin"}}
CROWD = {
    "map": ["S" + "." * 39, *["..w." * 10, *["." * 40] * 2] * 10],
    "objects": {"w": "wanderer"},
}


def in_a_fresh_process(fields, **variables):
    """The seconds to build a world or to refuse it, with numba's loading, and the peak in MB."""
    child = subprocess.run(
        [sys.executable, "-c", FRESH_PROCESS],
        input=json.dumps(fields).encode(),
        env=os.environ | variables,
        check=True,
        capture_output=True,
    )
    return json.loads(child.stdout)


def seconds_to_build(specs):
    """The least time to validate and compile one. The maps differ, so the cache cannot help."""
    fields = [spec.model_dump() for spec in specs]
    return best_seconds(lambda: gw.compile(gw.GridSpec(**fields.pop())), len(fields))


def beside_frozen_lake(side):
    lakes = [gw.lake(side, seed=seed) for seed in range(10)]
    peer = best_seconds(lambda: FrozenLakeEnv(desc=list(lakes[0].map)), 3)
    work = f"build a slippery {side}×{side} lake"
    return Row(work, 1000 * seconds_to_build(lakes), "ms", 1000 * peer, "Gymnasium")


def boxes_in_prism():
    """The world of `BOXES` in Storm's language. The boxes are kept in order, as ours are."""
    lines = ["mdp", "module room", "agent: [0..35] init 0;"]
    lines += [f"b{n}: [0..35] init {cell};" for n, cell in enumerate([7, 10, 25, 28])]
    room = {-6: "agent >= 6 * {}", 6: "agent < 36 - 6 * {}"}
    room |= {-1: "mod(agent, 6) >= {}", 1: "mod(agent, 6) < 6 - {}"}
    for stride, has_room in room.items():
        near, far = f"agent + ({stride})", f"agent + ({2 * stride})"
        at_near, at_far = (" | ".join(f"b{n} = {it}" for n in range(4)) for it in (near, far))
        boxes = [f"(b{n} = {near} ? {far} : b{n})" for n in range(4)]
        if abs(stride) > 1:  # a push along a row keeps the order
            pairs = [", ".join(it) for it in itertools.combinations(boxes, 2)]
            second = f"min({', '.join(f'max({it})' for it in pairs)})"
            third = f"max({', '.join(f'min({it})' for it in pairs)})"
            boxes = [f"min({', '.join(boxes)})", second, third, f"max({', '.join(boxes)})"]
        walks = f"{has_room.format(1)} & !({at_near})"
        pushes = f"({at_near}) & {has_room.format(2)} & !({at_far})"
        pushed = " & ".join(f"(b{n}' = {it})" for n, it in enumerate(boxes))
        lines += [
            f"[] {walks} -> (agent' = {near});",
            f"[] {pushes} -> (agent' = {near}) & {pushed};",
            f"[] !({walks}) & !({pushes}) -> true;",
        ]
    return "\n".join([*lines, "endmodule"])


def beside_storm():
    import stormpy

    spec = gw.GridSpec(**BOXES)
    compile_model(spec.replace(map=[*spec.map[:4], ".b....", "......"]))  # to load numba
    began = time.perf_counter()
    n_states = compile_model(spec).n_states
    ours = time.perf_counter() - began
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "boxes.prism")).write_text(boxes_in_prism())
        program = stormpy.parse_prism_program(str(path))
    began = time.perf_counter()
    theirs = stormpy.build_model(program)
    peer = time.perf_counter() - began
    assert (theirs.nr_states, theirs.nr_choices) == (n_states, 4 * n_states)
    work = "enumerate four boxes in a 6×6 room: 1.9 million states"
    return Row(work, n_states / ours, "states/s", n_states / peer, "Storm")


def run():
    # These come first, since a child process inherits our peak memory.
    lake = SLIPPERY | {"map": gw.lake(1000).map}
    with tempfile.TemporaryDirectory() as empty:
        for name, fields in {"a slippery 1,000×1,000 lake": lake, "four boxes": BOXES}.items():
            first, _ = in_a_fresh_process(fields, NUMBA_CACHE_DIR=empty)
            seconds, peak = in_a_fresh_process(fields, NUMBA_CACHE_DIR=empty)
            yield Row(f"build {name}", seconds, "s")
            yield Row(f"build {name} for the first time since installing", first, "s")
            yield Row(f"peak memory of the process that builds {name}", peak, "MB")
        seconds, _ = in_a_fresh_process(COINS, NUMBA_CACHE_DIR=empty)
    yield Row("refuse a table for 200 coins in a 20×20 room", seconds, "s")
    seconds, _ = in_a_fresh_process(CROWD)
    yield Row("refuse a table for 100 wanderers in a 31×40 room", seconds, "s")
    yield beside_storm()
    yield from map(beside_frozen_lake, [8, 300])
    rows = ["S" + "c" * 13 + "." * 10 + "G", *["." * 25] * 24]
    coins = gw.GridSpec(map=rows, legend={"c": "coin"})
    yield Row("build 25×25 with 13 coins: 5.1 million states", seconds_to_build([coins]), "s")
