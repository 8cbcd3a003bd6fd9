"""No command is silent while it works, and Ctrl-C ends any of them cleanly."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from gridworlds.cli import common
from gridworlds.support import progress
from gridworlds.support.progress import describe_stages, showing_progress, stage

pty = pytest.importorskip("pty")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_screen(written):
    """The lines that a terminal is left with."""
    lines = []
    for line in written.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.delenv("GRIDWORLDS_PROGRESS")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_FRAME_SECONDS", 0.01)


def test_stages_nest_count_and_close_even_on_an_error():
    with contextlib.suppress(KeyError), stage("Auditing"), stage("Enumerating", "states") as count:
        assert describe_stages() == "Auditing > Enumerating"
        count(1500)
        assert describe_stages() == "Auditing > Enumerating: 1,500 states"
        count(1500, 2000)
        assert describe_stages() == "Auditing > Enumerating: 1,500/2,000 states"
        assert describe_stages(older_than=3600) == "Auditing"
        raise KeyError
    assert describe_stages() == "Working"


def test_a_terminal_keeps_only_what_the_command_printed(at_once, monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "stderr", terminal)
    with showing_progress():
        with stage("Enumerating the states of a large world"):
            wait_until(lambda: "large world" in terminal.getvalue())
            print("one", "line")
        with stage("Solving"):
            wait_until(lambda: on_screen(terminal.getvalue())[-1].endswith(" Solving"))
    assert on_screen(terminal.getvalue()) == ["one line", ""]
    assert sys.stdout is terminal


def test_a_prompt_is_not_drawn_over(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with showing_progress():
        sys.stderr.write("(Pdb) ")
        time.sleep(0.1)
        assert terminal.getvalue().endswith("(Pdb) ")


def test_a_log_gets_few_lines_and_is_never_silent_for_over_a_minute(monkeypatch):
    """An hour passes on a clock of the test's own."""
    now, log = [0.0], io.StringIO()

    def an_hour_has_passed(_, seconds):
        now[0] += seconds
        return now[0] > 3600

    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: now[0])
        patch.setattr(threading.Event, "wait", an_hour_has_passed)
        with stage("Solving"):
            progress._Display(log).run()
    lines = log.getvalue().splitlines()
    assert lines[0] == "[0:01] Solving"
    assert 60 < len(lines) < 80


@pytest.mark.parametrize("shape", [(), (0,), (23,), (1, 9), (3, 7), (9, 2)])
def test_json_that_is_written_in_parts_is_the_same_text(shape, monkeypatch, capsys):
    monkeypatch.setattr(common, "_JSON_PART", 4)
    values = np.random.default_rng(0).random(shape)
    common.print_json({"values": values, "γ": 1})
    assert capsys.readouterr().out == json.dumps({"values": values.tolist(), "γ": 1}) + "\n"


HOOKS = """
import contextlib, ctypes, multiprocessing, sys, time
from gridworlds.support import files

KEPT = []

def ready():
    sys.stdout.write("ready\\n")  # in one piece, so that no line of progress can split it
    sys.stdout.flush()

def politely():
    KEPT.append(multiprocessing.get_context('spawn').Lock())  # only an exit handler frees it
    waiting()

def waiting():
    ready()
    while True:
        time.sleep(0.01)  # Python can miss a signal that comes just before a long sleep

def in_compiled_code():
    lock = ctypes.create_string_buffer(128)
    libc = ctypes.CDLL(None)
    libc.pthread_mutex_init(lock, None)
    libc.pthread_mutex_lock(lock)
    ready()
    libc.pthread_mutex_lock(lock)  # it never returns, not even for a signal

def swallowing_it():
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            waiting()

def as_another_error():
    try:
        waiting()
    except KeyboardInterrupt:
        raise ImportError("as a C extension reports it") from None

def half_way_through_a_file():
    files.os.fsync = lambda _: in_compiled_code()
    files.write_file("result.csv", "half")
"""
LAUNCH = "from gridworlds_launcher import main; main()"


@contextlib.contextmanager
def started(folder, *arguments, program=LAUNCH, **options):
    settings = {"GRIDWORLDS_PROGRESS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    (folder / "hooks.py").write_text(HOOKS)
    command = [sys.executable, "-c", program, *arguments]
    with subprocess.Popen(command, cwd=folder, env=os.environ | settings, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, text):
    read = b""
    while text.encode() not in read:
        assert read.count(b"[") < 20, read  # minutes of progress
        read += (more := os.read(descriptor, 1000))
        assert more, read
    return read.decode()


@pytest.mark.parametrize(
    "hook", ["politely", "swallowing_it", "as_another_error", "half_way_through_a_file"]
)
def test_ctrl_c_ends_a_command_in_silence_and_leaves_no_file(tmp_path, hook):
    grace = 600 if hook in ("politely", "as_another_error") else 0.01
    program = f"from gridworlds.cli import stopping; stopping.GRACE_SECONDS = {grace}; {LAUNCH}"
    with started(tmp_path, "solve", f"hooks.py:{hook}", program=program) as process:
        read_until(process.stderr.fileno(), "ready\n")
        process.send_signal(signal.SIGINT)
        printed, said = process.communicate(timeout=60)
    assert (process.returncode, printed) == (130, b"")
    assert [line for line in said.splitlines() if not line.startswith(b"[")] == []
    assert {path.name for path in tmp_path.iterdir()} <= {"hooks.py", "__pycache__"}


def test_in_compiled_code_the_line_moves_and_ctrl_c_erases_it(tmp_path):
    terminal, its_end = pty.openpty()
    with started(tmp_path, "audit", "hooks.py:in_compiled_code", stderr=its_end) as process:
        shown = read_until(terminal, "ready")
        for _ in range(2):
            shown += read_until(terminal, "Auditing > Running your code")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b""
    os.write(its_end, b"$")
    shown += read_until(terminal, "$")
    os.close(terminal)
    os.close(its_end)
    assert (process.returncode, on_screen(shown)) == (130, ["ready", "$"])


def test_ctrl_c_during_the_first_imports_is_silent_too(tmp_path):
    press = "lambda event, it: event == 'import' and it[0] == 'numpy' and signal.raise_signal(2)"
    program = f"import signal, sys; sys.addaudithook({press}); {LAUNCH}"
    with started(tmp_path, "list", program=program) as process:
        assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 130)


def test_a_job_in_the_background_goes_on_ignoring_ctrl_c(tmp_path):
    program = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); {LAUNCH}"
    with started(tmp_path, "solve", "hooks.py:waiting", program=program) as process:
        read_until(process.stderr.fileno(), "ready\n")
        process.send_signal(signal.SIGINT)
        read_until(process.stderr.fileno(), "Solving > Running your code")
