"""A table is the same however it is enumerated, and nobody waits longer for one than they must."""

import os
import subprocess
import sys
import tracemalloc
from collections import defaultdict
from typing import Literal

import numpy as np
import pytest

import gridworlds as gw
from gridworlds.jit import internals
from gridworlds.model import cache, enumeration, search
from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.enumeration import TooLargeError, build_table
from gridworlds.spec.objects import GONE, Item

EVERY_MECHANIC = {
    "maps": [["Sb.x", "kD.G"], ["S]pC", "c.wG"]],
    "legend": {
        "c": "coin",
        "x": {"kind": "pit", "vanish": 0.1, "regrow": 0.5},
        "]": {"kind": "start", "weight": 3, "walls": ["down"]},
        "C": {"kind": "cliff", "if": "charge == 1"},
        "p": {"kind": "portal", "to": "S"},
    },
    "objects": {"b": "box", "k": "key", "D": "door", "w": {"kind": "wanderer", "within": "."}},
    "heading": ["right", "down"],
    "actions": ["turn_left", "forward", "down", "pickup", "drop", "toggle", "dash"],
    "blocked": "mask",
    "dynamics": [{"kind": "slip", "sideways": 0.2, "if": "charge == 0"}],
    "variables": {"charge": {"range": [0, 1], "start": "any"}},
    "start_if": "charge == 1 or map == 1",
    "rules": [
        {"if": "action == 'dash' and charge", "move": [0, 2], "set": {"charge": 0}, "also": "dash"},
        {"elif": "carrying('key') and left('coin') == 0", "chance": 0.5, "end": "success"},
    ],
}
FALLS = {"map": ["SSSS", "SCc.", "..HG"], "legend": {"c": "coin"}}
FALLS |= {"dynamics": [{"kind": "slip", "random": 0.3}]}
COINS = {"map": ["S" + "." * 19, *["c" * 20] * 10, *["." * 20] * 9], "legend": {"c": "coin"}}
WORLDS = pytest.mark.parametrize("fields", [EVERY_MECHANIC, FALLS], ids=["searched", "dense"])


def table_of(fields):
    spec = gw.GridSpec(**fields)
    return build_table(TransitionFunction(spec), spec.maps_in_split)


def contents(table):
    arrays = {name: it for name, it in vars(table).items() if isinstance(it, np.ndarray)}
    return {name: it.tolist() for name, it in arrays.items()}, table.events, table.n_branches


def run(program, **variables):
    command = [sys.executable, "-W", "error", "-c", program]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


@pytest.fixture
def plain(monkeypatch):
    monkeypatch.setattr(TransitionFunction, "is_worth_compiling", lambda *_: False)


