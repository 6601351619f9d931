"""The sizes, capacities and deadlines of reply tails."""

import pytest

from support.client import only
from support.model import call, say
from support.pictures import noise_png
from support.probe import image, probe, register, step
from support.tails import outcome_of_kept, receipts, settled
from support.waiting import Gate, eventually

REGISTERED = {"status": "registered"}
TOO_LARGE = {"status": "failed", "reason": "attachment_too_large"}
FULL = {"status": "failed", "reason": "capacity"}


def big(registration_id: str) -> dict:
    return register(registration_id, image("big.png"))


def test_inline_images_may_total_two_mebibytes_and_a_path_eight(host, model):
    for name, kib in {"one.png": 1100, "three.png": 3072, "nine.png": 8300}.items():
        (host.workspace() / name).write_bytes(noise_png(kib))
    steps = [
        register("a", image("one.png")),
        register("b", image("one.png"), image("one.png")),
        register("c", image(path="three.png")),
        register("d", image(path="nine.png")),
    ]
    model.script(call(probe(*steps)))

    host.connect().turn()

    assert receipts(model) == [REGISTERED, TOO_LARGE, REGISTERED, TOO_LARGE]


def test_a_plugin_holds_sixty_four_tails_in_a_session(host, model):
    model.script(call(probe(*(register(f"tail {n}") for n in range(65)))))

    host.connect().turn()

    assert receipts(model) == [REGISTERED] * 64 + [FULL]


def test_a_full_plugin_takes_nothing_from_other_plugins_or_sessions(start_host, model):
    host = start_host({"reply_tail": {"registrations": 1}}, plugins={"probe": "probe", "other": "probe"})
    model.script(call(probe(register("a"), register("b")), probe(register("c"), name="other__run")), say("So", Gate()))
    crowded = host.connect("crowded")
    crowded.say("Hold these")
    crowded.expect("text_delta")
    assert receipts(model, 0) + receipts(model, 1) == [REGISTERED, FULL, REGISTERED]

    model.script(call(probe(register("d"))))
    host.connect("quiet").turn()

    assert receipts(model) == [REGISTERED]


def test_one_plugin_gets_half_of_what_the_host_holds(start_host, model):
    host = start_host({"reply_tail": {"total_mib": 2}}, plugins={"probe": "probe", "b": "probe", "c": "probe"})
    outcomes = []

    for number, plugin in enumerate(["probe", "probe", "b", "c"]):
        (host.workspace(plugin) / "big.png").write_bytes(noise_png(800, seed=number))
        model.script(call(probe(big("held"), name=f"{plugin}__run")), say("Shown, never acknowledged."))
        host.connect(f"session {number}").turn()
        outcomes += receipts(model)

    assert outcomes == [REGISTERED, FULL, REGISTERED, FULL]


@pytest.mark.parametrize("release", ["acknowledged", "closed", "expired"])
def test_the_bytes_of_a_sent_tail_count_until_it_is(start_host, model, release):
    limits = {"retained_kib": 100, "retention_ms": 1500 if release == "expired" else 120_000}
    host = start_host({"reply_tail": limits})
    (host.workspace() / "big.png").write_bytes(noise_png(60))
    first, second = host.connect(), host.connect()

    def try_one(client):
        model.script(call(probe(big("big"))))
        client.turn()
        return receipts(model)

    assert try_one(first) == [REGISTERED]
    tail = first.expect(reply_tail=...)
    second.expect("reply_end")
    assert try_one(second) == [FULL]

    if release == "acknowledged":
        first.send("tail_displayed", delivery_id=tail["delivery_id"])
    elif release == "closed":
        first.close()

    assert eventually(lambda: try_one(second) == [REGISTERED])


def test_calls_of_an_open_reply_past_the_scope_limit_cannot_register(start_host, model):
    host = start_host({"reply_tail": {"scopes": 2}})
    model.script(call(*(probe(register()) for _ in range(3))))

    host.connect().turn()

    assert [receipts(model, n) for n in range(3)] == [[REGISTERED], [REGISTERED], [FULL]]


