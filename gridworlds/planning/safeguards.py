"""What the textbook planners need beyond the book, to be right in every world or to refuse it.

The book assumes that γ < 1 or that episodes end. At γ = 1, an improper policy stays in a loop for
ever. If the loop has rewards, the values are not finite and the sweeps never converge. If it has
none, the Bellman equation has many solutions, and the first guess decides which one is found.
"""

import numpy as np

from gridworlds.model import Model
from gridworlds.model.naming import describe_position
from gridworlds.planning.bellman import Iterate, greedy_actions, theta
from gridworlds.planning.exact.chain import policy_values
from gridworlds.planning.exact.optimum import optimise
from gridworlds.planning.exact.precision import expected_reward
from gridworlds.planning.graph import (
    active_pairs,
    best_outcomes,
    end_components,
    entering,
    moves_until,
    shortest_paths,
)
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.errors import GridError


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise GridError(f"expected a model from gw.compile(world), not a {type(model).__name__}")


def require_finite_optimum(model: Model) -> None:
    """Refuse a world in which V* is infinite or undefined somewhere."""
    require_model(model)
    if model.gamma == 1:
        best = optimise(model, model.reward_without_potential, 1)
        best.require_finite()
        _require_finite(model, best.values, "the optimal value", "gw.solve")


def require_finite_values(model: Model, policy: Floats) -> None:
    """Refuse a policy whose value is infinite or undefined somewhere."""
    if model.gamma == 1:
        _require_finite(model, _exact_values(model, policy), "the policy's value", "gw.evaluate")


def _require_finite(model: Model, values: Floats, subject: str, remedy: str) -> None:
    if len(states := np.flatnonzero(~np.isfinite(values))):
        place = describe_position(model, states[0])
        raise GridError(
            f"at gamma 1 {subject} at {place} is {values[states[0]]}: an episode "
            f"from there may never end, so sweeps cannot converge. Use a gamma below 1, or {remedy}"
        )


def first_policy(model: Model) -> Ints:
    """[S] The first action that is not masked; at γ = 1, a policy whose values are finite."""
    if model.gamma < 1:
        first: Ints = model.available.argmax(axis=1)
        return first
    return _finish_or_stay(model, active_pairs(model), may_stay=model.active)


def guess_for_policy(model: Model, policy: Floats) -> Floats:
    """[S] Zeros; but at γ = 1 a loop keeps its first guess, which must allow for a potential."""
    if model.gamma < 1 or not model.potential.any():
        return np.zeros(model.n_states)
    return np.where(end_components(model, policy > 0).label >= 0, -model.potential, 0)


def guess_for_optimum(model: Model) -> Floats:
    """[S] Zeros if they are sure to lead to V*, and otherwise values that are no higher than V*.

    At γ = 1, a loop that costs nothing can keep a value that is too high for ever.
    """
    zeros = np.zeros(model.n_states)
    if model.gamma < 1:
        return zeros
    reward = model.expect(model.reward_without_potential)
    every_loop_costs = (reward[end_components(model).inside] < 0).all()
    has_one_sign = (reward >= 0).all() or (reward <= 0).all()
    if every_loop_costs or (has_one_sign and not model.potential.any()):
        return zeros
    return np.minimum(_exact_values(model, first_policy(model)), -model.potential)


def break_ties(model: Model, values: Floats) -> Ints:
    """[S] A greedy policy that earns the optimal `values`. The first of each tie may not.

    At γ = 1, walking into a wall can tie with walking to the goal. Below 1 it can seem to tie,
    far from the goal.
    """
    ties = active_pairs(model, greedy_actions(model, values))
    if model.gamma < 1:
        best = best_outcomes(model, model.reward_without_potential, ties)
        return shortest_paths(model, ties, best)[0]
    cannot_finish = moves_until(model, ties, model.terminated) < 0
    is_worthless = abs(values + model.potential) <= _tolerance(model, values)
    return _finish_or_stay(model, ties, may_stay=cannot_finish & is_worthless)


def checked(model: Model, values: Floats, policy: Ints | Floats) -> Iterate:
    """The last iterate, if the policy earns these values. A small Δ alone does not prove it."""
    exact = _exact_values(model, policy)
    if len(wrong := np.flatnonzero(~(abs(values - exact) <= _tolerance(model, values)))):
        place = describe_position(model, wrong[0])
        raise GridError(
            f"the sweeps stopped with {values[wrong[0]]:.6g} at {place}, where the "
            f"policy earns {exact[wrong[0]]:.6g}: episodes here are so long that one sweep changes "
            "too little. Use a lower gamma, or gw.solve and gw.evaluate"
        )
    return Iterate(values, policy)


def _finish_or_stay(model: Model, allowed: Bools, may_stay: Bools) -> Ints:
    """[S] A policy that ends the episode, or stays in a loop with no reward within `may_stay`."""
    has_no_reward = expected_reward(model, model.reward_without_potential).size == 0
    label, stays = end_components(model, allowed & has_no_reward & may_stay[:, None])
    policy, _ = shortest_paths(model, allowed, model.terminated | entering(model, label >= 0))
    return np.where(label >= 0, stays.argmax(axis=1), policy)


def _exact_values(model: Model, policy: Ints | Floats) -> Floats:
    values = policy_values(model, policy, model.reward_without_potential, model.gamma)
    return values - model.potential


def _tolerance(model: Model, values: Floats) -> float:
    """How far converged values may be from the truth: 10⁻⁶ of the largest."""
    return 1e7 * theta(model, values)
