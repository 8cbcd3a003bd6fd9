"""The commands for planning and learning: `solve`, `train` and `compare`."""

import itertools
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import gridworlds as gw
from gridworlds import catalogue
from gridworlds.cli import code
from gridworlds.cli.common import (
    AnyWorldArgument,
    ForceOption,
    JsonOption,
    PlotOption,
    SetOption,
    check_outputs,
    open_any,
    print_json,
    print_map,
    save_plot,
    say,
)
from gridworlds.support.errors import GridError, printable
from gridworlds.support.progress import stage

if TYPE_CHECKING:
    from gridagents import Trial
    from gridagents.environments import Env
    from gridworlds.model import Spec
    from gridworlds.planning.solution import Solution


_MAX_ACTIONS_SHOWN = 24

Output = tuple[Path | None, Callable[..., object]]
"""Where a file is wanted, if at all, and how to save it: `save(path, overwrite=...)`."""

EpisodesOption = Annotated[
    int | None, typer.Option(help="How many episodes to train. Each agent has its own default.")
]
SeedsOption = Annotated[int, typer.Option(help="How many seeds to train.")]
SeedOption = Annotated[int, typer.Option(help="The first seed.")]
ObservationOption = Annotated[
    str | None,
    typer.Option(
        metavar="KIND", help="What the agent sees, such as index, coordinates or egocentric."
    ),
]
PolicyOption = Annotated[
    str | None, typer.Option(help="What a predictor follows: random (the default) or optimal.")
]
CsvOption = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Save the curves as tidy CSV.")
]
SeedsCsvOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save how each seed ended, as CSV.")
]


