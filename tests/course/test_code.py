"""Seeded bugs in students' code are each named, and correct variants pass.

The code here is written as students write it, and a bug is an edit to its text.
"""

import itertools
import re

import numpy as np
import pytest

import gridworlds as gw
from gridworlds.course import SampleTransition, grade_update, grade_value_iteration, iterates

VALUE_ITERATION = """
def student(P, gamma):
    V = np.zeros(len(P))
    while True:
        old = V.copy()
        for s in P:
            q = []
            for a in P[s]:
                total = 0
                for p, s2, r, done in P[s][a]:
                    future = 0 if done else old[s2]
                    total += p * (r + gamma * future)
                q.append(total)
            V[s] = max(q)
        yield V
        if abs(V - old).max() < 1e-6:
            return
"""
UPDATE = """
def student(q, step, lr, gamma{more}):
    s, a, r, s2, terminated, truncated, a2 = step
    future = 0 if terminated else {future}
    target = r + gamma * future
    q[s, a] += lr * (target - q[s, a])
"""
EXPECTED = "(1 - epsilon) * q[s2].max() + epsilon * q[s2].mean()"
CODE = {
    "value-iteration": VALUE_ITERATION,
    "q-learning": UPDATE.format(more="", future="q[s2].max()"),
    "sarsa": UPDATE.format(more="", future="q[s2, a2]"),
    "expected-sarsa": UPDATE.format(more=", epsilon", future=EXPECTED),
    "td0": UPDATE.format(more="", future="q[s2]").replace("q[s, a]", "q[s]"),
}
IN_PLACE = "old[s2]", "V[s2]"


def function(algorithm, *edits):
    code = CODE[algorithm]
    for old, new in edits:
        if algorithm == "td0":
            old, new = (text.replace("q[s, a]", "q[s]") for text in (old, new))
        assert old in code
        code = code.replace(old, new)
    namespace = {"np": np, "rng": np.random.default_rng(0)}
    exec(code, namespace)
    return namespace["student"]


def grade(algorithm, *edits):
    student = function(algorithm, *edits)
    if algorithm == "value-iteration":
        return grade_value_iteration(student)
    return grade_update(student, algorithm)


PLANNING_BUGS = [
    ("no discount", "gamma * future", "future"),
    ("a fixed discount", "gamma * future", "0.9 * future"),
    ("a discounted reward", "(r + gamma * future)", "gamma * (r + future)"),
    ("the discount on the wrong term", "(r + gamma * future)", "(gamma * r + future)"),
    ("bootstrapping past a terminal state", "0 if done else ", ""),
    ("`terminated` the wrong way round", "if done", "if not done"),
    ("no reward for the last step", "in P[s][a]:", "in [o for o in P[s][a] if not o[3]]:"),
    ("no probabilities", "+= p * ", "+= "),
    ("a plain mean over the outcomes", "+= p * ", "+= 1 / len(P[s][a]) * "),
    ("the probability on the reward only", "p * (r + gamma * future)", "p * r + gamma * future"),
    ("no probability on the reward", "p * (r + gamma * future)", "r + gamma * p * future"),
    ("only the first outcome", "in P[s][a]:", "in P[s][a][:1]:"),
    ("only the last outcome", "total +=", "total ="),
    ("the state in place of the next state", "[s2]", "[s]"),
    ("a mean in place of the max", "max(q)", "np.mean(q)"),
    ("a sum in place of the max", "max(q)", "sum(q)"),
    ("min in place of max", "max(q)", "min(q)"),
    ("argmax in place of max", "max(q)", "np.argmax(q)"),
    ("a max that starts from 0", "max(q)", "max([0] + q)"),
    ("only the last action", "max(q)", "total"),
    ("an action left out", "for a in P[s]", "for a in range(len(P[s]) - 1)"),
    ("a sum that runs on from one action to the next", "total = 0", "total = q[-1] if q else 0"),
    ("a max that starts from 0", "max(q)", "max(V[s], *q)"),  # from zeros, they are the same
    ("`+=` in place of `=`", "V[s] = ", "V[s] += "),
    ("an array of integers", "np.zeros(len(P))", "np.array([0] * len(P))"),
    ("a state left out", "for s in P", "for s in range(len(P) - 1)"),
    ("stopping too early", "abs(V - old).max()", "(V - old).max()"),
    ("only one iterate", "abs(V - old).max()", "abs(V - old).min()"),
    ("stopping too early", "abs(V - old).max()", "abs(V - old)[-1]"),
    ("stopping too early", "1e-6", "1"),
    ("no stop", "< 1e-6", "< 0"),
    ("only one iterate", "V.copy()", "V"),
    ("a policy that is not greedy", "yield V", "yield V, [0] * len(P)"),
]


