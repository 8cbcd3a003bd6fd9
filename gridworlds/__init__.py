"""Grid worlds declared as data, with Gymnasium envs and exact tools for reward design.

Importing this registers the catalogue with Gymnasium. All else loads on first use.
"""

# ruff: noqa: F403, F405 (type checkers take the names of `__all__` from the star imports)

import importlib
from typing import TYPE_CHECKING, Any

from gridworlds.catalogue import register_catalogue
from gridworlds.support.errors import GridError

__all__ = [
    "MDP",
    "Dynamics",
    "Effect",
    "Ending",
    "Grid",
    "GridError",
    "GridSpec",
    "MapGenerator",
    "Model",
    "Move",
    "Object",
    "Option",
    "Outcomes",
    "PotentialShaping",
    "RuleSet",
    "Shaping",
    "Tile",
    "Traits",
    "Visit",
    "animate",
    "animate_values",
    "audit",
    "check",
    "compare_rewards",
    "compile",
    "counterexample",
    "draw",
    "draw_text",
    "evaluate",
    "explain",
    "explore",
    "from_arrays",
    "goodhart",
    "grade_policy",
    "grade_reward",
    "json_schema",
    "lake",
    "load",
    "make",
    "make_jax",
    "maze",
    "open_lab",
    "plugin",
    "register",
    "repair",
    "save",
    "save_gif",
    "sokoban",
    "solve",
    "sweep",
    "to_arrays",
    "with_reward",
    "worst_case",
]  # fmt: skip

if TYPE_CHECKING:
    from gridworlds.api import *
    from gridworlds.catalogue.generators import lake, maze
    from gridworlds.catalogue.sokoban import sokoban
    from gridworlds.lab.notebook import open_lab
    from gridworlds.model import MDP, Model
    from gridworlds.spec import *
    from gridworlds.spec.schema import json_schema
else:

    def __getattr__(name: str) -> Any:
        if name in __all__:
            sources = "spec", "api", "catalogue.generators", "catalogue.sokoban", "spec.schema"
            for source in *sources, "lab.notebook":
                if name in vars(module := importlib.import_module(f"{__name__}.{source}")):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


register_catalogue()
