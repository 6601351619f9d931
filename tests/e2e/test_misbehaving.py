"""Plugins that go too far in every way, over and over, beside one that does not."""

import contextlib
import itertools
import random
import re
import threading
from pathlib import Path

import pytest

from support.host import Host
from support.metrics import total
from support.model import call, say
from support.probe import image, probe, push, send_text, step
from support.server import Response
from support.waiting import eventually

MIB = 1 << 20
# Copies of the probe. Only the last two are short of time, so that a slow machine cannot change what stops the others.
LIMITS = {
    "probe": {
        **dict.fromkeys(["kv_mib", "files_mib", "http_body_mib", "log_call_kib", "pushes_per_second"], 1),
        "text_kib": 4,
        **{"memory_mib": 16, "payload_kib": 256, "deliveries": 20, "events": 3, "schedules": 3, "push_burst": 8},
    },
    "spinner": {"cpu_ms": 30},
    "looper": {"deadline_ms": 100},
}
PUSH_LIMITS = "push_burst pushes_per_second deliveries"


def for_ever(one: dict) -> dict:
    return step("repeat", times=1_000_000_000, step=one)


def ping(*steps: dict) -> dict:
    return step("emit", name="ping", data={"steps": steps})


def hoard(key: str) -> dict:
    return step("kv_set", key=key, value="x" * 200_000, shared=True)


def misdeeds(url: str) -> list[tuple[str, list[dict], str]]:
    """The plugin, its steps, and the causes of which its failure must name one."""
    unmetered = [
        step("now"),
        step("kv_get", key="k"),
        step("kv_set", key="k", value="v"),
        step("kv_delete", key="k"),
        step("kv_list", prefix=""),
        step("kv_swap", key="k", expected=None, value=None),
        step("schedule", id="same", in_ms=86_400_000, steps=[]),
        step("cancel_schedule", id="none"),
        step("history"),
        step("log", text="Again"),
        step("read_file", path="/data/small"),
        step("write_file", path="/data/again", text="x"),
        step("http_get", url=url),
        step("wasi_http_get", url=url),
        step("store", file="moving.gif"),
        step("upload", file="moving.gif"),
    ]
    sends = [
        send_text("Again"),
        step("progress", text="Again"),
        step("notice", text="Again"),
        step("send_image", source="/data/moving.gif"),
    ]
    jobs = [step("schedule", id=name, in_ms=86_400_000, steps=[]) for name in "abcd"]
    return [
        ("spinner", [step("spin")], "cpu_ms"),
        ("looper", [step("sleep", ms=600_000)], "deadline_ms"),
        *(("looper", [for_ever(one)], "deadline_ms") for one in unmetered),
        *(("probe", [for_ever(one)], "deliveries") for one in sends),
        ("probe", [step("hog")], "memory_mib"),
        ("probe", [step("recurse")], "stack"),
        ("probe", [step("panic")], "panic"),
        ("probe", [step("read_file", path="/data/large")], "payload_kib"),
        ("probe", [send_text("x" * 5000)], "text_kib"),
        ("probe", [hoard("one more")], "kv_mib"),
        ("probe", jobs, "schedules"),
        ("probe", [for_ever(step("store", path="/data/large", keep=True))], "files_mib"),
        ("probe", [step("http_get", url=f"{url}/large")], "http_body_mib"),
        ("probe", [for_ever(push("Again", image("moving.gif")))], PUSH_LIMITS),
        ("probe", [for_ever(push("Answer me", ai="respond"))], PUSH_LIMITS),
        ("probe", [for_ever(ping(ping(ping(ping(ping(ping()))))))], "events"),
    ]


def cause_of_failure(host: Host, plugin: str, steps: list[dict], session: str) -> str:
    answer = host.attempt(*steps, plugin=plugin, session=session).json()
    return (answer.get("error") or answer["result"]["results"][-1]).get("message", f"none: {answer}")


def behave(host: Host, over: threading.Event) -> int:
    """Uses the neighbour until it is over, and gives the number of its calls."""
    for count in itertools.count(1):
        assert host.call("echo", "echo", {"value": count}, "calm").json() == {"result": count}
        if over.wait(0.02):
            break
    return count


def handles(host: Host) -> int:
    """Open files and sockets, but for the database's, which are pooled."""
    count = 0
    for link in Path(f"/proc/{host.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += not link.readlink().name.startswith("cattery.db")
    return count


@pytest.mark.parametrize("calls", [150, pytest.param(10_000, marks=[pytest.mark.long, pytest.mark.timeout(3600)])])
def test_each_misdeed_meets_a_named_limit_and_costs_the_neighbour_nothing(prepare_host, model, serve, meanwhile, calls):
    server = serve(lambda request: Response(body=bytes(2 * MIB) if request.path == "/large" else b""))
    grants = {name: {"limits": own, "net": [server.address], "conversation": True} for name, own in LIMITS.items()}
    host = prepare_host(
        {"plugins": grants, "push": {"gap_ms": 1}}, plugins={**dict.fromkeys(LIMITS, "probe"), "echo": "echo"}
    )
    (host.workspace() / "large").write_text("x" * 300_000)
    (host.workspace("looper") / "small").write_text("x")
    again = probe(push("Answer me", ai="respond"))
    model.default = lambda prompt: say("Done.") if prompt.roles[-1] == "tool" else call(again)
    kinds, chance, over = misdeeds(server.url), random.Random(calls), threading.Event()

    def misbehave(chosen: list) -> None:
        for plugin, steps, causes in chosen:
            cause = cause_of_failure(host, plugin, steps, f"wild{chance.randrange(3)}")
            assert any(name in cause for name in causes.split()), f"{steps!s:.200} ended with {cause}"

    def come_to_rest() -> None:
        eventually(lambda: not any(total(host, "memory_bytes", plugin) for plugin in LIMITS))

    host.start()
    for key in "abcde":
        host.ok(hoard(key))
    # In a session of its own, where only the length or the rate of the loop can end it.
    host.ok(push("Answer me", ai="respond"), session="loop")
    neighbour = meanwhile(behave, host, over)
    try:
        # The first round fills the caches and pools.
        misbehave(kinds)
        come_to_rest()
        memory, open_files = host.process.memory_mib("RssAnon"), handles(host)
        rest = chance.choices(kinds, k=calls - len(kinds))
        for lane in [meanwhile(misbehave, rest[start::3]) for start in range(3)]:
            lane.result()
    finally:
        over.set()

    assert neighbour.result() > 0
    assert total(host, "failures_total", "echo") == 0
    host.log.wait_for("results ", "depth")
    host.log.find(re.compile("`read`.*(depth|replies_per_minute)").search, "the end of a loop of pushes")
    come_to_rest()
    # The slack is for the test's own connections, and for what the allocator keeps.
    eventually(lambda: handles(host) <= open_files + 4)
    eventually(lambda: host.process.memory_mib("RssAnon") < memory + 64)
    eventually(lambda: not any((host.data / "scratch").iterdir()))
    assert [use for use in host.plugin()["usage"] if use["used"] > use["allowed"]] == []
    assert all(host.plugin(name)["state"] == "ready" for name in LIMITS)
    assert host.log.having("ERROR") == []
