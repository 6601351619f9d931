"""Sends: their order, their history policy, and who gets them."""

import json
import resource

import pytest

from support.client import only, texts
from support.model import call, say
from support.probe import image, probe, push, send_text, step, text, values

STATUS = step("delivery_status", step=0)


@pytest.mark.parametrize(
    ("visible", "policy", "live", "replayed", "read_by_model"),
    [
        (True, "persist", True, True, True),
        (True, "model_hidden", True, True, False),
        (True, "transient", True, False, False),
        (False, "persist", False, False, True),
        (False, "model_hidden", False, False, False),
    ],
)
def test_who_sees_a_send_now_and_after_a_crash(host, model, visible, policy, live, replayed, read_by_model):
    before = host.connect()
    before.turn()

    host.ok(send_text("The words", visible=visible, history_policy=policy))

    assert ("The words" in texts(host.drain(before), role="assistant", source="probe")) == live
    before.turn()
    assert ("The words" in model.latest.text) == read_by_model
    host.restart()
    after = host.connect()
    after.turn()
    assert ("The words" in texts(after.replay)) == replayed
    assert ("The words" in model.latest.text) == read_by_model
    assert ("The words" in json.dumps(host.get("/api/sessions/main/messages"))) == replayed
    assert ("The words" in host.http.get("/api/sessions/main/export").text) == (policy != "transient")


@pytest.mark.parametrize(
    ("options", "policy"),
    [
        ({}, "persist"),
        ({"write_history": True}, "persist"),
        ({"write_history": False}, None),
        ({"write_history": False, "history_policy": "model_hidden"}, "model_hidden"),
        ({"write_history": True, "history_policy": "transient"}, None),
    ],
)
def test_a_policy_beats_write_history_which_beats_the_default(host, options, policy):
    host.ok(send_text("Hello", **options))

    assert [row["policy"] for row in host.history()["rows"]] == ([policy] if policy else [])


def test_a_send_with_no_effect_is_refused_and_the_history_says_why(host):
    refusal = host.refusal(send_text("Pointless", visible=False, history_policy="transient"))

    assert refusal["error"] == "invalid"
    assert "visible" in refusal["message"]
    [event] = host.history()["transient"]
    assert (event["kind"], event["source"]) == ("refused", "probe")


def test_history_text_is_for_the_model_alone(host, model):
    client = host.connect()
    client.turn()

    host.ok(
        send_text("For the eyes", history_text="For the model", failure_history_text="In case of failure"),
        step("send_image", source="red.png", caption="A red square", history_text="Sent a picture"),
        step("send_image", source="blue.png", caption="A blue square"),
    )
    client.turn()

    assert "For the model" in model.latest.text_from("assistant")
    assert "Sent a picture" in model.latest.text_from("assistant")
    assert model.latest.images == []
    for unread in ("For the eyes", "In case of failure", "square", "/media/"):
        assert unread not in model.latest.text
    shown = json.dumps([client.frames, host.connect().replay, host.get("/api/sessions/main/messages")])
    for unseen in ("For the model", "In case of failure", "Sent a picture"):
        assert unseen not in shown


def test_the_model_reads_what_a_tool_sent_in_later_turns_only(host, model):
    model.script(call(probe(send_text("From the tool"))))
    client = host.connect()

    client.turn()
    client.turn()

    assert ["From the tool" in prompt.text for prompt in model.prompts.items] == [False, False, True]


def test_text_before_a_tool_round_comes_ahead_of_what_the_tool_sends(host, model):
    model.script(call(probe(send_text("From the tool")), text="Let me look."), say("Found it."))

    frames = host.connect().turn("Go")

    assert texts(frames) == texts(host.connect().replay) == ["Go", "Let me look.", "From the tool", "Found it."]
    assert only(frames, source="probe")[0]["reply_id"] == frames[-1]["reply_id"]


def test_kept_and_transient_sends_arrive_in_the_order_they_were_made(host):
    client = host.connect()
    steps = [send_text(str(n), write_history=n % 3 == 0) if n % 5 else push(str(n)) for n in range(300)]

    host.ok(*steps)

    frames = host.drain(client)
    assert texts(frames) == [str(n) for n in range(300)]
    numbers = [frame["seq"] for frame in only(frames, seq=...)]
    assert numbers == sorted(set(numbers))


def test_progress_arrives_while_the_call_runs_and_is_not_kept(start_host, checkpoint, meanwhile):
    host = start_host(grants=checkpoint.grants)
    client = host.connect()

    running = meanwhile(host.ok, step("progress", text="Half way"), checkpoint.step, step("notice", text="Done"))

    assert client.expect(kind="progress", seq=None)["fallback_text"] == "Half way"
    assert not running.done()
    checkpoint.open()
    assert client.expect(kind="notice", seq=None)["fallback_text"] == "Done"
    assert host.history()["rows"] == []


