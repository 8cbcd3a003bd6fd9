"""World files, as people really write them."""

import json
import random
import subprocess
import sys
from collections import Counter

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import gridworlds as gw
from gridworlds import catalogue
from gridworlds.spec.files import parse_world, to_yaml
from gridworlds.spec.parsing import Document
from tests.spec import fuzz, fuzz_maps

SCHEMA = jsonschema.Draft202012Validator(gw.json_schema())
CLEAN = "map: |\n  S.#\n  ..G\nactions: [up, right]\nrewards: {step: -0.001}\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "maze.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return gw.load(path)

    return write_and_load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("|\n", "|\n\n").replace("G\n", "G\n\n\n"),
        CLEAN.replace("up", "Up").replace("step", "STEP").replace("map", "Map"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("-0.001", "-1e-3"),
        CLEAN.replace("-0.001", "\N{MINUS SIGN}0.001"),
        CLEAN.replace("S.#", "S . #").replace("..G", ". . G"),
        CLEAN.replace("S.#", "S\t.\t#").replace("..G", ".\t.\tG"),
        CLEAN.replace("|\n  S.#\n  ..G", "\n  - S.#  # the top\n  - ..G"),
        "---\n" + CLEAN + "legend:\n#  o: coin\n...\n",
        "".join(f"    {line}\n" for line in CLEAN.splitlines()),
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        json.dumps(yaml.safe_load(CLEAN), separators=(",", ":")),
    ],
)
def test_an_ordinary_variant_reads_as_the_clean_file(load, text):
    expected = {"map": ["S.#", "..G"], "actions": ["up", "right"], "rewards": {"step": -0.001}}
    assert load(text) == gw.GridSpec(name="maze", **expected)


def test_glyphs_stay_the_text_that_was_typed(load):
    spec = load(
        "map: [0010, S~─│]\nlegend: {0: floor, 1: coin, ~: floor, ─: wall, │: wall}\n"
        "dynamics: [{kind: slide, where: ~}, {kind: slide, where: 01}]\nintent: ~"
    )
    assert spec.map == ("0010", "S~─│")
    assert [entry.where for entry in spec.dynamics] == ["~", "01"]
    assert spec.intent is None


def test_json_may_escape_an_emoji(load):
    assert load(json.dumps({"map": "S🏁", "legend": {"🏁": "goal"}})).map == ("S🏁",)


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "gamma: 1\nmap: |\n\n  S.\n  .X\n",
            "line 5: map: row 1, column 1 (from 0): unknown glyph",
        ),
        ("map:\n  - S..\n  - ...\n  - .G\n", "line 4: map: row 2 (from 0) has 2 cells"),
        ("map: SG\n\ngama: 1", "line 3: unknown field 'gama'; did you mean 'gamma'?"),
        (
            "map: SG\nRewards:\n  step: 1\n  Gaol: 1",
            "line 4: rewards: no tile, object or rule raises",
        ),
        ("map: SG\ndynamics:\n  - kind: slip\n    stay: 2", "line 4: dynamics.0.stay: should be"),
        ("map: SG\nlegend:\n  x: coin\n  X: con", "line 4: legend.X: unknown tile kind 'con'"),
        ("map: SG\ngamma: 1\ngamma: 0", "line 3: 'gamma' is given twice, first on line 2"),
        ("map: SG\ngamma: 1\nGamma: 0", "line 3: 'gamma' is given twice"),
        ('{"map": "SG", "map": "GS"}', "'map' is given twice"),
        ("map:\n  - ###\n  - S.G", "line 2: the map is cut short: YAML reads an unquoted #"),
        ("map:\n  ###\n  #SG", "YAML reads an unquoted #"),
        ("name: éé──\r\nmap:\r\n  - S . #\r\n  - G . .", "line 3: the map is cut short"),
        ("map:\n  S\n  G", "YAML would join the map's rows into one; write `map: |`"),
        ("map: >\n  S\n  G", "YAML would join the map's rows into one"),
        ("map: SG\nrewards:\n\tstep: 1", "indent with spaces, not tabs"),
        ("map: SG\ngamma: .inf", "line 2: gamma: expected a number"),
        ("map: SG\ngamma: 0,9", "line 2: gamma: expected a number"),
        ("map: SG\nrewards: {step: 1e999}", "should be a finite number"),
        ("map: SG\n---\nmap: GS", "line 2: a second document"),
        ("map: !!python/object/apply:os.getcwd []", "tags are not allowed"),
        ("map: &a [*a]", "names no anchor"),
        ("- map: SG", "expected fields such as `map: |`"),
        ("", "expected fields such as `map: |`"),
        ("gamma: 1", "map: this field is required"),
        ("map: SG\nname: \x1b[2J", "line 2: it holds a control character"),
        ("map: SG\nname: café".encode("latin-1"), "line 2: the file is not UTF-8"),
        (CLEAN.encode("utf-16"), "the file is not UTF-8"),
        pytest.param("map: " + "[" * 100_000, "past the limit of 16 levels", id="deep"),
        pytest.param(BOMB, "each alias counted in full", id="aliases"),
        pytest.param(b"#" * (32 * 2**20 + 1), "larger than the limit of 32 MiB", id="huge"),
    ],
)
def test_a_bad_file_gets_its_cause_and_line(load, content, message):
    with pytest.raises(gw.GridError, match=r"maze\.yaml") as error:
        load(content)
    assert message in str(error.value)


