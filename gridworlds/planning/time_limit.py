"""What a stationary policy earns in an env that truncates its episodes at a time limit.

With transition matrix P and expected reward r, the total over T steps is r + Pr + ... + Pᵀ⁻¹r,
and the probability of running out of time is Pᵀ1. T can be 2³¹, so a small or deterministic chain
is squared again and again. A large one is stepped, unless the limit is too far off to matter,
and `long_limits` skips most of the steps if there are very many.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworlds.jit import run
from gridworlds.model import Model
from gridworlds.model.policies import as_action_probs
from gridworlds.model.table import Table
from gridworlds.planning.exact.chain import ChainBatch, policy_reward
from gridworlds.planning.exact.precision import ROUNDING, SMALLEST, Expectation, bellman_backup
from gridworlds.planning.exact.sparse import SparseMatrix
from gridworlds.planning.graph import active_pairs, row_max
from gridworlds.planning.long_limits import skip_steps
from gridworlds.planning.sub_mdp import SubMDP
from gridworlds.spec import Ending
from gridworlds.support.arrays import Floats, Ints

STEPS_BETWEEN_CHECKS = 60
"""A multiple of every short period, so that a chain that cycles is seen to repeat."""
FIRST_STEPS, FEWEST_SKIPPED = 600, 3_000
"""After the first number of steps, it is worth trying to skip the rest if they are so many."""
DENSE_SPEEDUP = 16
"""About how many multiplications a dense product does in the time of one sparse transition."""
MOST_DENSE_ENTRIES = 1 << 24
BOUNDS_TRIED = 16
NEVER = 1e-12
"""A timeout this unlikely is lost in the rounding of a long sum."""
LAST_DIGIT = 1e-16
"""A share this small changes no digit of a float."""


class LimitedTotals(NamedTuple):
    """A policy's figures within a time limit, each with one entry for each of `model.starts`."""

    expected_return: Floats
    """Undiscounted."""
    success_prob: Floats
    failure_prob: Floats
    timeout_prob: Floats


def within_limit(
    model: Model, policy: ArrayLike, limit: int, reward: Floats | None = None
) -> LimitedTotals:
    """How the episodes of a policy, [S] or [S, A], go. The reward is the model's unless given."""
    endings = [model.ending == ending for ending in (Ending.SUCCESS, Ending.FAILURE)]
    rewards = [model.reward if reward is None else reward, *endings]
    (total, *probs), timeout = limited_totals(model, policy, rewards, limit)
    return LimitedTotals(total, *np.minimum([*probs, timeout], 1))


def limited_values(
    table: Table, policy: ArrayLike, reward: Floats, gamma: float, limit: int
) -> Floats:
    """[starts] A policy's expected discounted total within the limit."""
    totals: Floats = limited_totals(table, policy, [reward], limit, gamma)[0][0]
    return totals


def limited_totals(
    table: Table, policy: ArrayLike, rewards: Sequence[NDArray[Any]], limit: int, gamma: float = 1.0
) -> tuple[Floats, Floats]:
    """The total of each reward [R, starts], and γᵀ times the probability of a timeout [starts].

    A reward is given for each outcome, or for each pair as [S, A].
    """
    sub, own = SubMDP.of_policy(table, policy)
    table, action_probs = sub.table, as_action_probs(sub.table, own)
    chains = ChainBatch.of_stochastic(table, action_probs)
    means = np.array([policy_reward(table, action_probs, sub.reward(it)).mean for it in rewards])
    totals, timeout = batch_totals(chains, means[:, chains.rows], limit, gamma)
    return totals[:, 0], timeout[0]


