"""The page in Chromium, which `page.mjs` drives."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import Host, Program, built, expect, row, started

from .growth import BYTES, KB, at_each, growth_row
from .history import ROWS, fill, numbered_sends
from .model import Model, says, serving_with_model
from .samples import prose, unique_name

DRIVER = Path(__file__).parents[1] / "page.mjs"
MESSAGES = (500, 5000)
TYPED = "The quick brown fox jumps over the lazy cat twice."
ENDING = "That is all."


@dataclass
class Browser:
    host: Host
    model: Model
    driver: Program

    def trial(self, name: str, session: str, rows: int, **details: object) -> float:
        trial = {"name": name, "origin": f"http://127.0.0.1:{self.host.port}", "session": session, "rows": rows}
        self.driver.stdin.write(json.dumps(trial | details).encode() + b"\n")
        self.driver.stdin.flush()
        answer = self.driver.stdout.readline()
        expect(answer, f"the trial {name} failed")
        return float(answer)

    def filled(self, rows: int) -> str:
        session = unique_name()
        with self.host.connect() as client:
            fill(client, session, rows)
        return session

    def arrive(self, rows: int) -> float:
        return self.trial("arrive", unique_name(), rows, calls=list(numbered_sends(rows)))

    def scroll(self, rows: int) -> float:
        return self.trial("scroll", self.filled(rows), rows)

    def type(self, rows: int) -> float:
        return self.trial("type", self.filled(rows), rows, text=TYPED)

    def reply(self, rows: int, size: int = KB) -> float:
        self.model.script.append(says(f"{prose(size)}\n\n{ENDING}"))
        return self.trial("reply", self.filled(rows), rows, ending=ENDING)


@contextlib.contextmanager
def browsing() -> Iterator[Browser]:
    with serving_with_model(built("probe")) as (host, model), started(["node", DRIVER], host.folder) as driver:
        yield Browser(host, model, driver)


def measure_load() -> None:
    with browsing() as browser:
        sessions = {rows: browser.filled(rows) for rows in ROWS}
        short, long = at_each(ROWS, lambda rows: browser.trial("load", sessions[rows], rows), rounds=7)
    row(f"Page load after {ROWS[1]:,} rows", long, (f"after {ROWS[0]:,} rows", short))


def measure() -> None:
    with browsing() as browser:
        for work, unit, sizes, trial in (
            ("Messages arrive", "messages", MESSAGES, browser.arrive),
            ("Scroll back through all", "messages", MESSAGES, browser.scroll),
            (f"Type {len(TYPED)} keys beneath them", "messages", MESSAGES, browser.type),
            ("Stream a 1 kB reply beneath them", "messages", MESSAGES, browser.reply),
            ("Stream a long reply", BYTES, (10 * KB, 100 * KB), partial(browser.reply, 0)),
        ):
            growth_row(work, "the page", unit, sizes, at_each(sizes, trial, rounds=1))
