"""A plugin, a session or a token that is removed while it is in use."""

import contextlib
import socket
import sqlite3

import pytest

from support.probe import push, send_text, step
from support.waiting import PATIENCE, eventually


def test_purging_a_plugin_ends_its_running_calls(start_host, checkpoint, meanwhile):
    host = start_host(grants=checkpoint.grants)
    running = meanwhile(host.attempt, checkpoint.step, step("kv_set", key="late", value=1))
    checkpoint.wait_until_reached()

    (host.plugins / "probe.wasm").unlink()
    assert host.http.delete("/api/plugins/probe").status_code == 204

    assert "removed" in running.result(PATIENCE).json()["error"]["message"]
    checkpoint.open()
    assert not host.workspace().exists()
    host.add_plugin("probe")
    eventually(host.plugin)
    assert host.ok(step("kv_get", key="late")) is None


WRITES = [
    step("kv_set", key="key", value="late"),
    step("schedule", id="job", in_ms=3_600_000, steps=[]),
    step("store", file="red.png"),
    send_text("Late"),
    push("Late", ai="read"),
]


@pytest.mark.parametrize("plugin", ["probe", "resident"])
def test_calls_that_are_writing_leave_nothing_in_a_session_that_is_deleted(start_host, meanwhile, plugin):
    limits = {"deliveries": 1_000_000, "push_burst": 1_000_000}
    host = start_host({"limits": limits}, plugins=[plugin])
    # A resident plugin runs one call at a time.
    groups = [WRITES * 2] * 5 if plugin == "probe" else [[write] for write in WRITES]

    for number, writes in enumerate(groups):
        session = f"doomed{number}"
        loops = [(write, step("log", text=session), step("repeat", times=10**9, step=write)) for write in writes]
        calls = [meanwhile(host.attempt, *loop, plugin=plugin, session=session) for loop in loops]
        host.log.wait_for(f"{session} plugin={plugin}", count=len(calls))
        assert host.http.delete(f"/api/sessions/{session}").status_code == 204
        for call in calls:
            call.result(PATIENCE)

    assert host.get("/api/sessions") == []
    host.stop()
    with contextlib.closing(sqlite3.connect(host.data / "cattery.db")) as database:
        assert [line for line in database.iterdump() if "doomed" in line] == []


def test_revoking_a_token_closes_its_sockets_even_if_the_caller_hangs_up(host):
    token = host.http.post("/api/tokens", json={"name": "guest", "session": "main"}).json()["token"]
    client = host.connect(token=token)

    def revoke_and_hang_up() -> bool:
        """False if the host saw the hang-up before it began on the request."""
        with contextlib.closing(sqlite3.connect(host.data / "cattery.db")) as database:
            # The host cannot commit, and so cannot answer, while this is open.
            database.execute("BEGIN IMMEDIATE")
            caller = host.open_raw(host.head("DELETE", "/api/tokens/guest"))
            host.anonymous.get("/healthz")
            caller.shutdown(socket.SHUT_WR)
            caller.recv(1)
        host.ok(step("kv_set", key="after", value="the revocation"))
        return host.get("/api/tokens") == []

    eventually(revoke_and_hang_up)

    client.wait_closed()
