"""Sharing a loop over independent rows among the cores."""

import itertools
import os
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
    from concurrent.futures import ThreadPoolExecutor  # small worlds start sooner without it

    run_part(0, 0)  # compile it here, where Ctrl-C is heard
    own, *others = itertools.pairwise(n_rows * k // n_threads for k in range(n_threads + 1))
    with ThreadPoolExecutor(len(others)) as pool:  # a lasting one would be lost in a fork
        parts = [pool.submit(run_part, *part) for part in others]
        run_part(*own)
    for part in parts:
        part.result()
