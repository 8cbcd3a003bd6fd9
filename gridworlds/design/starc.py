"""How far apart two rewards are: a STARC metric (Skalse and others, 2023).

A reward is *standardised* in two steps, which remove all that has no effect on how it ranks
policies. First take the shortest reward that differs from it only by a potential, or in how an
action's reward is shared among its outcomes. Then scale that to length 1. Lengths are Euclidean,
over the states and actions that can be reached.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr, splu

from gridworlds.design.wording import number
from gridworlds.model import Model
from gridworlds.planning import TIE
from gridworlds.support.arrays import Floats


def starc_distance(model: Model, first: Floats, second: Floats) -> float:
    """Half the distance between two standardised rewards, each given for every outcome.

    It is 0 if they rank all policies alike, and 1 if in opposite orders.
    """
    pairs = (model.available & model.reachable[:, None]).ravel()
    shaping = _shaping_matrix(model)[pairs][:, model.reachable]
    guess = _direct_fit(shaping) if _is_planar(model) else lambda mean: None

    def standardised(reward: Floats) -> Floats:
        reward = reward / (abs(reward).max() or 1)  # so that its squares fit in a float
        mean = model.expect(reward).ravel()[pairs]
        potential, *_ = lsqr(
            shaping, mean, x0=guess(mean), atol=1e-14, btol=1e-14, conlim=0, iter_lim=10**9
        )
        canonical: Floats = mean - shaping @ potential
        length = np.linalg.norm(canonical)
        return canonical / length if length > TIE else np.zeros_like(canonical)

    distance = float(np.linalg.norm(standardised(first) - standardised(second))) / 2
    # Only where moves are stochastic can unlike rewards be at distance 0, but for rounding.
    return 0.0 if distance < TIE and not model.is_deterministic else min(distance, 1.0)


def describe_distance(distance: float) -> str:
    """A sentence about two rewards that no potential and scale turn into each other."""
    if distance == 0:
        return "Yet their STARC distance is 0: on average over each action's outcomes, they agree."
    return f"Their STARC distance is {number(distance)}, on a scale from 0 to 1."


def _is_planar(model: Model) -> bool:
    """Its states are little more than cells, so a factorisation stays sparse."""
    is_local = np.diff(model.first).max() <= 16
    return bool(model.has_map and is_local and model.n_states <= 4 * model.goal_cells.size)


def _direct_fit(shaping: sparse.csr_array) -> Callable[[Floats], Floats]:
    """Nearly the least-squares potential. Along a corridor, LSQR alone gains a cell a round."""
    normal = shaping.T @ shaping + 1e-12 * sparse.eye_array(shaping.shape[1])  # it may be singular
    factors = splu(normal.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def fit(mean: Floats) -> Floats:
        potential = np.zeros(shaping.shape[1])
        for _ in range(4):  # each round fits what the last one left
            potential += factors.solve(shaping.T @ (mean - shaping @ potential))
        return potential

    return fit


def _shaping_matrix(model: Model) -> sparse.csr_array:
    """[pairs, S] Turns a potential Φ into what it pays: the mean of γΦ(s′) − Φ(s)."""
    shape = model.available.size, model.n_states
    onward = model.gamma * model.prob * ~model.terminated
    after = sparse.csr_array((onward, (model.pair, model.next_state)), shape=shape)
    return after - sparse.csr_array((model.prob, (model.pair, model.state)), shape=shape)
