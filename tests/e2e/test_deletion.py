"""What deleting a session reaches, beyond its rows."""

import base64

from support.model import call
from support.paths import sample
from support.probe import probe, push, register, send_text, step
from support.server import free_port
from support.waiting import eventually


def delete(host, session: str = "main") -> None:
    assert host.http.delete(f"/api/sessions/{session}").status_code == 204


def test_no_file_of_the_data_folder_holds_its_words_any_more(host, model):
    model.script(call(probe(step("kv_set", key="note", value="Dear diary"), send_text("Dear diary"))))
    host.connect().turn("Dear diary")
    host.run(
        step("schedule", id="j", in_ms=3_600_000, steps=[push("Dear diary")]), step("send_file", source="Dear diary")
    )

    delete(host)

    assert [file.name for file, content in host.stored_files().items() if b"Dear diary" in content] == []


def test_media_stays_while_the_history_of_another_session_refers_to_it(host):
    url = host.ok(step("send_file", source="tone.wav"))["url"]
    client = host.connect("other")
    host.ok(step("send_file", source=url), session="other")

    delete(host)

    assert host.media(client.expect()["blocks"][0]["url"]) == sample("tone.wav")


def test_a_plugin_that_ran_there_may_push_no_more(host):
    host.ok(send_text("I was here"))

    delete(host)

    assert host.refusal(push("Still here", session="main"), session="other")["error"] == "denied"


def test_a_call_that_still_runs_brings_nothing_back(start_host, checkpoint, meanwhile):
    host = start_host(grants=checkpoint.grants)
    late = [send_text("Late"), step("kv_set", key="k", value="v"), step("schedule", id="j", in_ms=3_600_000, steps=[])]
    running = meanwhile(host.attempt, send_text("Early"), checkpoint.step, *late)
    checkpoint.wait_until_reached()

    delete(host)
    checkpoint.open()
    running.result()

    assert host.get("/api/sessions") == []
    assert host.run(step("kv_get", key="k"), step("cancel_schedule", id="j")) == [{"ok": None}, {"ok": False}]


def test_a_tail_that_was_not_yet_displayed_goes_too(host, model):
    model.script(call(probe(register())))
    client = host.connect()
    client.turn()
    tail = client.expect(reply_tail=...)

    delete(host)
    client.send("tail_displayed", delivery_id=tail["delivery_id"])
    client.turn()

    eventually(lambda: host.anonymous.get(tail["blocks"][0]["url"]).status_code == 404)
    assert [row for row in host.history()["rows"] if "reply_tail" in row] == []


def test_what_waited_in_the_outbox_is_not_sent(start_host, serve):
    port = free_port()
    hook = {"url": f"http://127.0.0.1:{port}", "secret_env": "HOOK_SECRET", "sessions": ["main"]}
    config = {"webhooks": {"ops": hook}, "limits": {"outbox_backoff_ms": 20}}
    host = start_host(config, env={"HOOK_SECRET": "whsec_" + base64.b64encode(b"a key").decode()})
    host.ok(send_text("Regretted"))
    host.log.wait_for("webhook:ops")

    delete(host)
    # A restart ends the try that may be under way.
    host.restart()
    receiver = serve(port=port)
    host.ok(send_text("Afresh"))

    assert receiver.requests[0].json["data"]["fallback_text"] == "Afresh"
