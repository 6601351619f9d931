"""What a plugin asks of the host, many times in one call: each alone in Rust, and together in the other languages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from harness import Client, Host, Step, built, expect

from .calls import PROBES
from .frontend import Frontend, frontends
from .growth import BYTES, KB, MB, Work, growth
from .model import Model, calls, serving_with_model
from .samples import picture, prose, unique_name

DAY_MS = 24 * 60 * 60 * 1000
DELIVERIES = ("send_text", "push_message")


def send() -> list[Step]:
    return [{"op": "send_text", "text": prose(200)}]


def push() -> list[Step]:
    parts = [{"type": "text", "text": prose(200)}]
    return [{"op": "push_message", "visibility": ["chat"], "ai_behavior": "read", "parts": parts}]


def key() -> list[Step]:
    name = unique_name()
    return [
        {"op": "kv_set", "key": name, "value": prose(200)},
        {"op": "kv_get", "key": name},
        {"op": "kv_list", "prefix": name},
    ]


def job() -> list[Step]:
    name = unique_name()
    return [{"op": "schedule", "id": name, "in_ms": DAY_MS, "steps": []}, {"op": "cancel_schedule", "id": name}]


def one_of_each() -> list[Step]:
    return send() + push() + key() + job()


@dataclass
class Probe:
    plugin: str
    host: Host
    model: Model
    client: Client
    fresh: Iterator[Frontend]

    def repeat(self, feature: Callable[[], list[Step]], times: int) -> Work:
        frontend, steps = next(self.fresh), [step for _ in range(times) for step in feature()]

        def work() -> None:
            values = self.client.probe(*steps, plugin=self.plugin, session=frontend.session)
            for step, value in zip(steps, values, strict=True):
                expect(value or step["op"] in ("kv_set", "schedule"), step)
                if step["op"] in DELIVERIES:
                    expect(not value.get("dropped") and frontend.until("chat_blocks")[-1]["seq"], value)

        return work

    def tail(self, size: int) -> Work:
        (self.host.workspace(self.plugin) / "tail.png").write_bytes(picture(size))
        step = {"op": "register_tail", "registration_id": "tail", "parts": [{"type": "image", "file": "tail.png"}]}
        self.model.script.append(calls(f"{self.plugin}__run", {"steps": [step]}))
        frontend = next(self.fresh)

        def work() -> None:
            frontend.turn()
            frontend.send("tail_displayed", delivery_id=frontend.until("chat_blocks")[-1]["delivery_id"])
            kept = frontend.until("chat_blocks")[-1]
            expect(kept["seq"] and kept["reply_tail"], kept)

        return work


ALONE = (
    ("Sends, until a client has them", "sends", (100, 1000), send),
    ("Pushes, until a client has them", "pushes", (10, 100), push),
    ("Key-value set, get and list", "keys", (100, 1000), key),
    ("Schedule and cancel", "jobs", (100, 1000), job),
)
TOGETHER = (("Sends, pushes, keys and jobs", "of each", (10, 100), one_of_each),)


def measure() -> None:
    for language, plugin in PROBES.items():
        with serving_with_model(built(plugin)) as (host, model), host.connect() as client, frontends(host) as fresh:
            probe = Probe(plugin, host, model, client, fresh)
            for work, unit, sizes, feature in ALONE if language == "Rust" else TOGETHER:
                growth(work, f"HTTP, {language}", unit, sizes, partial(probe.repeat, feature), rounds=3)
            growth("A turn with a tail, until kept", f"WebSocket, {language}", BYTES, (20 * KB, 2 * MB), probe.tail)