@pytest.mark.parametrize(("name", "old", "new"), PLANNING_BUGS)
def test_a_bug_in_value_iteration_is_named(name, old, new):
    for style in [[], [IN_PLACE]] if name != "no stop" else [[]]:
        diagnosis = grade("value-iteration", *style, (old, new))
        assert (diagnosis.ok, diagnosis.mistakes) == (False, (name,))


LEARNING_BUGS = [
    ("no discount", "gamma * future", "future"),
    ("a fixed discount", "gamma * future", "0.99 * future"),
    ("no reward", "r + gamma", "gamma"),
    ("no bootstrap", "r + gamma * future", "r"),
    ("bootstrapping past a terminal state", "0 if terminated else ", ""),
    ("no bootstrap through a truncation", "if terminated", "if terminated or truncated"),
    ("`truncated` in place of `terminated`", "if terminated", "if truncated"),
    ("no reward for the last step", "target = ", "target = 0 if terminated else "),
    ("no update on the last step", "    q[s, a] +=", "    if not terminated: q[s, a] +="),
    ("no step size on the last step", "+= lr *", "+= (1 if terminated else lr) *"),
    ("a missing step size", "lr * ", ""),
    ("a fixed step size", "lr * ", "0.1 * "),
    ("the TD error with the wrong sign", "target - q[s, a]", "q[s, a] - target"),
    ("the old value not subtracted", "(target - q[s, a])", "target"),
    ("`=` in place of `+=`", "+=", "="),
    ("the old value left out", "(target - q[s, a])", "target - q[s, a]"),
    ("the old value added twice", "+= lr", "+= q[s, a] + lr"),
    ("the old value subtracted twice", "+= lr", "= (1 - lr) * q[s, a] + lr"),
    ("the old value discounted", "(target - q[s, a])", "(r + gamma * (future - q[s, a]))"),
    ("no brackets round the TD error", "(target - q[s, a])", "r + gamma * future - q[s, a]"),
    ("the step size on the old value", "lr * ", "(1 - lr) * "),
    ("gamma in place of the step size", "lr * ", "gamma * "),
    ("no change to the table", "q[s, a] +=", "return q[s, a] +"),
    ("the wrong entry", "q[s, a] +=", "q[s2] +="),
]
UPDATES = "q-learning", "sarsa", "expected-sarsa", "td0"


@pytest.mark.parametrize(("name", "old", "new"), LEARNING_BUGS)
def test_a_bug_in_any_update_is_named(name, old, new):
    for algorithm in UPDATES:
        diagnosis = grade(algorithm, (old, new))
        assert (diagnosis.ok, diagnosis.mistakes) == (False, (name,)), algorithm


@pytest.mark.parametrize(
    ("algorithm", "name", "future"),
    [
        ("sarsa", "a max where Sarsa samples", "q[s2].max()"),
        ("sarsa", "the action in place of the next action", "q[s2, a]"),
        ("sarsa", "the state in place of the next state", "q[s, a2]"),
        ("q-learning", "a sample where Q-learning takes the max", "q[s2, a2]"),
        ("q-learning", "argmax in place of max", "q[s2].argmax()"),
        ("q-learning", "a max over all states", "q.max()"),
        ("q-learning", "a max that starts from 0", "max(0, *q[s2])"),
        ("td0", "the state in place of the next state", "q[s]"),
        ("expected-sarsa", "a max where Expected Sarsa takes the expectation", "q[s2].max()"),
        (
            "expected-sarsa",
            "tied actions each counted as the greedy one",
            "q[s2] @ (epsilon / len(q[s2]) + (1 - epsilon) * (q[s2] == q[s2].max()))",
        ),
        (
            "expected-sarsa",
            "no share of epsilon for the greedy action",
            "sum(x * (1 - epsilon if b == q[s2].argmax() else epsilon / len(q[s2]))"
            " for b, x in enumerate(q[s2]))",
        ),
    ],
)
def test_a_wrong_next_value_is_named(algorithm, name, future):
    right = re.search("else (.*)", CODE[algorithm])[1]
    assert grade(algorithm, (right, future)).mistakes == (name,)


