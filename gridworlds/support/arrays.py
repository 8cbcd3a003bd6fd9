"""The kinds of array that we pass around, and a few small helpers for them."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]


def locked[Array: NDArray[Any]](array: Array) -> Array:
    """A read-only view of `array`, which NumPy will refuse to make writeable again."""
    array.flags.writeable = False
    # A plain view's `base` owns the data, and anyone could unlock that. This one's is opaque.
    return cast(Array, np.from_dlpack(array))


def index(number: Any) -> Any:
    """`number`, in a form that shows the compiler that it cannot count from an array's end."""
    return int(number) & 0x7FFFFFFF


def confidence_margin(sd: Floats, n: int | Ints) -> Floats:
    """Half the width of the 95% confidence interval for the mean of `n` samples, by Student's t."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(n - 1, 0.975) * sd / np.sqrt(n))