def test_scopes_of_closed_replies_make_room_for_new_ones(start_host, model):
    host = start_host({"reply_tail": {"scopes": 2, "receipts": 2}})
    client = host.connect()

    for _ in range(5):
        model.script(call(probe(register())))
        client.turn()
        assert receipts(model) == [REGISTERED]
        client.send("tail_displayed", delivery_id=client.expect(reply_tail=...)["delivery_id"])
        client.expect(reply_tail=..., seq=...)


def test_a_tail_expires_with_no_further_traffic_and_is_not_sent(start_host, model):
    host = start_host({"reply_tail": {"retention_ms": 1000}})
    gate = Gate()
    model.script(call(probe(register())), say("Thinking", gate, " at length."))
    client = host.connect()
    client.say("A sticker")

    assert settled(host) == ("cancelled", "expired")
    gate.open()

    assert client.expect("reply_end")["outcome"] == "completed"
    assert only(host.drain(client), reply_tail=...) == []


def test_a_reply_that_the_host_has_forgotten_is_an_invalid_context(start_host, model):
    host = start_host({"reply_tail": {"retention_ms": 300}}, plugins={"probe": "resident"})
    model.script(call(probe(step("keep_reply"))))
    host.connect().turn()

    def late_receipt():
        receipt = host.ok(register("late", kept=True))
        return receipt["status"], receipt["reason"]

    assert eventually(lambda: late_receipt() == ("failed", "invalid_context"))


def stall(host, model):
    """Has a reply with two tails end while its connection takes no more bytes."""
    gate = Gate()
    model.script(call(probe(register("first"), register("second"), step("keep_reply"))), say("Here", gate))
    client = host.open_socket(receive_buffer=4096)
    client.hello(host.token, "main", capabilities=["reply_tail_v1"])
    client.say("Two stickers")
    client.expect("text_delta")
    client.stop_reading()
    host.ok(step("repeat", times=60, step=step("notice", text="x" * 100_000)))
    gate.open()
    return client


@pytest.fixture
def mid_write(start_host, model):
    """A host that reports its write of the first tail as under way, and the client that holds it up."""
    config = {"reply_tail": {"submission_ms": 60_000}, "limits": {"backlog_mib": 64}}
    host = start_host(config, plugins={"probe": "resident"})
    client = stall(host, model)
    status = step("tail_status", registration_id="first", kept=True)
    eventually(lambda: host.ok(status) == {"status": "uncertain", "reason": "submission_in_progress"})
    return host, client


def test_a_stalled_write_ends_at_the_deadline_and_closes_the_connection(start_host, model):
    config = {"reply_tail": {"submission_ms": 300}, "limits": {"backlog_mib": 64}}
    host = start_host(config, plugins={"probe": "resident"})

    client = stall(host, model)

    assert outcome_of_kept(host, "first") == ("uncertain", "submission_timeout")
    assert outcome_of_kept(host, "second")[0] == "cancelled"
    assert host.ok(register("first", kept=True))["reason"] == "submission_timeout"
    client.resume_reading()
    client.wait_closed()
    later = host.connect(after=0)
    assert only(later.replay + host.drain(later), reply_tail=...) == []


def test_a_tail_is_uncertain_while_it_is_written_and_submitted_if_the_client_catches_up(mid_write):
    host, client = mid_write

    client.resume_reading()

    assert outcome_of_kept(host, "first") == outcome_of_kept(host, "second") == ("submitted", None)


def test_a_connection_that_breaks_during_the_write_ends_the_submission(mid_write):
    host, client = mid_write

    client.drop()

    assert outcome_of_kept(host, "first") == ("failed", "transport_failed")
    assert outcome_of_kept(host, "second") == ("failed", "connection_changed")


def test_a_retry_during_the_write_leaves_the_tail_uncertain_and_closes_the_connection(mid_write):
    host, client = mid_write

    host.connect().send("retry")

    assert outcome_of_kept(host, "first") == ("uncertain", "submission_interrupted")
    assert outcome_of_kept(host, "second")[0] == "cancelled"
    client.resume_reading()
    client.wait_closed()