def solve(
    world: AnyWorldArgument,
    overrides: SetOption = None,
    method: Annotated[
        str, typer.Option(help="auto, value-iteration or policy-iteration.")
    ] = "auto",
    horizon: Annotated[int | None, typer.Option(help="Plan for this many moves.")] = None,
    plot: PlotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the optimal values and policy, exactly."""
    from gridworlds.api import partial_view
    from gridworlds.planning.solution import bound_note

    spec = open_any(world, overrides)
    check_outputs(plot, worlds=[world], force=force)
    best = gw.solve(spec, method=cast(Any, method), horizon=horizon)  # which checks the method
    view = partial_view(world)
    save_plot(best.plot, plot, force)
    if as_json:
        answer = {"start_value": best.start_value, "values": best.values, "policy": best.policy}
        print_json(answer | {"actions": spec.actions} | ({"partial_view": view} if view else {}))
        return
    if best.model.has_map:
        say("Optimal actions")
        print_map(spec, policy=best.optimal_actions)
        say("", "Values")
        print_map(spec, values=best.values)
    else:
        say(*_without_a_map(best))
    if not best.model.is_dense:
        say("", *_beyond_the_maps(best))
    worth = f"{best.start_value:.8g} at γ = {spec.gamma:g}{bound_note(view)}"
    if (best.model.is_dense and best.model.has_map) or len(best.model.starts) == 1:
        say("", f"The start is worth {worth}.")
    else:
        say("", f"On average, its {len(best.model.starts):,} starts are worth {worth}.")


def _without_a_map(best: "Solution") -> Iterator[str]:
    """One optimal episode, and what was assumed."""
    from gridworlds.design.witness import trace
    from gridworlds.design.wording import wrapped

    if best.horizon is None:
        yield from (
            "One optimal episode",
            trace(best.model, best.policy, best.model.starts[0]).text(),
            "",
        )
    yield wrapped(" ".join(cast(gw.MDP, best.model.spec).assumptions))


def _beyond_the_maps(best: "Solution") -> Iterator[str]:
    """What the maps of a solution leave out, and a route that goes through other contexts."""
    from gridworlds.design.witness import trace
    from gridworlds.render.contexts import count_contexts

    model = best.model
    if model.space.has_heading:
        yield "Each cell shows the value of its best heading, and the actions of all its headings."
    if (n_contexts := count_contexts(model)) > 1:
        yield f"These maps show 1 of {n_contexts:,} contexts; --plot FILE draws more."
    if best.horizon is None:  # with one, the policy changes from move to move
        route = trace(model, best.policy, int(model.starts[0]))
        actions = _format_actions([model.actions[action] for action in route.actions])
        yield f"Actions of one optimal episode: {actions}; it {route.describe()}."


def train(
    world: AnyWorldArgument,
    agent: Annotated[
        str,
        typer.Option(
            help="q-learning, sarsa, expected-sarsa, double-q, monte-carlo, dyna-q, "
            "n-step-sarsa, sarsa-lambda, dyna-q-plus, prioritized-sweeping, dqn, reinforce or "
            "actor-critic; or a predictor: td-prediction, monte-carlo-prediction, n-step-td or "
            "td-lambda."
        ),
    ] = "q-learning",
    episodes: EpisodesOption = None,
    n_seeds: SeedsOption = 1,
    seed: SeedOption = 0,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Set a hyperparameter, as in lr=0.5."),
    ] = None,
    policy: PolicyOption = None,
    observation: ObservationOption = None,
    overrides: SetOption = None,
    plot: PlotOption = None,
    csv: CsvOption = None,
    seeds_csv: SeedsCsvOption = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the first seed's agent.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train an agent, and grade its greedy policy, or a predictor's values, exactly."""
    import gridagents

    env, params = _open_env(world, overrides, observation), _read_params(param)
    if any(len(values) > 1 for values in params.values()):
        raise GridError("train takes one value for each --param; to try several, use compare")
    check_outputs(plot, csv, seeds_csv, save, worlds=[world], force=force)
    with stage("Training", "episodes") as progress:
        results = gridagents.compare(
            agent,
            env,
            episodes,
            n_seeds=n_seeds,
            seed=seed,
            params=params,
            policy=policy,
            checkpoints=10 if csv or seeds_csv or _is_predictor(agent) else 1,
            progress=progress,
        )
    trial = results[0]
    outputs: list[Output] = [
        (save, trial.first_agent.save),
        (csv, results.save_csv),
        (seeds_csv, partial(results.save_csv, per_seed=True)),
        (plot, partial(save_plot, trial.plot)),
    ]
    with _saving(outputs, force=force):
        if as_json:
            print_json(_trial_json(trial))
        else:
            _print_report(trial, env)


def compare(
    worlds: Annotated[
        list[str], typer.Argument(metavar="WORLD...", help="World files, or ids such as Cliff-v0.")
    ],
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:PARAM=VALUE...]",
            help="An agent, with any hyperparameters of its own, as in sarsa:lr=0.5:episodes=400. "
            "Repeat it for each. By default, q-learning and sarsa.",
        ),
    ] = None,
    episodes: EpisodesOption = None,
    steps: Annotated[
        int | None, typer.Option(help="Train for this many steps, in place of episodes.")
    ] = None,
    change: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STEP=WORLD",
            help="With --steps, change to this world after that step. Repeat it for each change.",
        ),
    ] = None,
    n_seeds: SeedsOption = 100,
    seed: SeedOption = 0,
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES", help="A hyperparameter's value, or several, as in lr=0.1,0.5."
        ),
    ] = None,
    policy: PolicyOption = None,
    checkpoints: Annotated[
        int, typer.Option(help="How often to grade the greedy policy, or a predictor's values.")
    ] = 10,
    test_episodes: Annotated[
        int | None,
        typer.Option(help="Greedy episodes after training. By default, 10 if there is no table."),
    ] = None,
    observation: ObservationOption = None,
    overrides: SetOption = None,
    plot: PlotOption = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            help="A panel of the plot: returns, intended_returns, lengths, regret, optimal_share, "
            "finish_share, bias, test_returns, rms_error, cumulative_reward or episodes_finished. "
            "Repeat it for each."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Plot each measure's mean over training against this --param."
        ),
    ] = None,
    at_end: Annotated[
        bool, typer.Option("--at-end", help="With --against, plot the last value, not the mean.")
    ] = False,
    csv: CsvOption = None,
    seeds_csv: SeedsCsvOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare agents, worlds and hyperparameters over many seeds."""
    import gridagents
    from gridagents.experiments.configs import default_test_episodes
    from gridagents.experiments.measures import check_measures

    envs = [_open_env(world, overrides, observation) for world in worlds]
    if test_episodes is None:
        test_episodes = default_test_episodes(envs)
    entries = [entry.split(":") for entry in agent or ("q-learning", "sarsa")]
    agents, params = [(name, _read_params(own)) for name, *own in entries], _read_params(param)
    changes, measures = _read_changes(change), None
    if measure:
        measures = check_measures(
            measure,
            has_tests=test_episodes > 0,
            has_predictors=any(_is_predictor(name) for name, _ in agents),
            has_steps=steps is not None,
        )
    if measures and not plot:
        raise GridError("--measure chooses the panels of a plot; add --plot FILE, or leave it out")
    if against or at_end:
        against = _read_axis(against, [params, *(own for _, own in agents)], plot)
    check_outputs(plot, csv, seeds_csv, worlds=[*worlds, *changes.values()], force=force)
    with stage("Training", "episodes" if steps is None else "steps") as progress:
        results = gridagents.compare(
            agents,
            envs,
            episodes,
            steps=steps,
            changes={at: _open_env(it, overrides, observation) for at, it in changes.items()},
            policy=policy,
            n_seeds=n_seeds,
            seed=seed,
            params=params,
            checkpoints=checkpoints,
            test_episodes=test_episodes,
            progress=progress,
        )
    outputs: list[Output] = [
        (csv, results.save_csv),
        (seeds_csv, partial(results.save_csv, per_seed=True)),
        (plot, partial(save_plot, lambda: results.plot(measures, against=against, at_end=at_end))),
    ]
    with _saving(outputs, force=force):
        if as_json:
            print_json({"trials": [_trial_json(trial) for trial in results]})
        else:
            say(results)


def _open_env(world: str, overrides: list[str] | None, observation: str | None) -> "Env":
    """The world's env, for which a file is read once. Agents also take any Gymnasium id."""
    from gridagents.environments import as_env

    if not (overrides or observation or code.names_code(world)):
        return as_env(world)
    options: Any = {"observation": observation} if observation else catalogue.default_options(world)
    return gw.make(open_any(world, overrides), **options)


