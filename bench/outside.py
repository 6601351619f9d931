"""Measures the cattery binary from outside, and prints rows of the table `| work | cattery | beside | ratio |`."""

import argparse
import signal
import sys
from collections.abc import Callable
from functools import partial

import languages
import mcp_stdio
import schedules
import upload

BENCHMARKS: dict[str, Callable[[], None]] = {
    "upload": upload.measure,
    "mcp": mcp_stdio.measure,
    "schedules": schedules.measure,
    "languages": languages.measure_all,
}
ONE_LANGUAGE = {language.flag: partial(languages.measure, language) for language in languages.LANGUAGES}


def main() -> None:
    known = BENCHMARKS | ONE_LANGUAGE
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; default: all")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; there are {', '.join(known)}")
    # Unwinding is what stops the hosts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in names:
        known[name]()


if __name__ == "__main__":
    main()