@WORLDS
def test_the_table_holds_the_branches_of_each_step(fields, plain):
    table = table_of(fields)
    for state in np.flatnonzero(table.active)[:: 1 + table.n_states // 60]:
        for action in range(table.n_actions):
            expected = defaultdict(float)
            for it in table.transition.branches(table.vectors([state])[0], action):
                expected[table.state_of(it.next_state), it.event, it.ending] += it.prob
            found = [
                (
                    (table.next_state[n], table.events[table.event[n]], table.ending[n]),
                    table.prob[n],
                )
                for n in table.outcomes(state, action)
            ]
            assert found == list(expected.items())


@WORLDS
def test_compiled_code_and_small_batches_give_the_same_table(fields, plain, monkeypatch):
    monkeypatch.setattr(enumeration, "_PLAIN_BATCH", 3)
    expected = contents(table_of(fields))
    monkeypatch.setattr(TransitionFunction, "is_worth_compiling", lambda *_: True)
    table = table_of(fields)
    assert contents(table) == expected
    # A second set of types would be compiled unforeseen, and collide with the first on disk.
    assert len(table.transition.compiled(search.follow_states).signatures) == 1


DIGESTS = f"""
import hashlib, gridworlds as gw
from gridworlds.jit import compiler
from gridworlds.model.compiler import world
compiler.LONG_WAIT = 1e6
# CHANGE
model = gw.compile(gw.GridSpec(**{FALLS}, heading="any"))
arrays = model.keys, model.first, model.prob, model.next_state, model.event, model.starts
print(hashlib.sha256(b"".join(it.tobytes() for it in arrays)).hexdigest())
"""
AT_ONCE = "compiler.PATIENCE = world._TO_COMPILE = 0\n"
MOVE_INTERNALS = """
from gridworlds.jit import internals
del internals.hints, internals.without_reference_counts, internals.machine

# Without them, the step takes most of a minute to compile. The other kernels use the same hints.
from gridworlds.model.search import follow_states
usual = world.TransitionFunction.run
def run(self, kernel, *arguments, is_compiled):
    return usual(self, kernel, *arguments, is_compiled=is_compiled and kernel is not follow_states)
world.TransitionFunction.run = run
"""


@pytest.mark.parametrize(
    ("change", "variables", "cause"),
    [("", {"NUMBA_DISABLE_JIT": "1"}, "is set"), (MOVE_INTERNALS, {}, "not as expected")],
    ids=["turned off", "changed"],
)
def test_the_table_is_the_same_if_numba_is_off_or_has_changed(change, variables, cause):
    digest, said = run(DIGESTS.replace("# CHANGE", AT_ONCE + change), **variables)
    assert (digest, "") == run(DIGESTS)
    [line] = said.splitlines()
    assert cause in line


LAKES = """
import numba, gridworlds as gw
from gridworlds.jit import compiler
from gridworlds.model.search import follow_states
compiler.LONG_WAIT = 0
for side in {}:
    model = gw.compile(gw.lake(side).replace(dynamics=[dict(kind="slip", sideways=0.5)]))
    print(bool(model.transition.compiled(follow_states).signatures))
"""


def test_a_middling_world_uses_machine_code_only_if_it_is_on_disk(tmp_path):
    printed, said = run(LAKES.format([30, 300]), NUMBA_CACHE_DIR=str(tmp_path))
    assert printed.split() == ["False", "True"]
    [line] = said.splitlines()
    assert "compiling" in line
    assert run(LAKES.format([30]), NUMBA_CACHE_DIR=str(tmp_path))[0].split() == ["True"]


def test_the_disk_is_searched_once_for_machine_code_that_is_not_there(monkeypatch):
    looks = []
    monkeypatch.setattr(internals, "is_on_disk", looks.append)
    transition = TransitionFunction(gw.lake(4))

    def never_compiled():
        pass

    assert not any(transition.is_worth_compiling(never_compiled, 2000) for _ in range(20))
    assert len(looks) == 1


def test_a_small_table_holds_no_more_memory_than_it_needs(plain):
    table_of(FALLS)
    tracemalloc.start()
    table = table_of(FALLS)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table.nbytes < held < table.nbytes + 100_000


def test_no_compiler_is_loaded_to_find_that_a_vast_world_has_no_small_table():
    wanderers = {"map": ["S....."] + ["......"] * 5, "objects": {"o": {"kind": "wanderer"}}}
    wanderers["objects"]["o"]["count"] = 4
    program = f"""
import sys, gridworlds as gw
from gridworlds.model.cache import small_model
print(*(small_model(gw.GridSpec(**it)) for it in {[COINS, wanderers]}), "numba" in sys.modules)
"""
    assert run(program)[0].split() == ["None", "None", "False"]


def test_a_long_corridor_of_coins_has_a_small_table():
    model = cache.small_model(gw.GridSpec(map="S" + "c" * 60, legend={"c": "coin"}))
    assert model.n_states == 61 * 62 // 2


@pytest.mark.parametrize(("limit", "size"), [("MAX_STATES", "active"), ("MAX_OUTCOMES", "prob")])
def test_a_world_that_just_fits_is_not_refused(limit, size, plain, monkeypatch):
    # The first state has many outcomes, and each of the others has few.
    rules = [{"if": "not z", "chance": 0.5, "set": {it: 1}} for it in "abcdefg"]
    fields = {"map": "S.G", "actions": ["right", "stay"], "rules": [*rules, {"set": {"z": 1}}]}
    fields["variables"] = {it: {"range": [0, 1]} for it in "abcdefgz"}
    monkeypatch.setattr(enumeration, "_PLAIN_BATCH", 4)
    count = len(getattr(table_of(fields), size))
    monkeypatch.setattr(enumeration, limit, count)
    assert len(getattr(table_of(fields), size)) == count
    monkeypatch.setattr(enumeration, limit, count - 1)
    with pytest.raises(TooLargeError, match=f"{count - 1:,}"):
        table_of(fields)


def test_a_crowd_is_refused_before_its_branches_are_followed(monkeypatch):
    monkeypatch.delattr(enumeration.search, "follow_states")
    rows = ["S" + "." * 29, *[".w." * 10, "." * 30] * 3]
    spec = gw.GridSpec(map=rows, objects={"w": "wanderer"})
    assert cache.small_model(spec) is None
    with pytest.raises(TooLargeError, match=r"a state with over [\d,]+ outcomes"):
        gw.compile(spec)


def test_a_sample_is_not_misled_by_a_long_chain_of_draws():
    rules = [{"chance": 0.01, "end": "failure"}] * 60  # 2⁶⁰ ways to draw, but 61 branches
    world = cache.transition_function(gw.GridSpec(map="S.G", rules=rules))
    start = np.zeros(len(world.space.slots), np.int64)
    assert len([*world.branches(start, 0)]) == 61
    assert not world.surely_has_more_branches(start, 61)


def test_a_world_with_far_too_many_outcomes_is_refused_on_a_sample(plain, monkeypatch):
    monkeypatch.setattr(enumeration, "MAX_OUTCOMES", 50_000)
    followed = []
    monkeypatch.setattr(enumeration._Enumeration, "_foresee", lambda _, n, __: followed.append(n))
    with pytest.raises(TooLargeError, match=r"about [\d,]+ outcomes"):
        table_of(
            {"map": ["S....", *["....."] * 4], "objects": {"o": {"kind": "wanderer", "count": 3}}}
        )
    assert sum(followed) < 15_000


@pytest.mark.parametrize("first", [cache.compile_model, cache.compile_for_envs])
def test_envs_and_tools_enumerate_a_world_once_and_share_no_memory(first, monkeypatch):
    spec = gw.GridSpec(map="S.c" + "." * len(first.__name__) + "G", legend={"c": "coin"})
    first(spec)
    monkeypatch.delattr(cache, "build_table")
    ours, theirs = cache.compile_model(spec), cache.compile_for_envs(spec)
    assert contents(ours) == contents(theirs)
    for part in (
        lambda it: it.next_state,
        lambda it: it.transition.mechanics.tile_at,
        lambda it: it.transition.goal_cells,
        lambda it: it.space.flag_cells[0],
        lambda it: it.space.grids[0].code_points,
    ):
        assert not np.shares_memory(part(ours), part(theirs))
        assert not np.shares_memory(part(theirs.copy()), part(theirs))


def test_a_toggle_can_take_an_object_out_of_the_world():
    class Bubble(Item):
        kind: Literal["bubble"] = "bubble"

        def toggle(self, phase, carried):
            return GONE

    spec = gw.GridSpec(map="Sb", objects={"b": Bubble()}, heading="right", actions=["toggle"])
    model = gw.compile(spec)
    [outcome] = model.outcomes(model.starts[0], 0)
    assert model.events[model.event[outcome]].name == "toggle"
    assert model.parts_of(model.next_state[outcome]).objects == ()