def _read_params(assignments: Iterable[str] | None) -> dict[str, Any]:
    """The values of each `NAME=VALUE,VALUE`, which are read as YAML. A repeated name adds more."""
    from gridworlds.spec.parsing import Document

    params: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        source = printable(f"--param {assignment[:100]}")
        name, _, text = assignment.partition("=")
        values = Document(f"[{text}]", source).value
        if not (isinstance(values, list) and values):
            raise GridError(f"{source}: expected NAME=VALUE, such as lr=0.5")
        params.setdefault(_param_name(name), []).extend(values)
    return params


def _param_name(text: str) -> str:
    return text.strip().lower().replace("-", "_")


def _read_changes(assignments: Iterable[str] | None) -> dict[int, str]:
    """The world of each `STEP=WORLD`."""
    changes: dict[int, str] = {}
    for assignment in assignments or ():
        source = printable(f"--change {assignment[:100]}")
        if not (found := re.fullmatch(r"\s*(\d{1,18})\s*=(.+)", assignment)):
            raise GridError(f"{source}: expected STEP=WORLD, such as 1000=blocked.yaml")
        if int(found[1]) in changes:
            raise GridError(f"{source}: that step has a change already")
        changes[int(found[1])] = found[2]
    return changes


def _read_axis(against: str | None, given: list[dict[str, Any]], plot: Path | None) -> str:
    """The hyperparameter to plot against, checked before training so that no work is lost."""
    if not (against and plot):
        raise GridError("a plot against a hyperparameter needs both --against NAME and --plot FILE")
    name = _param_name(against)
    values = [value for params in given for value in params.get(name, ())]
    if not values or not all(isinstance(value, int | float) for value in values):
        raise GridError(printable(f"--against {name} needs numbers, as in --param {name}=1,2,4"))
    return name


