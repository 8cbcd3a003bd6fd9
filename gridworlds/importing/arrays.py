"""MDPs as the arrays that pymdptoolbox, QuantEcon and inverse RL use, in and out."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from gridworlds.importing.outcomes import SUM_TOLERANCE, Outcomes, build_mdp
from gridworlds.model import Model
from gridworlds.model.labels import Labels
from gridworlds.model.mdp import MDP
from gridworlds.spec import Ending
from gridworlds.spec.limits import MAX_STATES
from gridworlds.support.arrays import Bools, Floats, Ints
from gridworlds.support.checks import as_whole, indexes, is_whole, numbers
from gridworlds.support.errors import GridError

MAX_DENSE_ENTRIES = 2**27
_FORMS = "[S, A, S], [A, S, S], a list of A matrices [S, S], or a sparse [S·A, S]"


class Arrays(NamedTuple):
    """An MDP as arrays. `gw.from_arrays(*arrays, by_action=False)` takes them back."""

    transitions: Any
    """[S, A, S] p(s′ | s, a), or a sparse [S·A, S]. A terminal state leads to itself."""
    rewards: Floats
    """[S, A] r(s, a), the expected reward; −inf for an action that is masked."""
    start: Floats
    """[S] The probability that an episode begins in each state."""
    terminal: Bools
    """[S] The agent does not act here."""
    success: Bools
    """[S] To end here is a success."""
    gamma: float


def to_arrays(model: Model, *, is_sparse: bool = False) -> Arrays:
    """Arrays can end an episode only by its next state. If that does not tell, two are added."""
    n_states, n_actions, acts = model.n_states, model.n_actions, model.active[model.state]
    succeeds, fails = (acts & (model.ending == it) for it in (Ending.SUCCESS, Ending.FAILURE))
    success = np.isin(np.arange(n_states), model.next_state[succeeds]) & ~model.active
    is_unclear = (succeeds | fails) & model.active[model.next_state]
    is_unclear |= fails & success[model.next_state]
    added = np.arange(n_states, n_states + 2 * is_unclear.any())
    size = n_states + len(added)

    pairs = np.append(model.pair, np.arange(n_states * n_actions, size * n_actions))
    next_states = np.where(is_unclear, n_states + fails, model.next_state)
    next_states = np.append(next_states, added.repeat(n_actions))
    probs = np.append(model.prob, np.ones(len(added) * n_actions))
    transitions: Any = sparse.csr_array((probs, (pairs, next_states)), (size * n_actions, size))
    if not is_sparse:
        if size * n_actions * size > MAX_DENSE_ENTRIES:
            raise GridError(f"{size:,} states are too many for dense arrays; pass sparse=True")
        transitions = transitions.toarray().reshape(size, n_actions, size)
    rewards = np.where(model.available, model.expect(model.reward), -np.inf)
    return Arrays(
        transitions,
        np.vstack([rewards, np.zeros((len(added), n_actions))]),
        np.append(model.start_chances, np.zeros(len(added))),
        np.append(~model.active, added > 0),
        np.append(success, added == n_states),
        model.gamma,
    )


def from_arrays(
    transitions: Any,
    rewards: Any,
    start: Any,
    terminal: Any,
    success: Any,
    states: Sequence[Any] | None,
    actions: Sequence[str] | None,
    by_action: bool | None,
    **fields: Any,
) -> MDP:
    """See `gw.from_arrays`."""
    matrix, is_by_action = _by_pair("transitions", transitions, by_action)
    n_states = as_whole("the number of states", matrix.shape[1], least=1, most=MAX_STATES)
    n_actions, assumptions = matrix.shape[0] // n_states, list[str]()
    found = matrix.tocoo()
    pair, next_state, prob = found.coords[0], found.coords[1], found.data
    state, action = divmod(pair, n_actions)

    if not sparse.issparse(rewards) and not _is_list_of_matrices(rewards):
        rewards = numbers("rewards", rewards)
    if (shape := getattr(rewards, "shape", None)) == (n_states,):
        reward = rewards[state if is_by_action else next_state]  # pymdptoolbox's way, or ours
        assumptions += [
            f"A state's reward is paid on {'leaving' if is_by_action else 'entering'} it."
        ]
    elif shape == (n_states, n_actions) and not sparse.issparse(rewards):
        reward = rewards[state, action]
    elif isinstance(rewards, np.ndarray) and rewards.ndim != 3:
        expected = f"({n_states},), ({n_states}, {n_actions}) or that of the transitions"
        raise GridError(f"rewards has shape {shape}; expected {expected}")
    else:
        by_pair = _by_pair("rewards", rewards, is_by_action)[0]
        if by_pair.shape != matrix.shape:
            raise GridError(f"rewards are not for {n_states} states and {n_actions} actions")
        reward = by_pair[pair, next_state]

    is_available = reward != -np.inf
    if terminal is None:  # whatever the agent does there, it stays and earns nothing
        is_paid = (reward != 0) & (shape != (n_states,) or is_by_action)
        moves_on = is_available & ((next_state != state) | is_paid)
        is_terminal = np.bincount(state, moves_on, n_states) == 0
    else:
        is_terminal = _marked("terminal", terminal, n_states)
    if start is None:
        start = ~is_terminal / max((~is_terminal).sum(), 1)
        assumptions += [
            "An episode begins in any state that is not terminal. To choose, pass `start=`."
        ]
    if success is not None and not callable(success):
        success = _marked("success", success, n_states)

    kept = is_available & ~is_terminal[state]
    columns = pair, prob, next_state, reward, is_terminal[next_state]
    labels = Labels(_names("states", states, range(n_states)), range(n_actions))
    names = _names("actions", actions, [f"action {n}" for n in range(n_actions)])
    outcomes = Outcomes(*(column[kept] for column in columns))
    start_probs = _start_probs(start, n_states)
    return build_mdp(
        outcomes, start_probs, labels, [*map(str, names)], success, assumptions, **fields
    )


def _is_list_of_matrices(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return is_list and all(getattr(it, "ndim", 0) == 2 for it in given)


def _by_pair(what: str, given: Any, by_action: bool | None) -> tuple[Any, bool]:
    """A sparse [S·A, S]; and whether the action came first, as it does in pymdptoolbox.

    `by_action` says so where the shape cannot.
    """
    if sparse.issparse(given):
        matrix, is_by_action = sparse.csr_array(cast(Any, given), dtype=float, copy=True), False
        fits = matrix.ndim == 2 and matrix.shape[1] > 0 and matrix.shape[0] % matrix.shape[1] == 0
    elif _is_list_of_matrices(given) and {it.shape for it in given} == {given[0].shape[:1] * 2}:
        n_actions, n_states = len(given), given[0].shape[0]
        stacked = sparse.vstack([sparse.csr_array(it, dtype=float) for it in given], format="csr")
        order = np.arange(n_actions * n_states).reshape(n_actions, n_states).T.ravel()
        matrix, is_by_action, fits = stacked[order], True, True
    else:
        array = numbers(what, given)
        if array.ndim != 3 or array.shape[2] not in array.shape[:2]:
            raise GridError(f"{what} has shape {array.shape}; expected {_FORMS}")
        is_cube = len({*array.shape}) == 1 and len(array) > 1
        if is_cube and by_action is None:
            raise GridError(
                f"{what} has shape {array.shape}, which may be [S, A, S] or [A, S, S]; pass "
                "by_action=False for the first, or by_action=True for the second"
            )
        is_by_action = bool(by_action) if is_cube else array.shape[0] != array.shape[2]
        array = array.transpose(1, 0, 2) if is_by_action else array
        matrix, fits = sparse.csr_array(array.reshape(-1, max(array.shape[2], 1))), array.size > 0
    if not fits:
        raise GridError(f"{what} has shape {np.shape(given)}; expected {_FORMS}")
    matrix.eliminate_zeros()
    return matrix, is_by_action


def _marked(what: str, given: Any, n_states: int) -> Bools:
    """[S] From a mask, a state or a list of states."""
    array = np.asarray(given)
    is_mask = array.shape == (n_states,) and n_states > 2 and np.isin(array, [0, 1]).all()
    if is_mask or array.dtype == bool:
        return numbers(what, given, (n_states,)).astype(bool)
    chosen: Ints = indexes(what, array.ravel().tolist(), n_states)
    return np.isin(np.arange(n_states), chosen)


def _start_probs(start: Any, n_states: int) -> Floats:
    if is_whole(start):
        return np.eye(1, n_states, as_whole("start", start, most=n_states - 1)).ravel()
    probs = numbers("start", start, (n_states,))
    if not (probs >= 0).all() or abs(probs.sum() - 1) > SUM_TOLERANCE:
        raise GridError(
            "start must be a state that is not terminal, or probabilities that add up to 1"
        )
    return probs


def _names(what: str, given: Sequence[Any] | None, default: Sequence[Any]) -> Sequence[Any]:
    if given is not None and len(given := list(given)) != len(default):
        raise GridError(f"there are {len(default)} {what}, but {len(given)} names for them")
    return default if given is None else given