def test_an_unknown_world_gets_the_nearest_id(tmp_path):
    with pytest.raises(gw.GridError, match="did you mean 'Cliff-v0'"):
        gw.load("cliff")
    with pytest.raises(gw.GridError, match="No such file"):
        gw.load("missing.yaml")
    with pytest.raises(gw.GridError, match="cannot read"):
        gw.load(tmp_path)


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_saving_never_replaces_a_file_unasked(tmp_path, suffix):
    path = gw.save("Jumps-v0", tmp_path / f"world{suffix}")
    with pytest.raises(gw.GridError, match="already exists"):
        gw.save("Cliff-v0", path)
    assert gw.load(path) == gw.load("Jumps-v0")
    gw.save("Cliff-v0", path, overwrite=True)
    assert gw.load(path) == gw.load("Cliff-v0")
    assert list(tmp_path.iterdir()) == [path]


def test_a_kill_during_a_save_leaves_the_old_file_whole(tmp_path):
    path = gw.save("Jumps-v0", tmp_path / "world.yaml")
    killed_midway = (
        "import os, sys, gridworlds as gw\n"
        "os.fsync = lambda descriptor: os._exit(9)\n"
        "gw.save('Cliff-v0', sys.argv[1], overwrite=True)"
    )
    assert subprocess.run([sys.executable, "-c", killed_midway, path]).returncode == 9
    assert gw.load(path) == gw.load("Jumps-v0")


def test_a_saved_world_reads_as_a_person_would_write_it():
    assert to_yaml(parse_world(CLEAN)) == CLEAN


GLYPHS = st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x2FF) | st.just(" ")


@given(st.text(max_size=20), st.text(min_size=1, max_size=5), GLYPHS.filter(lambda g: g != "S"))
def test_any_text_survives_saving(words, event, glyph):
    spec = gw.GridSpec(
        name=words,
        description=words,
        map=[glyph + "S", glyph * 2],
        legend={glyph: {"kind": "floor", "event": event}},
        dynamics=[{"kind": "slide", "where": glyph}],
        rewards={event: 1e-7},
    )
    assert parse_world(to_yaml(spec)) == spec


def test_the_schema_is_a_schema():
    SCHEMA.check_schema(SCHEMA.schema)


@pytest.mark.parametrize("path", [catalogue.STARTER, *map(catalogue.world_file, catalogue.IDS)])
def test_the_schema_accepts_our_files(path):
    # As editors do, and PyYAML does not, this reads `on` and `off` as text.
    SCHEMA.validate(Document(path.read_text("utf-8"), path.name).value)


@pytest.mark.parametrize(
    "fields",
    [
        {"gama": 1},
        {"gamma": 2},
        {"actions": ["north"]},
        {"legend": {"X": "lava"}},
        {"legend": {"X": "portal"}},
        {"dynamics": [{"kind": "slip", "up": [1]}]},
        {"dynamics": [{"sideways": 0.1}]},
        {"variables": {"n": {"start": 1}}},
        {"variables": {"n": {"range": [0, 1], "values": ["a"]}}},
        {"variables": {"n": {"values": [0, 1]}}},
        {"rules": [{"when": "row"}]},
        {"rules": [{"end": "won"}]},
        {"rules": [{"kind": "machine"}]},
        {"rules": [{"kind": "machine", "states": {"a": [{"goto": "a"}]}}]},
        {"objects": {"b": "coin"}},
        {"objects": {"b": {"kind": "box", "if": "row"}}},
        {"heading": "north"},
        {"maps": {"kind": "caves"}},
        {"split": "validation"},
    ],
)
def test_the_schema_refuses_mistakes(fields):
    with pytest.raises(jsonschema.ValidationError):
        SCHEMA.validate({"map": "SG", **fields})