@pytest.mark.parametrize(
    ("algorithm", "bugs"),
    [
        ("value-iteration", [PLANNING_BUGS[number] for number in (0, 4, 12, 18)]),
        (
            "sarsa",
            [("a max where Sarsa samples", "q[s2, a2]", "q[s2].max()")]
            + [LEARNING_BUGS[number] for number in (0, 5, 10)],
        ),
    ],
)
def test_two_or_three_bugs_at_once_are_all_named(algorithm, bugs):
    for chosen in [*itertools.combinations(bugs, 2), bugs[1:]]:
        diagnosis = grade(algorithm, *(edit for _, *edit in chosen))
        assert set(diagnosis.mistakes) == {name for name, *_ in chosen}


AS_LIST = [("    while", "    kept = []\n    while"), ("return", "return kept")]
PLANNING_VARIANTS = {
    "two arrays": [],
    "in place": [IN_PLACE],
    "in place, backwards": [IN_PLACE, ("for s in P", "for s in reversed(P)")],
    "in place, at random": [IN_PLACE, ("for s in P", "for s in rng.permutation(len(P))")],
    "float32": [IN_PLACE, ("np.zeros(len(P))", "np.zeros(len(P), np.float32)")],
    "a random start": [("np.zeros(len(P))", "rng.normal(size=len(P)) * 20")],
    "the start yielded too": [("    while", "    yield V\n    while")],
    "a loose threshold": [("1e-6", "0.01")],
    "a threshold from gamma": [("1e-6", "0.01 * (1 - gamma) / (2 * gamma)")],
    "a sum of changes": [("abs(V - old).max()", "abs(V - old).sum()")],
    "a fixed count": [("while True", "for _ in range(1000)"), ("< 1e-6", "< 0")],
    "the last sweep not yielded": [
        ("        yield V\n", ""),
        ("return", "return\n        yield V"),
    ],
    "a list": [*AS_LIST, ("yield V", "kept.append(V.copy())")],
    "a dict": [("yield V", "yield dict(enumerate(V))")],
    "rearranged": [("p * (r + gamma * future)", "p * r + future * p * gamma")],
    "terminal states held at 0": [
        ("0 if done else ", ""),
        (
            "for s in P",
            "for s in P.keys() - {o[1] for t in P for b in P[t] for o in P[t][b] if o[3]}",
        ),
    ],
    "Q in place": [
        ("    while", "    Q = np.zeros((len(P), len(P[0])))\n    while"),
        ("old[s2]", "Q[s2].max()"),
        ("q.append(total)", "q.append(total); Q[s, a] = total"),
    ],
} | {
    f"ties go to {name}": [
        ("    while", "    policy = {}\n    while"),
        ("V[s] = max(q)", f"V[s] = max(q); policy[s] = {choice}"),
        ("yield V", "yield V, policy"),
    ]
    for name, choice in {
        "the first": "np.argmax(q)",
        "the last": "np.flatnonzero(np.isclose(q, V[s]))[-1]",
        "all": "np.isclose(q, V[s]) / np.isclose(q, V[s]).sum()",
    }.items()
}


@pytest.mark.parametrize("edits", PLANNING_VARIANTS.values(), ids=PLANNING_VARIANTS)
def test_a_correct_value_iteration_passes(edits):
    diagnosis = grade("value-iteration", *edits)
    assert diagnosis, diagnosis


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [("+= lr * (target - q[s, a])", "= (1 - lr) * q[s, a] + lr * target")],
        [
            ("0 if terminated else ", "(1 - terminated) * 1.0 * ("),
            ("\n    target", ")\n    target"),
        ],
        [("    s, a", "    q = q.astype(np.float32)\n    s, a"), ("])\n", "])\n    return q\n")],
        [("    future = 0 if terminated else", "    if terminated: q[s2] = 0\n    future =")],
        [("])\n", "])\n    return target\n")],
    ],
    ids=["plain", "a weighted mean", "a mask", "a float32 copy", "a row of zeros", "a result"],
)
def test_a_correct_update_passes(edits):
    for algorithm in UPDATES:
        diagnosis = grade(algorithm, *edits)
        assert diagnosis, diagnosis


@pytest.mark.parametrize(
    "greedy",
    [
        "np.eye(len(q[s2]))[rng.choice(np.flatnonzero(q[s2] == q[s2].max()))]",
        "(q[s2] == q[s2].max()) / (q[s2] == q[s2].max()).sum()",
    ],
)
def test_expected_sarsa_may_break_ties_as_it_likes(greedy):
    future = f"q[s2] @ (epsilon / len(q[s2]) + (1 - epsilon) * {greedy})"
    assert grade("expected-sarsa", (EXPECTED, future))


