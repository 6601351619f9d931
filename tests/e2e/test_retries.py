"""What a retried reply takes back, and what its next attempt may do."""

import json

from support.client import only, texts
from support.model import DEFAULT_REPLY, call, say
from support.probe import probe, push, register, send_text
from support.tails import receipts


def retry(client) -> list[dict]:
    client.send("retry")
    return client.until("reply_end", attempt=2)


def test_the_new_attempt_has_tails_of_its_own_on_the_connection_that_retried(host, model):
    model.script(call(probe(register())), say("First"), call(probe(register())), say("Second"))
    asker = host.connect()
    reply_id = asker.turn()[-1]["reply_id"]
    asker.expect(reply_tail=...)
    other = host.connect()

    retry(other)

    assert receipts(model) == [{"status": "registered"}]
    place = other.expect(reply_tail=...)["reply_tail"]
    assert place == {"reply_id": reply_id, "attempt": 2, "registration_id": "sticker"}
    assert only(host.drain(asker), reply_tail=...) == []


def test_a_retried_proactive_reply_still_has_no_tails_and_only_the_pushers_tools(start_host, model):
    host = start_host(plugins={"probe": "probe", "bank": "probe"})
    client = host.connect()
    host.ok(push("Wake up", ai="respond"))
    client.expect("reply_end")
    model.script(call(probe(register())))

    retry(client)

    assert receipts(model) == [{"supported": False}]
    assert sorted(model.latest.tools) == ["probe__run", "probe__run_plain"]
    assert "Wake up" in model.latest.text


def test_hidden_sends_are_taken_back_too_and_pushes_stay(host, model):
    model.script(call(probe(send_text("Backstage", visible=False), push("A parcel came", ai="read"))))
    client = host.connect()
    client.turn()

    retry(client)
    client.turn()

    assert "Backstage" not in model.latest.text
    assert "A parcel came" in model.latest.text
    assert texts(host.connect().replay, source="probe") == ["A parcel came"]


def test_what_slots_sent_is_taken_back_and_they_run_again(start_host):
    host = start_host(grants={"conversation": True})
    client = host.connect()
    client.turn(json.dumps({"input": [send_text("Before", write_history=True)], "output": [send_text("After")]}))
    client.expect(fallback_text="After")

    retry(client)
    client.expect(fallback_text="After", attempt=2)

    replay = host.connect().replay
    assert texts(replay, role="assistant") == texts(replay, attempt=2) == ["Before", DEFAULT_REPLY, "After"]


def test_only_the_latest_reply_is_taken_back(host, model):
    model.script(say("First"), say("Second"), say("Second again"))
    client = host.connect()
    client.turn("One")
    client.turn("Two")
    host.ok(send_text("Not part of any reply"))

    retry(client)

    assert texts(host.connect().replay) == ["One", "First", "Two", "Not part of any reply", "Second again"]