def test_a_damaged_file_loads_or_is_refused(tmp_path):
    inputs = (fuzz.damaged(random.Random(seed)) for seed in range(200))
    outcomes = Counter(fuzz.outcome(content, tmp_path / "w.yaml") for content in inputs)
    assert min(outcomes[it] for it in (fuzz.WITH_RULES, "loaded", "refused")) >= 10


def test_a_damaged_bare_map_loads_or_is_refused(tmp_path):
    inputs = (fuzz_maps.damaged(random.Random(seed)) for seed in range(150))
    outcomes = Counter(fuzz_maps.outcome(content, tmp_path / "map.txt") for content in inputs)
    assert min(outcomes["loaded"], outcomes["refused"]) >= 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("map: |\n  S.G\n###\n", "the map is cut short"),
        ("map: |\r\n    S . G\r\n  # o #\r\n", "the map is cut short"),
        ("map:\n  S..\n  #.G\n", "the map is cut short"),
        ("map:\n  ###\n  S.G\n", "the map is cut short"),
        ("map:\n  - S..\n    #.G\n", "the map is cut short"),
        ("map: S#G\nlegend:\n  #: floor\n", "line 3: YAML reads an unquoted #"),
        ("map: SG\nrewards: {step: -0,04}", "a comma ends a number"),
        ("map: SG\nrewards: {step:-1}", "put a blank after each colon"),
        ("map: SG\ndescription: Goal: get there", "quote text that holds a colon"),
    ],
)
def test_what_yaml_would_drop_or_split_is_named(load, content, message):
    with pytest.raises(gw.GridError, match=message):
        load(content)


@pytest.mark.parametrize("comment", ["#  S...G", "# end", "#todo", "#" * 40, "#"])
def test_a_comment_under_the_map_is_not_taken_for_a_row(load, comment):
    assert load(f"map: |\n  S...G\n{comment}\ngamma: 1").map == ("S...G",)


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_unusual_line_breaks_survive_a_file(tmp_path, suffix):
    spec = gw.GridSpec(map="SG", name="w", description="a\x85b \u2028 c\x7f")
    assert gw.load(gw.save(spec, tmp_path / f"w{suffix}")) == spec


def test_a_file_that_could_not_be_read_back_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("gridworlds.spec.parsing.MAX_FILE_VALUES", 10)
    with pytest.raises(gw.GridError, match="could not be read back"):
        gw.save(gw.GridSpec(map=["S"] * 20), tmp_path / "tall.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "reward",
    [
        "{values: [-0,5, -1,5]}",
        "{values: [0, 1,000]}",
        "{values: [1,5, 2]}",
        "{values: [1,000]}",
        "{values: [-0,5]}",
        "{values: [1, 1,250,500.5]}",
        "{values: [1, 2], probs: [0,5, 0,5]}",
        "{mean: 1,000.5, sd: 1}",
        "1,000",
        "-0,5",
    ],
)
def test_a_comma_in_a_number_is_named(load, reward):
    with pytest.raises(gw.GridError, match=r"line 3: .*a comma ends a number"):
        load(f"map: SG\nrewards:\n  goal: {reward}")


@pytest.mark.parametrize("values", ["[0,1,2,0.5]", "[0, 1, 2, 0.5,]", "[0,1,2,  # 1,000\n 0.5]"])
def test_commas_between_numbers_need_no_blanks(load, values):
    spec = load(f"map: SG\nrewards: {{goal: {{values: {values}}}}}")
    assert spec.rewards["goal"].values == (0, 1, 2, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("map：SG", "line 1: ： is a full-width colon"),
        ("map：|\n  SG\ngamma: 1", "line 1: ： is a full-width colon"),
        ("map: SG\ngamma：1\n\nblocked: end", "line 2: ： is a full-width colon"),
        ("map: |\n  SG\ngamma： 1", "line 3: ： is a full-width colon"),
        ("map: SG\nrewards: {step：-1}", "line 2: ： is a full-width colon"),
        ("map: SG\nrewards:\n  step：-1", "line 3: ： is a full-width colon"),
        ("map: SG\nlegend: {X：pit}", "line 2: ： is a full-width colon"),
        ("map: SG\nlegend:\n  X：pit\n  Y: pit", "line 3: ： is a full-width colon"),
        ("map: SG\ndynamics:\n  - kind：slip", "line 3: ： is a full-width colon"),
        ("map: SG\nactions: [up，down]", "line 2: ， is a full-width comma"),
        ("map: SG\nrewards: {step: -1，goal: 1}", "line 2: .*， is a full-width comma"),
    ],
)
def test_a_full_width_sign_is_named(load, content, message):
    with pytest.raises(gw.GridError, match=message):
        load(content)


def test_text_may_hold_a_full_width_sign(load):
    assert load("map: SG\ndescription: 目标：到达，终点").description == "目标：到达，终点"