def test_the_code_that_passes_agrees_with_the_exact_solver_and_with_the_agents():
    from gridagents import QLearning

    world = gw.load("BookGrid-v0")
    *_, values = function("value-iteration")(gw.make(world).unwrapped.P, world.gamma)
    np.testing.assert_allclose(values, np.nan_to_num(gw.solve(world).values), atol=1e-4)

    agent = QLearning(world, lr=0.5, initial_q=2)
    q = agent.q.copy()
    for ends in (False, False), (True, False), (False, True):
        function("q-learning")(q, SampleTransition(8, 1, -1.0, 9, *ends), 0.5, world.gamma)
        agent.update(8, 1, -1.0, 9, ends[0], truncated=ends[1])
        np.testing.assert_allclose(q, agent.q)


@pytest.mark.parametrize(
    ("algorithm", "old", "new"),
    [
        ("value-iteration", "gamma * future", "gamma * 1.001 * future"),
        ("value-iteration", "gamma * future", "gamma**2 * future"),
        ("value-iteration", "max(q)", "0.5 * V[s] + 0.5 * max(q)"),
        ("value-iteration", "max(q)", "round(max(q), 2)"),
        ("value-iteration", "max(q)", "max(q, key=abs)"),
        ("value-iteration", "max(q)", "max(q[:4])"),
        ("value-iteration", "max(q)", "np.nan"),
        ("value-iteration", "0 if done", "0 if done or s2 == s"),
        ("value-iteration", "0 if done", "0 if s2 == len(P) - 1"),
        ("value-iteration", "0 if done", "0 if r > 5"),
        ("value-iteration", "old = V.copy()", "old = V.copy(); V = old = np.zeros(len(P))"),
        ("value-iteration", "yield V", "if abs(V - old).max() < 1e-6: yield from [0 * V, V, V]"),
        ("q-learning", "gamma * future", "gamma * 1.001 * future"),
        ("q-learning", "r + ", "np.clip(r, -10, 10) + "),
        ("q-learning", "q[s2].max()", "q[s2, :4].max()"),
        ("q-learning", "if terminated", "if terminated and not truncated"),
        ("q-learning", "if terminated", "if terminated or not s2"),
        ("q-learning", "if terminated", "if terminated or s2 == s"),
        ("q-learning", "(target - q[s, a])", "abs(target - q[s, a])"),
        ("q-learning", "(target - q[s, a])", "np.nan"),
        ("q-learning", "    q[s, a] +=", "    if r: q[s, a] +="),
        ("sarsa", "if terminated", "if terminated or not a2"),
        ("sarsa", "q[s2, a2]", "q[s2, rng.integers(len(q[s2]))]"),
        ("expected-sarsa", "q[s2].mean()", "q[s2].sum() / 4"),
    ],
)
def test_an_unusual_bug_does_not_pass(algorithm, old, new):
    assert not grade(algorithm, (old, new))


def test_a_max_with_the_old_value_is_named_from_another_start():
    edits = ("np.zeros(len(P))", "np.full(len(P), 3.0)"), ("max(q)", "max(V[s], *q)")
    assert grade("value-iteration", *edits).mistakes == ("a max that includes the old value",)


def test_code_that_returns_a_list_gets_to_the_end_with_the_commonest_bugs():
    bugs = [PLANNING_BUGS[0], PLANNING_BUGS[4]]
    keep = "yield V", "kept.append(V.copy()); assert len(kept) < 1000"
    diagnosis = grade("value-iteration", *AS_LIST, keep, *(edit for _, *edit in bugs))
    assert diagnosis.mistakes == tuple(name for name, *_ in bugs)


def test_the_example_of_an_unusual_bug_is_the_state_that_has_it():
    edits = IN_PLACE, ("for s in P", "for s in reversed(P)"), ("max(q)", "max(q) + (s == 2)")
    diagnosis = grade("value-iteration", *edits)
    assert (diagnosis.mistakes, "So state 2 gets" in diagnosis.example) == ((), True)


def test_each_of_two_bugs_is_in_an_example():
    example = grade("sarsa", ("q[s2, a2]", "q[s2].max()"), LEARNING_BUGS[5][1:]).example
    assert sorted(re.findall(r"truncated (\w+)", example)) == ["False", "True"]


def test_a_list_of_one_array_is_named():
    diagnosis = grade("value-iteration", *AS_LIST, ("yield V", "kept.append(V)"))
    assert diagnosis.mistakes == ("no change from one iterate to the next",)


