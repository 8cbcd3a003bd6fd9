"""numba's disk cache must never serve stale or foreign code."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest

from gridworlds.jit import compiled, guarded, names_in, run_in_parallel

KERNEL = """
import helpers

def wrap(x):
    return rule(x)

def kernel(x):
    return wrap(x) + helpers.offset()

def double(x):
    return 2 * x

def negate(x):
    return -x
"""
MAIN = """
import sys, kernels
from gridworlds import jit
for name in sys.argv[1:]:
    run = jit.compiled(kernels.kernel, rule=jit.guarded(getattr(kernels, name)))
    print(run(10), "cached" if run.stats.cache_hits else "compiled")
"""


@pytest.fixture
def project(tmp_path):
    """Runs a new process on a kernel whose files are in `tmp_path`."""
    (tmp_path / "kernels.py").write_text(KERNEL)
    (tmp_path / "helpers.py").write_text("def offset():\n    return 1\n")

    def run(*rules, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
        command = [sys.executable, "-B", "-W", "error", "-c", MAIN, *rules]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment | variables)
        return output.decode().splitlines()

    return run


def test_rules_cached_by_different_processes_stay_apart_and_edits_are_seen(project, tmp_path):
    assert project("double") == ["21 compiled"]
    assert project("negate") == ["-9 compiled"]
    assert project("double", "negate") == ["21 cached", "-9 cached"]
    (tmp_path / "helpers.py").write_text("def offset():\n    return 100\n")
    assert project("double") == ["120 compiled"]


def test_processes_that_compile_at_once_leave_a_sound_cache(project):
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(project, ["double", "double", "negate"]))
    assert [lines[0].split()[0] for lines in outputs] == ["21", "21", "-9"]
    assert project("double", "negate") == ["21 cached", "-9 cached"]


def test_it_runs_where_no_cache_can_be_written(project, tmp_path):
    blocker = tmp_path / "__pycache__"
    blocker.touch()  # a file where a folder is needed stops even an administrator
    assert project("double", HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == ["21 compiled"]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_cache_file_that_was_cut_short_is_replaced(project, tmp_path, files):
    project("double")
    (damaged,) = tmp_path.rglob(files)
    os.truncate(damaged, 50)
    assert project("double") + project("double") == ["21 compiled", "21 cached"]


def test_machines_that_share_a_disk_never_share_a_cache_file(project, tmp_path):
    assert project("double") == project("double", NUMBA_CPU_NAME="generic") == ["21 compiled"]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


rule = None


def kernel(x):
    return rule(x)


def result(function, x=1):
    return compiled(kernel, rule=guarded(function))(x)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


@pytest.mark.usefixtures("empty_cache")
def test_it_runs_when_the_disk_is_full(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert result(lambda x: x + 28) == 29


@pytest.mark.usefixtures("empty_cache")
def test_ctrl_c_is_heard_while_llvm_generates_code(monkeypatch):
    from llvmlite.binding import ExecutionEngine

    find = ExecutionEngine._find_module_ptr  # each of LLVM's calls back into Python begins here

    def press_and_find(*arguments):
        signal.raise_signal(signal.SIGINT)
        return find(*arguments)

    run = compiled(kernel, rule=guarded(lambda x: x + 130))
    with monkeypatch.context() as patch:
        patch.setattr(ExecutionEngine, "_find_module_ptr", press_and_find)
        with pytest.raises(KeyboardInterrupt):
            run(1)
    assert run(1) == 131


def in_a_notebook(source, **scope):
    scope = {"__name__": "__main__", **scope}
    exec(compile(source, "<cell>", "exec"), scope)
    return scope


def test_a_notebooks_rule_follows_its_globals_and_its_helpers():
    cell = in_a_notebook("def bonus(): return B[0]\ndef rule(x): return x + bonus()", B=np.ones(1))
    assert result(cell["rule"]) == 2
    cell["B"][0] = 5
    assert result(cell["rule"]) == 6
    exec("def bonus(): return -1.0", cell)
    assert result(cell["rule"]) == 0


def test_a_rule_follows_the_attributes_of_a_module():
    config = ModuleType("config")
    vars(config).update(in_a_notebook("def twice(x): return 2 * x"), __name__="config", BONUS=1)

    def uses_config(x):
        return config.twice(x) + config.BONUS

    assert result(uses_config) == 3
    config.BONUS = 10
    assert result(uses_config) == 12


def test_closures_and_defaults_tell_rules_apart():
    def make(scale, offset):
        return lambda x, offset=offset: scale * x + offset

    assert [result(make(*it)) for it in ((2, 0), (3, 0), (3, 1))] == [2, 3, 4]


def test_a_global_that_shares_an_attributes_name_is_ignored():
    cell = in_a_notebook("def rule(x): return x.real", real=(number for number in ()))
    assert result(cell["rule"]) == 1


def test_a_guarded_function_and_even_its_jitted_helper_are_bounds_checked():
    import numba

    table = np.arange(3)
    look_up = numba.njit(lambda x: table[x])
    assert result(lambda x: look_up(x), 2) == 2
    with pytest.raises(IndexError):
        result(lambda x: look_up(x), 3)


def test_names_are_found_through_helpers_even_recursive_ones():
    cell = in_a_notebook("def a(s): return b(s)\ndef b(s): return a(s) or s.next_action")
    assert "next_action" in names_in(cell["a"])


def test_an_error_on_another_core_is_raised(monkeypatch):
    def fail_at_the_end(begin, end):
        if begin:
            raise MemoryError

    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    monkeypatch.setattr("gridworlds.jit.threads.run", lambda kernel, *rows, edges: kernel(*rows))
    with pytest.raises(MemoryError):
        run_in_parallel(fail_at_the_end, 10, edges=10**6)
