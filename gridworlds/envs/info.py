"""The `info` of a reset or a step. It holds only numbers, since libraries turn it into tensors."""

import copyreg
import sys
from collections.abc import ItemsView, Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar, cast

import numpy as np

from gridworlds.model.compiler import TransitionFunction
from gridworlds.model.labels import Labels
from gridworlds.spec import Event
from gridworlds.support.arrays import Ints

RESET = 0
"""The `event_id` of a reset. In the model it is that of states which no episode acts in."""


class _PickledByNames(type):
    """The metaclass of `Info`, by which a class from `info_class` is pickled as its names."""


class Info(dict[str, Any], metaclass=_PickledByNames):
    """A dict of numbers that also answers to "event", with the name of its "event_id".

    The name is not among the items, so code that converts every item never meets text.
    """

    __slots__ = ()
    names: ClassVar[tuple[str, ...]]

    def __missing__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        ids = self[f"{key}_id"]
        if key == "_event":
            return ids
        if isinstance(ids, int) or ids.ndim == 0:
            return self.names[ids]
        return np.array(self.names)[ids if isinstance(ids, np.ndarray) else ids.tolist()]

    def __contains__(self, key: object) -> bool:
        has = super().__contains__
        return has(key) or (key in ("event", "_event") and has(f"{key}_id"))

    def get(self, key: str, default: Any = None) -> Any:
        if key in self:
            return self[key]
        return default

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        """What libraries convert. In it, "final_obs" is one array, with zeros in place of None."""
        items = dict(self)
        if "final_obs" in items:
            items["final_obs"] = _stacked(items["final_obs"])
        return items.items()

    def copy(self) -> "Info":
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def _stacked(observations: Any) -> Any:
    """Gymnasium keeps the last observations as objects, with None for an env that did not end."""
    last = next((each for each in observations if each is not None), None)
    if not isinstance(last, np.ndarray | np.generic):  # a wrapper has made them something else
        return observations
    return np.array([np.zeros_like(last) if each is None else each for each in observations])


def event_names(events: Sequence[Event]) -> tuple[str, ...]:
    """The name of each `event_id`. No name comes twice, though one may in `events`."""
    return tuple(dict.fromkeys(_names(events)))


def event_ids(events: Sequence[Event]) -> list[int]:
    """The `event_id` of each of `events`."""
    return list(map(event_names(events).index, _names(events)))


def _names(events: Sequence[Event]) -> list[str]:
    return ["reset" if i == RESET else event.name for i, event in enumerate(events)]


def further_keys(transition: TransitionFunction | Labels) -> dict[str, str]:
    """For each event that a rule can raise with `also`, the key that counts it."""
    return {name: f"also_{name}" for name in transition.further_events}


def further_counts(transition: TransitionFunction | Labels, events: Sequence[Event]) -> Ints:
    """[events, further keys] How often each further event comes with each of `events`."""
    names = further_keys(transition)
    return np.array([[event.also.count(name) for name in names] for event in events], np.int64)


@lru_cache(maxsize=256)
def info_class(names: tuple[str, ...]) -> type[Info]:
    """The class keeps the names, so that an info is as quick to build as a dict."""
    return cast(type[Info], _PickledByNames("Info", (Info,), {"__slots__": (), "names": names}))


def declare_to_torch(kind: type[Info]) -> None:
    """TorchRL finds "final_obs" by searching a pytree, where a subclass of dict is a leaf."""
    if pytree := sys.modules.get("torch.utils._pytree"):
        _declare(pytree, kind)


@cache
def _declare(pytree: Any, kind: type[Info]) -> None:
    pytree.register_pytree_node(
        kind,
        lambda info: (list(info.values()), list(info)),
        lambda values, keys: kind(zip(keys, values, strict=True)),
    )


copyreg.pickle(_PickledByNames, lambda kind: (info_class, (cast(type[Info], kind).names,)))
