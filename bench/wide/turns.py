"""Turns with a model that answers at once."""

from harness import built, expect, run

from .frontend import frontends
from .growth import BYTES, KB, Work, growth
from .media import attach
from .model import DELTA_CHARACTERS, REPLY, calls, says, serving_with_model
from .samples import picture, prose, records, unique_name

WITH_SLOTS = "[plugins.probe]\nconversation = true\n"


def measure() -> None:
    with (
        serving_with_model(built("probe"), config=WITH_SLOTS) as (host, model),
        host.connect() as client,
        frontends(host) as fresh,
    ):

        def long_message(size: int) -> Work:
            frontend, text = next(fresh), prose(size)
            return lambda: expect(frontend.turn(text)[0]["fallback_text"] == text, "a wrong echo")

        def with_pictures(count: int) -> Work:
            frontend, pictures = next(fresh), [picture(200 * KB) for _ in range(count)]

            def work() -> None:
                frontend.turn(blocks=[attach(client, "cat.png", content, frontend.session) for content in pictures])
                expect(b"data:image/" in model.latest_request, "the model saw no picture")

            return work

        def long_reply(deltas: int) -> Work:
            frontend, text = next(fresh), prose(2 * deltas * DELTA_CHARACTERS)[: deltas * DELTA_CHARACTERS]
            model.script.append(says(text))
            return lambda: expect("".join(frame.get("text", "") for frame in frontend.turn()) == text, "a wrong reply")

        def long_call(size: int) -> Work:
            frontend = next(fresh)
            model.script.append(calls("probe__run", {"steps": [{"op": "echo", "value": records(size)}]}))
            return lambda: expect(any(frame["type"] == "tool_end" for frame in frontend.turn()), "no tool ran")

        def piped_chat(lines: int) -> Work:
            def work() -> None:
                output = run(host.folder, "chat", "--session", unique_name(), typed=b"Hello\n" * lines)
                expect(output.count(REPLY.encode()) == lines, output)

            return work

        growth("A turn with a long message", "WebSocket", BYTES, (5 * KB, 500 * KB), long_message)
        growth("Attach 200 kB pictures, and a turn", "HTTP, WebSocket", "pictures", (2, 20), with_pictures, rounds=3)
        growth("A streamed reply", "WebSocket", "deltas", (1000, 10_000), long_reply)
        growth("A tool call's streamed arguments", "WebSocket", BYTES, (8 * KB, 800 * KB), long_call, rounds=3)
        growth("A conversation through a pipe", "`cattery chat`", "turns", (20, 200), piped_chat, rounds=3)
