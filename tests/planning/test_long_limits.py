"""Skipping steps gives what taking them gives, or else declines."""

import numpy as np
import pytest
from scipy import sparse

import gridworlds as gw
from gridworlds import planning
from gridworlds.planning import time_limit
from gridworlds.planning.exact.sparse import SparseMatrix
from gridworlds.planning.long_limits import skip_steps


def as_matrix(moves):
    moves = sparse.csr_array(moves)
    first, target = moves.indptr.astype(np.uint32), moves.indices.astype(np.uint32)
    return SparseMatrix(first, target, moves.data, np.empty(0))


def by_dense_powers(moves, x, limit):
    """The total is the last column of the powers of [[P, x], [0, 1]]."""
    power = np.linalg.matrix_power(np.block([[moves, x[:, None]], [0 * x, 1]]), limit)
    return power[:-1, -1], power[:-1, :-1] @ x


@pytest.mark.parametrize("starts", ["SF", "SS"])
@pytest.mark.parametrize("limit", [4_001, 9_000])
def test_a_careful_policy_on_a_lake(starts, limit, monkeypatch):
    lake = gw.lake(50).replace(rewards={"pit": -0.1})
    spec = lake.replace(map=[starts + lake.map[0][2:], *lake.map[1:]])
    model, policy = gw.compile(spec), gw.solve(spec).policy
    with monkeypatch.context() as patch:
        patch.setattr(time_limit, "FEWEST_SKIPPED", np.inf)
        stepped = planning.within_limit(model, policy, limit)
    assert stepped.timeout_prob.min() > 1e-3

    results = []

    def recording(*arguments, **options):
        results.append(skip_steps(*arguments, **options))
        return results[-1]

    monkeypatch.setattr(time_limit, "skip_steps", recording)
    np.testing.assert_allclose(planning.within_limit(model, policy, limit), stepped, rtol=1e-9)
    assert results[-1] is not None


@pytest.mark.parametrize(("period", "is_skipped"), [(1, True), (2, True), (3, False), (4, False)])
def test_only_a_period_of_one_or_two_is_skipped(period, is_skipped):
    moves, x = np.roll(np.eye(period), 1, axis=0) * (1 - 1e-4), np.eye(period)[0]
    found = skip_steps(as_matrix(moves), x[None], 5_000, transposed=True)
    assert (found is not None) == is_skipped
    if is_skipped:
        np.testing.assert_allclose(np.vstack(found), by_dense_powers(moves, x, 10_000), rtol=1e-9)


def test_a_slow_and_steady_drift_is_declined():
    """All arrive at about the same time, which no polynomial of low degree can show."""
    n = 300
    moves = 0.97 * np.eye(n) + 0.03 * np.eye(n, k=-1)
    x = np.linalg.matrix_power(moves, 600)[:, 0]
    assert skip_steps(as_matrix(moves), x[None], 4_000, transposed=True) is None


@pytest.mark.parametrize("limit", [100, 300, 1_000, 5_000])
def test_the_bound_on_a_timeout_holds_for_the_slowest_policy(limit):
    slip = [{"kind": "slip", "random": 0.4}]
    model = gw.compile(gw.GridSpec(map=["S.H", "..G"], dynamics=slip))
    lasting = np.ones(model.n_states)
    for _ in range(limit):
        lasting = model.expect(lasting[model.next_state] * ~model.terminated).max(axis=1)
    assert not time_limit.ends_in_time(model, limit, risk=0.999 * lasting.max())
    assert time_limit.ends_in_time(model, limit, risk=lasting.max() ** 0.3) or limit < 1_000
