"""Grading a student's value iteration by its iterates (Sutton and Barto, 4.4).

The final values cannot tell value iteration from another method, nor show which line is wrong. So
each iterate must be one sweep on from the one before, from any start and in any order of states.

`observe` runs the student's function, and gives plain numbers. `judge` needs only those, so the two
can be in different processes.
"""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from gridworlds.course.diagnosis import (
    INVERTED_TEST,
    NO_LAST_REWARD,
    PAST_A_TERMINAL_STATE,
    TARGET_MISTAKES,
    Diagnosis,
    Mistake,
    describe_error,
    diagnosed,
    discounted,
    factor,
    fewest_mistakes,
    figure,
    figures,
    is_close,
    making,
    replacing,
    telling_cases,
)
from gridworlds.support.errors import GridError

ALGORITHM = "value-iteration"
MOST_SWEEPS = 10_001
CHECKED_SWEEPS = 12
"""These are checked one by one. The last iterate answers for the rest."""
MOST_RESIDUAL = 0.01
"""How much one more sweep may change a value, once the student's function has stopped."""

Values = Sequence[float]
Row = list[tuple[float, int, float, bool]]
"""`P[state][action]`: the probability, next state, reward and `terminated` of each outcome."""


class MDP(NamedTuple):
    P: dict[int, dict[int, Row]]
    gamma: float

    @property
    def nonterminal(self) -> list[int]:
        outcomes = (it for actions in self.P.values() for row in actions.values() for it in row)
        return sorted(self.P.keys() - {state for _, state, _, terminated in outcomes if terminated})


def _mdp(gamma: float, *states: list[list[tuple[float, int, float]]], terminal: int) -> MDP:
    def row(outcomes: list[tuple[float, int, float]]) -> Row:
        return [(float(p), state, float(r), state == terminal) for p, state, r in outcomes]

    return MDP({s: dict(enumerate(map(row, actions))) for s, actions in enumerate(states)}, gamma)


# For each state and action, the (probability, next state, reward) of each outcome. As in Gymnasium,
# a terminal state's own row may go on (CliffWalking), and a next state may come twice (FrozenLake).
# Only action 0 can stay put, so that to sweep Q in place gives the same numbers as to sweep V.
# The values converge even with no discount and no terminal state, so such code still returns.
MDPS = [
    _mdp(  # the values rise
        0.8,
        [[(0.5, 0, 1), (0.5, 1, 2)], [(0.25, 2, 1), (0.75, 3, 0)]],
        [[(1, 0, -4)], [(0.75, 2, 3), (0.25, 3, 1)]],
        [[(0.4, 3, 10), (0.4, 1, 1), (0.2, 1, 4)], [(1, 1, 0)]],
        [[(1, 4, 2)], [(1, 4, 1)]],
        [[(1, 4, 0)], [(1, 4, 0)]],
        terminal=3,
    ),
    _mdp(  # they fall, and in state 2 two actions tie
        0.9,
        [[(1, 0, 0)], [(1, 0, 0)], [(1, 0, 0)]],
        [[(1, 1, -2)], [(0.5, 2, -1), (0.5, 3, -3)], [(1, 0, -30)]],
        [[(0.5, 2, -4), (0.5, 1, -2)], [(0.8, 3, -1), (0.2, 1, -2)], [(0.2, 1, -2), (0.8, 3, -1)]],
        [[(0.6, 3, -1), (0.3, 1, -2), (0.1, 0, -5)], [(1, 2, -3)], [(1, 0, -25)]],
        terminal=0,
    ),
    _mdp(  # the first and the last state are right after one sweep, and the others are not
        0.7,
        [[(1, 3, 1)], [(1, 3, -2)], [(1, 3, 0)], [(1, 3, -1)], [(1, 3, 2.5)]],
        [[(1, 1, -1)], [(1, 0, 0)], [(1, 4, 1)], [(1, 3, 2)], [(0.9, 2, 4), (0.1, 0, -1)]],
        [[(0.8, 2, 3), (0.2, 3, 2)], [(1, 1, -4)], [(1, 0, 1)], [(1, 4, 0)], [(1, 3, -1)]],
        [[(1, 3, 0)], [(1, 3, 0)], [(1, 3, 0)], [(1, 3, 0)], [(1, 3, 0)]],
        [[(1, 3, -6)], [(1, 3, -7)], [(1, 3, -1.5)], [(1, 3, -3)], [(1, 3, -4)]],
        terminal=3,
    ),
    _mdp(  # the greedy policy is another with no discount, or with a bootstrap past the end
        0.5,
        [[(1, 1, 0)], [(1, 2, 3)]],
        [[(1, 2, 4)], [(1, 4, 1)]],
        [[(1, 3, -6)], [(1, 3, -7)]],
        [[(1, 3, 0)], [(1, 3, 0)]],
        [[(1, 2, 5)], [(1, 2, 4)]],
        terminal=2,
    ),
]


