"""A sub-MDP gives the answers that the whole MDP gives, in the states that it holds."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridworlds as gw
from gridworlds import planning
from gridworlds.planning.sub_mdp import SubMDP, attaining_policy, start_values
from tests.planning.brute_force import small_models

CORRIDOR = gw.GridSpec(map="S" + "c" * 8 + "G", legend={"c": "coin"}, rewards={"coin": 2})


@settings(max_examples=60)
@given(small_models(), st.integers(0, 99))
def test_the_optimum_of_some_actions_is_that_of_the_whole(model, seed):
    rng = np.random.default_rng(seed)
    draws = np.where(model.available, rng.random(model.available.shape), -1)
    allowed = (draws > 0.5) | (draws == draws.max(axis=1, keepdims=True))
    sub, here = SubMDP.of(model, allowed), planning.reached(model, allowed)
    assert sub.states.tolist() == np.flatnonzero(here).tolist()
    part = sub.optimise(model.reward, model.gamma)
    whole = planning.optimise(model, model.reward, model.gamma, allowed=allowed)
    for name in "values", "q":
        np.testing.assert_allclose(getattr(part, name)[here], getattr(whole, name)[here], atol=1e-9)
    here &= np.isfinite(whole.values)
    assert (part.optimal_actions == whole.optimal_actions)[here].all()

    policy = draws.argmax(axis=1)
    values = planning.policy_values(model, policy, model.reward, model.gamma)[model.starts]
    found = start_values(model, policy, [model.reward], model.gamma)
    np.testing.assert_allclose(found[0], values, atol=1e-9)


def test_an_audit_and_a_repair_solve_only_the_states_that_can_be_reached(monkeypatch):
    sizes, solve = [], planning.Optimum.__init__

    def recording(self, table, *arguments, **options):
        sizes.append(table.n_states)
        solve(self, table, *arguments, **options)

    monkeypatch.setattr(planning.Optimum, "__init__", recording)
    spec = CORRIDOR.replace(rewards={"bump": 1}, intent={"step": -1})
    assert gw.audit(spec).kinds == ("never_finishes", "misaligned")
    assert gw.audit(gw.repair(spec)).ok
    assert (gw.compile(spec).n_states, max(sizes)) == (10 * 2**8, 45)


def test_an_mdp_that_was_audited_can_be_pickled():
    mdp = gw.with_reward(CORRIDOR, lambda *move: -1.0)
    report = gw.audit(mdp)
    assert gw.audit(pickle.loads(pickle.dumps(mdp))).kinds == report.kinds


def test_a_large_worlds_way_to_the_goal_finishes_where_the_goal_is_lost():
    rows = ["S" + "." * 39, *["." * 40] * 25, "." * 38 + "PG", "#" * 40, "X" + "." * 38 + "H"]
    legend = {"P": {"kind": "portal", "to": "X"}, "X": "floor"}
    slip = [{"kind": "slip", "sideways": 0.2}]
    model = gw.compile(gw.GridSpec(map=rows, legend=legend, dynamics=slip))
    best = SubMDP.reachable(model).most_likely(gw.Ending.SUCCESS)
    assert best.zero_reward_loops.any()
    assert not planning.find_loops(model, attaining_policy(best), np.flatnonzero(model.reachable))


def test_an_unbounded_return_is_told_in_the_numbers_of_the_whole():
    model = gw.compile(CORRIDOR.replace(rewards={"bump": 1}, gamma=1))
    with pytest.raises(planning.UnboundedError) as caught:
        SubMDP.reachable(model).optimise(model.reward, 1).require_finite()
    loop = caught.value.loop
    (outcome,) = model.outcomes(loop.states[0], loop.actions[0])
    assert (model.next_state[outcome], model.reward[outcome]) == (loop.states[0], 1)
    assert model.reachable[loop.states[0]]
