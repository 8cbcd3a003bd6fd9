"""Breadth-first search. By default it loads numba only for a graph that is very large.

A graph is three arrays: the edges out of node n lead to `targets[begin[n] : end[n]]`.
"""

from collections.abc import Callable

import numpy as np

from gridworlds import jit
from gridworlds.support.arrays import Ints


def breadth_first(
    begin: Ints, end: Ints, targets: Ints, sources: Ints, steps: Ints, queue: Ints
) -> None:
    """Fill in the `steps` from the nearest source to each node. Each must be -1 at first."""
    done = found = 0
    for node in sources:
        if steps[node] < 0:
            steps[node], queue[found] = 0, node
            found += 1
    while done < found:
        node = queue[done]
        done += 1
        for edge in range(begin[node], end[node]):  # compiled, a slice would be slower
            neighbour = targets[edge]
            if steps[neighbour] < 0:
                steps[neighbour], queue[found] = steps[node] + 1, neighbour
                found += 1


def _run_if_large(search: Callable[..., None], *arrays: Ints, edges: int) -> None:
    """Making an env may need a search, and should not wait for numba unless that is quicker."""
    if jit.is_worth_loading(edges):
        jit.run(search, *arrays, edges=edges)
    else:
        search(*map(jit.for_plain_python, arrays))


def fewest_steps(
    begin: Ints,
    end: Ints,
    targets: Ints,
    sources: Ints,
    run: Callable[..., None] = _run_if_large,
) -> Ints:
    """Each node's distance from the nearest source, or -1 if it cannot be reached.

    Planning passes `jit.run` as `run`.
    """
    steps, queue = np.full(len(begin), -1, np.int32), np.empty(len(begin), np.int32)
    # One type for every caller, so that the search is compiled only once.
    graph = (np.require(array, np.int32, ["C", "W"]) for array in (begin, end, targets, sources))
    run(breadth_first, *graph, steps, queue, edges=len(targets))
    return steps


def reverse_edges(sources: Ints, targets: Ints, n_nodes: int) -> tuple[Ints, Ints, Ints]:
    """The graph with an edge from each of `targets` back to its source."""
    counts = np.bincount(targets, minlength=n_nodes)
    end = counts.cumsum()
    return end - counts, end, sources[np.argsort(targets, kind="stable")]