class Backup(NamedTuple):
    """max over a of Σ p(s′, r | s, a) [r + γ V(s′)], as parts that a mistake can replace."""

    outcomes: Callable[[Row], Row] = lambda row: row
    source: Callable[[int, int], int] = lambda state, next_state: next_state
    bootstraps: Callable[[bool], bool] = lambda terminated: not terminated
    target: Callable[[float, float, float], float] = discounted
    weights: Callable[[float, int], tuple[float, float]] = lambda prob, n: (prob, prob)
    """Those of the reward and of the next value, for one of `n` outcomes."""
    best: Callable[[list[float]], float] = max
    store: Callable[[float, float], float] = lambda old, new: new

    def action_value(self, mdp: MDP, values: Values, state: int, action: int) -> float:
        total, row = 0.0, self.outcomes(mdp.P[state][action])
        for prob, next_state, reward, terminated in row:
            future = values[self.source(state, next_state)] if self.bootstraps(terminated) else 0.0
            of_reward, of_future = self.weights(prob, len(row))
            total += self.target(of_reward * reward, mdp.gamma, of_future * future)
        return total

    def new_value(self, mdp: MDP, values: Values, state: int) -> float:
        q = [self.action_value(mdp, values, state, action) for action in mdp.P[state]]
        return self.store(values[state], self.best(q))


RIGHT = Backup()


class Trace(NamedTuple):
    """What the student's function did on one MDP."""

    first: list[list[float]]
    """Its first iterates."""
    last: list[float]
    n_iterates: int
    policy: list[list[int]] | None
    """If it gave a policy with the last values, the actions that this takes in each state."""


def grade_value_iteration(value_iteration: Callable[..., Any]) -> Diagnosis:
    """Check value iteration sweep by sweep, and name its mistakes.

    The function is called as `value_iteration(P, gamma)`, where `P[state][action]` lists
    `(prob, next_state, reward, terminated)`. It yields the values after each sweep, alone or with
    a greedy policy, or it returns a list of them. It stops when they have converged.
    """
    return judge(observe(value_iteration))


def observe(value_iteration: Callable[..., Any]) -> list[Trace] | str:
    """What the function does on each of the MDPs; or else why it gave no iterates."""
    try:
        return [_trace(value_iteration, mdp) for mdp in MDPS]
    except _NoIteratesError as error:
        return str(error)
    except MemoryError:  # whatever ran next would be short of memory too
        raise
    except Exception as error:
        return f"Called with (P, gamma), it raises {describe_error(error)}."


class _NoIteratesError(GridError):
    def __init__(self, given: object) -> None:
        super().__init__(
            "It should yield the values after each sweep, with a number for each state, or "
            f"return a list of them. It gives {reprlib.repr(given)}."
        )


