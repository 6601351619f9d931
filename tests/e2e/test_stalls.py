"""A model server or an HTTP client that goes quiet. Slow WebSocket clients are in test_protocol.py."""

import contextlib
import socket

import httpx
import pytest

from support.client import texts
from support.host import http_client
from support.model import DEFAULT_REPLY, say
from support.probe import send_text, step
from support.waiting import Gate, eventually

# More than the buffers of a loopback connection hold.
LARGE = 12 << 20


def before_the_head(gate: Gate):
    return lambda _: gate.hold() or say("Too late")


def in_the_stream(gate: Gate):
    return say("So far", gate)


wherever = pytest.mark.parametrize("stall", [before_the_head, in_the_stream])


def test_a_model_that_never_begins_its_answer_is_given_up_on(start_host, model):
    model.default = before_the_head(Gate())

    end = start_host({"model": {"idle_timeout_ms": 300}}).connect().turn()[-1]

    assert end["outcome"] == "failed"
    assert "idle_timeout_ms" in end["error"]


@wherever
def test_a_stalled_model_holds_up_neither_other_sessions_nor_plugins_nor_a_stop(host, model, stall):
    gate, client = Gate(), host.connect()
    model.script(stall(gate))
    client.say("Hello")
    gate.wait_until_reached()

    assert host.connect("other").turn()[-1]["outcome"] == "completed"
    host.ok(send_text("Meanwhile"))
    client.expect(fallback_text="Meanwhile")
    assert host.stop() == 0

    client = host.start().connect()
    assert client.ready["last_reply"]["outcome"] == "interrupted"
    client.send("retry")
    assert client.expect("reply_end")["outcome"] == "completed"


@wherever
def test_an_interrupt_frees_the_place_of_a_stalled_request(start_host, model, stall):
    host, gate = start_host({"limits": {"model_requests": 1}}), Gate()
    stalled, waiting = host.connect(), host.connect("other")
    model.script(stall(gate))
    stalled.say("Hello")
    gate.wait_until_reached()
    waiting.say("And me")
    waiting.expect("reply_start")

    stalled.send("interrupt")

    assert stalled.expect("reply_end")["outcome"] == "interrupted"
    assert texts(waiting.until("reply_end")) == [DEFAULT_REPLY]


@pytest.mark.parametrize("path", ["{media}", "/api/sessions/main/export", "/api/backup"])
def test_a_download_that_is_not_read_holds_up_no_writing_deleting_or_stopping(host, path):
    media = host.attach("large.bin", bytes(LARGE))["url"]
    if "export" in path:
        host.ok(step("repeat", times=30, step=send_text("x" * 200_000)))
    doomed = host.attach("note.txt", b"Doomed", "doomed")["url"]
    assert host.open_raw(host.head("GET", path.format(media=media))).recv(12) == b"HTTP/1.1 200"

    assert host.http.delete("/api/sessions/doomed").status_code == 204
    assert host.anonymous.get(doomed).status_code == 404
    block = host.attach("new.txt", b"New", "other")
    assert host.connect("other").turn(blocks=[block])[-1]["outcome"] == "completed"
    assert host.stop() == 0


def test_a_backup_that_is_abandoned_leaves_nothing_behind_and_deleted_media_goes(host):
    host.attach("large.bin", bytes(LARGE))
    download = host.open_raw(host.head("GET", "/api/backup"))
    assert download.recv(12) == b"HTTP/1.1 200"

    download.close()

    assert host.http.delete("/api/sessions/main").status_code == 204
    eventually(lambda: not [*(host.data / "media").iterdir(), *(host.data / "scratch").iterdir()])


def is_closed_in_time(connection: socket.socket) -> bool:
    connection.settimeout(40)
    try:
        while connection.recv(4096):
            pass
    except (ConnectionResetError, TimeoutError) as ending:
        return isinstance(ending, ConnectionResetError)
    return True


def test_a_connection_that_never_finishes_a_request_head_is_closed(start_host, meanwhile):
    host = start_host({"limits": {"http_idle_ms": 1000}})
    whole, client = host.head("GET", "/healthz"), host.connect()
    sent = {"nothing": "", "half a head": whole[:-10], "half of a second head": whole + whole[:-10]}

    closing = {name: meanwhile(is_closed_in_time, host.open_raw(text)) for name, text in sent.items()}

    assert [name for name, closed in closing.items() if not closed.result()] == []
    assert client.turn()[-1]["outcome"] == "completed"


def test_connections_that_send_nothing_are_bounded(start_host):
    host, crowd = start_host({"limits": {"http_connections": 8}}), 600
    client, before = host.connect(), host.process.count("fd")

    for _ in range(crowd):
        host.open_raw()
    # Connections are accepted in order, so an answer to this one means that the host has dealt with the others.
    with http_client(host.url) as late, contextlib.suppress(httpx.TransportError):
        late.get("/healthz", timeout=1)

    assert host.process.count("fd") - before < 20
    assert client.turn()[-1]["outcome"] == "completed"