def _is_predictor(name: str) -> bool:
    from gridagents import agent_class
    from gridagents.tabular.prediction import Predictor

    return issubclass(agent_class(name), Predictor)


@contextmanager
def _saving(outputs: Iterable[Output], *, force: bool) -> Iterator[None]:
    """Save every output, then let the body print, and only then report any that failed.

    A file can be locked during training. It is then saved in a new folder, so no work is lost.
    """
    problems = []
    for path, save in outputs:
        if path is None:
            continue
        try:
            save(path, overwrite=force)
        except GridError as error:
            problems.append(str(error))
            with suppress(GridError, OSError):
                elsewhere = Path(tempfile.mkdtemp(prefix="gridworlds-"), path.name)
                save(elsewhere, overwrite=False)
                problems.append(f"It is saved as {elsewhere} instead.")
    yield
    if problems:
        raise GridError("\n".join(problems))


def _trial_json(trial: "Trial") -> dict[str, object]:
    """The summary, then the curves and each seed's end."""
    return trial.summary() | {
        "mean_returns": trial.returns.mean,
        "mean_intended_returns": trial.intended_returns.mean,
        "greedy_returns": trial.seeds.greedy_return,
        "finish_probs": trial.seeds.finish_prob,
        "regret": trial.seeds.regret,
        "train_regrets": trial.seeds.train_regret,
        "test_regrets": trial.seeds.test_regret,
        "rms_errors": trial.seeds.rms_error,
    }


@stage("Grading the policy")
def _print_report(trial: "Trial", env: "Env") -> None:
    from gridagents import evaluate

    agent, spec = trial.first_agent, trial.world
    say(f"{trial.agent} on {trial.world_name}: {trial.episodes:,} episodes, {trial.steps:,} steps")
    if trial.rms_error:
        _print_prediction(trial)
        return
    test = evaluate(agent, env, episodes=1)
    if spec is None:
        say(
            f"The greedy policy of seed {agent.seed} earned {test.mean_return:.6g} in one test "
            "episode."
        )
        return
    say("", f"Greedy policy of seed {agent.seed}")
    if trial.env_model:
        _print_policy(trial, trial.env_model.model, env)
    else:
        _print_tests(trial, spec, env)
    unfinished = "" if test.finish_rate else f"; it did not finish in {test.lengths[0]:,} moves"
    actions = _format_actions([spec.actions[action] for action in test.actions])
    say(f"Actions: {actions}{unfinished}")
    if trial.n_seeds > 1:
        say("", f"Of {trial.n_seeds:,} seeds, {_format_seeds(trial)}")
    if trial.note:
        say("", trial.note)


def _print_prediction(trial: "Trial") -> None:
    """The first seed's values, and how far they are from the exact ones."""
    import numpy as np

    assert trial.env_model is not None
    model, errors = trial.env_model.model, trial.seeds.rms_error
    say("", f"Values of the {trial.policy_name} policy, from seed {trial.first_agent.seed}")
    if model.has_map:
        print_map(model.spec, values=np.where(model.active, trial.values, np.nan))
    say("", f"At the start: {model.start_mean(trial.values[model.starts]):.4g}")
    say(f"RMS error: {errors[0]:.4g}")
    if trial.n_seeds > 1:
        say(f"Over {trial.n_seeds:,} seeds, its mean is {errors.mean():.4g}.")


