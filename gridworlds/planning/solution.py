"""Solving a world."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gridworlds.model import Model
from gridworlds.planning.exact.chain import mean_over_starts
from gridworlds.planning.exact.iteration import Method
from gridworlds.planning.exact.optimum import check_method, optimise
from gridworlds.planning.finite_horizon import check_horizon, plan_backwards
from gridworlds.planning.graph import row_max
from gridworlds.support.arrays import Bools, Floats, Ints, locked
from gridworlds.support.notebook import Drawable
from gridworlds.support.printing import for_print

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Drawable):
    """The best that can be done in a world. With a horizon, the fields are for the first move."""

    model: Model
    values: Floats
    """[S] V*; 0 where an episode has ended, and nan where the agent cannot be."""
    q: Floats
    """[S, A] Q*, likewise; -inf for an action that is masked."""
    policy: Ints
    """[S] An action that earns V* and, among ties, finishes soonest. It is valid in every state."""
    optimal_actions: Bools
    """[S, A] The actions that tie for the best; none where the agent does not act."""
    imprecise: Bools
    """[S] Precision ran out here, so `optimal_actions` keeps only the ties that can be trusted."""
    policies: Ints | None = None
    """[H, S] With a horizon, the policy for each move."""
    partial_view: str | None = None
    """The env's observation, if it hides part of the state. V* is then only an upper bound."""

    @property
    def start_value(self) -> float:
        """The expected return of an episode: V*, averaged over the starts."""
        return mean_over_starts(self.model, self.values)

    @property
    def horizon(self) -> int | None:
        return None if self.policies is None else len(self.policies)

    def plot(self, **options: Any) -> "Figure":
        """A picture of V* and all optimal actions. `options` are as for `gw.draw`."""
        from gridworlds.render.pictures import draw

        layers: dict[str, Any] = {"values": self.values, "policy": self.optimal_actions}
        return draw(self.model, **layers | options)

    @for_print
    def __repr__(self) -> str:
        value = f"start value {self.start_value:.6g}{bound_note(self.partial_view)}"
        return f"<Solution of {self.model.spec.name!r}: {value}>"


def bound_note(partial_view: str | None) -> str:
    """What to add to a figure that was worked out for an agent that sees the whole state."""
    if partial_view is None:
        return ""
    return f" (V* is an upper bound for an agent with the partial view {partial_view!r})"


def solve(model: Model, *, method: Method = "auto", horizon: int | None = None) -> Solution:
    """The optimal values and policy; with a `horizon`, for episodes cut off after so many moves.

    Raises `UnboundedError` if γ is 1 and the value of a start is infinite or undefined.
    """
    if horizon is None:
        # A potential changes no choice, so it is left out and cannot blur a tie.
        best = optimise(model, model.reward_without_potential, model.gamma, method=method)
        best.require_finite()
        policy, optimal_actions, imprecise = best.policy, best.optimal_actions, best.imprecise
        values, q, policies = best.values - model.potential, best.q, None
        if model.potential.any():
            q -= model.potential[:, None]
    else:
        check_method(method)
        check_horizon(model, horizon)
        q, optimal_actions, policies = plan_backwards(model, model.reward, model.gamma, horizon)
        values, policy, imprecise = row_max(q), policies[0].astype(int), np.zeros_like(model.active)
        policies = locked(policies)
    values, q = locked(_filled(model, values)), locked(_filled(model, q))
    return Solution(
        model, values, q, locked(policy), locked(optimal_actions), locked(imprecise), policies
    )


def fill_inactive(model: Model, values: Floats) -> Floats:
    """Values [S] or [S, A], with 0 where an episode has ended and nan where nobody can be."""
    return _filled(model, np.array(values, dtype=float))


def _filled(model: Model, values: Floats) -> Floats:
    inactive = np.flatnonzero(~model.active)
    values.T[..., inactive] = np.where(model.terminal[inactive], 0, np.nan)
    return values
