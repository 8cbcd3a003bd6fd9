"""A million steps of a large Markov chain, for the price of a few thousand.

A careful policy on a frozen lake may last until any time limit, so no bound says what it earns.
But once the first steps are over, the chain changes slowly. Then Pᵀ is very nearly a polynomial
of low degree in R = (1 − δ)(I − δP)⁻¹, which takes a random number of steps, about T / 20.
One elimination applies R, and Chebyshev interpolation finds the polynomial.

On a grid the agent's cell often alternates like the colours of a chessboard, and that never
slows down. So the steps are taken in pairs.
"""

import numpy as np
from numpy.polynomial import Chebyshev

from gridworlds.planning.exact.elimination import Elimination
from gridworlds.planning.exact.precision import CLOSE_TIE, NEGLIGIBLE, TIE
from gridworlds.planning.exact.sparse import SparseMatrix
from gridworlds.support.arrays import Floats

STAGES, DEGREE = 20, 40
"""With these, the polynomial is right to about 13 digits for any real eigenvalue."""
MOST_ERROR = 1e-7
"""As a share, in the worst state. The estimate is cautious: the true error is far smaller."""


def skip_steps(
    matrix: SparseMatrix, columns: Floats, n_pairs: int, *, transposed: bool
) -> tuple[Floats, Floats] | None:
    """x + Px + ... + Pᵀ⁻¹x and Pᵀx for each of `columns[C, N]`, where T is `2 * n_pairs`.

    If `transposed`, the matrix is that of a chain going forwards, whose columns sum to at most 1.
    Gives None if the chain does not change slowly, or if stepping would be quicker.
    """
    from scipy.sparse import csr_array

    n = columns.shape[1]
    once = csr_array((matrix.weight, matrix.target.astype(int), matrix.first.astype(int)), (n, n))
    change = columns.T
    for _ in range(8):  # a longer period shows in these differences, and slow change does not
        change = change - once @ (once @ change)
    if (abs(change).sum(axis=0) > TIE * abs(columns).sum(axis=1)).any():
        return None

    stop_prob = STAGES / n_pairs
    twice = csr_array((once @ once).T if transposed else once @ once) * (1 - stop_prob)
    first, target = twice.indptr.astype(np.uint32), twice.indices.astype(np.uint32)
    elimination = Elimination(SparseMatrix(first, target, twice.data, 1 - twice.sum(axis=1)))
    if not elimination.advance(n_pairs * once.nnz // 8):
        return None

    def random_steps(x: Floats) -> Floats:
        return stop_prob * np.array([elimination.solve(it, transposed=transposed) for it in x])

    def rescaled(x: Floats) -> Floats:  # R, with its eigenvalues from -1 to 1
        return (2 * random_steps(x) - (1 + stop_prob) * x) / (1 - stop_prob)

    coefficients, previous = _polynomials(n_pairs), random_steps(columns)
    current, sums = rescaled(previous), np.multiply.outer(coefficients[:, 0], previous)
    for each in coefficients.T[1:]:
        sums += np.multiply.outer(each, current)
        previous, current = current, 2 * rescaled(current) - previous
    total, last = sums
    # A strong drift, as down a long corridor, makes the terms grow, and the last ones show it.
    error = abs(coefficients[0, -4:]).sum() * (abs(previous) + abs(current))
    if not (error <= MOST_ERROR * (abs(total) + random_steps(abs(total))) + NEGLIGIBLE).all():
        return None
    last[abs(last) <= CLOSE_TIE * abs(total) / n_pairs] = 0
    return total + (once @ total.T).T, last


def _polynomials(n_pairs: int) -> Floats:
    """[2, DEGREE + 1] The Chebyshev coefficients of (1 + q + ... + qⁿ⁻¹) / z and of qⁿ / z.

    Here q is an eigenvalue of P², and z = (1 − δ) / (1 − δq) is the same one of R.
    """
    stop_prob = STAGES / n_pairs

    def decay(z: Floats) -> Floats:
        return stop_prob * (1 - z) / ((1 - stop_prob) * z)  # 1 − q

    def total(z: Floats) -> Floats:
        return -np.expm1(n_pairs * np.log1p(-decay(z))) / decay(z) / z

    def last(z: Floats) -> Floats:
        return np.exp(n_pairs * np.log1p(-decay(z))) / z

    return np.array([Chebyshev.interpolate(f, DEGREE, (stop_prob, 1)).coef for f in (total, last)])
