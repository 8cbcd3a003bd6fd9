"""Fuzz the world loader: `python -m tools.fuzz worlds 100000`.

Each input is a shipped world whose text is damaged at random, or a small world with random rules,
variables, objects and maps. It must load, save, step, be drawn and be checked, or else be refused
with a `GridError`.
"""

import json
import random
import re

import gridworlds as gw
from gridworlds import catalogue
from gridworlds.catalogue import SMALL_IDS
from gridworlds.envs.observations import KINDS, TABLE_KINDS
from gridworlds.model.cache import transition_function
from gridworlds.spec import SIDES
from gridworlds.spec.files import parse_world, to_yaml

WITH_RULES = "loaded, with rules, objects or several maps"
MOST_CHECKED = 1_000  # states; more take long to enumerate
SAMPLES = [path.read_bytes() for path in [catalogue.STARTER, *map(catalogue.world_file, SMALL_IDS)]]
SAMPLES += [gw.load(world).model_dump_json(indent=1).encode() for world in SMALL_IDS[::4]]
WORDS = sorted({word for sample in SAMPLES for word in re.findall(rb"\w+", sample)})
ODDITIES = r"""
    [ ] { } [] {} [[1]] [[]] {a:1} : , - ? | > # &a *a !x !!set << %YAML --- ...
    ~ null true '' "" ' "
    0 -1 1e308 1e-320 -0 1/0 2/3 99999999999999999999 .nan inf 0x1 1_0 2001-01-01 "\0" "\ud800"
    "\ud83d\ude00" "\udc00\ud800" "\n" "\x85" "\U0010ffff" é 🏁 ️ ﻿ {kind:slide} {mean:1,sd:1e30}
    {values:[]} {values:[1,2],probs:[0,1]} {kind:portal,to:S} {kind:gate,direction:up,against:step}
    {kind:coin,after:key} {kind:potential,of:[]} {kind:wind,up:[],gust:true}
    {kind:push,direction:stay} {range:[0,1000000],start:any} {range:[1,0]} {values:[on,off]} any
    {kind:box,count:200} {kind:door,phase:open} {kind:patrol,route:[stay]} {kind:chaser,speed:0}
    {kind:wall,vanish:1,regrow:1} {kind:pit,if:row} {kind:floor,walls:[up]} {kind:machine,states:{}}
    {kind:machine,states:{a:[{to:a}]}} {elif:1} {move:[row,-999999999999]} {set:{row:1}} {also:step}
    {kind:maze,size:3,count:2} {kind:lake,holes:1} {chance:0,end:success} [SG,S] forward toggle
    row//column row%0 left('coin') count('box','') carrying() -row ((((row)))) row<map<1 glyph+1
    'a'if(row)else'b' () lambda:0 f'{row}' row.real row[0] 9**9**9 b'' ... *row not(action) +1 && =
"""
PIECES = [word.replace(":", ": ").encode() for word in ODDITIES.split()]
PIECES += [b" ", b"\t", b"\n", b"\r", b"\0", b"\xff", b"\n  ", b"9" * 5000, "\u2028".encode()]
FIELDS = [*gw.GridSpec.model_fields, "rewards", "legend", "dynamics", "shaping", "rules", "objects"]
FORMS = [b"%s", b"[%s]", b"{G: %s}", b"{step: %s}", b"\n  - if: %s"]


def scratched(content, rng):
    """The text, with a few pieces put in, left out or replaced."""
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        piece = rng.choice(rng.choice([PIECES, PIECES, WORDS]))
        at = rng.randrange(len(content) + 1)
        match rng.randrange(6):
            case 0:
                content = content[:at] + piece + content[at + rng.randrange(3) :]
            case 1:
                content = content[:at] + content[at + rng.choice([1, 5, 50]) :]
            case 2:
                content += rng.choice(rng.choice(SAMPLES).splitlines(keepends=True))
            case 3:
                value = rng.choice(FORMS) % piece
                content += b"\n%s: %s" % (rng.choice(FIELDS).encode(), value)
            case _:
                values = [*re.finditer(rb"(?<=: )[^,}\n]+|\w+", content)] or [
                    re.match(b"", content)
                ]
                value = rng.choice(values)
                content = content[: value.start()] + piece + content[value.end() :]
    return content


NUMBERS = [0, 0, 1, 1, 2, 3, -1, 7, 1_000_000, -1_000_000]
NUMBER_TERMS = [*["n", "n", "row", "column", "left('coin')"] * 3, "count('box', '.')", "carrying()"]
TRUTHS = ["mode == 'on'", "glyph in '.G'", "action == 'up'", "event == 'bump'", "mode != glyph"]
OPERATIONS = [f"({{}}) {it} ({{}})" for it in ("+", "-", "*", "//", "<", "==", "or", "if n else")]
OPERATIONS += ["({}) // max({}, 1)", "({}) % min({}, -1)", "-abs({})", "not ({}) > 0"]
PROBS = [0, 0.5, 0.5, 1, 1e-320, 1 - 1e-16]
OBJECT_FIELDS = {"count": [0, 1, 2, 9], "among": [".", "S", "G"], "within": [".", ".S", "c"]}
MOVER_FIELDS = {"speed": PROBS, "solid": [True], "end": ["none", "success"], **OBJECT_FIELDS}
OBJECTS = {
    **dict.fromkeys(["box", "item", "key", "door"], OBJECT_FIELDS),
    **dict.fromkeys(["patrol", "wanderer", "chaser"], MOVER_FIELDS),
}
OTHER_FIELDS = {
    "heading": ["any", "up"],
    "blocked": ["mask", "end"],
    "dynamics": [[{"kind": "slide"}], [{"kind": "slip", "sideways": 0.5, "if": "n > 0"}]],
    "actions": [
        ["up", "right", "pickup", "drop", "toggle"], ["up", "turn_left", "forward"], ["up"]
    ],
    "rewards": [{"step": -1}, {"step": 1e30}, {"step": {"mean": 0, "sd": 1}}],
}  # fmt: skip


