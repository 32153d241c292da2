"""The command's entry point. It ends a mistake or an interruption without a traceback."""

import signal
import sys
from typing import Any

from shiwake.lib.collecting import collect_seldom


def main() -> None:
    interruptions: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        interruptions.append(number)
        raise KeyboardInterrupt

    # Each unwinds as Ctrl-C does, so that staged output is removed and Ray and Prefect stop.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    collect_seldom()
    try:
        from shiwake.cli import run

        run(sys.argv[1:])
    except KeyboardInterrupt, Exception:
        if interruptions:  # a library that is being imported may turn one into any other error
            sys.exit(130)
        raise


if __name__ == "__main__":
    main()
