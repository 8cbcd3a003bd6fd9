"""Telling a user what they are waiting for.

Slow code marks its work with `stage`, which prints nothing. Inside `showing_progress`, a thread
reads the open stages and writes them to standard error. So the line keeps moving while compiled
code runs, and the work pays nothing for it.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

QUIET_SECONDS = 1.0
"""Work that ends sooner shows nothing."""
_FRAME_SECONDS = 0.2
_LOG_GAPS = 1.8, 60.0
"""The least and the most seconds between two lines of a log."""


class Stage:
    """Work in progress. Call it with how many units are done and, if known, how many there are."""

    def __init__(self, doing: str, unit: str) -> None:
        self.doing, self.unit, self.began = doing, unit, time.monotonic()
        self.counts: tuple[int, int | None] | None = None

    def __call__(self, done: int, total: int | None = None) -> None:
        self.counts = done, total

    def __str__(self) -> str:
        if self.counts is None:
            return self.doing
        done, total = self.counts
        return f"{self.doing}: {done:,}{f'/{total:,}' if total else ''} {self.unit}".rstrip()


_stages: list[Stage] = []
_displays: list["_Display"] = []


@contextmanager
def stage(doing: str, unit: str = "") -> Iterator[Stage]:
    """Mark a block or a function as work that may keep a user waiting. Any thread may do so."""
    _stages.append(current := Stage(doing, unit))
    try:
        yield current
    finally:
        _stages.remove(current)


def describe_stages(older_than: float = 0) -> str:
    """The open stages, from the outermost in. Threads that do the same are named once."""
    latest, stages = time.monotonic() - older_than, list(_stages)
    lasting = {it.doing: it for it in stages if it.began <= latest}
    return " > ".join(map(str, lasting.values() or stages[:1])) or "Working"


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the open stages on standard error, once the block has been silent for a while."""
    if _displays or sys.stderr is None or os.environ.get("GRIDWORLDS_PROGRESS") == "0":
        yield
        return
    with ExitStack() as stack:
        display = _Display(sys.stderr)
        if sys.stderr.isatty():
            display = line = _StatusLine(sys.stderr)
            stack.enter_context(redirect_stdout(_SharedStream(sys.stdout, line)))
            stack.enter_context(redirect_stderr(_SharedStream(sys.stderr, line)))
        _displays.append(display)
        stack.callback(_displays.remove, display)
        stack.callback(display.stop)
        threading.Thread(target=display.run, daemon=True).start()
        yield


def stop_showing_progress() -> None:
    """From here on, it is the program that waits for the user."""
    for display in _displays:
        display.stop()


class _Display:
    """Writes a line now and then, as suits a log: more seldom, the longer the work has lasted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._began = stream, time.monotonic()
        self._due = self._began + QUIET_SECONDS
        self._lock, self._stopped = threading.RLock(), threading.Event()

    def run(self) -> None:
        while not self._stopped.wait(_FRAME_SECONDS):
            with self._lock:
                if (now := time.monotonic()) >= self._due and not self._stopped.is_set():
                    self._show(describe_stages(_FRAME_SECONDS), now - self._began)

    def stop(self) -> None:
        self._stopped.set()
        # Printing may hold the lock for ever, on a full pipe. It has then erased the line.
        if self._lock.acquire(timeout=_FRAME_SECONDS):
            self._erase()
            self._lock.release()

    def _show(self, doing: str, seconds: float) -> None:
        self._write(f"[{_clock(seconds)}] {doing}\n")
        least, most = _LOG_GAPS
        self._due = self._began + seconds + min(max(seconds / 4, least), most)

    def _erase(self) -> None:
        pass

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # a full or closed log must not stop the work
            self._stream.write(text)
            self._stream.flush()


class _StatusLine(_Display):
    """Draws one line of a terminal again and again. It sets no mode that would need restoring."""

    _width = 0

    def print[Result](self, write: Callable[[], Result], *, is_mid_line: bool = False) -> Result:
        """Erase the line, and let other text take its place."""
        with self._lock:
            self._erase()
            self._due = float("inf") if is_mid_line else time.monotonic() + QUIET_SECONDS
            return write()

    def _show(self, doing: str, seconds: float) -> None:
        spinner = "|/-\\"[int(seconds / _FRAME_SECONDS) % 4]
        room = self._columns() - 3  # the terminal's ^C must fit too
        line = f"{spinner} {_clock(seconds)} {doing}"[:room]
        self._write(f"\r{line.ljust(min(self._width, room))}")
        self._width = len(line)

    def _erase(self) -> None:
        if self._width:
            self._write(f"\r{' ' * min(self._width + 2, self._columns() - 1)}\r")
            self._width = 0

    def _columns(self) -> int:
        with suppress(OSError, ValueError):
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        return 80


class _SharedStream:
    """A standard stream whose text would land on the status line, so it erases that first."""

    def __init__(self, stream: TextIO, line: _StatusLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        if not text:
            return self._stream.write(text)
        is_mid_line = not text.endswith("\n") and self._stream.isatty()
        return self._line.print(lambda: self._stream.write(text), is_mid_line=is_mid_line)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(int(seconds), 60))