def ends_in_time(table: Table, limit: int, risk: float) -> bool:
    """A few backups show that no policy runs out of time with a probability above `risk`.

    If each lasts k moves with probability at most ρ, from any state, it lasts n·k with at most ρⁿ.
    """
    tried = range(1, min(STEPS_BETWEEN_CHECKS, limit // 100) + 1)
    return any(
        min(lasting.max() + ROUNDING, 1) ** (limit // moves) <= risk
        for moves, lasting in zip(tried, lasting_probs(table), strict=False)
    )


def lasting_probs(table: Table) -> Iterator[Floats]:
    """[S] The highest probability of lasting 1, 2, 3, ... moves, until it stops changing."""
    before, allowed = table.active.astype(float), active_pairs(table)
    while not np.array_equal(
        lasting := row_max(bellman_backup(table, 0.0, before, 1.0) * allowed), before
    ):
        yield (before := lasting)


def batch_totals(
    chains: ChainBatch, rewards: Floats, limit: int, gamma: float = 1.0
) -> tuple[Floats, Floats]:
    """`limited_totals` of K policies, as [R, K, starts] and [K, starts], from `rewards[R, N]`."""
    source, target, prob = chains.transitions()
    weight, sizes = gamma * prob, np.bincount(chains.owner)
    columns = np.vstack([rewards, np.ones(len(chains.rows))])
    n_passes = 1 if chains.starts.shape[1] == 1 else len(columns)
    stepping_work = n_passes * limit * len(source)
    entries = len(sizes) * int(sizes.max()) ** 2
    squaring_work = entries * int(sizes.max()) * int(limit).bit_length() / DENSE_SPEEDUP

    if (np.diff(source) > 0).all():
        sums, last = _follow_paths(source, target, weight, columns, limit)
    elif entries <= MOST_DENSE_ENTRIES and squaring_work <= max(stepping_work, 1e6):
        sums, last = _square_matrices(source, target, weight, sizes, columns, limit)
    elif (
        limit > 1000 and (endless := _if_never_truncated(chains, rewards, limit, gamma)) is not None
    ):
        sums, last = np.vstack([endless, columns[-1]]), np.zeros_like(columns)
    elif n_passes == 1:
        # Going forwards from the one start counts its visits, which serve every reward at once.
        begun = np.bincount(chains.starts.ravel(), minlength=len(chains.rows)).astype(float)
        matrix = _as_matrix(target, source, weight, len(begun))
        (visits,), (still_going,) = _step(matrix, begun[None], limit, transposed=True)
        by_policy = np.add.reduceat([*rewards * visits, still_going], sizes.cumsum() - sizes, 1)
        return by_policy[:-1, chains.distinct, None], by_policy[-1, chains.distinct, None]
    else:
        matrix = _as_matrix(source, target, weight, len(chains.rows))
        sums, last = _step(matrix, columns, limit)
    starts = chains.starts[chains.distinct]
    return sums[:-1, starts], last[-1, starts]


def _by_squaring(
    matrix: Any,
    square: Callable[[Any], Any],
    apply: Callable[[Any, Floats], Floats],
    x: Floats,
    limit: int,
) -> tuple[Floats, Floats]:
    """x + Px + ... + Pᵀ⁻¹x and Pᵀx, taking 1, 2, 4, ... steps for the binary digits of T."""
    total, last, block = np.zeros_like(x), x, x
    while True:
        if limit & 1:
            total, last = block + apply(matrix, total), apply(matrix, last)
        if not (limit := limit >> 1):
            return total, last
        block, matrix = block + apply(matrix, block), square(matrix)


def _follow_paths(
    source: Ints, target: Ints, weight: Floats, columns: Floats, limit: int
) -> tuple[Floats, Floats]:
    """Each node has at most one successor, so every power of P is a successor and a weight."""

    def square(matrix: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
        successor, factor = matrix
        return successor.take(successor), factor * factor.take(successor)

    def apply(matrix: tuple[Ints, Floats], x: Floats) -> Floats:
        successor, factor = matrix
        return factor * x.take(successor, axis=1)

    successor, factor = np.zeros(columns.shape[1], int), np.zeros(columns.shape[1])
    successor[source], factor[source] = target, weight
    return _by_squaring((successor, factor), square, apply, columns, limit)


def _square_matrices(
    source: Ints, target: Ints, weight: Floats, sizes: Ints, columns: Floats, limit: int
) -> tuple[Floats, Floats]:
    """One dense matrix for each policy, padded to the largest."""
    owner, n = np.repeat(np.arange(len(sizes)), sizes), sizes.max()
    place = np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner]
    entry = (owner[source] * n + place[source]) * n + place[target]
    matrices = np.bincount(entry, weight, len(sizes) * n * n).reshape(-1, n, n)
    x = np.zeros((len(sizes), n, len(columns)))
    x[owner, place] = columns.T
    sums, last = _by_squaring(matrices, lambda it: it @ it, np.matmul, x, limit)
    return sums[owner, place].T, last[owner, place].T


def _if_never_truncated(
    chains: ChainBatch, rewards: Floats, limit: int, gamma: float
) -> Floats | None:
    """[R, N] The totals with no limit, if no episode will last that long.

    If h = g + Ph and g ≥ h/M, then Ph ≤ (1 - 1/M) h, so Pᵀ1 ≤ e^(-T/M) h / min h. With g = 1,
    h is the expected length of an episode. Taking h, kept clear of 0, as the next g lowers M.
    """
    chain, g = chains.chain(gamma), np.ones(len(chains.rows))
    timeout, n_tried = gamma**limit, 0
    while timeout > NEVER:
        h, n_tried = chain.total(Expectation(g, g)).mean, n_tried + 1
        if n_tried > BOUNDS_TRIED or not (slowest := (h / g).max()) < limit:
            return None
        timeout, g = h.max() / h.min() * np.exp(-limit / slowest), h / h.max() + 0.01
    return np.array([chain.total(Expectation(it, abs(it))).mean for it in rewards])


def _as_matrix(source: Ints, target: Ints, weight: Floats, n_nodes: int) -> SparseMatrix:
    order = source.argsort(kind="stable")
    first = np.append(0, np.bincount(source, minlength=n_nodes).cumsum())
    return SparseMatrix(
        first.astype(np.uint32), target[order].astype(np.uint32), weight[order], weight[:0]
    )


def _step(
    matrix: SparseMatrix, columns: Floats, limit: int, *, transposed: bool = False
) -> tuple[Floats, Floats]:
    """x + Px + ... + Pᵀ⁻¹x and Pᵀx, step by step, until each entry is negligible or repeats."""
    total, x, spare = np.zeros_like(columns), columns.copy(), np.empty(columns.shape[1])
    left, next_try = limit, FIRST_STEPS
    while left:
        steps, before, added = min(left, STEPS_BETWEEN_CHECKS), x.copy(), np.zeros_like(x)
        if limit - left >= next_try and left >= FEWEST_SKIPPED:
            next_try *= 4
            if skipped := skip_steps(matrix, x, left // 2, transposed=transposed):
                total, x, left = total + skipped[0], skipped[1], left % 2
                continue
        for column, its_sum in zip(x, added, strict=True):
            run(_advance, matrix, column, spare, its_sum, steps, edges=steps * len(matrix.target))
        total += added
        left -= steps
        gone = abs(x) + abs(added) <= LAST_DIGIT * abs(total)
        if (gone | (abs(x - before) <= ROUNDING * abs(x))).all():
            repeats, left = divmod(left, steps)
            x[gone] = added[gone] = 0
            total += repeats * added
    return total, x


def _advance(matrix: SparseMatrix, x: Floats, spare: Floats, total: Floats, steps: int) -> None:
    """So many times, add x to `total` and replace it by Px."""
    first, target, weight, _ = matrix
    for _step_number in range(steps):
        for node in range(len(x)):
            total[node] += x[node]
            spare[node] = x[node]
        for node in range(len(x)):
            value = 0.0
            for edge in range(first[node], first[node + 1]):
                value += weight[edge] * spare[target[edge]]
            x[node] = 0.0 if abs(value) < SMALLEST else value
