"""A model server that answers at once, and a host that talks to it."""

import contextlib
import json
import threading
from collections import deque
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import Host, serving

REPLY = "Very well."
DELTA_CHARACTERS = 16


def pieces(text: str) -> list[str]:
    return [text[at : at + DELTA_CHARACTERS] for at in range(0, len(text), DELTA_CHARACTERS)]


def stream(deltas: list[object], reason: str) -> bytes:
    choices: list[dict[str, object]] = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": reason}]
    events = [*(json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()


def says(text: str) -> bytes:
    return stream([{"content": piece} for piece in pieces(text)], "stop")


def calls(tool: str, arguments: object) -> bytes:
    first: dict[str, object] = {"id": "call", "type": "function", "function": {"name": tool}}
    rest: list[dict[str, object]] = [{"function": {"arguments": piece}} for piece in pieces(json.dumps(arguments))]
    return stream([{"tool_calls": [{"index": 0, **part}]} for part in [first, *rest]], "tool_calls")


class Model(ThreadingHTTPServer):
    """Gives the answers in `script`, and `REPLY` when there are none left."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Answerer)
        self.script: deque[bytes] = deque()
        self.latest_request = b""


class Answerer(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.server.latest_request = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.script.popleft() if self.server.script else says(REPLY)
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


@contextlib.contextmanager
def serving_with_model(*plugins: Path, config: str = "") -> Iterator[tuple[Host, Model]]:
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        command = ("serve", "--model-url", f"http://127.0.0.1:{model.server_port}/v1", "--model", "instant")
        try:
            with serving(*plugins, config=config, command=command) as host:
                yield host, model
        finally:
            model.shutdown()