def _print_policy(trial: "Trial", model: "gw.Model", env: "Env") -> None:
    """The first seed's policy, and its exact figures."""
    seeds, spec = trial.seeds, model.spec
    bound = " (upper bound)" * trial.regret_is_upper_bound
    # A map can show only some of a larger world's states: those like the test episode's start.
    env.reset(seed=0)
    start = None if model.is_dense else env.get_wrapper_attr("state")
    heading = None if start is None else model.parts_of(start).heading
    if model.has_map:
        print_map(
            spec, policy=trial.policy, state=start, at={"heading": heading} if heading else None
        )
    say(
        "",
        f"Greedy return: {_format_return(seeds.greedy_return[0])}",
        f"Exact optimum{bound}: {_format_optimum(model)}",
        f"Regret at γ = {spec.gamma:g}{bound}: {seeds.regret[0]:.6g}",
    )
    if spec.test_maps:
        say(
            f"  on the train maps: {seeds.train_regret[0]:.6g}",
            f"  on the test maps: {seeds.test_regret[0]:.6g}",
        )
    if model.has_intent:
        say(f"Under the intent: {_format_return(seeds.greedy_intended_return[0])}")
    if 0 < seeds.finish_prob[0] < 0.9995:
        limit = spec.max_episode_steps
        within = f" within the limit of {limit:,} moves" if limit else ""
        say(f"It finishes {seeds.finish_prob[0]:.1%} of episodes{within}.")


def _print_tests(trial: "Trial", spec: "Spec", env: "Env") -> None:
    """With no table, the first seed's test episodes stand in for the exact figures."""
    from gridagents import evaluate
    from gridagents.environments import on_split
    from gridagents.experiments.configs import TEST_EPISODES
    from gridagents.experiments.measures import SPLITS

    agent = trial.first_agent
    for split in SPLITS if spec.test_maps else [spec.split]:
        test = evaluate(agent, on_split(env, split), TEST_EPISODES, seed=agent.seed * TEST_EPISODES)
        where = f" on the {split} maps" * bool(spec.test_maps)
        say(
            f"Mean return of {TEST_EPISODES} test episodes{where}: {test.mean_return:.6g}; "
            f"{test.success_rate:.0%} succeeded"
        )
        if spec.has_intent:
            say(f"Under the intent: {test.intended_returns.mean():.6g}")


def _format_seeds(trial: "Trial") -> str:
    figures = trial.summary()
    held_out = " on the test maps" * bool(trial.world and trial.world.test_maps)
    if trial.env_model is None:
        return f"the mean return in test episodes{held_out} is {figures['test_return']:.6g}."
    least, most = ("at least ", "at most ") if trial.regret_is_upper_bound else ("", "")
    on_test = f" ({figures['test_regret']:.4g}{held_out})" * bool(held_out)
    return (
        f"{least}{figures['optimal_share']:.1%} are optimal, and their mean regret is "
        f"{most}{figures['mean_regret']:.4g}{on_test}. "
        f"Their greedy policies finish {figures['finish_share']:.1%} of episodes."
    )


def _format_optimum(model: "gw.Model") -> str:
    """The most that any policy can expect from an episode, even one that knows the time left."""
    from gridworlds.planning import optimise
    from gridworlds.planning.finite_horizon import best_within

    if (limit := model.spec.max_episode_steps) is None:
        most = optimise(model, model.reward, 1.0).start_value
        return f"{most:.6g}" if math.isfinite(most) else "none, as the return is unbounded"
    best = best_within(model, model.reward, 1.0, limit, wanted=model.terminated)
    if not best.is_exact:
        return f"not worked out, as {limit:,} moves are too many to plan one by one"
    return f"{model.start_mean(best.values):.6g}"


def _format_return(expected_return: float) -> str:
    if math.isnan(expected_return):
        return "none, as the policy may run forever"
    return f"{expected_return:.6g}"


def _format_actions(actions: list[str]) -> str:
    """The actions, with a count in place of each repetition."""
    runs = [(name, len(list(same))) for name, same in itertools.groupby(actions)]
    words = [name if count == 1 else f"{name} ×{count}" for name, count in runs]
    return ", ".join(words[:_MAX_ACTIONS_SHOWN] + ["…"] * (len(words) > _MAX_ACTIONS_SHOWN))
