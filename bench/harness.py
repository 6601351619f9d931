"""What the benchmarks share: a host in a scratch folder, timing, and the rows of the table."""

import contextlib
import http.client
import itertools
import json
import os
import re
import secrets
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]

PATIENCE = 600
"""Seconds to wait for anything, a build included."""
STOP_PATIENCE = 10
TOKEN = secrets.token_hex(16)

Step = dict[str, object]


class Failed(Exception):
    """The work went wrong, so its time would mean nothing."""


def expect(condition: object, complaint: object) -> None:
    if not condition:
        raise Failed(complaint)


def path_from(variable: str) -> Path:
    expect(variable in os.environ, f"{variable} is not set; use bench/run")
    return Path(os.environ[variable]).resolve()


def built(name: str) -> Path:
    return path_from("CATTERY_BUILT") / f"{name}.wasm"


def cattery(*arguments: str | Path) -> list[str | Path]:
    return [path_from("CATTERY_BIN"), *arguments]


def environment() -> dict[str, str]:
    """Keeps the user's own settings, cache and finished Cargo builds out of the figures."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("CATTERY_", "CARGO_TARGET_DIR"))}
    cache = Path(os.environ.get("CATTERY_CACHE", Path(__file__).parent / "target" / "cache")).resolve()
    return kept | {"CATTERY_CACHE": str(cache), "CATTERY_TOKEN": TOKEN}


@contextlib.contextmanager
def scratch(*plugins: Path, config: str = "") -> Iterator[Path]:
    """A host's folder."""
    with tempfile.TemporaryDirectory(prefix="cattery-bench-") as name:
        folder = Path(name)
        (folder / "cattery.toml").write_text(config)
        (folder / "plugins").mkdir()
        for plugin in plugins:
            shutil.copy(plugin, folder / "plugins")
        yield folder


class Program:
    """A running command, with pipes to its stdin and stdout."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self.process, self.stdin, self.stdout = process, process.stdin, process.stdout

    def family(self) -> list[psutil.Process]:
        """It, and all that it has started."""
        if self.process.poll() is not None:
            return []
        head = psutil.Process(self.process.pid)
        return [head, *head.children(recursive=True)]

    def resident_bytes(self) -> float:
        """Pages that two processes share count twice."""
        return float(sum(member.memory_info().rss for member in self.family()))

    def cpu_seconds(self) -> float:
        return float(sum(sum(member.cpu_times()[:2]) for member in self.family()))

    def stop(self) -> None:
        family = self.family()
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.terminate()
        for member in psutil.wait_procs(family, STOP_PATIENCE)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


@contextlib.contextmanager
def started(command: Sequence[str | Path], folder: Path) -> Iterator[Program]:
    """The program ends with the block, or sooner if it outlasts all patience. A failure shows the end of its log."""
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("a+", errors="replace") as log,
        subprocess.Popen(command, cwd=folder, env=environment(), stdin=pipe, stdout=pipe, stderr=log) as process,
    ):
        program = Program(process)
        watchdog = threading.Timer(PATIENCE, program.stop)
        watchdog.start()
        try:
            yield program
        except Exception as error:
            log.seek(0)
            error.add_note(f"The log of {' '.join(map(str, command))} ends:\n{log.read()[-2000:]}")
            raise
        finally:
            watchdog.cancel()
            program.stop()


def run(folder: Path, *arguments: str | Path, typed: bytes = b"") -> bytes:
    """Runs a cattery command to its end, and gives its output."""
    with started(cattery(*arguments), folder) as program:
        program.stdin.write(typed)
        program.stdin.close()
        output = program.stdout.read()
        expect(program.process.wait() == 0, f"cattery {arguments[0]} failed")
        return output


def step_values(result: Any) -> list[Any]:
    """What each step of the probe plugin gave. All must have succeeded."""
    for step in result["results"]:
        expect("ok" in step, step)
    return [step["ok"] for step in result["results"]]


class Client:
    """One HTTP connection, kept alive."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)

    def close(self) -> None:
        self.connection.close()

    def request(self, method: str, path: str, body: bytes | None = None, **headers: str) -> bytes:
        headers |= {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise Failed(f"{method} {path}: {response.status} {answer!r}")
        return answer

    def get(self, path: str) -> Any:
        return json.loads(self.request("GET", path))

    def post(self, path: str, value: object) -> Any:
        return json.loads(self.request("POST", path, json.dumps(value).encode()))

    def call(self, plugin: str, tool: str, **arguments: object) -> Any:
        return self.post(f"/api/plugins/{plugin}/call/{tool}", arguments)["result"]

    def probe(self, *steps: Step, plugin: str = "probe", session: str = "main") -> list[Any]:
        answer = self.post(f"/api/plugins/{plugin}/call/run_plain?session={session}", {"steps": steps})
        return step_values(answer["result"])


@dataclass
class Host:
    folder: Path
    program: Program
    port: int

    def connect(self) -> contextlib.closing[Client]:
        return contextlib.closing(Client(self.port))

    def workspace(self, plugin: str) -> Path:
        """The folder that the plugin sees as `/data`."""
        folder = self.folder / "data" / "plugins" / plugin
        folder.mkdir(parents=True, exist_ok=True)
        return folder


@contextlib.contextmanager
def serving_in(folder: Path, command: Sequence[str | Path] = ("serve",)) -> Iterator[Host]:
    with started(cattery(*command, "--listen", "127.0.0.1:0"), folder) as program:
        address = re.search(rb"http://127\.0\.0\.1:(\d+)/", program.stdout.readline())
        if not address:
            raise Failed("the host did not start")
        yield Host(folder, program, int(address[1]))


@contextlib.contextmanager
def serving(*plugins: Path, config: str = "", command: Sequence[str | Path] = ("serve",)) -> Iterator[Host]:
    with scratch(*plugins, config=config) as folder, serving_in(folder, command) as host:
        yield host


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works: Callable[[], object], rounds: int = 10, calls: int = 200) -> list[float]:
    """Seconds for one call of each. They take turns, so that drift hits all alike, after a round to warm up."""
    turns = [[[timed(work) for _ in range(calls)] for work in works] for _ in range(1 + rounds)]
    return [statistics.median(itertools.chain(*batches)) for batches in zip(*turns[1:], strict=True)]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e6:.0f} µs" if 0 < seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"


def size(count: float) -> str:
    return f"{count / 2**20:.1f} MiB"


def row(
    work: str, ours: float, beside: tuple[str, float] | None = None, unit: Callable[[float], str] = duration
) -> None:
    peer = verdict = ""
    if beside:
        name, theirs = beside
        peer = f"{name} {unit(theirs)}"
        if ours and theirs:
            verdict = f"{ours / theirs:.2f}x its {'time' if unit is duration else 'size'}"
            if unit is duration and ours < theirs:
                verdict = f"{theirs / ours:.1f}x as fast"
    print(f"| {work} | {unit(ours)} | {peer} | {verdict} |", flush=True)
