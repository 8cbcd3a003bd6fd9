"""Compile plain functions with numba, so that logic is written once and runs either way.

A kernel is an undecorated function. `compiled` clones it, and every plain function that it
reaches by name, and compiles the clones.
"""

import contextlib
import functools
import importlib
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any, Literal, cast

import numpy as np

from gridworlds.jit.capture import (
    Captured,
    CapturedModule,
    capture,
    capture_function,
    fingerprint,
    is_ours,
)
from gridworlds.support.errors import UnlikePythonError
from gridworlds.support.progress import stage

Style = Literal["inlined", "guarded", "linked"]
"""How the functions that a kernel calls are compiled."""

_INLINED = {"inline": "always"}
# LLVM inlines these, since numba's own inlining would take on the caller's lack of checks.
_GUARDED = {"boundscheck": True, "forceinline": True, "no_cpython_wrapper": True}
_LINKED = {"forceinline": True, "no_cpython_wrapper": True}
_EVERYWHERE = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNALS = "internals", "checks"

SMALL_JOB = 2_000
"""A job on more edges than this is compiled at once."""
PATIENCE = 500_000
"""Small jobs are compiled too, once they add up to this many edges."""
HEAD_START = 50
"""Most of the wait is for numba's import. Once that is done, patience is this many times less."""
LONG_WAIT = 2.0
"""After so many seconds of compiling a large kernel, the log says why nothing happens."""

_edges_seen: Counter[Callable[..., Any]] = Counter()
_said_slower: list[str] = []


@functools.cache
def why_uncompiled() -> str | None:
    """Why `compiled` gives plain Python in this process, or None. It loads numba."""
    try:
        with stage("Loading numba"):
            import numba
    except ImportError as error:  # as when NumPy is newer than numba allows
        return say_slower(f"numba cannot be imported ({error})")
    return say_slower("NUMBA_DISABLE_JIT is set") if numba.config.DISABLE_JIT else None


def say_slower(reason: str) -> str:
    """Log the first reason in a process for running slowly, and give the reason back."""
    if not _said_slower:
        _said_slower.append(reason)
        _warn(f"gridworlds is slower than usual, with the same results: {reason}")
    return reason


def _warn(message: str) -> None:
    import logging  # most runs have nothing to say, and start sooner

    logging.getLogger("gridworlds").warning(message)


def compiled[**Arguments, Result](
    kernel: Callable[Arguments, Result], /, **swaps: object
) -> Callable[Arguments, Result]:
    """`kernel` as machine code that releases the GIL and is cached on disk.

    `swaps` replace the globals of those names, in the kernel and in all that it calls. Other
    globals are read once in a process; pass a user's function through `guarded`.

    Processes that cache one kernel for different argument types at once would collide. So pass
    each kernel one set of types, or tell the sets apart by a swap of any name.
    """
    return cast("Callable[Arguments, Result]", _compile(kernel, tuple(swaps.items()), "inlined"))


def compiled_in_parts[**Arguments, Result](
    kernel: Callable[Arguments, Result], /, **swaps: object
) -> Callable[Arguments, Result]:
    """As `compiled`, for a kernel so large that to inline all that it calls would take minutes.

    It may make no arrays, and should pass large named tuples `by_reference`.
    """
    return cast("Callable[Arguments, Result]", _compile(kernel, tuple(swaps.items()), "linked"))


def run[Result](kernel: Callable[..., Result], *arguments: Any, edges: int) -> Result:
    """Call `kernel` on a job of about `edges` steps: as plain Python, if that is quicker."""
    is_small = edges <= SMALL_JOB
    if is_worth_compiling(kernel, edges if is_small else PATIENCE) and not why_uncompiled():
        return compiled(kernel)(*arguments)
    return kernel(*map(for_plain_python, arguments))


def is_worth_compiling(kernel: Callable[..., Any], edges: int) -> bool:
    """With this job, plain Python would have spent longer on a small kernel than numba to load."""
    _edges_seen[kernel] += edges
    return is_worth_loading(_edges_seen[kernel])


def is_worth_loading(edges: float) -> bool:
    """Plain Python would spend longer on so many edges, a microsecond each, than numba to load."""
    return edges * (HEAD_START if "numba" in sys.modules else 1) >= PATIENCE


def is_cached(function: Callable[..., Any]) -> bool:
    """A `compiled` function has its machine code, in memory or on disk."""
    return bool(getattr(function, "overloads", False)) or _was_on_disk(function)


@functools.lru_cache(maxsize=256)
def _was_on_disk(function: Callable[..., Any]) -> bool:
    """An env may ask on every step, and to look takes as long as ten steps."""
    return bool(_using_internals(lambda it: it.is_on_disk(function)))


def for_plain_python(argument: Any) -> Any:
    """Plain Python reads a memoryview several times faster than an array."""
    if isinstance(argument, tuple):
        return type(argument)(*map(for_plain_python, argument))
    return argument.data if isinstance(argument, np.ndarray) else argument


def specialised[Result](
    function: Callable[..., Result], *examples: object
) -> Callable[..., Result]:
    """A `compiled` function that is quicker to call. Pass it only the types of these examples."""
    if why_uncompiled():
        return function
    return _using_internals(lambda it: it.entry_point(function, examples)) or function


