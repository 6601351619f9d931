"""An echo call over `cattery mcp`, beside a server on the official Python SDK. One client drives both."""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

from harness import Program, built, cattery, expect, medians, row, run, scratch, size, started

REVISION = "2025-11-25"
PEER = "official Python SDK"


class EchoClient:
    """JSON-RPC, one message a line, for a server with one tool."""

    def __init__(self, server: Program) -> None:
        self.server, self.ids = server, itertools.count()
        self.ask("initialize", protocolVersion=REVISION, capabilities={}, clientInfo={"name": "bench", "version": "1"})
        self.send(method="notifications/initialized")
        self.tool = self.ask("tools/list")["tools"][0]["name"]

    def send(self, **message: object) -> None:
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def ask(self, method: str, **params: object) -> Any:
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        while True:
            line = self.server.stdout.readline()
            expect(line, "the server has gone")
            message = json.loads(line)
            if message.get("id") == number:
                expect("result" in message, message)
                return message["result"]

    def echo(self) -> None:
        result = self.ask("tools/call", name=self.tool, arguments={"value": "meow"})
        expect(not result.get("isError") and "meow" in result["content"][0]["text"], result)


def measure() -> None:
    with scratch(built("echo")) as folder:
        # The host then finds the plugin compiled, as on every start but the first.
        run(folder, "call", built("echo"), "echo", '{"value": 1}')
        with (
            started(cattery("mcp"), folder) as ours,
            started([sys.executable, Path(__file__).with_name("mcp_peer.py")], folder) as peer,
        ):
            our_time, peer_time = medians(EchoClient(ours).echo, EchoClient(peer).echo)
            row("MCP echo call over stdio", our_time, (PEER, peer_time))
            work = f"MCP server's resident memory ({len(ours.family())} processes)"
            row(work, ours.resident_bytes(), (PEER, peer.resident_bytes()), size)
