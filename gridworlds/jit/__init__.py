"""All use of numba. The rest of the project writes plain functions, and hands them to this package.

`internals` and `checks` rely on parts of numba that are not public, and are tested with numba 0.61
to 0.68. If one of those parts has moved, or numba is turned off, everything still runs with the
same results, and the log says once that it is slower.
"""

from gridworlds.jit.capture import function_in, guarded, names_and_values, names_in
from gridworlds.jit.compiler import (
    borrowed,
    bound,
    by_reference,
    compiled,
    compiled_in_parts,
    for_plain_python,
    is_cached,
    is_worth_compiling,
    is_worth_loading,
    prefetch,
    run,
    say_slower,
    specialised,
    why_uncompiled,
    with_width,
)
from gridworlds.jit.threads import run_in_parallel
from gridworlds.support.errors import UnlikePythonError

__all__ = [
    "UnlikePythonError",
    "borrowed",
    "bound",
    "by_reference",
    "compiled",
    "compiled_in_parts",
    "for_plain_python",
    "function_in",
    "guarded",
    "is_cached",
    "is_worth_compiling",
    "is_worth_loading",
    "names_and_values",
    "names_in",
    "prefetch",
    "run",
    "run_in_parallel",
    "say_slower",
    "specialised",
    "why_uncompiled",
    "with_width",
]
