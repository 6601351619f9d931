"""JSON into a plugin and back, through each interface and in each language."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import built, cattery, expect, run, serving, started, step_values
from mcp_stdio import EchoClient

from .frontend import frontends
from .growth import BYTES, KB, Work, growth
from .samples import records

PROBES = {"Rust": "probe", "Python": "probe-py", "JavaScript": "probe-js"}
SIZES = (8 * KB, 800 * KB)
COMMAND_LINE_SIZES = (1 * KB, 100 * KB)
"""Linux takes no argument above 128 KiB."""
STATELESS_REVISION = "2026-07-28"


def echo(send: Callable[[object], Any], size: int) -> Work:
    value = records(size)
    return lambda: expect(step_values(send({"steps": [{"op": "echo", "value": value}]})) == [value], "a wrong echo")


def mcp_value(result: Any) -> Any:
    return json.loads(result["content"][0]["text"])


def measure_echo(through: str, send: Callable[[object], Any], sizes: tuple[int, int] = SIZES) -> None:
    growth("Echo of JSON records", through, BYTES, sizes, partial(echo, send))


def measure() -> None:
    with (
        serving(*map(built, PROBES.values())) as host,
        host.connect() as client,
        frontends(host) as fresh,
        started(cattery("mcp"), host.folder) as bridge,
    ):
        frontend, mcp = next(fresh), EchoClient(bridge)

        def by_http(plugin: str, arguments: object) -> Any:
            return client.post(f"/api/plugins/{plugin}/call/run_plain", arguments)["result"]

        def by_invoke(arguments: object) -> Any:
            frontend.send("invoke", plugin="probe", entry="invoke", arguments=arguments, client_id="echo")
            return frontend.until("invoke_result")[-1]["result"]

        def by_mcp_stdio(arguments: object) -> Any:
            return mcp_value(mcp.ask("tools/call", name="probe__run", arguments=arguments))

        def by_mcp_http(arguments: object) -> Any:
            about = {"protocolVersion": STATELESS_REVISION, "clientCapabilities": {}}
            meta = {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}
            params = {"name": "probe__run", "arguments": arguments, "_meta": meta}
            headers = {"MCP-Protocol-Version": STATELESS_REVISION, "Mcp-Method": "tools/call", "Mcp-Name": "probe__run"}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            accept = "application/json, text/event-stream"
            answer = client.request("POST", "/mcp", json.dumps(request).encode(), Accept=accept, **headers)
            # It may come as one server-sent event.
            return mcp_value(json.loads(answer[answer.index(b"{") :])["result"])

        def by_command(arguments: object) -> Any:
            return json.loads(run(host.folder, "call", built("probe"), "run_plain", json.dumps(arguments)))

        for language, plugin in PROBES.items():
            measure_echo(f"HTTP, {language}", partial(by_http, plugin))
        measure_echo("WebSocket, an entry", by_invoke)
        measure_echo("MCP on stdio", by_mcp_stdio)
        measure_echo("MCP on HTTP", by_mcp_http)
        measure_echo("`cattery call`", by_command, COMMAND_LINE_SIZES)
