"""A disk or memory that fills up, a data folder that is read-only or damaged, and a plugin replaced under load."""

import contextlib
import os
import resource
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.client import only, texts
from support.handmade import answering
from support.host import Host
from support.model import call, say
from support.paths import sample
from support.probe import probe, push, register, send_text, step
from support.waiting import Gate, eventually


@pytest.fixture
def cramped(prepare_host) -> Host:
    # Python ignores SIGXFSZ. Inheriting that turns a write past the file size limit into an error, as on a full disk.
    return prepare_host().start(restore_signals=False)


@contextlib.contextmanager
def full_disk(host: Host) -> Iterator[None]:
    usual = resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield
    resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, usual)


def test_on_a_full_disk_a_message_is_refused_and_can_be_sent_again(cramped, model):
    client = cramped.connect()
    client.turn("Before")
    cramped.ok(send_text("Stored"))

    with full_disk(cramped):
        client.say("Again", client_id="again")
        client.expect("error", client_id="again")
        assert texts(cramped.connect().replay) == ["Before", "Very well.", "Stored"]
    client.turn("Again", client_id="again")

    assert model.latest.text.count("Again") == 1
    cramped.restart()
    assert cramped.connect().replay == only(client.frames, seq=...)


def test_a_reply_that_cannot_be_stored_fails_loses_its_tail_and_can_be_retried(cramped, model):
    gate = Gate()
    model.script(call(probe(register())), say("Lost", gate), say("Second try"))
    client = cramped.connect()
    client.say("Hello")
    client.expect("text_delta", text="Lost")

    with full_disk(cramped):
        gate.open()
        assert client.expect("reply_end")["outcome"] == "failed"
    client.send("retry")

    assert client.expect("reply_end", attempt=2)["outcome"] == "completed"
    assert only(client.frames, reply_tail=...) == []
    cramped.restart()
    assert texts(cramped.connect().replay) == ["Hello", "Second try"]


@pytest.mark.parametrize(
    "write",
    [
        step("kv_set", key="name", value="new"),
        step("schedule", id="job", in_ms=86_400_000, steps=[]),
        step("store", file="moving.gif", keep=True),
        step("send_image", source="/data/moving.gif"),
        push("Lost", ai="read"),
    ],
    ids=lambda write: write["op"],
)
def test_on_a_full_disk_a_plugin_is_not_told_that_a_write_worked(cramped, write):
    cramped.ok(step("kv_set", key="name", value="old"))

    with full_disk(cramped):
        response = cramped.attempt(write)

    assert response.is_server_error or "error" in response.json()["result"]["results"][0]
    assert cramped.ok(step("kv_get", key="name")) == "old"
    assert cramped.ok(step("cancel_schedule", id="job")) is False
    assert cramped.connect().replay == []
    assert [*(cramped.data / "media").iterdir(), *(cramped.data / "scratch").iterdir()] == []
    cramped.ok(write)


def test_on_a_full_disk_an_attachment_is_refused_and_leaves_nothing(cramped):
    with full_disk(cramped):
        response = cramped.http.post("/api/media?session=main&name=cat.gif", content=sample("moving.gif"))

    assert response.is_server_error
    assert [*(cramped.data / "media").iterdir(), *(cramped.data / "scratch").iterdir()] == []
    assert cramped.media(cramped.attach("cat.gif", sample("moving.gif"))["url"]) == sample("moving.gif")


@pytest.fixture
def unprivileged(prepare_host) -> Host:
    """A host that file permissions hold for, even if the tests run as root."""
    host = prepare_host()
    if os.geteuid() == 0:
        host.launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    return host.start()