def bound[Result](
    function: Callable[..., Result], *fixed: tuple[Any, ...], examples: tuple[object, ...] = ()
) -> Callable[..., Result]:
    """As `specialised`, with these named tuples as its first arguments.

    To unpack a world's arrays takes longer than a step, so it is done once, here. The function
    must take each tuple `by_reference`.
    """
    usual = functools.partial(function, *fixed)
    if why_uncompiled():
        return usual
    return _using_internals(lambda it: it.bind(function, fixed, examples)) or usual


def borrowed[Result](arrays: Result) -> Result:
    """An array, or a tuple of them. Compiled, it counts no references: its owner must outlive it.

    Counting references to a world's arrays would otherwise take most of each step.
    """
    return arrays


def by_reference[Result](arrays: Result) -> Result:
    """A named tuple. Compiled, it is passed on as one address, and not as each of its arrays."""
    return arrays


def with_width[Result](table: Result, width: int) -> Result:
    """A contiguous table that is `width` wide. Told so, the compiler unrolls loops along a row."""
    return table


def prefetch(array: Any, index: int) -> None:
    """Compiled, begin to fetch `array[index]` from memory. The index may be out of range."""


@functools.lru_cache(maxsize=256)
def _compile(kernel: Any, swaps: tuple[tuple[str, object], ...], style: Style) -> Any:
    if why_uncompiled():
        clone = _clone(capture_function(kernel, dict(swaps)), style)
        return np.errstate(all="ignore")(clone)  # machine code wraps and divides without a word

    # Entries under one name race for their files, and machines of many kinds may share a disk.
    machine = _using_internals(lambda it: it.machine())
    swapped = [fingerprint(capture(value, dict(swaps))) for _, value in swaps]
    salt = repr([machine, _internals_digest(), _INLINED, _GUARDED, _LINKED, _EVERYWHERE, swapped])
    dispatcher = _njit(
        _clone(capture_function(kernel, dict(swaps), salt), style), nogil=True, **_options(style)
    )
    _using_internals(lambda it: it.mark_compiling(dispatcher))
    if machine:
        _using_internals(lambda it: it.cache_on_disk(dispatcher))
    if style == "linked" and kernel.__module__.startswith("gridworlds."):  # not an agent's loop
        dispatcher.compile = _explaining_a_long_wait()(dispatcher.compile)
    return dispatcher


@contextlib.contextmanager
def _explaining_a_long_wait() -> Iterator[None]:
    timer = threading.Timer(LONG_WAIT, _say_compiling)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@functools.cache
def _say_compiling() -> None:
    _warn(
        "gridworlds is compiling its loops for this kind of world. "
        "That takes some seconds, and the result is kept for next time."
    )


def _using_internals[Result](
    use: Callable[[Any], Result], module: str = _INTERNALS[0]
) -> Result | None:
    """What `use` makes of a module that relies on numba's internals; None if they have moved."""
    try:
        return use(importlib.import_module(f"{__package__}.{module}"))
    except Exception as error:  # a change in numba can raise anything
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        say_slower(f"this release of numba is not as expected ({cause})")
        return None


@functools.cache
def _internals_digest() -> object:
    return fingerprint([Path(__file__).with_name(f"{name}.py").read_bytes() for name in _INTERNALS])


def _clone(captured: Captured, style: Style) -> FunctionType:
    function = captured.function
    scope = {name: _revive(value, style) for name, value in captured.scope.items()}
    closure = tuple(CellType(scope.pop(name)) for name in function.__code__.co_freevars)
    # numba looks a cached function's module up by name, so it must be one that is loaded.
    scope["__name__"] = function.__module__ if function.__module__ in sys.modules else __name__
    clone = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
    clone.__qualname__ = f"{function.__name__}_{style}_{captured.digest}"
    return clone


def _revive(value: object, style: Style) -> object:
    """What a clone sees in place of a captured value."""
    if isinstance(value, CapturedModule):
        module = ModuleType("captured")
        vars(module).update({name: _revive(it, style) for name, it in value.attributes.items()})
        return module
    if isinstance(value, Captured):
        return _helper(value, "guarded" if value.is_guarded else style)
    return value


@functools.lru_cache(maxsize=1024)
def _helper(captured: Captured, style: Style) -> object:
    function, clone = captured.function, _clone(captured, style)
    if why_uncompiled():
        return clone
    if function in (borrowed, by_reference, prefetch, with_width):
        hint = _using_internals(lambda it: it.hints()[function.__name__])
        return hint or _njit(clone, **_INLINED)
    if style == "linked":
        as_part = _using_internals(lambda it: it.without_machine_code()) or {}
        part = _njit(clone, **_LINKED, **_options(style), **as_part)
        _using_internals(lambda it: it.widen_whole_numbers(part))
        return part
    if style == "inlined" or is_ours(function):  # tests hold our own arithmetic to Python's
        return _njit(clone, **(_GUARDED if style == "guarded" else _INLINED))
    compiler = _using_internals(lambda it: it.CheckingCompiler, _INTERNALS[1])
    if compiler is None:
        raise UnlikePythonError("cannot be checked with this release of numba")
    return _njit(clone, pipeline_class=compiler, **_GUARDED)


def _options(style: Style) -> dict[str, bool]:
    uncounted = style == "linked" and _using_internals(lambda it: it.without_reference_counts())
    return uncounted or {}


def _njit(function: FunctionType, **options: Any) -> Any:
    import numba

    dispatcher = numba.njit(**options, **_EVERYWHERE)(function)
    _using_internals(lambda it: it.defer_ctrl_c(dispatcher))
    return dispatcher
