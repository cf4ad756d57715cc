"""The program's entry."""

import signal
import sys


def main() -> None:
    # Before anything slow: a reload that comes while the service starts waits until it is up.
    if sys.argv[1:2] == ["run"]:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from streamnb import cli

    cli.main(prog_name="streamnb")


if __name__ == "__main__":
    main()
