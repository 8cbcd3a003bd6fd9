"""Fuzz the saved-agent loader: `python -m tools.fuzz agents 100000`.

Each input is a saved agent, damaged at random. It must load or be refused with a `GridError`, and
a tabular agent that loads must train on.
"""

import io
import json
import tempfile
import zipfile
import zlib
from functools import cache
from pathlib import Path

import numpy as np

import gridagents
import gridworlds as gw

ENV = gw.make(gw.GridSpec(map=["...G", ".#.H", "S..."], max_episode_steps=30))
PREDICTORS = "td-prediction", "monte-carlo-prediction", "n-step-td", "td-lambda"
AGENTS = {name: {} for name in (*gridagents.AGENT_NAMES, *PREDICTORS)} | {
    "dqn": {"width": 4, "buffer_size": 8, "batch_size": 2, "learning_starts": 2},
    "reinforce": {"width": 4},
    "actor-critic": {"width": 4},
}
ODDITIES = [
    *(None, True, -1, 0, 1, 3, 2**31, 2**62, 2**64, 10**400, 1e308, 1e-320, -0.5, float("nan")),
    *("", "x", "softmax", "constant", "dyna-q", "Sarsa"),
    *([], {}, [0, [9], None], [1, [0, 1], 3], [2**62, [], 0], {"seed": 1, "env": 2}),
]
EXTREMES = [-2, -1, 0, 1, 4, 12, 48, 10_000, 2**31, 2**63 - 1, -(2**63), 1e308, -np.inf, np.inf]


@cache
def saved(name, plain):
    agent = gridagents.agent_class(name)(ENV, **AGENTS[name])
    gridagents.train(agent, ENV, steps=47, plain=plain)
    with tempfile.TemporaryDirectory() as folder:
        return agent.save(Path(folder, "agent.npz")).read_bytes()


def scratched(content, rng):
    """A few bytes changed, mostly near the ends, where an archive keeps its headers."""
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.choice([rng.randrange(len(content)), rng.randrange(-400, 400)])
        content[at % len(content)] = rng.choice([0, 127, 128, 255, rng.randrange(256)])
    return content[: rng.randrange(len(content))] if rng.random() < 0.1 else content


def miswritten(member, rng):
    """A well-formed array, with an extreme number in a few places, mostly near its start."""
    array = np.load(io.BytesIO(member))
    field = array[rng.choice(array.dtype.names)] if array.dtype.names else array
    with np.errstate(all="ignore"):
        for _ in range(rng.randint(1, 3) if field.size else 0):
            at = rng.randrange(min(field.size, rng.choice([4, field.size])))
            field.flat[at] = np.array(rng.choice(EXTREMES)).astype(field.dtype)
    np.save(written := io.BytesIO(), array)
    return written.getvalue()


def damaged(rng, names=tuple(AGENTS)):
    content = saved(rng.choice(names), plain=rng.random() < 0.5)
    if rng.random() < 0.25:
        return scratched(content, rng)
    # Pack the archive again, so that its checksums hold and the damage is seen by what is behind.
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if rng.random() < 0.4:
        header = json.loads(members["agent.json"])
        table = rng.choice([header, header["settings"]])
        table[rng.choice([*table, "cls", "seed"])] = rng.choice(ODDITIES)
        members["agent.json"] = json.dumps(header)
    else:
        name = rng.choice([*members])
        is_well_formed = name.endswith(".npy") and rng.random() < 0.7
        members[name] = (miswritten if is_well_formed else scratched)(members[name], rng)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return packed.getvalue()


def outcome(content, path):
    path.write_bytes(content)
    try:
        agent = gridagents.load(path, ENV)
        if isinstance(agent, gridagents.TabularAgent):  # a deep one would compile for each setting
            gridagents.train(agent, ENV, steps=20, plain=zlib.crc32(content) % 2 == 0)
    except gw.GridError:
        return "refused"
    return "loaded"