def _trace(value_iteration: Callable[..., Any], mdp: MDP) -> Trace:
    own_copy = {s: {a: list(row) for a, row in rows.items()} for s, rows in mdp.P.items()}
    given = value_iteration(own_copy, mdp.gamma)
    if not isinstance(given, Iterator | list | np.ndarray):
        raise _NoIteratesError(given)
    iterates: list[list[float]] = []
    policy: Any = None
    for item in itertools.islice(given, MOST_SWEEPS + 1):
        values, policy = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
        array = np.array(_by_state(values, mdp), dtype=float)
        if array.shape != (len(mdp.P),):
            raise _NoIteratesError(item if isinstance(given, Iterator) else given)
        iterates.append(array.tolist())
        if not abs(array).max() < 1e9:  # they diverge
            break
        if len(iterates) == CHECKED_SWEEPS + 1 and not all(
            sweep.fits(RIGHT) for sweep in _sweeps(mdp, iterates)
        ):
            break  # these show the mistake, and wrong values may never converge
    if not iterates:
        raise _NoIteratesError([])
    is_policy = isinstance(policy, Mapping | Sequence) or np.ndim(policy) in (1, 2)
    actions = _actions_taken(policy, mdp) if is_policy else None
    return Trace(iterates[: CHECKED_SWEEPS + 1], iterates[-1], len(iterates), actions)


def _actions_taken(policy: Any, mdp: MDP) -> list[list[int]]:
    """For each state: from an action or None, from its tied actions, or from probabilities."""
    rows = [
        np.array([*it] if isinstance(it, Set) else it, dtype=float, ndmin=1)
        for it in _by_state(policy, mdp)
    ]
    # One row cannot tell: [0, 1] may be two tied actions, or the probabilities of two actions.
    are_probs = all(
        len(row) == len(mdp.P[state]) and 0 < row.max() <= 1
        for state, row in enumerate(rows)
        if state in mdp.nonterminal
    )
    taken = (np.flatnonzero(row) if are_probs else row[np.isfinite(row)] for row in rows)
    return [list(map(int, actions)) for actions in taken]


def _by_state(given: Any, mdp: MDP) -> Any:
    """An array or a list as it is, and a dict as a list. It may leave the terminal state out."""
    return [given.get(state, 0) for state in mdp.P] if isinstance(given, Mapping) else given


def judge(traces: list[Trace] | str) -> Diagnosis:
    """The diagnosis of what `observe` gave."""
    if isinstance(traces, str):
        return Diagnosis(False, traces)
    runs = list(zip(MDPS, traces, strict=True))
    if all(it == trace.last for trace in traces for it in trace.first):
        advice = (
            "yield the values inside the loop, and go on until a sweep changes little; to keep "
            "the values from before a sweep, or in a list, copy them, as `old = values` does not"
        )
        is_one = all(trace.n_iterates == 1 for trace in traces)
        name = "only one iterate" if is_one else "no change from one iterate to the next"
        return diagnosed([Mistake(name, advice)])

    sweeps = [sweep for mdp, trace in runs for sweep in _sweeps(mdp, trace.first)]
    mistakes, example = _check_sweeps(sweeps)
    if example:
        return diagnosed(mistakes, example)
    for check in _check_stop, _check_policy:
        for mdp, trace in runs:
            if (diagnosis := check(mdp, trace)) is not None:
                return diagnosis
    return Diagnosis(True, f"This is value iteration: on {len(MDPS)} MDPs, it sweeps until V*.")


