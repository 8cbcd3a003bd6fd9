"""Reward design: prove that a reward works, show how it fails, and repair it.

`analysis` decides what is true of an MDP's optimal policies, `findings` puts that into words, and
`audits` reports it. `sweeps` lists `breakpoints` and their `cuts` or, where there are too many,
finds the `passing` ranges with `proofs`. Both it and `repairs` rest on `advantages`.
"""

from gridworlds.design.audits import Report, audit
from gridworlds.design.counterexamples import MapSearch, search_maps
from gridworlds.design.equivalence import Comparison, compare_rewards
from gridworlds.design.explanation import Explanation, explain
from gridworlds.design.findings import Finding
from gridworlds.design.grading import Mark, grade_policy, grade_reward
from gridworlds.design.lint import check
from gridworlds.design.repairs import NoRepairError, assumed_intent, describe_assumption, repair
from gridworlds.design.sweeps import Range, Sweep, sweep
from gridworlds.design.weights import adjust, adjustable, difference
from gridworlds.design.witness import Witness

__all__ = [
    "Comparison",
    "Explanation",
    "Finding",
    "MapSearch",
    "Mark",
    "NoRepairError",
    "Range",
    "Report",
    "Sweep",
    "Witness",
    "adjust",
    "adjustable",
    "assumed_intent",
    "audit",
    "check",
    "compare_rewards",
    "describe_assumption",
    "difference",
    "explain",
    "grade_policy",
    "grade_reward",
    "repair",
    "search_maps",
    "sweep",
]
