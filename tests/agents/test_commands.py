import json
import sys
import tempfile

import numpy as np
import pytest

import gridagents
from gridworlds.cli import main


def test_train_shows_the_policy_the_return_and_the_actions(run, reported):
    out = run("train Cliff-v0").out
    assert "Training: 5,000/5,000 episodes" in reported
    assert "→  " * 11 + "↓" in out
    assert "Greedy return: -13\nExact optimum: -13\n" in out
    assert "Actions: up, right ×11, down\n" in out


def test_train_says_when_the_policy_never_finishes(run):
    command = "train Cliff-v0 --set rewards.step=1 --set gamma=1 --episodes 20"
    out = run(command).out
    assert "Greedy return: 1000\nExact optimum: 1000\n" in out
    assert "did not finish in 1,000 moves" in out
    out = run(f"{command} --set max_episode_steps=null").out
    assert "Greedy return: none, as the policy may run forever" in out
    assert "the return is unbounded" in out


def test_train_reports_what_the_lake_pays_within_its_limit(run):
    out = run("train FrozenLake4x4-v0 --episodes 50000").out
    assert "Greedy return: 0.740165\nExact optimum: 0.74419\n" in out
    assert "It finishes 90.0% of episodes within the limit of 100 moves." in out


def after_training(monkeypatch, interfere):
    compare = gridagents.compare

    def compare_then_interfere(*arguments, **options):
        results = compare(*arguments, **options)
        interfere()
        return results

    monkeypatch.setattr(gridagents, "compare", compare_then_interfere)


def test_train_reads_its_world_once(run, tmp_path, monkeypatch):
    path = tmp_path / "world.yaml"
    path.write_text("map: S.G")
    after_training(monkeypatch, path.unlink)
    assert "Actions: right ×2" in run("train world.yaml --episodes 200").out


def test_an_output_that_fails_after_training_loses_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    after_training(monkeypatch, (tmp_path / "a.csv").mkdir)
    outputs = ["--csv", "a.csv", "--seeds-csv", "b.csv", "--save", "a.npz"]
    with pytest.raises(SystemExit, match="2"):
        main(["train", "Cliff-v0", "--episodes", "5", *outputs])
    out, err = capsys.readouterr()
    [spare] = tmp_path.glob("gridworlds-*/a.csv")
    assert "Greedy return" in out
    assert "cannot write a.csv" in err
    assert str(spare) in err
    assert spare.read_text().startswith("version,")
    assert (tmp_path / "b.csv").read_text().startswith("version,")
    assert gridagents.load("a.npz", "Cliff-v0").episodes == 5


def test_compare_refuses_panels_with_no_plot(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "Cliff-v0", "--measure", "bias"])
    assert "add --plot" in capsys.readouterr().err


def test_train_json_matches_the_library(run):
    command = "train Cliff-v0 --agent sarsa --episodes 400 --n-seeds 20 --seed 3 --param lr=1e-1"
    found = json.loads(run(f"{command} --json").out)
    agents = [gridagents.Sarsa("Cliff-v0", seed=seed) for seed in range(3, 23)]
    histories = [gridagents.train(agent, "Cliff-v0", 400) for agent in agents]
    scores = [gridagents.evaluate(agent, "Cliff-v0", 1) for agent in agents]
    assert found["steps"] == sum(history.steps for history in histories)
    assert found["mean_returns"] == pytest.approx(np.mean([it.returns for it in histories], axis=0))
    assert found["greedy_returns"] == [it.mean_return for it in scores]
    assert found["finish_probs"] == [it.finish_rate for it in scores]
    assert 0 in found["finish_probs"]
    assert [regret == 0 for regret in found["regret"]] == [it.mean_return == -13 for it in scores]


def test_train_writes_its_files_and_keeps_old_ones(run, tmp_path):
    command = "train Cliff-v0 --episodes 9 --n-seeds 3 --plot a.png --csv a.csv --save a.npz"
    run(command)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "regret,9," in (tmp_path / "a.csv").read_text()
    assert gridagents.load("a.npz", "Cliff-v0").episodes == 9
    assert run(command, status=2).err.startswith("error: a.png already exists")
    run(f"{command} --force")


def test_train_takes_a_gymnasium_id(run):
    assert "earned" in run("train FrozenLake-v1 --episodes 5").out


def test_compare_crosses_agents_worlds_and_values(run, tmp_path):
    command = "compare Cliff-v0 Windy-v0 --agent q-learning --agent sarsa:lr=0.3 --param lr=0.1,0.2"
    command += " --episodes 5 --n-seeds 4"
    trials = json.loads(run(f"{command} --json --seeds-csv a.csv").out)["trials"]
    assert [it["settings"]["lr"] for it in trials] == [0.1, 0.2, 0.1, 0.2, 0.3, 0.3]
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + 6 * 4
    assert "sarsa on Windy-v0 lr=0.3" in run(f"{command} --plot a.svg --measure bias").out
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train Cliff-v0 --agent sarza", "did you mean 'sarsa'"),
        ("train Cliff-v0 --param lr=2", "lr=2"),
        ("train Cliff-v0 --param lr=fast", "lr='fast'"),
        ("train Cliff-v0 --param lr", "expected NAME=VALUE"),
        ("train Cliff-v0 --param lr=[", "--param lr=["),
        ("train Cliff-v0 --param lr=0.1,0.2", "use compare"),
        ("train Cliff-v0 --param lr=[0.1,0.2]", "lr=[0.1, 0.2]"),
        ("train Cliff-v0 --param seed=1", "unknown hyperparameter 'seed'"),
        ("train Cliff-v0 --episodes 0", "episodes must be"),
        ("train Cliff-v0 --n-seeds -1", "n_seeds must be"),
        ("train Cliff-v0 --plot a.txt", "suffix"),
        ("train Cliff-v0 --csv a --save a", "a file of its own"),
        ("train Clif-v0", "Cliff-v0"),
        ("compare Cliff-v0 --measure regrets", "did you mean 'regret'"),
        ("compare Cliff-v0 --measure test_returns", "without test episodes"),
    ],
)
def test_bad_input_gets_a_message_before_any_training(run, command, message):
    out, err = run(command, status=2)
    assert not out
    assert err.startswith("error: ")
    assert message in err


def test_a_deep_agent_without_its_extra_gets_one_line(run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gridagents.deep")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "jax", None)
    (line,) = run("train Cliff-v0 --agent dqn", status=2).err.splitlines()
    assert 'pip install ".[deep]"' in line


def test_names_are_read_in_any_letter_case_and_a_repeated_param_adds_values(run):
    agents = "--agent Q_Learning --agent SARSA --agent ExpectedSarsa"
    command = f"compare Cliff-v0 {agents} --param LR=0.1 --param lr=0.5 --episodes 2 --n-seeds 1"
    trials = json.loads(run(f"{command} --json").out)["trials"]
    assert [trial["agent"] for trial in trials[::2]] == ["q-learning", "sarsa", "expected-sarsa"]
    assert [trial["settings"]["lr"] for trial in trials] == [0.1, 0.5] * 3