class Sweep(NamedTuple):
    mdp: MDP
    states: list[int]
    """Those that are checked. Nothing right depends on the value of a terminal state."""
    before: Values
    after: Values

    def values_seen(self, backup: Backup) -> dict[int, Values]:
        """For each state whose new value `backup` can give, the values from which it does.

        In place, a backup sees the new values of some states. They must have been explained
        already, so that there is an order in which the sweep could have gone.
        """
        seen: dict[int, Values] = {}
        terminal = [state for state in self.mdp.P if state not in self.states]
        for _ in self.states:
            n_seen = len(seen)
            for state in (it for it in self.states if it not in seen):
                if values := self._values_that_give(backup, state, [*seen, *terminal]):
                    seen[state] = values
            if len(seen) == n_seen:
                break
        return seen

    def fits(self, backup: Backup) -> bool:
        return len(self.values_seen(backup)) == len(self.states)

    def wrong_state(self) -> int:
        """A state whose new value is wrong; if it can be, not only because another's is."""
        unexplained = [state for state in self.states if state not in self.values_seen(RIGHT)]
        for state in unexplained:
            if not self._values_that_give(RIGHT, state, [it for it in self.mdp.P if it != state]):
                return state
        return unexplained[0]

    def _values_that_give(self, backup: Backup, state: int, updated: list[int]) -> Values | None:
        """Values whose backup is the state's new value. Each of `updated` may be old or new."""
        pairs = enumerate(zip(self.before, self.after, strict=True))
        choices = ((old, new) if s in updated and old != new else (old,) for s, (old, new) in pairs)
        for values in itertools.product(*choices):
            if is_close(backup.new_value(self.mdp, values, state), self.after[state]):
                return values
        return None


def _sweeps(mdp: MDP, iterates: list[list[float]]) -> list[Sweep]:
    return [Sweep(mdp, mdp.nonterminal, *pair) for pair in itertools.pairwise(iterates)]


def _check_sweeps(sweeps: list[Sweep]) -> tuple[tuple[Mistake, ...], str]:
    """The mistakes in the backup, and an example, which is empty if the backup is right."""
    wrong = [sweep for sweep in sweeps if not sweep.fits(RIGHT)]
    if not wrong:
        return (), ""
    in_order = [*wrong, *sweeps]  # so that most guesses fail at once
    mistakes = fewest_mistakes(RIGHT, _USUAL, lambda it: all(s.fits(it) for s in in_order))
    if not mistakes:
        sweep, state = wrong[0], wrong[0].wrong_state()
        example = _worked_example(sweep.mdp, sweep.before, state, sweep.after[state])
        return _skipped_states(wrong), example

    def gives(backup: Backup, case: tuple[MDP, Values, int, float]) -> bool:
        return is_close(backup.new_value(*case[:3]), case[3])

    cases = (
        (sweep.mdp, values, state, sweep.after[state])
        for sweep in wrong
        for state, values in sweep.values_seen(making(mistakes, RIGHT)).items()
    )
    shown = telling_cases(RIGHT, mistakes, cases, gives)
    return mistakes, "\n\n".join(_worked_example(*case) for case in shown)


def _skipped_states(wrong: list[Sweep]) -> tuple[Mistake, ...]:
    for sweep in wrong:
        seen = sweep.values_seen(RIGHT)
        if any(sweep.after[it] != sweep.before[it] for it in sweep.states if it not in seen):
            return ()
    return (Mistake("a state left out", "a sweep gives every state a new value"),)


def _check_stop(mdp: MDP, trace: Trace) -> Diagnosis | None:
    if trace.n_iterates > MOST_SWEEPS:
        advice = (
            f"it goes on after {MOST_SWEEPS - 1:,} sweeps; stop when a sweep changes little, and "
            "measure the change afresh in each sweep"
        )
        return diagnosed([Mistake("no stop", advice)])
    for state in mdp.nonterminal:
        if not abs(RIGHT.new_value(mdp, trace.last, state) - trace.last[state]) <= MOST_RESIDUAL:
            advice = (
                f"it stops at iterate {trace.n_iterates:,}; go on until no state's value changes "
                f"by more than {MOST_RESIDUAL}, up or down"
            )
            example = _worked_example(mdp, trace.last, state, trace.last[state], "stops at")
            return diagnosed([Mistake("stopping too early", advice)], example)
    return None


def _check_policy(mdp: MDP, trace: Trace) -> Diagnosis | None:
    for state in mdp.nonterminal if trace.policy is not None else ():
        q = [RIGHT.action_value(mdp, trace.last, state, action) for action in mdp.P[state]]
        greedy = {action for action, value in enumerate(q) if value > max(q) - 5 * MOST_RESIDUAL}
        taken = dict(enumerate(trace.policy or ())).get(state, [])
        if not taken or not greedy.issuperset(taken):
            advice = "in each state, take an action whose backup is the highest"
            example = f"In state {state}, the actions are worth {figures(q)}. Yours takes {taken}."
            return diagnosed([Mistake("a policy that is not greedy", advice)], example)
    return None