@pytest.mark.parametrize(
    ("algorithm", "bug"),
    [("value-iteration", it) for it in PLANNING_BUGS[:10]]
    + [(algorithm, LEARNING_BUGS[number]) for algorithm in UPDATES for number in (0, 4, 5, 10)],
)
def test_the_arithmetic_of_the_example_is_right_and_the_result_differs(algorithm, bug):
    example = grade(algorithm, bug[1:]).example
    sums = re.findall(r"(?:= |^ +)([-\d.() +×]+) = ([-\d.]+)$", example, re.MULTILINE)
    for working, result in sums:
        assert eval(working.replace("×", "*")) == pytest.approx(float(result), abs=1e-3)
    results = [float(result) for _, result in sums]
    right = max(results) if algorithm == "value-iteration" else results[-1]
    assert float(re.search(r"Yours gives (.*)\.$", example)[1]) != pytest.approx(right)


def test_an_exception_is_reported_with_its_line():
    def update(q, step, lr, gamma):
        q[99] = 0

    assert re.search(r"IndexError: .*, at `q\[99\] = 0`", grade_update(update, "sarsa").message)
    assert "(q, step, lr, gamma, epsilon)" in grade_update(update, "expected-sarsa").message
    assert "TypeError" in grade_value_iteration(update).message


@pytest.mark.parametrize("result", [None, np.zeros(4), (np.zeros(4), np.zeros(4)), [], "done"])
def test_final_values_alone_are_asked_for_as_iterates(result):
    assert "yield the values after each sweep" in grade_value_iteration(lambda *_: result).message


def test_a_function_cannot_spoil_the_mdps_for_the_next():
    before = repr(iterates.MDPS)
    grade_value_iteration(lambda P, gamma: P[0][0].clear())  # noqa: N803
    assert repr(iterates.MDPS) == before


def test_an_unknown_algorithm_gets_the_nearest():
    with pytest.raises(gw.GridError, match="did you mean 'q-learning'"):
        grade_update(print, "qlearning")


def test_an_update_may_return_its_new_table_as_lists():
    def update(q, *rest):
        function("q-learning")(new := q.copy(), *rest)
        return new.tolist()

    assert grade_update(update, "q-learning")


def test_a_policy_may_have_no_action_only_in_a_terminal_state():
    def with_policy(table, gamma, also_none=()):
        mdp = iterates.MDP(table, gamma)
        for values in function("value-iteration")(table, gamma):
            policy = dict.fromkeys(table)
            for s in set(mdp.nonterminal) - set(also_none):
                policy[s] = np.argmax(
                    [iterates.RIGHT.action_value(mdp, values, s, a) for a in table[s]]
                )
            yield values, policy

    assert grade_value_iteration(with_policy)
    wrong = grade_value_iteration(lambda table, gamma: with_policy(table, gamma, also_none=[0, 1]))
    assert wrong.mistakes == ("a policy that is not greedy",)


@pytest.mark.parametrize("choose", [max, min])
@pytest.mark.parametrize(
    "form",
    [
        lambda is_best: is_best,
        lambda is_best: is_best / is_best.sum(),
        lambda is_best: is_best.astype(int).tolist(),
        lambda is_best: np.flatnonzero(is_best).tolist(),
        lambda is_best: set(np.flatnonzero(is_best)),
    ],
)
def test_a_policy_may_hold_all_the_tied_actions(form, choose):
    def with_policy(table, gamma):
        mdp = iterates.MDP(table, gamma)
        for values in function("value-iteration")(table, gamma):
            q = [[iterates.RIGHT.action_value(mdp, values, s, a) for a in table[s]] for s in table]
            yield values, [form(np.equal(row, choose(row))) for row in q]

    mistakes = () if choose is max else ("a policy that is not greedy",)
    diagnosis = grade_value_iteration(with_policy)
    assert (diagnosis.ok, diagnosis.mistakes) == (not mistakes, mistakes)


@pytest.mark.parametrize(("discounts", "stops"), [(True, True), (False, True), (True, False)])
def test_the_policy_must_be_greedy_by_the_right_backup(discounts, stops):
    def backups(P, values, state, gamma, stops=True):  # noqa: N803
        return [
            sum(
                p * (r + gamma * values[after] * (not (done and stops)))
                for p, after, r, done in row
            )
            for row in P[state].values()
        ]

    def value_iteration(P, gamma):  # noqa: N803
        values = [0.0] * len(P)
        for _ in range(200):
            values = [max(backups(P, values, state, gamma)) for state in P]
            q = [backups(P, values, state, gamma if discounts else 1, stops) for state in P]
            yield values, [row.index(max(row)) for row in q]

    assert grade_value_iteration(value_iteration).ok == (discounts and stops)
