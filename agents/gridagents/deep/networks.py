"""The networks: how an observation becomes their input, the forward pass, and the gradient step."""

import itertools
import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from jax import Array
from jax.tree_util import Partial
from numpy.typing import NDArray

from gridworlds.support.checks import as_whole
from gridworlds.support.errors import GridError

LARGEST = 1e12
"""Networks work in float32, where the squares of much larger numbers overflow."""
MAX_WEIGHT = 1e5

type Layers = list[tuple[Array, Array]]
"""The weights [inputs, outputs] and the biases [outputs] of each layer."""


def forward(layers: Layers, observations: Array) -> Array:
    """A multilayer perceptron, with ReLU between its layers."""
    (weights, biases), *later = layers
    if observations.dtype == jnp.int32:  # a one-hot vector times a matrix is one of its rows
        x = weights[observations] + biases
    elif observations.dtype == jnp.uint32:  # and several such vectors give a sum of rows
        x = weights[observations].sum(axis=-2) + biases
    elif observations.dtype == jnp.uint8:
        x = (observations.astype(jnp.float32) / 255) @ weights + biases
    else:
        x = observations @ weights + biases
    for weights, biases in later:
        x = jax.nn.relu(x) @ weights + biases
    return x


def _optimiser(lr: float, clip: float) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(clip), optax.adam(lr))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Network:
    """A perceptron's parameters. Call it on an encoded observation, or a batch of them."""

    sizes: tuple[int, ...] = field(metadata={"static": True})
    """Of the input, each hidden layer, and the output."""
    parameters: Array
    """Each layer's weights and then its biases, in one vector.

    A pytree would make the plain loop about 20% slower: a call into JAX pays for each array.
    """
    adam: optax.OptState = None
    """Running averages of the gradient and its square, if the network learns."""

    @classmethod
    def random(cls, sizes: tuple[int, ...], n_nonzero: int, rng: np.random.Generator) -> "Network":
        """He's initialisation, given how many inputs are non-zero at once. Outputs begin at 0."""
        parts = []
        for layer, (n_in, n_out) in enumerate(itertools.pairwise(sizes), start=1):
            fan_in = n_nonzero if layer == 1 else n_in
            sd = 0 if layer == len(sizes) - 1 else (2 / fan_in) ** 0.5
            parts += [sd * rng.standard_normal(n_in * n_out, np.float32), np.zeros(n_out)]
        parameters = jax.device_put(np.concatenate(parts, dtype=np.float32))
        return cls(sizes, parameters, _optimiser(lr=0, clip=0).init(parameters))

    @property
    def layers(self) -> Layers:
        shapes = list(itertools.pairwise(self.sizes))
        lengths = [length for n_in, n_out in shapes for length in (n_in * n_out, n_out)]
        parts = iter(jax.lax.split(self.parameters, lengths))
        return [(next(parts).reshape(shape), next(parts)) for shape in shapes]

    def __call__(self, observations: Array) -> Array:
        return forward(self.layers, observations)

    def with_parameters(self, parameters: Array) -> "Network":
        """A network of this shape that will not learn, such as a target network."""
        return Network(self.sizes, parameters)

    def flatten(self, layers: Layers) -> Array:
        """The inverse of `layers`: one vector, in the order of `parameters`."""
        # Write over a copy of the parameters: XLA is far slower to concatenate, or to fill zeros.
        vector, begin = self.parameters, 0
        for part in jax.tree.leaves(layers):
            vector = jax.lax.dynamic_update_slice(vector, part.ravel(), [begin])
            begin += part.size
        return vector

    def gradient_step(self, gradient: Layers, lr: float, clip: float) -> "Network":
        """The network after one step of Adam down a gradient, whose norm is cut to `clip`."""
        change, adam = _optimiser(lr, clip).update(self.flatten(gradient), self.adam)
        moved = self.parameters + change
        # Huge weights may not show in the output, behind inactive units. NaN always shows.
        moved = jnp.where(jnp.abs(moved) < MAX_WEIGHT, moved, jnp.nan)
        return replace(self, parameters=moved, adam=adam)


type Networks = dict[str, Network]

type Encode = Callable[[Any], Any]
"""It is also a pytree, so that `jit` can take its arrays as arguments."""


def _encode(blank: Any, offset: Any, unit: Any, observations: Any) -> Any:
    flat = observations.reshape(-1, *blank.shape)
    flat = flat if offset is None else flat + offset
    return (flat if unit is None else flat / unit).astype(blank.dtype)


class Encoding:
    """How one space is encoded, in the least memory. The dtype tells `forward` which way it was.

    - `Discrete` becomes an int32, which stands for a one-hot vector.
    - A `Box` of categories, of which its last axis has `n_codes`, becomes a uint32 for each
      entry. These stand for one-hot vectors, laid end to end.
    - A `Box` of pixels is flattened, and stays as bytes.
    - Any other `Box` is flattened to float32. Whole numbers are divided by their bounds.
    """

    def __init__(self, space: Space[Any], n_codes: tuple[int, ...] = ()) -> None:
        if not isinstance(space, Discrete | Box):
            raise GridError(
                f"deep agents need Discrete or Box observations, not {space}; "
                "Gymnasium's FlattenObservation wrapper makes a Box"
            )
        self.space, self.n_codes = space, n_codes
        self.n_inputs = int(space.n) if isinstance(space, Discrete) else math.prod(space.shape)
        self.n_nonzero = 1 if isinstance(space, Discrete) else self.n_inputs
        """How many inputs may be non-zero at once."""
        self.blank: NDArray[Any] = np.zeros(self.n_inputs, np.float32)
        """An encoded observation of zeros."""
        self._unit: NDArray[Any] | None = None
        self._offset: Any = None
        if isinstance(space, Discrete):
            self.blank, self._offset = np.zeros((), np.int32), -int(space.start)
        elif n_codes:
            sizes = np.broadcast_to(n_codes, space.shape).ravel()
            self._offset = (sizes.cumsum() - sizes).astype(np.uint32)
            self.n_inputs, self.blank = int(sizes.sum()), np.zeros(len(sizes), np.uint32)
        elif space.dtype == np.uint8 and (space.high == 255).all():
            self.blank = np.zeros(self.n_inputs, np.uint8)
        elif space.high.dtype.kind in "iu" and space.is_bounded():
            self._unit = np.abs([space.low, space.high], dtype=np.float32).max(0).ravel().clip(1)

    def n_read(self, width: int) -> int:
        """How many numbers a first layer of this width copies for one observation."""
        return self.blank.size * (width if self.n_codes else 1)

    @property
    def encode(self) -> Encode:
        """Encodes a batch of observations that are known to be valid, in NumPy or in JAX."""
        return Partial(_encode, self.blank, self._offset, self._unit)  # type: ignore[no-untyped-call]

    def one(self, observation: Any) -> NDArray[Any]:
        """Check one observation, and encode it."""
        if isinstance(self.space, Discrete):
            first = int(self.space.start)
            number = as_whole("the state", observation, least=first, most=first + self.n_inputs - 1)
            return np.asarray(number - first, np.int32)
        array = np.asarray(observation)
        if (
            array.shape != self.space.shape
            or array.dtype.kind not in "biuf"
            or not float(np.abs(array).max()) <= LARGEST
        ):
            raise GridError(
                f"an observation must be an array of shape {self.space.shape}, of numbers within "
                f"±{LARGEST:g}, not {reprlib.repr(observation)}"
            )
        return np.asarray(_encode(self.blank, self._offset, self._unit, array)[0])