@contextlib.contextmanager
def read_only(top: Path) -> Iterator[None]:
    modes = {path: path.stat().st_mode for path in (top, *top.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    yield
    for path, mode in modes.items():
        path.chmod(mode)


@pytest.mark.parametrize("part", ["", "cattery.db"], ids=["folder", "database"])
def test_read_only_data_stops_the_start_says_so_and_is_whole_once_it_is_writable(unprivileged, part):
    host = unprivileged
    frames = host.connect().turn()
    host.stop()

    with read_only(host.data / part):
        process = host.spawn("serve", "--listen", "127.0.0.1:0")
        process.stderr.wait_closed()

    assert process.popen.wait() == 1
    assert process.stderr.having(str(host.data / part), "permissions")
    assert host.start().connect().replay == only(frames, seq=...)


@pytest.mark.parametrize("part", ["media", "scratch"])
def test_while_media_cannot_be_written_it_is_refused_with_the_cause_and_talk_goes_on(unprivileged, part):
    host, client = unprivileged, unprivileged.connect()
    earlier = host.attach("red.png", sample("red.png"))

    with read_only(host.data / part):
        response = host.http.post("/api/media?session=main&name=cat.gif", content=sample("moving.gif"))
        refusal = host.refusal(step("send_image", source="moving.gif"))
        assert client.turn("Look", blocks=[earlier])[-1]["outcome"] == "completed"

    assert response.is_server_error
    assert "permission denied" in response.json()["error"]["message"].lower()
    assert "permission denied" in refusal["message"].lower()
    assert texts(host.connect().replay, source="probe") == []
    assert host.media(host.ok(step("send_image", source="moving.gif"))["url"]) == sample("moving.gif")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda whole: b"Not a database" * 500, id="overwritten"),
        pytest.param(lambda whole: whole[: len(whole) // 2], id="cut short"),
        pytest.param(lambda whole: whole[:4096] + b"\xff" * (len(whole) - 4096), id="all but the first page"),
    ],
)
def test_a_damaged_database_stops_the_start_says_so_and_is_left_as_it_is(host, damage):
    host.connect().turn()
    host.stop()
    file = host.data / "cattery.db"
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    damaged = damage(file.read_bytes())
    file.write_bytes(damaged)

    process = host.spawn("serve", "--listen", "127.0.0.1:0")
    process.stderr.wait_closed()

    assert process.popen.wait() == 1
    assert file.read_bytes() == damaged
    assert "cattery.db" in process.stderr.text
    assert "restore a backup" in process.stderr.text


def test_a_lost_media_file_does_not_end_the_conversation_and_comes_back_with_its_bytes(host):
    client = host.connect()
    block = host.attach("cat.gif", sample("moving.gif"))
    client.turn("Look", blocks=[block])
    host.stop()
    [file] = (host.data / "media").iterdir()
    file.unlink()

    assert host.start().connect().turn("And now?")[-1]["outcome"] == "completed"
    assert host.anonymous.get(block["url"]).is_error
    host.attach("again.gif", sample("moving.gif"))
    assert host.media(block["url"]) == sample("moving.gif")


def test_a_lost_media_file_is_not_found_and_the_answer_says_why(host):
    url = host.attach("cat.gif", sample("moving.gif"))["url"]
    [file] = (host.data / "media").iterdir()
    file.unlink()

    response = host.anonymous.get(url)

    assert response.status_code == 404
    assert response.json()["error"]["code"] == "not_found"
    assert "missing" in response.json()["error"]["message"]
    # The file may come back from a backup.
    assert "max-age" not in response.headers.get("Cache-Control", "")
    assert host.refusal(step("read_media", url=url))["error"] == "not_found"


def test_a_plugin_that_is_replaced_under_load_fails_no_call_and_never_goes_back(start_host, meanwhile):
    host, over = start_host(plugins={"changing": answering(0)}), threading.Event()

    def version() -> int:
        response = host.call("changing", "answer", {})
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def keep_calling() -> list[int]:
        versions = [version()]
        while not over.wait(0.002):
            versions.append(version())
        return [*versions, version()]

    callers = [meanwhile(keep_calling) for _ in range(4)]
    try:
        for number in (1, 2, 3):
            host.add_plugin("changing", answering(number))
            eventually(lambda number=number: version() == number)
    finally:
        over.set()

    for versions in (caller.result() for caller in callers):
        assert versions == sorted(versions)
        assert versions[-1] == 3


def test_a_job_that_finds_no_memory_free_runs_once_there_is_some(start_host, checkpoint, meanwhile):
    # There is room for one instance of the probe, and not for two.
    host = start_host({"limits": {"total_memory_mib": 2}}, grants=checkpoint.grants)
    host.log.wait_for("lifecycle start")
    client = host.connect()
    job = step("schedule", id="job", in_ms=0, steps=[push("At last")])
    holder = meanwhile(eventually, lambda: host.attempt(job, checkpoint.step).is_success)
    host.log.wait_for("the job", "total_memory_mib")

    checkpoint.open()
    holder.result()

    client.expect(fallback_text="At last")


def test_folders_nested_beyond_the_longest_path_cost_a_backup_nothing_else(host, prepare_host):
    host.ok(step("write_file", path="/data/notes.txt", text="Mine"))
    folder = os.open(host.workspace(), os.O_RDONLY)
    # Short names at the end, so that some path only just fits.
    for name in ["n" * 250] * 15 + ["deep"] * 80:
        os.mkdir(name, dir_fd=folder)
        folder, parent = os.open(name, os.O_RDONLY, dir_fd=folder), folder
        os.close(parent)
    os.close(folder)

    host.cli("backup", "copy.tar")
    host.log.wait_for("too long", "left out")
    restored = prepare_host(plugins=[])
    restored.cli("restore", host.folder / "copy.tar")

    assert (restored.workspace() / "notes.txt").read_text() == "Mine"