def _worked_example(
    mdp: MDP, values: Values, state: int, theirs: float, verb: str = "gives"
) -> str:
    lines = [f"gamma is {mdp.gamma}, and the values are {figures(values)}"]
    for action, row in mdp.P[state].items():
        terms = [
            f"{prob:g} × {factor(reward)}"
            if terminated
            else f"{prob:g} × ({figure(reward)} + {mdp.gamma} × {factor(values[next_state])})"
            for prob, next_state, reward, terminated in row
        ]
        worth = figure(RIGHT.action_value(mdp, values, state, action))
        lines += [f"  P[{state}][{action}] = {row}", f"    {' + '.join(terms)} = {worth}"]
    best = figure(RIGHT.new_value(mdp, values, state))
    return "\n".join([*lines, f"So state {state} gets {best}. Yours {verb} {figure(theirs)}."])


# The usual mistakes.

_EXPECTATION = "an action is worth the sum, over its outcomes, of prob * (reward + gamma * value)"
_MAX = "a state is worth the highest of its actions' values"


def _by_next_state(row: Row) -> Row:
    return list({outcome[1]: outcome for outcome in row}.values())


_USUAL = [
    *TARGET_MISTAKES,
    *replacing(
        "bootstraps",
        (*PAST_A_TERMINAL_STATE, lambda terminated: True),
        (*INVERTED_TEST, lambda terminated: terminated),
    ),
    *replacing(
        "weights",
        ("no probabilities", _EXPECTATION, lambda prob, n: (1, 1)),
        ("a plain mean over the outcomes", _EXPECTATION, lambda prob, n: (1 / n, 1 / n)),
        ("the probability on the reward only", _EXPECTATION, lambda prob, n: (prob, 1)),
        ("no probability on the reward", _EXPECTATION, lambda prob, n: (1, prob)),
    ),
    *replacing(
        "outcomes",
        ("only the first outcome", _EXPECTATION, lambda row: row[:1]),
        ("only the last outcome", f"{_EXPECTATION}, so use `+=`", lambda row: row[-1:]),
        ("one outcome for each next state", "two may share one, so add them up", _by_next_state),
        (*NO_LAST_REWARD, lambda row: [outcome for outcome in row if not outcome[3]]),
    ),
    *replacing(
        "source",
        (
            "the state in place of the next state",
            "each outcome is worth its reward plus gamma times the value of its `next_state`",
            lambda state, next_state: state,
        ),
    ),
    *replacing(
        "best",
        ("a mean in place of the max", f"{_MAX}; the mean evaluates a random policy", fmean),
        ("a sum in place of the max", _MAX, sum),
        ("min in place of max", _MAX, min),
        ("argmax in place of max", f"{_MAX}, not that action's number", lambda q: q.index(max(q))),
        (
            "a max that starts from 0",
            f"{_MAX}, even if all are negative, so start the max from -inf, and not from 0 or "
            "from the old value",
            lambda q: max(0, *q),
        ),
        ("only the first action", _MAX, lambda q: q[0]),
        ("only the last action", _MAX, lambda q: q[-1]),
        ("an action left out", _MAX, lambda q: max(q[:-1])),
        ("an action left out", _MAX, lambda q: max(q[1:])),
        (
            "a sum that runs on from one action to the next",
            "start each action's sum from 0",
            lambda q: max(itertools.accumulate(q)),
        ),
    ),
    *replacing(
        "store",
        ("a max that includes the old value", "a value may have to fall", max),
        ("`+=` in place of `=`", "a backup replaces the old value", lambda old, new: old + new),
        (
            "an array of integers",
            "it cuts off each value's fraction, so make the array of floats",
            lambda old, new: math.modf(new)[1],
        ),
    ),
]
