"""Ending the process promptly on Ctrl-C, whatever it is doing.

Python raises `KeyboardInterrupt` only between two of its own instructions. So a long compiled call
holds it up, and a library that calls back into Python may swallow it. A thread therefore hears the
signal too, and ends the process if it has not ended itself in time.
"""

import atexit
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from gridworlds.support.interrupts import run_cleanups
from gridworlds.support.progress import stop_showing_progress

INTERRUPTED = 130
"""The exit status that shells give a program which Ctrl-C has stopped."""
GRACE_SECONDS = 0.3
"""How long `finally` blocks and exit handlers may take."""

_left_to_finish = threading.Event()


@contextmanager
def stopping_on_ctrl_c() -> Iterator[None]:
    """After Ctrl-C in this block the process exits with 130, soon and in silence."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as for a job in the background
        yield
        return
    pressed = threading.Event()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not pressed.is_set():  # a second press must not cut the cleaning up short
            pressed.set()
            stop_showing_progress()
            # A library may report the interrupt as its own error, with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            raise KeyboardInterrupt

    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    threading.Thread(target=_watch, args=[signals], daemon=True).start()
    usual_wakeup = signal.set_wakeup_fd(wakeup.fileno())
    usual_handler = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if pressed.is_set():
            # `sys.exit` would also wait for other threads, and unload numba or JAX.
            atexit._run_exitfuncs()
            _exit_now()
        signal.signal(signal.SIGINT, usual_handler)
        signal.set_wakeup_fd(usual_wakeup)
        wakeup.close()


def never_force_exit() -> None:
    """From here on the command hears Ctrl-C promptly itself, and must be left to finish."""
    _left_to_finish.set()


def _watch(signals: socket.socket) -> None:
    with signals:
        while number := signals.recv(1):
            if number[0] == signal.SIGINT and not _left_to_finish.is_set():
                stop_showing_progress()
                time.sleep(GRACE_SECONDS)
                _exit_now()


def _exit_now() -> None:
    try:
        run_cleanups()
    finally:
        os._exit(INTERRUPTED)
