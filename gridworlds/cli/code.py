"""Arguments that name a user's code, as `file.py:Name` or `module:Name`. Nothing else runs any."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

import gridworlds as gw
from gridworlds.support.errors import GridError, suggest
from gridworlds.support.files import as_path
from gridworlds.support.progress import stage

_REFERENCE = re.compile(r"(?P<place>.+\.py|[^\W\d][\w.]+):(?P<name>[^\W\d][\w./-]*)", re.IGNORECASE)


def names_code(argument: str) -> bool:
    return bool(_REFERENCE.fullmatch(argument)) and not os.path.lexists(as_path(argument))


def named_world(argument: str) -> Any:
    """An env or a world. A class or a function is called for one, and an id is made."""
    module, name = _import(argument)
    with _running(argument):
        if name in gym.registry:
            return gym.make(name)
        found = _attribute(module, name)
        if callable(found):
            _check_needs_nothing(found, name)
            found = found()
    if not isinstance(found, gym.Env | gw.GridSpec | gw.MDP):
        raise GridError(f"{argument} gives a {type(found).__name__}; expected a Gymnasium env")
    return found


def named_reward(argument: str | None) -> Any:
    """A function or an array in a user's code, a `.npy` file, or a table of events in YAML."""
    from gridworlds.spec.parsing import Document

    if argument is None:
        return None
    if argument.lstrip().startswith("{"):
        return Document(argument, argument[:100]).value
    if names_code(argument):
        return _attribute(*_import(argument))
    try:
        return np.load(as_path(argument), allow_pickle=False)
    except (OSError, ValueError, EOFError):
        raise GridError(
            f"cannot read a reward from {argument}; expected file.py:function, a .npy file of "
            'numbers, or a table such as "{step: -1}"'
        ) from None


def _import(argument: str) -> tuple[ModuleType, str]:
    """As when Python runs a script, a file can import those beside it."""
    place, name = argument.rsplit(":", 1)
    is_file = place.lower().endswith(".py")
    if is_file and not as_path(place).is_file():
        raise GridError(f"there is no file called {place}")
    path = as_path(place).resolve()
    sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
    with _running(argument):
        return (_import_file(path) if is_file else importlib.import_module(place)), name


def _import_file(path: Path) -> ModuleType:
    if getattr(known := sys.modules.get(path.stem), "__file__", None) == str(path) and known:
        return known
    name = path.stem if known is None else f"{path.stem}_of_user"  # such as `random.py`
    loader: Any = SourceFileLoader(name, str(path))
    spec: Any = importlib.util.spec_from_file_location(name, path, loader=loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _attribute(module: ModuleType, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        own = (key for key, it in vars(module).items() if not isinstance(it, ModuleType))
        hint = suggest(name, [key for key in own if not key.startswith("_")])
        raise GridError(f"{module.__name__} has no {name!r}; {hint}") from None


def _check_needs_nothing(function: Any, name: str) -> None:
    try:
        inspect.signature(function).bind()
    except TypeError as error:
        raise GridError(
            f"cannot call {name}: {error}. Make the env in that file, as in "
            f"`env = {name}(...)`, and name `env`"
        ) from None


@contextmanager
def _running(argument: str) -> Iterator[None]:
    """What the code prints goes to standard error, so that `--json` stays JSON."""
    from gridworlds.importing.running import place_of

    try:
        with stage("Running your code"), redirect_stdout(sys.stderr):
            yield
    except GridError:
        raise
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {error}"
        raise GridError(f"{argument} raised {problem}{place_of(error)}") from error
