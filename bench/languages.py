"""What an author waits for in each language, and what the project from `cattery new` costs a host."""

import json
import secrets
import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import PATIENCE, Client, expect, medians, row, run, scratch, serving, size, timed

ROUNDS = 3
POLL_SECONDS = 0.02
NAME = "greeter"


@dataclass
class Language:
    name: str
    flag: str
    source: str


LANGUAGES = (
    Language("Rust", "rust", "src/lib.rs"),
    Language("Python", "python", "plugin.py"),
    Language("JavaScript", "js", "plugin.js"),
)


def edit(source: Path) -> str:
    """Puts a word into the greeting that no cache has seen, and gives it."""
    word, text = secrets.token_hex(8), source.read_text()
    expect("Hello, " in text, f"{source} has no greeting to change")
    source.write_text(text.replace("Hello, ", f"Hello, {word} "))
    return word


def greet(client: Client) -> str:
    return str(client.call(NAME, "hello", name="Sam"))


def new_to_result(language: Language, folder: Path) -> None:
    run(folder, "new", NAME, "--lang", language.flag)
    word = edit(folder / NAME / language.source)
    run(folder, "build", NAME, "--out", "plugins")
    result = json.loads(run(folder, "call", f"plugins/{NAME}.wasm", "hello", '{"name": "Sam"}'))
    expect(word in result, result)


def edit_to_live(client: Client, source: Path) -> None:
    word, deadline = edit(source), time.monotonic() + PATIENCE
    while word not in greet(client):
        expect(time.monotonic() < deadline, "the edit never went live")
        time.sleep(POLL_SECONDS)


def measure_first_result(language: Language) -> None:
    times = []
    for _ in range(ROUNDS):
        with scratch() as folder:
            times.append(timed(partial(new_to_result, language, folder)))
    row(f"{language.name}: `new` to first result", statistics.median(times))


def measure_edits(language: Language, project: Path) -> None:
    with serving(command=("dev", project)) as host, host.connect() as client:
        times = [timed(partial(edit_to_live, client, project / language.source)) for _ in range(ROUNDS)]
    row(f"{language.name}: edit to live under `dev`", statistics.median(times))


def measure_calls(language: Language, plugin: Path) -> None:
    """The plugin is in the cache by now, so the memory holds nothing left over from compiling it."""
    with serving(plugin) as host, host.connect() as client, serving() as empty, empty.connect() as empty_client:
        call, floor = medians(partial(greet, client), partial(empty_client.request, "GET", "/healthz"))
        extra = host.program.resident_bytes() - empty.program.resident_bytes()
    row(f"{language.name}: tool call over HTTP", call, ("`GET /healthz`", floor))
    row(f"{language.name}: resident memory over an empty host's", extra, unit=size)


def measure(language: Language) -> None:
    with scratch() as folder:
        # Not timed: the first build fetches the tools and libraries.
        new_to_result(language, folder)
        measure_first_result(language)
        measure_edits(language, folder / NAME)
        measure_calls(language, folder / "plugins" / f"{NAME}.wasm")


def measure_all() -> None:
    for language in LANGUAGES:
        measure(language)
