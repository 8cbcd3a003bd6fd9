import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from gridworlds.cli import main
from gridworlds.support.progress import Stage

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ["GRIDWORLDS_PROGRESS"] = "0"  # or what a command prints would depend on the clock
# A run in the background begins with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def reported(monkeypatch):
    """Each count of progress, in the words that a user would see."""
    lines, count = [], Stage.__call__
    monkeypatch.setattr(Stage, "__call__", lambda it, *n: count(it, *n) or lines.append(str(it)))
    return lines


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its exit status, and gives its `out` and `err`."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run_command
