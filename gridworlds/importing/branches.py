"""Every way in which one step, or one reset, can go.

A loop that draws until it likes the result, as in "place the goal anywhere but on the agent", has
no end of branches. But a rejected draw leaves all as it was before, so its probability is shared
out among the branches that go on from there. Whether it does leave all as it was is put to a test.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gridworlds.importing.draws import MAX_OPTIONS, CannotFollow, Draws, DrawsAgain, Script

MAX_RUNS = 3 * MAX_OPTIONS
MAX_DRAWS = 200
_SAMPLE = 32
_TESTS = 20_000
"""About how many runs are spent on testing the rejected draws of one step."""
_MANY_TRIES = 50
"""A loop that gives up after fewer is followed try by try."""


@dataclass(slots=True)
class Branch[Result]:
    script: Script
    prob: float
    script_prob: float
    """That of this very script, with no draw rejected."""
    result: Result


@dataclass(slots=True)
class _Repeat:
    """A branch that has come back to a line where it has drawn."""

    script: Script
    prob: float
    earlier: list[int]
    """The turns at which it drew there. Once it is known to be a rejection, the one it undoes."""


def branches[Result](run: Callable[[], Result], draws: Draws) -> list[Branch[Result]]:
    """`run` must start from the same point each time, and take its random numbers from `draws`."""
    return _Tree(run, draws).follow()


class _Tree[Result]:
    def __init__(self, run: Callable[[], Result], draws: Draws) -> None:
        self._run, self._draws, self._n_runs = run, draws, 0
        self._finished: list[Branch[Result]] = []
        """In order of script, so that those with one beginning stand together."""
        self._repeats = list[_Repeat]()

    def follow(self) -> list[Branch[Result]]:
        self._follow_from(())
        rejected = list[_Repeat]()
        while self._repeats:
            repeats, self._repeats, n_before = self._repeats, [], len(self._finished)
            for n_done, repeat in enumerate(repeats, 1):
                undone = (turn for turn in repeat.earlier if self._undoes(repeat, turn, n_tests=8))
                if (turn := next(undone, None)) is not None:
                    rejected.append(_Repeat(repeat.script, repeat.prob, [turn]))
                elif len(repeat.script) < MAX_DRAWS:
                    self._follow_from((*repeat.script, 0), len(repeat.script))
                else:
                    raise CannotFollow(f"it can make over {MAX_DRAWS} draws")
                # Those at one depth are much alike, so the first of them tell the size of all.
                n_new = len(self._finished) - n_before
                is_sample = n_done >= _SAMPLE and n_new > MAX_OPTIONS / 16
                if is_sample and (n_ways := n_new * len(repeats) // n_done) > MAX_OPTIONS:
                    raise CannotFollow(
                        f"it can go in about {round(n_ways, -3):,} ways or more; the limit is "
                        f"{MAX_OPTIONS:,}"
                    )
        if rejected:
            self._share_out(rejected)
        return self._finished

    def _follow_from(self, script: Script, n_fixed: int = 0) -> None:
        """A depth-first search of the scripts that begin with the first `n_fixed` of these."""
        draws = self._draws
        while True:
            try:
                result = self._run_with(script)
            except DrawsAgain:
                *before, site = draws.sites
                earlier = [turn for turn, each in enumerate(before) if each == site]
                self._repeats.append(_Repeat(tuple(draws.taken), draws.prob, earlier))
            else:
                branch = Branch(tuple(draws.taken), draws.prob, draws.prob, result)
                insort(self._finished, branch, key=_script)
            taken = draws.taken
            while len(taken) > n_fixed and taken[-1] + 1 == draws.n_options[len(taken) - 1]:
                taken.pop()
            if len(taken) <= n_fixed:
                return
            script = (*taken[:-1], taken[-1] + 1)

    def _run_with(self, script: Script) -> Result:
        self._n_runs += 1
        if self._n_runs > MAX_RUNS:
            raise CannotFollow(
                f"it can go in over {MAX_OPTIONS:,} ways. In place of a loop that draws again, "
                "draw once among what will do, by `choice`"
            )
        self._draws.begin(script, stop_at_repeat=True)
        return self._run()

    def _below(self, beginning: Script) -> range:
        """Where the finished branches with this beginning are."""
        ends = beginning, (*beginning, MAX_OPTIONS)
        return range(*(bisect_left(self._finished, end, key=_script) for end in ends))

    def _undoes(self, repeat: _Repeat, turn: int, n_tests: int) -> bool:
        """Whether the branches that go on from this `turn` end the same way after `repeat`."""
        below = self._below(repeat.script[:turn])
        return bool(below) and all(
            self._ends_as(self._finished[index], script)
            for index, script in self._tests(repeat.script, turn, below, n_tests)
        )

    def _tests(
        self, script: Script, turn: int, below: range, n: int
    ) -> Iterator[tuple[int, Script]]:
        for index in below[:: -(-len(below) // n)]:
            yield index, script + self._finished[index].script[turn:]
        many_tries = script[turn:] * _MANY_TRIES
        yield below[-1], script + many_tries + self._finished[below[-1]].script[turn:]

    def _ends_as(self, branch: Branch[Result], script: Script) -> bool:
        try:
            return self._run_with(script) == branch.result and len(self._draws.taken) == len(script)
        except DrawsAgain:
            return False

    def _share_out(self, rejected: list[_Repeat]) -> None:
        by_beginning: defaultdict[Script, list[_Repeat]] = defaultdict(list)
        for repeat in rejected:
            (turn,) = repeat.earlier
            if not self._undoes(repeat, turn, max(_TESTS // len(rejected), 1)):  # now on them all
                raise CannotFollow("it draws in a loop that has no end of results")
            by_beginning[repeat.script[:turn]].append(repeat)
        for beginning in sorted(by_beginning, key=len, reverse=True):  # inner loops first
            lost = sum(repeat.prob for repeat in by_beginning.pop(beginning))
            kept: list[Branch[Result] | _Repeat] = [
                self._finished[n] for n in self._below(beginning)
            ]
            for length in range(len(beginning)):
                outer = by_beginning.get(beginning[:length], ())
                kept += [it for it in outer if it.script[: len(beginning)] == beginning]
            factor = 1 + lost / sum(each.prob for each in kept)
            for each in kept:
                each.prob *= factor


def _script[Result](branch: Branch[Result]) -> Script:
    return branch.script
