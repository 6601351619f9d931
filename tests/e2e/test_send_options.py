"""Options of sends that are easy to accept and then ignore."""

import json

import pytest

from support.client import texts
from support.probe import send_text, step, text

RECORD = {"summary": "A beep", "artifact_metadata": {"hertz": 440}}


@pytest.mark.parametrize("source", ["link", "reference"])
def test_the_summary_and_metadata_are_recorded_whatever_the_source(start_host, serve, source):
    radio = serve()
    host = start_host(grants={"net": [radio.address]})
    url = f"{radio.url}/tone.wav" if source == "link" else host.ok(step("store", path="tone.wav"))["url"]

    sent = host.ok(step("send_audio", source=url, **RECORD))

    records = host.row(sent["delivery_id"])["artifacts"]
    assert [(record.get("summary"), record.get("metadata")) for record in records] == [("A beep", {"hertz": 440})]


def test_a_reference_is_sent_under_the_name_that_is_given(host):
    client = host.connect()
    url = host.ok(step("store", path="tone.wav"))["url"]

    host.ok(step("send_file", source=url, name="doorbell.wav"))

    assert client.expect()["blocks"][0]["name"] == "doorbell.wav"


@pytest.mark.parametrize("kind", ["progress", "notice"])
def test_a_status_carries_metadata_and_can_be_neither_kept_nor_hidden(host, kind):
    client = host.connect()
    kept = step("send", kind=kind, blocks=[text("Working")], history_policy="persist")
    hidden = step(kind, text="Working", visible=False)

    results = host.run(kept, hidden, step(kind, text="Working", delivery_metadata={"percent": 50}))

    assert [result.get("error") for result in results] == ["invalid", "invalid", None]
    assert [frame["metadata"] for frame in host.drain(client)] == [{"percent": 50}]


def test_a_start_handler_may_send_to_a_granted_session_but_not_into_its_history(prepare_host):
    host = prepare_host(grants={"sessions": ["main"]})
    steps = [send_text("Fleeting"), send_text("Kept", write_history=True)]
    (host.workspace() / "on_start.json").write_text(json.dumps(steps))

    results = host.start().log.json_after("results ")

    assert [result.get("error") for result in results] == [None, "denied"]
    assert host.connect().replay == []


def test_a_hidden_media_send_is_for_the_model_alone(host, model):
    client = host.connect()
    client.turn()

    host.ok(step("send_image", source="red.png", visible=False, history_text="Filed a picture"))

    assert host.drain(client) == []
    client.turn()
    assert "Filed a picture" in model.latest.text_from("assistant")


def test_a_plugin_that_reads_history_gets_no_text_that_is_for_the_model(start_host):
    host = start_host(grants={"conversation": True})
    host.ok(send_text("Shown", history_text="For the model", failure_history_text="For the model too"))

    frames = host.ok(step("history"))

    assert texts(frames) == ["Shown"]
    assert "For the model" not in json.dumps(frames)