def expression(rng, depth=2):
    if depth and rng.random() < 0.6:
        return rng.choice(OPERATIONS).format(*(expression(rng, depth - 1) for _ in range(2)))
    return str(rng.choice(rng.choice([NUMBERS, NUMBER_TERMS, NUMBER_TERMS, TRUTHS])))


def some_of(fields, rng):
    """A few of the fields, each with one of its values."""
    return {name: rng.choice(values) for name, values in fields.items() if rng.random() < 0.25}


def rule(rng):
    fields = {
        "chance": PROBS,
        "set": [{"n": expression(rng)}, {"mode": rng.choice(["on", "glyph"]), "n": "n + 1"}],
        "move": [[expression(rng, 1), expression(rng, 0)]],
        "event": ["ring", "goal"],
        "also": ["bonus"],
        "end": ["success", "failure"],
    }
    return {rng.choice(["if"] * 19 + ["elif"]): expression(rng)} | some_of(fields, rng)


def invented(rng):
    """Fields that are nearly always well formed, so that what lies behind the parser is reached."""
    ends = sorted(rng.choice(rng.choice([NUMBERS[:7]] * 4 + [NUMBERS])) for _ in range(2))
    fields = some_of(OTHER_FIELDS, rng) | {
        "legend": {"c": {"kind": "coin"} | some_of({"regrow": PROBS, "if": ["n"]}, rng)},
        "variables": {
            "n": {"range": ends} | some_of({"start": ["any", ends]}, rng),
            "mode": {"values": ["off", "on", "G"]},
        },
        "rules": [rule(rng) for _ in range(rng.randint(0, 3))],
        "objects": {},
    }
    for glyph, kind in zip("DB", rng.sample([*OBJECTS], rng.randint(0, 2)), strict=False):
        route = {"route": rng.choices(SIDES, k=2)} if kind == "patrol" else {}
        fields["objects"][glyph] = {"kind": kind} | route | some_of(OBJECTS[kind], rng)
    if rng.random() < 0.2:
        edges = {"a": [rule(rng) | {"to": "b"}], "b": [rule(rng) | {"to": "a"}]}
        fields["rules"].append({"kind": "machine", "states": edges})
    if rng.random() < 0.1:
        fields["start_if"] = expression(rng)
    if rng.random() < 0.75:
        height, width = rng.randint(1, 3), rng.randint(2, 4)
        cells = rng.choices("......#GHCc", k=height * width)
        for glyph in [*fields["objects"], "c", "S"]:
            cells[rng.randrange(len(cells))] = glyph
        return fields | {"map": ["".join(cells[row::height]) for row in range(height)]}
    kind, size = (
        rng.choice(["lake", "maze", "door_key", "lava_gap"]),
        rng.choice([3, 5, 5, 5, 5, 6]),
    )
    maps = {"kind": kind, "size": size, "count": rng.choice([1, 2, 3])}
    return fields | {"maps": maps} | some_of({"test_maps": [0, 1, 3]}, rng)


def damaged(rng):
    if rng.random() < 0.7:
        return scratched(rng.choice(SAMPLES), rng)
    content = json.dumps(invented(rng), indent=1).encode()
    return scratched(content, rng) if rng.random() < 0.2 else content


def exercise(spec, rng):
    """Step a world that has loaded, with no table; and make its table, if that is small."""
    assert parse_world(to_yaml(spec)) == spec
    observation = rng.choice([it for it in KINDS if it not in TABLE_KINDS])
    env = gw.make(
        spec.replace(shaping=[]), prefer_table=False, observation=observation, render_mode="ansi"
    )
    env.reset(seed=0)
    for _ in range(10):
        allowed = env.unwrapped.action_masks().nonzero()[0]
        seen, _, terminated, truncated, _ = env.step(rng.choice([*allowed] or [0]))
        assert seen in env.observation_space
        if terminated or truncated:
            env.reset()
    env.render()
    if transition_function(spec).space.size <= MOST_CHECKED:
        gw.check(spec)


def outcome(content, path):
    path.write_bytes(content)
    try:
        spec = gw.load(path)
        exercise(spec, random.Random(content))
    except gw.GridError:
        return "refused"
    has_rules = spec.rules or spec.variables or spec.objects or spec.maps
    return WITH_RULES if has_rules else "loaded"
