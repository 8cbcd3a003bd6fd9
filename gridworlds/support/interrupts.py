"""Protecting code that would break, or leave something behind, if Ctrl-C stopped it part-way."""

import contextlib
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

_cleanups: list[Callable[[], object]] = []


@contextlib.contextmanager
def before_forced_exit(cleanup: Callable[[], object]) -> Iterator[None]:
    """If a command is ended during this block, with no time for `finally`, call `cleanup` first.

    Another thread may call it, while the block still runs.
    """
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


def run_cleanups() -> None:
    for cleanup in _cleanups[::-1]:
        with contextlib.suppress(OSError):
            cleanup()


@contextlib.contextmanager
def ctrl_c_deferred(only_in: str = "") -> Iterator[None]:
    """Let the block finish before Ctrl-C takes effect.

    Given a package's name, do so only if Ctrl-C comes during a call into that package.
    """
    handler, pressed = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # Ctrl-C raises nothing here
        return

    def hear(number: int, frame: FrameType | None) -> None:
        modules = (str(it.f_globals.get("__name__")) for it, _ in traceback.walk_stack(frame))
        if any(module.startswith(only_in) for module in modules):
            pressed.append(number)
        else:
            handler(number, frame)

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)
