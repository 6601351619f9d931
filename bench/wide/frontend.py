"""A WebSocket client."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from harness import PATIENCE, TOKEN, Host, expect
from websockets.sync.client import ClientConnection, connect

from .samples import unique_name


class Frontend:
    def __init__(self, connection: ClientConnection) -> None:
        self.connection, self.session = connection, unique_name()
        self.send("hello", token=TOKEN, session=self.session, capabilities=["reply_tail_v1"])
        self.until("ready")

    def send(self, kind: str, **fields: object) -> None:
        self.connection.send(json.dumps({"type": kind, **fields}))

    def until(self, kind: str) -> list[Any]:
        """The frames up to and including the next of this type. None may report an error."""
        frames: list[Any] = []
        while not frames or frames[-1]["type"] != kind:
            frames.append(json.loads(self.connection.recv(PATIENCE)))
            expect(frames[-1]["type"] != "error" and "error" not in frames[-1], frames[-1])
        return frames

    def turn(self, text: str = "Hello", **fields: object) -> list[Any]:
        self.send("user_message", text=text, **fields)
        frames = self.until("reply_end")
        expect(frames[-1]["outcome"] == "completed", frames[-1])
        return frames


@contextlib.contextmanager
def frontends(host: Host) -> Iterator[Iterator[Frontend]]:
    """Each is in a new session, so that no round carries the history of another."""
    with contextlib.ExitStack() as connections:

        def supply() -> Iterator[Frontend]:
            while True:
                connection = connect(f"ws://127.0.0.1:{host.port}/ws", max_size=None, max_queue=None, proxy=None)
                yield Frontend(connections.enter_context(connection))

        yield supply()
