"""Measures the cattery binary from outside, and prints rows of the table `| work | cattery | beside | ratio |`.

The `wide` benchmarks follow in a table of their own.
"""

import argparse
import signal
import sys
from collections.abc import Callable
from functools import partial

import languages
import mcp_stdio
import schedules
import upload
from wide import calls, features, growth, history, media, page, starts, tools, turns

BENCHMARKS: dict[str, Callable[[], None]] = {
    "upload": upload.measure,
    "mcp": mcp_stdio.measure,
    "schedules": schedules.measure,
    "languages": languages.measure_all,
    "page": page.measure_load,
}
WIDE: dict[str, Callable[[], None]] = {
    "wide-calls": calls.measure,
    "wide-features": features.measure,
    "wide-media": media.measure,
    "wide-turns": turns.measure,
    "wide-history": history.measure,
    "wide-tools": tools.measure,
    "wide-starts": starts.measure,
    "wide-page": page.measure,
}
ONE_LANGUAGE = {language.flag: partial(languages.measure, language) for language in languages.LANGUAGES}


def main() -> None:
    narrow = BENCHMARKS | ONE_LANGUAGE
    known = [*narrow, "wide", *WIDE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; default: all")
    names = parser.parse_args().names or [*BENCHMARKS, "wide"]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; there are {', '.join(known)}")
    # Unwinding is what stops the hosts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in names:
        if name in narrow:
            narrow[name]()
    if chosen := [measure for name, measure in WIDE.items() if name in names or "wide" in names]:
        print(growth.HEADING)
        for measure in chosen:
            measure()


if __name__ == "__main__":
    main()