def test_all_that_a_finished_call_sent_survives_a_crash(host):
    host.ok(step("repeat", times=80, step=send_text("Row")), step("send_file", source="tone.wav"))

    host.restart()

    replay = host.connect().replay
    assert len(replay) == 81
    assert host.media(replay[-1]["blocks"][0]["url"]) == (host.workspace() / "tone.wav").read_bytes()


def test_a_row_that_a_client_has_seen_survives_a_crash_in_the_middle_of_the_call(host, meanwhile):
    client = host.connect()
    meanwhile(host.attempt, step("repeat", times=1000, step=send_text("Row")), step("sleep", ms=30_000))
    client.expect(seq=...)

    host.restart()

    seen = only(client.frames, seq=...)
    assert host.connect(after=0).replay[: len(seen)] == seen


def test_a_row_that_cannot_be_stored_fails_its_call_reaches_nobody_and_damages_nothing(prepare_host):
    # Python ignores SIGXFSZ. Inheriting that turns a write past the file size limit into an error, as on a full disk.
    host = prepare_host().start(restore_signals=False)
    client = host.connect()
    host.ok(send_text("Before"))

    usual = resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    response = host.attempt(send_text("Lost"))
    resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, usual)
    host.ok(send_text("After"))

    assert response.is_server_error
    assert texts(host.drain(client)) == ["Before", "After"]
    host.restart()
    assert texts(host.connect().replay) == ["Before", "After"]


def test_every_client_of_the_session_gets_the_delivery_and_no_other_does(host):
    clients, outsider = [host.connect(), host.connect(channel="terminal")], host.connect("other")

    handle, status = values(host.run(send_text("Hello", delivery_metadata={"mood": [1, 2]}), STATUS))

    assert status == "delivered"
    for client in clients:
        assert client.expect(delivery_id=handle["delivery_id"])["metadata"] == {"mood": [1, 2]}
    assert host.drain(outsider) == []


def test_with_no_client_a_send_is_unrouted_and_there_on_the_next_connect(host):
    handle, status = values(host.run(send_text("While you were out"), STATUS))

    assert status == host.row(handle["delivery_id"])["status"] == "unrouted"
    assert texts(host.connect().replay) == ["While you were out"]


def test_a_plugin_cannot_ask_about_the_deliveries_of_another(start_host):
    host = start_host(plugins={"probe": "probe", "other": "probe"})
    question = step("delivery_status", delivery_id=host.ok(send_text("Mine"))["delivery_id"])

    assert host.ok(question) == "unrouted"
    assert host.refusal(question, plugin="other")["error"] == "not_found"


def test_a_client_that_shows_only_text_gets_text_for_a_picture(host):
    limited, full = host.connect(blocks=["text"]), host.connect()

    handle = host.ok(step("send_image", source="red.png", caption="A red square"))

    [block] = limited.expect()["blocks"]
    assert block["type"] == "text"
    assert "A red square" in block["text"]
    assert full.expect()["blocks"][0]["type"] == "image"
    host.drain(limited)
    assert "degraded" in [event["kind"] for event in host.row(handle["delivery_id"])["events"]]


@pytest.mark.parametrize("kind", ["message", "progress", "notice"])
def test_the_low_level_send_takes_mixed_blocks_of_any_kind(host, kind):
    client = host.connect()
    control = {"type": "control", "name": "expression", "data": {"mood": "glad"}}

    host.ok(step("send", kind=kind, blocks=[text("One"), image("red.png"), control, text("Two")]))

    frame = client.expect(kind=kind)
    assert [block["type"] for block in frame["blocks"]] == ["text", "image", "control", "text"]
    assert frame["blocks"][2] == control
    assert ("seq" in frame) == (kind == "message")


@pytest.mark.parametrize(
    "bad",
    [image(path="missing.png"), {"type": "ui_action", "action": "media_play_url", "url": "https://radio.example/a"}],
    ids=["missing file", "ui action"],
)
def test_one_bad_block_refuses_the_whole_send(host, bad):
    client = host.connect()

    host.refusal(step("send", blocks=[text("Fine"), bad]))

    assert host.drain(client) == []


@pytest.mark.parametrize(
    ("limit", "excess"),
    [
        ("text_kib", send_text("x" * 2000)),
        ("deliveries", step("repeat", times=2, step=send_text("Again"))),
        ("daily_mib", step("repeat", times=20, step=send_text("x" * 100_000))),
    ],
    ids=["text", "count", "daily"],
)
def test_a_send_past_a_limit_is_refused_by_name(start_host, limit, excess):
    refusal = start_host(grants={"limits": {limit: 1}}).refusal(excess)

    assert refusal["error"] == "limit"
    assert limit in refusal["message"]
