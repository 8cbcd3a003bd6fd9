"""Run a fuzzer for long, under caps on memory and time: `python -m tools.fuzz worlds 100000`.

The tests run the same fuzzers on a few inputs. The caps need Linux or macOS.
"""

import argparse
import faulthandler
import importlib
import random
import resource
import signal
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

FUZZERS = {
    "worlds": "tests.spec.fuzz",
    "maps": "tests.spec.fuzz_maps",
    "agents": "tests.agents.fuzz",
    "assignments": "tests.course.fuzz",
}
MOST_BYTES = 4 * 2**30
MOST_SECONDS = 30  # of CPU time for each input, in which numba may have to compile
STUCK_SECONDS = 600  # compiled code hears no signal, so a loop there ends the whole run


class TooSlow(BaseException):
    """No `except Exception` in the product can turn this into a refusal."""


def time_out(signal_number, frame):
    raise TooSlow


def fuzz(fuzzer, seeds):
    """Count the outcomes of the fuzzer's damaged inputs, and print the seed of each fault."""
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, time_out)
    warnings.simplefilter("ignore", UserWarning)  # the product's own advice
    warnings.simplefilter("error", RuntimeWarning)  # such as NumPy's, of an overflow
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            content = fuzzer.damaged(random.Random(seed))
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
            try:
                outcomes[fuzzer.outcome(content, Path(folder, "input"))] += 1
            except (Exception, TooSlow) as error:
                outcomes["faults"] += 1
                print(f"seed {seed}: {error!r:.200}", flush=True)
            signal.setitimer(signal.ITIMER_PROF, 0)
    faulthandler.cancel_dump_traceback_later()
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("loader", choices=FUZZERS)
    parser.add_argument("n_inputs", type=int)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first input")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.n_inputs)
    outcomes = fuzz(importlib.import_module(FUZZERS[arguments.loader]), seeds)
    print(dict(outcomes))
    sys.exit(outcomes["faults"] > 0)
