"""What a user at a terminal meets: the longest silence, and how soon Ctrl-C stops a command.

`python -m benchmarks.waits [NAME...]` prints every press, for the commands so named.
"""

import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import gridworlds as gw
from benchmarks.harness import Row, room

SLIP = [{"kind": "slip", "sideways": 0.2}]
COMMANDS = {
    "show": "show room.yaml --plot room.png --force",
    "check": "check coins.yaml",
    "solve": "solve room.yaml --json",
    "audit": "audit coins.yaml",
    "repair": "repair lake.yaml",
    "sweep": "sweep lake.yaml step",
    "goodhart": "goodhart lake.yaml",
    "counterexample": "counterexample Bridge-v0 --effort 100",
    "explore": "solve walk.py:Walk",
    "train": "train lake.yaml --episodes 1000000",
    "compare": "compare Cliff-v0 Windy-v0 --n-seeds 100000",
    "deep": "train Cliff-v0 --agent dqn --episodes 100000",
    "grade": "grade planning class",
    "lab": "lab FourRooms-v0 --no-browser",
}
MOMENTS = 0.15, 0.7, 1.5, 3, 6
"""Seconds from the start to the press: in the imports, in compiling, and in the work."""
WALK = """
import gymnasium as gym

class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(90_000), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action):
        self.place += int(action and self.np_random.random() < 0.9)
        return self.place, -1.0, self.place == 89_999, False, {}
"""


class Press(NamedTuple):
    """One run of a command, with Ctrl-C pressed unless it had finished."""

    silence: float
    seconds_to_stop: float | None
    faults: list[str]
    shown: str


def write_inputs(folder):
    coins = ["S" + "c" * 7 + "..", "c" * 7 + "...", *["." * 10] * 7, "." * 9 + "G"]
    shaping = [{"kind": "progress", "closer": 1}]
    gw.save(room(1000, dynamics=SLIP, gamma=1), folder / "room.yaml")
    gw.save(gw.GridSpec(map=coins, legend={"c": "coin"}, dynamics=SLIP), folder / "coins.yaml")
    gw.save(gw.lake(300, seed=0).replace(dynamics=SLIP, shaping=shaping), folder / "lake.yaml")
    (folder / "walk.py").write_text(WALK)
    (folder / "class").mkdir()
    for student in range(20):
        (folder / "class" / f"{student}.py").write_text("while True: pass")


def press(command, moment, folder, cache):
    """Run a command in a terminal of its own, and press Ctrl-C after `moment` seconds."""
    with tempfile.TemporaryDirectory() as temporary:
        settings = {
            "NUMBA_CACHE_DIR": str(cache),
            "TMPDIR": temporary,
            "XDG_STATE_HOME": str(cache),
        }
        terminal, its_end = pty.openpty()
        process = subprocess.Popen(
            [
                sys.executable,
                "-c",
                "from gridworlds_launcher import main; main()",
                *command.split(),
            ],
            cwd=folder,
            env=os.environ | settings,
            preexec_fn=lambda: (
                os.login_tty(its_end),
                signal.signal(signal.SIGINT, signal.SIG_DFL),
            ),
        )
        before, silence = _read(terminal, process, moment)
        children, seconds = [], None
        if process.poll() is None:
            children = psutil.Process(process.pid).children(recursive=True)
            os.write(terminal, b"\x03")
            pressed = time.perf_counter()
            after, _ = _read(terminal, process, 60)
            seconds = time.perf_counter() - pressed
        process.kill()
        os.close(terminal)
        os.close(its_end)
        if seconds is None:
            return Press(silence, None, [], before)
        faults = {
            f"status {process.wait()}": process.returncode != 130,
            "traceback": "Traceback" in after,
            "orphan": _any_outlives(children),
            "file left": any([*folder.glob(".*.draft"), *Path(temporary).iterdir()]),
        }
    return Press(
        silence, seconds, [name for name, is_so in faults.items() if is_so], before + after
    )


def _read(terminal, process, seconds):
    """What is shown until the process ends or time is up, and the longest pause in it."""
    began = last = time.perf_counter()
    shown, silence, is_waiting = b"", 0.0, True
    while time.perf_counter() < began + seconds:
        if is_waiting:
            silence = max(silence, time.perf_counter() - last)
        if select.select([terminal], [], [], 0.01)[0]:
            shown += (text := os.read(terminal, 2**16))
            last, is_waiting = time.perf_counter(), is_waiting and b"The lab is at" not in text
        elif process.poll() is not None:
            break
    return shown.decode(errors="replace"), silence


def _any_outlives(children):
    for child in psutil.wait_procs(children, timeout=0.5)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def presses(names, moments=MOMENTS):
    """Each press comes once with an empty cache of machine code, and once with a full one."""
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(folder := Path(scratch))
        for name in names:
            command = COMMANDS[name]
            for moment in moments:
                cache = tempfile.mkdtemp(dir=folder)
                yield name, "cold", moment, press(command, moment, folder, cache)
            yield name, "filling", 20, press(command, 20, folder, folder / "cache")
            for moment in moments[1:]:
                yield name, "warm", moment, press(command, moment, folder, folder / "cache")


def run():
    found = {name: [] for name in COMMANDS}
    for name, _, _, result in presses(COMMANDS):
        found[name].append(result)
    for name, results in found.items():
        yield Row(f"{name}: longest silence", max(it.silence for it in results), "s")
        longest = max(it.seconds_to_stop or 0 for it in results)
        yield Row(f"{name}: longest time to stop", longest, "s")
    made = [it for results in found.values() for it in results if it.seconds_to_stop]
    work = "presses that gave status 130, and left no traceback, process or file"
    yield Row(work, sum(not it.faults for it in made), f"of {len(made)}")


if __name__ == "__main__":
    for name, cache, moment, it in presses(sys.argv[1:] or COMMANDS):
        stop = "had finished" if it.seconds_to_stop is None else f"stop {it.seconds_to_stop:.2f} s"
        print(f"{name}, {cache}, at {moment} s: silence {it.silence:.2f} s, {stop}", *it.faults)
