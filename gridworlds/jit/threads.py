"""Sharing a loop over independent rows among the cores."""

import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

from gridworlds.jit.compiler import run

EDGES_A_THREAD = 100_000
"""To start a thread takes about as long as a job of this size."""


def run_in_parallel(kernel: Callable[..., None], n_rows: int, *arguments: Any, edges: int) -> None:
    """`run` a `kernel(begin, end, *arguments)` on all of its rows, a part on each core.

    No row may read what another writes. The result is then the same on any number of cores.
    """

    def run_part(begin: int, end: int) -> None:
        run(kernel, begin, end, *arguments, edges=edges)

    n_threads = min(os.process_cpu_count() or 1, edges // EDGES_A_THREAD)
    if n_threads < 2:
        run_part(0, n_rows)
        return
    run_part(0, 0)  # compile it here, where Ctrl-C is heard
    own, *others = itertools.pairwise(n_rows * k // n_threads for k in range(n_threads + 1))
    # New threads each time, since a pool's would be lost when a process forks.
    threads = [threading.Thread(target=run_part, args=part) for part in others]
    for thread in threads:
        thread.start()
    run_part(*own)
    for thread in threads:
        thread.join()
