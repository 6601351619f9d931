"""The reach of a registration's id, and the calls that get no reply to register with."""

import pytest

from support.client import only
from support.model import call, refuse, say
from support.pictures import noise_png
from support.probe import image, probe, register, results_in, step
from support.tails import receipts, settled
from support.waiting import Gate

UNSUPPORTED = {"supported": False}


def test_one_call_cannot_see_or_cancel_the_tail_of_another(host, model):
    asked, cancelled = (step(op, registration_id="sticker") for op in ("tail_status", "cancel_tail"))
    model.script(call(probe(register(), call_id="repeated")), call(probe(asked, cancelled, call_id="repeated")))

    host.connect().turn()

    assert receipts(model)[0] == {"status": "failed", "reason": "registration_not_found"}
    host.log.wait_for("event tail_settled", '"submitted"')


def test_an_id_that_was_refused_stays_refused(host, model):
    model.script(call(probe(register("sticker", image("tone.wav")), register("sticker", image("red.png")))))

    host.connect().turn()

    refused = {"status": "failed", "reason": "invalid_image"}
    assert receipts(model) == [refused, {**refused, "duplicate": True}]


def test_a_reference_may_hold_eight_mebibytes(host, model):
    for name, kib in {"three.png": 3072, "nine.png": 8300}.items():
        (host.workspace() / name).write_bytes(noise_png(kib))
    three, nine = (host.ok(step("store", path=name))["url"] for name in ("three.png", "nine.png"))
    model.script(call(probe(register("three", image(url=three)), register("nine", image(url=nine)))))

    host.connect().turn()

    assert receipts(model) == [{"status": "registered"}, {"status": "failed", "reason": "attachment_too_large"}]


def test_a_tool_that_returns_an_error_keeps_its_tail(host, model):
    model.script(call(probe(register(), step("fail", message="Out of cheese"))))

    host.connect().turn()

    assert settled(host) == ("submitted", None)


def test_retention_starts_with_the_call_and_not_with_the_registration(start_host, model):
    host = start_host({"reply_tail": {"retention_ms": 200}})
    model.script(call(probe(step("sleep", ms=300), register())))
    client = host.connect()

    client.turn()

    assert results_in(model.latest)[1]["ok"]["reason"] in ("expired", "invalid_context")
    assert only(host.drain(client), reply_tail=...) == []


def test_an_entry_gets_no_reply_even_while_one_runs_on_its_connection(host, model):
    model.script(say("One moment", Gate()))
    client = host.connect()
    client.say("Hello")
    client.expect("text_delta")

    client.send("invoke", plugin="probe", entry="invoke", arguments={"steps": [register()]}, client_id="panel")

    assert client.expect("invoke_result")["result"] == {"results": [{"ok": UNSUPPORTED}]}


def test_a_tool_in_a_child_session_gets_no_reply(start_host, model):
    host = start_host(plugins={"probe": "probe", "other": "probe"}, grants={"model": True})
    model.script(call(probe(step("ask", prompt="Help", tools=True))), call(probe(register(), name="other__run")))

    host.connect().turn()

    assert results_in(model.prompts[2]) == [{"ok": UNSUPPORTED}]


@pytest.mark.parametrize("outcome", ["interrupted", "failed"])
def test_a_reply_that_is_not_kept_is_not_announced_as_completed(start_host, model, outcome):
    host = start_host(grants={"conversation": True})
    model.script(say("Half", Gate()) if outcome == "interrupted" else refuse(401, "Bad key"), say("Whole"))
    client = host.connect()
    client.say("One")
    client.expect("text_delta" if outcome == "interrupted" else "reply_end")

    client.turn("Two")

    host.log.wait_for("event reply_completed", "Whole")
    assert len(host.log.having("event reply_completed")) == 1
