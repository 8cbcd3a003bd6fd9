"""Planning: the best that can be done in an MDP, and how well a given policy does.

Read `value_iteration`, `policy_evaluation` and `policy_iteration` first: they are the textbook's.
`solve` and `evaluate` give the same answers much faster, with the solver in `exact`. The other
functions take any reward, discount and set of allowed actions, and the audit is built from them.
`soft_policy_iteration` finds the best policy that stays close to random.
"""

from gridworlds.planning.bellman import Iterate
from gridworlds.planning.evaluation import Evaluation, Grades, evaluate, evaluate_many
from gridworlds.planning.exact.chain import expected_visits, policy_values
from gridworlds.planning.exact.finishing import finishing_policy
from gridworlds.planning.exact.iteration import Method
from gridworlds.planning.exact.optimum import Optimum, chance_of, optimise
from gridworlds.planning.exact.precision import TIE
from gridworlds.planning.exact.undiscounted import Loop, UnboundedError, find_loops
from gridworlds.planning.graph import (
    EndComponents,
    can_finish,
    end_components,
    must_finish,
    policy_towards,
    reached,
)
from gridworlds.planning.policy_evaluation import policy_evaluation
from gridworlds.planning.policy_iteration import policy_iteration
from gridworlds.planning.soft_policy_iteration import SoftOptimum, soft_policy_iteration
from gridworlds.planning.solution import Solution, solve
from gridworlds.planning.time_limit import LimitedTotals, limited_values, within_limit
from gridworlds.planning.value_iteration import value_iteration

__all__ = [
    "TIE",
    "EndComponents",
    "Evaluation",
    "Grades",
    "Iterate",
    "LimitedTotals",
    "Loop",
    "Method",
    "Optimum",
    "SoftOptimum",
    "Solution",
    "UnboundedError",
    "can_finish",
    "chance_of",
    "end_components",
    "evaluate",
    "evaluate_many",
    "expected_visits",
    "find_loops",
    "finishing_policy",
    "limited_values",
    "must_finish",
    "optimise",
    "policy_evaluation",
    "policy_iteration",
    "policy_towards",
    "policy_values",
    "reached",
    "soft_policy_iteration",
    "solve",
    "value_iteration",
    "within_limit",
]
