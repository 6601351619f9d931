"""Data folders and plugins from earlier releases keep working; see tests/promises/README.md."""

import contextlib
import hashlib
import json
import re
import shutil
import sqlite3
from pathlib import Path
from typing import Any

import pytest

from support.client import only, texts
from support.host import Host, bearer
from support.paths import ROOT
from support.probe import send_text, step, values

PROMISES = ROOT / "tests/promises"
CONFIG = {"public_url": "https://chat.example.com"}


@pytest.fixture(params=["format-1", "format-2"])
def folder(request) -> Path:
    return PROMISES / request.param


@pytest.fixture
def answers(folder) -> dict:
    return json.loads((folder / "answers.json").read_text())


def lay_out(host: Host, folder: Path, change: str = "") -> Host:
    """Gives the host the kept data folder, after running the SQL `change` on it."""
    shutil.copytree(folder / "files", host.data, dirs_exist_ok=True)
    with contextlib.closing(sqlite3.connect(host.data / "cattery.db")) as database:
        database.executescript((folder / "cattery.sql").read_text(encoding="utf-8") + change)
    return host


def cut_to(promised: Any, value: Any) -> Any:
    """`value` without the keys that later builds have added."""
    if isinstance(promised, dict) and isinstance(value, dict):
        return {key: cut_to(promised[key], value[key]) for key in promised if key in value}
    if isinstance(promised, list) and isinstance(value, list) and len(promised) == len(value):
        return list(map(cut_to, promised, value))
    return value


def test_an_old_folder_gives_the_same_history_and_media(prepare_host, folder, answers):
    host = lay_out(prepare_host(CONFIG), folder).start()
    urls = {answers["kept"]}

    for session, promised in answers["sessions"].items():
        client = host.connect(session, after=0, epoch=promised["epoch"])
        now = {"epoch": client.ready["epoch"], "replay": client.replay, "rows": host.history(session)["rows"]}
        assert cut_to(promised, now) == promised
        urls |= {block["url"] for frame in only(client.replay) for block in frame["blocks"] if "url" in block}

    files = {file.read_bytes() for file in (folder / "files/media").rglob("*") if file.is_file()}
    assert {host.media(url) for url in urls} == files
    assert {session["id"] for session in host.get("/api/sessions")} == set(answers["sessions"])


def test_an_old_conversation_goes_on(prepare_host, model, folder, answers):
    client = lay_out(prepare_host(CONFIG), folder).start().connect(token=answers["token"])

    client.say("Try each policy", client_id="first")
    frames = client.turn("And now?")

    assert frames[-1]["outcome"] == "completed"
    assert texts(frames, seq=...)[-2:] == ["And now?", "Very well."]
    assert only(frames, fallback_text="And now?")[0]["seq"] == answers["sessions"]["main"]["rows"][-1]["seq"] + 1
    assert len(model.latest.calls) == len(model.latest.results) == 2
    assert "registered" in model.latest.results[1]
    for said in ("Try each policy", "Sent as persist", "For the model alone", "Done. 猫", "Here it is.", "A push"):
        assert model.latest.text.count(said) == 1
    assert not re.search("model_hidden|transient|Retracted|Elsewhere", model.latest.text)


def test_what_a_plugin_stored_and_a_token_are_still_there(prepare_host, folder, answers):
    host = lay_out(prepare_host(CONFIG), folder, "UPDATE media SET created_at = 0;").start()
    reads = [
        step("kv_get", key="name"),
        step("kv_get", key="all", shared=True),
        step("read_file", path="/data/note.txt"),
    ]

    assert values(host.run(*reads)) == ["Zoë", "shared", "A note"]
    assert host.ok(step("kv_get", key="name"), session="other") is None
    assert host.ok(step("read_media", url=answers["kept"]))["text"] == "Kept media"
    assert host.ok(step("cancel_schedule", id="far")) is True
    assert host.anonymous.get("/api/host", headers=bearer(answers["token"])).json()["access"] == {"session": "main"}


def test_an_old_job_runs_when_it_falls_due(prepare_host, folder):
    host = lay_out(prepare_host(CONFIG), folder, "UPDATE schedules SET due = 0;").start()

    host.log.wait_for("results ")

    assert texts(host.connect().replay)[-1] == "The job ran"


