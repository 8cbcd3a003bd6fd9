"""Each world is compiled once, and worlds that differ only in their rewards share a table.

Envs have a cache of their own, whose arrays no caller is ever handed. To mark them read-only would
not be enough, since `np.add.at` and `torch.from_numpy` write to such arrays all the same.
"""

import copyreg
import math
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from cachetools import LRUCache, cached

from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.enumeration import TooLargeError, build_table
from gridworlds.model.mdp import MDP, Spec
from gridworlds.model.model import Model, with_rewards
from gridworlds.model.table import Table
from gridworlds.spec import GridSpec

_BUDGET = 256 * 2**20
_MOST_KEPT = 64
_QUICK_SEARCH = 2**21
"""So many branches take well under a second."""
_USUAL_STEP_TIME = 20
_VAST, _GLANCE = 2**48, 2**14
"""A world with more vectors than the first gets a search that is quick even in plain Python."""
_LARGEST_SPARE = _BUDGET // 8
_refusals: LRUCache[Hashable, str] = LRUCache(_MOST_KEPT)
NOT_IN_A_TABLE = {
    "name", "description", "rewards", "shaping", "intent", "intent_gamma", "gamma",
    "max_episode_steps", "see_through_walls",
}  # fmt: skip


def _size(table: Table) -> int:
    """Its bytes, rounded so that a huge table still fits alone, and tiny ones cannot pile up."""
    return min(max(table.nbytes, _BUDGET // _MOST_KEPT), _BUDGET)


def _table_fields(spec: GridSpec) -> Hashable:
    """All that a table depends on. The legend's order counts, since it numbers the events."""
    fields = (getattr(spec, name) for name in GridSpec.model_fields if name not in NOT_IN_A_TABLE)
    return tuple(tuple(it.items()) if isinstance(it, Mapping) else it for it in fields)


def _as_written(spec: Spec) -> Hashable:
    """Equal specs can differ in the order of their keys, and in which fields were given."""
    parts = () if isinstance(spec, MDP) else (spec.legend, spec.objects, spec.variables)
    tables = *parts, spec.rewards, spec.intent
    keys = tuple(tuple(table or ()) for table in tables)
    return spec, keys, frozenset(spec.model_fields_set)


@cached(LRUCache(_MOST_KEPT // 8), key=_table_fields, lock=threading.Lock())
def transition_function(spec: GridSpec) -> TransitionFunction:
    """The rules of a step in this world, however many states it has."""
    return TransitionFunction(spec)


def _enumerated(spec: GridSpec, transition: TransitionFunction, patience: float) -> Table:
    """The world's table. To find that it has none takes seconds, so that is remembered too."""
    key = _table_fields(spec), patience
    if (refusal := _refusals.get(key)) is None:
        try:
            return build_table(transition, spec.maps_in_split, patience)
        except TooLargeError as error:
            refusal = _refusals[key] = str(error)
    raise TooLargeError(refusal)


_env_tables: LRUCache[Hashable, Table] = LRUCache(_BUDGET, _size)
_env_lock = threading.Lock()


def _by(key: Callable[[GridSpec], Hashable]) -> Callable[..., Hashable]:
    return lambda spec, *_: key(spec)


@cached(_env_tables, _by(_table_fields), _env_lock)
def _table_for_envs(spec: GridSpec, patience: float) -> Table:
    return _enumerated(spec, transition_function(spec), patience)


@cached(LRUCache(_BUDGET, _size), _by(_table_fields), threading.Lock())
def _table_for_tools(spec: GridSpec) -> Table:
    """It is copied from the envs' table, or for them, so that a world is enumerated once."""
    with _env_lock:
        table = _env_tables.get(key := _table_fields(spec))
    if table is not None:
        return table.copy()
    table = _enumerated(spec, transition_function(spec).copy(), math.inf)
    if table.nbytes <= _LARGEST_SPARE:
        with _env_lock:
            _env_tables[key] = table.copy()
    return table


class _EnvModel(Model):
    def __reduce__(self) -> tuple[Any, ...]:
        return compile_for_envs, (self.spec,)


@cached(LRUCache(_BUDGET, _size), _by(_as_written), threading.Lock())
def compile_model(spec: Spec) -> Model:
    """The exact model of a world."""
    return with_rewards(spec.table if isinstance(spec, MDP) else _table_for_tools(spec), spec)


@cached(LRUCache(_BUDGET, _size), _by(_as_written), threading.Lock())
def compile_for_envs(spec: Spec) -> Model:
    """The model that all envs of a world step through. Give a caller only its `copy()`."""
    table = spec.table.copy() if isinstance(spec, MDP) else _table_for_envs(spec, math.inf)
    return with_rewards(table, spec, _EnvModel)


def small_model(spec: GridSpec) -> Model | None:
    """As `compile_for_envs`, if the states are a cell and flags or are quick to find; else None."""
    patience = _patience_for(transition_function(spec))
    try:
        # It may have been cached by a longer search, and the answer must not depend on that.
        is_small = patience > 0 and _table_for_envs(spec, patience).n_branches <= patience
    except TooLargeError:
        return None
    return compile_for_envs(spec) if is_small else None


def _patience_for(transition: TransitionFunction) -> int:
    """How many branches to follow in search of a small table: few, where there is little hope."""
    space = transition.space
    is_vast = space.size > _VAST or 1 << space.n_flags > _QUICK_SEARCH
    patience = _GLANCE if is_vast else _QUICK_SEARCH
    patience //= max(transition.step_time // _USUAL_STEP_TIME, 1)
    n_first_steps = transition.most_ways_to_begin(range(len(space.grids))) * len(transition.actions)
    return patience if space.is_dense or n_first_steps <= patience else 0


# A pickle holds only the spec, which is compiled again where it is loaded.
copyreg.pickle(Model, lambda model: (compile_model, (model.spec,)))
