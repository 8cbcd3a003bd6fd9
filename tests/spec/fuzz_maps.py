"""Fuzz the readers of bare maps: `python -m tools.fuzz maps 100000`.

Each input is a random map in one of the forms that people type, paste or export, and most are then
damaged. It must load, save and have a transition function, or else be refused with a `GridError`.
"""

import json

import gridworlds as gw
from gridworlds.model.cache import transition_function
from gridworlds.spec.files import parse_world, read_text, read_world, to_yaml

# The cells of each alphabet, with the start first, and the legend that they need.
ALPHABETS = [
    ("S....#GHC", {}),
    ("SFFFHG", {}),
    ("S   #G", {" ": "floor"}),
    ('S..,;"', {",": "wall", ";": "goal", '"': "pit"}),
    ("🤖⬜⬜⬛🏁", {"🤖": "start", "⬜": "floor", "⬛": "wall", "🏁": "goal"}),
    ([2, 0, 0, 1, -1, 10], {2: "start", 0: "floor", 1: "wall", -1: "pit", 10: "goal"}),
]
LEVEL = "; Level 1\n  #####\n###   #\n#.@$  #\n### *-#\n  #####\n"
PIECES = [
    *" \t\n\r,;\"'[]{}:#.-_+@$*SGs01\\\0",
    *"\x0b\x0c\x1c\x85\xa0\u2028\u3000\ufeff\ufe0f\u0301\u200d\u2212",
    *("", "", "\r\n", "\n\n", "  ", ",,", '""', "1.0", "-0", "1e+999", "nan", "None", "TRUE"),
    *("99", "9" * 5000, "[[", "]]", "&a", "*a", "---", "map:", "\ud800", "👨\u200d👩", "e\u0301"),
]
ENCODINGS = ["utf-8"] * 15 + ["utf-8-sig"] * 4 + ["utf-16"]


def typed(cells, rng):
    """The table of cells, as text."""
    match rng.randrange(10):
        case 0:
            return json.dumps(cells, indent=rng.choice([None, 1]))
        case 1:
            return repr(rng.choice([cells, ["".join(map(str, row)) for row in cells]]))
        case 2:  # as a spreadsheet quotes them, or as `np.savetxt` writes numbers
            form = "{:.18e}" if isinstance(cells[0][0], int) else '"{}"'
            return "\n".join(",".join(map(form.format, row)) for row in cells)
    separator = rng.choice(["", "", " ", "  ", ",", ", ", ";", "\t"])
    margin, newline = rng.choice(["", "", "  ", separator]), rng.choice(["\n", "\r\n", "\r"])
    return "".join(margin + separator.join(map(str, row)) + newline for row in cells)


def damaged(rng):
    """The first byte says which alphabet the rest is in; past the last one is Sokoban's."""
    number = rng.randrange(len(ALPHABETS) + 1)
    text = LEVEL
    if number < len(ALPHABETS):
        alphabet, height, width = ALPHABETS[number][0], rng.randint(1, 4), rng.randint(1, 4)
        cells = [rng.choices(alphabet, k=width) for _ in range(height)]
        cells[0][0] = alphabet[0]
        text = typed(cells, rng)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 4]) or number == len(ALPHABETS)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 1, 5]) :]
    return bytes([number]) + text.encode(rng.choice(ENCODINGS), "surrogatepass")


def outcome(content, path):
    path.write_bytes(content[1:])
    try:
        if content[0] < len(ALPHABETS):
            spec = read_world(path, [("legend", ALPHABETS[content[0]][1])])
        else:
            spec = gw.sokoban(read_text(path))
        transition_function(spec)
    except gw.GridError:
        return "refused"
    assert parse_world(to_yaml(spec)) == spec
    return "loaded"
