"""The entry point of the `gridworlds` command.

It is outside the package, which imports Gymnasium and NumPy before any of its code can run. Ctrl-C
during those imports would print a traceback.
"""

import os
import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))  # there is nothing to clean up
    from gridworlds import cli

    cli.main()
