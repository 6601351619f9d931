"""A host with few tools and one with many, each tool in a plugin of its own."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Client, built, cattery, expect, started
from mcp_stdio import EchoClient

from .frontend import Frontend, frontends
from .growth import Work, growth
from .model import Model, calls, serving_with_model

COUNTS = (5, 500)


@dataclass
class Toolbox:
    count: int
    model: Model
    client: Client
    mcp: EchoClient
    fresh: Iterator[Frontend]

    def list_by_http(self) -> Work:
        return lambda: expect(len(self.client.get("/api/tools")) == self.count, "tools are missing")

    def list_by_mcp(self) -> Work:
        return lambda: expect(len(self.mcp.ask("tools/list")["tools"]) == self.count, "tools are missing")

    def turn(self) -> Work:
        frontend = next(self.fresh)
        self.model.script.append(calls(f"echo{self.count - 1}__echo", {"value": 1}))

        def work() -> None:
            frontend.turn()
            expect(self.model.latest_request.count(b'"parameters"') == self.count, "tools are missing")

        return work


@contextlib.contextmanager
def toolbox(count: int) -> Iterator[Toolbox]:
    with tempfile.TemporaryDirectory(prefix="cattery-bench-") as folder:
        copies = [Path(folder, f"echo{number}.wasm") for number in range(count)]
        for copy in copies:
            copy.symlink_to(built("echo"))
        with (
            serving_with_model(*copies) as (host, model),
            host.connect() as client,
            frontends(host) as fresh,
            started(cattery("mcp"), host.folder) as bridge,
        ):
            yield Toolbox(count, model, client, EchoClient(bridge), fresh)


def measure() -> None:
    with toolbox(COUNTS[0]) as few, toolbox(COUNTS[1]) as many:
        boxes = {box.count: box for box in (few, many)}
        growth("List tools", "HTTP", "tools", COUNTS, lambda count: boxes[count].list_by_http())
        growth("List tools", "MCP on stdio", "tools", COUNTS, lambda count: boxes[count].list_by_mcp())
        growth("A turn that calls one tool", "WebSocket", "tools", COUNTS, lambda count: boxes[count].turn())
