"""Inspecting, exporting, deleting and backing up sessions."""

import json

import pytest

from support.aging import restart_later
from support.client import texts
from support.model import say
from support.paths import sample
from support.probe import send_text, step
from support.waiting import Gate, eventually

either_way = pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])


def session_ids(host) -> list[str]:
    return [session["id"] for session in host.get("/api/sessions")]


def test_sessions_are_listed_latest_first_and_in_pages(host):
    for name in ("first", "second", "third", "first"):
        host.connect(name).turn(f"Talk in {name}")

    listed = host.get("/api/sessions")

    assert [(session["id"], session["rows"]) for session in listed] == [("first", 4), ("third", 2), ("second", 2)]
    assert listed[0]["title"] == "Talk in first"
    assert host.get("/api/sessions", limit=1, offset=1) == listed[1:2]


def test_inspection_shows_what_the_model_would_read(host, model):
    client = host.connect()
    client.turn("Hello")
    host.ok(send_text("Shown", history_text="Read"), send_text("Unread", history_policy="model_hidden"))

    history = host.history()
    client.turn("Next")

    assert [row["model"] for row in history["rows"][-2:]] == ["Read", None]
    assert history["model_context"][:3] == model.latest.messages[:3]


@either_way
def test_the_history_command_answers_why_a_message_did_not_arrive(host, running):
    host.run(send_text("To nobody\x1b[2J"), send_text("Backstage", visible=False), step("send_file", source="lost.txt"))
    if not running:
        host.stop()

    report = host.cli("history", "main").stdout
    rows = json.loads(host.cli("history", "main", "--json").stdout)["rows"]

    for expected in ("To nobody", "unrouted", "persist", "Backstage", "hidden", "refused", "lost.txt"):
        assert expected in report
    assert "\x1b" not in report
    assert [row["visible"] for row in rows] == [True, False]


@either_way
def test_sessions_are_listed_exported_and_deleted_from_the_command_line(host, running):
    host.ok(*(send_text(f"Row {n}", visible=n != 1) for n in range(600)), session="kitchen")
    if not running:
        host.stop()

    listed = host.cli("sessions", "list").stdout
    exported = host.cli("sessions", "export", "kitchen").stdout
    host.cli("sessions", "delete", "kitchen")

    assert "kitchen" in listed
    assert [json.loads(line)["fallback_text"] for line in exported.splitlines()] == [f"Row {n}" for n in range(600)]
    assert "kitchen" not in host.cli("sessions", "list").stdout


def test_deleting_a_session_removes_all_that_was_kept_for_it_and_nothing_else(start_host):
    host = start_host(grants={"model": True})
    attached = host.attach("diary.txt", b"Dear diary")
    host.connect().turn(blocks=[attached])
    host.ok(step("kv_set", key="k", value="own"), step("kv_set", key="k", value="shared", shared=True))
    host.ok(step("schedule", id="later", in_ms=3_600_000, steps=[]), step("ask", prompt="In a child"))
    host.ok(step("write_file", path="/artifacts/draft", text="Dear diary"))
    own, same_bytes = (host.ok(step("send_file", source="tone.wav"), session=name)["url"] for name in ("main", "other"))

    assert host.http.delete("/api/sessions/main").status_code == 204

    assert session_ids(host) == ["other"]
    assert [host.anonymous.get(url).status_code for url in (attached["url"], own)] == [404, 404]
    assert host.media(same_bytes) == sample("tone.wav")
    eventually(lambda: b"Dear diary" not in host.stored_files().values())
    assert host.connect().replay == []
    leftovers = [step("kv_get", key="k"), step("cancel_schedule", id="later"), step("kv_get", key="k", shared=True)]
    assert [result["ok"] for result in host.run(*leftovers)] == [None, False, "shared"]


def test_clients_of_a_deleted_session_start_afresh(host, model):
    model.script(say("Half a reply", Gate()))
    client = host.connect()
    client.say("Old talk")
    client.expect("text_delta")

    host.http.delete("/api/sessions/main")

    assert client.expect("reset")["epoch"] != client.ready["epoch"]
    client.turn("New talk")
    assert (model.latest.roles, model.latest.text_from("user")) == (["user"], "New talk")
    reset, *rows = host.connect(after=1, epoch=client.ready["epoch"]).replay
    assert reset["type"] == "reset"
    assert texts(rows)[0] == "New talk"
    assert len(rows) == 2


@either_way
def test_a_backup_is_restored_whole_in_another_folder(host, prepare_host, running):
    client = host.connect()
    client.turn("Remember me")
    url = host.ok(step("kv_set", key="name", value="Sam"), step("send_file", source="tone.wav"))["url"]
    host.ok(
        step("write_file", path="/data/notes.txt", text="Mine"), step("schedule", id="j", in_ms=3_600_000, steps=[])
    )
    before = host.connect().replay
    if not running:
        host.stop()

    host.cli("backup", "copy.tar")
    restored = prepare_host(plugins=[])
    restored.cli("restore", host.folder / "copy.tar")
    restored.add_plugin("probe")
    restored.start()

    reset, *rows = restored.connect(after=before[-1]["seq"], epoch=client.ready["epoch"]).replay
    assert (reset["type"], rows) == ("reset", before)
    assert restored.media(url) == sample("tone.wav")
    kept = [step("kv_get", key="name"), step("read_file", path="/data/notes.txt"), step("cancel_schedule", id="j")]
    assert [result["ok"] for result in restored.run(*kept)] == ["Sam", "Mine", True]


def test_a_backup_taken_under_load_has_the_media_of_every_row(host, prepare_host, meanwhile):
    def send_files():
        for n in range(150):
            host.ok(step("write_file", path="/data/n.txt", text=str(n)), step("send_file", source="n.txt"))

    client = host.connect()
    sending = meanwhile(send_files)
    client.expect()

    host.cli("backup", "copy.tar")
    sending.result()
    restored = prepare_host(plugins=[])
    restored.cli("restore", host.folder / "copy.tar")

    rows = restored.start().connect(after=0).replay
    assert rows
    assert [int(restored.media(row["blocks"][0]["url"])) for row in rows] == list(range(len(rows)))


def test_restore_overwrites_nothing(host):
    host.cli("backup", "copy.tar")
    host.ok(send_text("Newer than the backup"))
    host.stop()

    done = host.cli("restore", "copy.tar", check=False)

    assert done.returncode == 1
    assert "empty" in done.stderr
    assert texts(host.start().connect().replay) == ["Newer than the backup"]


def test_history_is_kept_for_ever_unless_a_retention_is_set(host, model):
    host.connect().turn("Long ago")
    old_media = host.ok(step("send_file", source="tone.wav"))["url"]
    restart_later(host, hours=24 * 400)
    host.connect().turn("Lately")
    assert "Long ago" in model.latest.text

    host.configure({"retention_days": 30})
    restart_later(host, hours=24 * 29)

    eventually(lambda: host.anonymous.get(old_media).status_code == 404)
    client = host.connect()
    client.turn()
    assert texts(client.replay, role="user") == ["Lately"]
    assert "Long ago" not in model.latest.text