def test_a_new_folder_is_of_a_format_that_is_kept_here(host, prepare_host):
    def layout(of: Host) -> tuple[int, set[str]]:
        with contextlib.closing(sqlite3.connect(of.data / "cattery.db")) as database:
            schema = {" ".join(sql.split()) for (sql,) in database.execute("SELECT sql FROM sqlite_schema") if sql}
            return database.execute("PRAGMA user_version").fetchone()[0], schema

    host.ok(send_text("Hello"))
    host.stop()
    version, schema = layout(host)

    assert (version, schema) == layout(lay_out(prepare_host(), PROMISES / f"format-{version}"))


@pytest.mark.parametrize(
    "command",
    [("serve", "--listen", "127.0.0.1:0"), ("sessions", "delete", "main"), ("backup", "copy.tar")],
    ids=lambda command: command[0],
)
def test_a_folder_from_a_newer_version_is_refused_untouched(prepare_host, folder, command):
    def digests() -> dict[Path, bytes]:
        stored = host.stored_files().items()
        return {file: hashlib.sha256(content).digest() for file, content in stored if file.name != "lock"}

    host = lay_out(prepare_host(), folder, "PRAGMA user_version = 9999;")
    (host.data / "scratch").mkdir()
    (host.data / "scratch/unknown").write_text("A newer version may need this")
    before = digests()

    done = host.cli(*command, check=False)

    assert done.returncode == 1
    assert "newer" in done.stderr
    assert digests() == before


def declarations(wit: str) -> set[str]:
    """Each declaration with the names of those around it, free of comments and layout. A type's members stay in it."""
    tokens = re.findall(r"[\w%-]+|\S", re.sub(r"//[^\n]*|/\*.*?\*/", "", wit, flags=re.DOTALL))
    found, scopes, words = set(), [], []
    for token in tokens:
        if token == "{" and words[0] in ("interface", "world", "resource"):
            scopes.append(" ".join(words))
            found.add(" / ".join(scopes))
            words = []
        elif token == "}" and not words:
            scopes.pop()
        elif token == ";" or (token == "}" and words[0] != "use"):
            line = re.sub(r" ,(?= [)>]|$)", "", " ".join(words))
            used, _, names = line.rstrip(" }").partition("{")
            lines = [f"{used}{name.strip()}" for name in names.split(",")] if words[0] == "use" else [line]
            found |= {" / ".join([*scopes, one]) for one in lines}
            words = []
        else:
            words.append(token)
    return found


def breaks(released: str, current: str) -> list[str]:
    """What is gone or changed, and what a built plugin would have to export in addition."""
    old, new = declarations(released), declarations(current)
    exported = tuple(f"interface {line.split()[-1]} / " for line in old if " / export " in line)
    demands = {line for line in new - old if " / export " in line or (line.startswith(exported) and ": func" in line)}
    return sorted(old - new | demands)


RELEASED = (PROMISES / "wit-1.0.0/plugin.wit").read_text()


def test_the_abi_still_has_all_that_was_released():
    current = "\n".join(file.read_text() for file in sorted((ROOT / "wit").glob("*.wit")))

    assert breaks(RELEASED, current) == []


@pytest.mark.parametrize(
    ("old", "new", "harmless"),
    [
        ("interface kv {", "interface kv {\n/// New.\nclear: func(scope: scope);", True),
        ("    import net;", "    import net;\n    import clock;", True),
        ("use types.{part};", "use types.{error, part};", True),
        ("max: u32)", "\n    max: u32,\n)", True),
        ("duplicate: bool,", "duplicate: bool, late: bool,", False),
        ("        hud,", "        hud, banner,", False),
        ("in-ms(u64)", "in-ms(u32)", False),
        ("resource host-reply;", "", False),
        ("max: u32", "max: u64", False),
        ("release: func", "let-go: func", False),
        ("    import net;", "", False),
        ("export handlers;", "export handlers; export more;", False),
        ("describe: func() -> json;", "describe: func() -> json; migrate: func();", False),
        ("@1.0.0", "@2.0.0", False),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(old, new, harmless):
    assert old in RELEASED
    assert (breaks(RELEASED, RELEASED.replace(old, new)) == []) is harmless
