"""Everyday slips of an operator, which must cost no data and leak no credential."""

import base64
import re
import stat

import pytest

from support.client import texts
from support.host import STARTUP_PATIENCE, http_client
from support.probe import send_text, step
from support.server import Response, free_port
from support.waiting import eventually

HOOK_SECRET = "whsec_" + base64.b64encode(b"the key that signs these webhooks").decode()


def hook(url: str, **settings) -> dict:
    return {"webhooks": {"ops": {"url": url, "secret_env": "HOOK_SECRET", "sessions": ["main"], **settings}}}


def start_and_tidy_up_if_it_will(host) -> None:
    """The host may refuse its data folder. If it does not, deleting a session has it sweep there and then."""
    process = host.spawn("serve", "--listen", "127.0.0.1:0")
    eventually(lambda: process.stdout.having("http://") or process.popen.poll() is not None, STARTUP_PATIENCE)
    if process.popen.poll() is None:
        process.end()
        host.start().http.delete("/api/sessions/main")
        host.stop()


@pytest.mark.parametrize("name", ["media/holiday.jpg", "scratch/notes.txt"])
def test_a_data_folder_that_belongs_to_something_else_loses_no_file(prepare_host, name):
    host = prepare_host()
    theirs = host.data / name
    theirs.parent.mkdir()
    theirs.write_text("Not cattery's")

    start_and_tidy_up_if_it_will(host)

    assert theirs.read_text() == "Not cattery's"


def test_media_outlasts_a_start_without_the_database(host):
    (host.workspace() / "letter.txt").write_text("The only copy")
    url = host.ok(step("send_file", source="letter.txt"))["url"]
    (host.workspace() / "letter.txt").unlink()
    host.stop()
    database = {file: file.read_bytes() for file in host.data.glob("cattery.db*")}
    for file in database:
        file.unlink()

    start_and_tidy_up_if_it_will(host)
    for file in host.data.glob("cattery.db*"):
        file.unlink()
    for file, content in database.items():
        file.write_bytes(content)

    assert host.start().media(url) == b"The only copy"


def test_a_backup_of_a_mistyped_folder_fails_and_leaves_the_last_backup(host):
    host.ok(send_text("Worth keeping"))
    host.cli("backup", "nightly.tar")
    good = (host.folder / "nightly.tar").read_bytes()

    done = host.cli("backup", "nightly.tar", "--data", "dta", check=False)

    assert done.returncode == 1
    assert "dta" in done.stderr
    assert (host.folder / "nightly.tar").read_bytes() == good


@pytest.mark.parametrize("command", ["sessions list", "history main", "token list"])
def test_reading_a_mistyped_folder_fails_and_makes_no_folder(prepare_host, command):
    host = prepare_host(plugins=[])

    done = host.cli(*command.split(), "--data", "dta", check=False)

    assert (done.returncode, (host.folder / "dta").exists()) == (1, False)


def test_commands_on_a_stopped_host_leave_its_outbox_waiting(start_host, serve):
    port = free_port()
    config = hook(f"http://127.0.0.1:{port}") | {"limits": {"outbox_backoff_ms": 200}}
    host = start_host(config, env={"HOOK_SECRET": HOOK_SECRET})
    host.ok(send_text("Still to go"))
    host.stop()

    host.cli("history", "main")
    host.cli("backup", "copy.tar")
    receiver = serve(port=port)
    host.start()

    assert receiver.requests[0].json["data"]["fallback_text"] == "Still to go"


def test_a_webhook_follows_no_redirect_and_its_address_stays_out_of_the_log(start_host, serve):
    elsewhere = serve()
    receiver = serve(lambda _: Response(307, headers={"Location": elsewhere.url}))
    host = start_host(hook(f"{receiver.url}/key-in-the-path"), env={"HOOK_SECRET": HOOK_SECRET})

    status = host.ok(send_text("Private"), step("delivery_status", step=0))

    assert (status, elsewhere.requests.items) == ("failed", [])
    host.log.wait_for("307")
    assert "key-in-the-path" not in host.log.text + str(host.history())


def test_the_model_key_and_the_conversation_follow_no_redirect(start_host, model, serve):
    elsewhere = serve()
    model.default = Response(307, headers={"Location": f"{elsewhere.url}/v1/chat/completions"})

    end = start_host(env={"CATTERY_MODEL_KEY": "the-model-key"}).connect().turn()[-1]

    assert (end["outcome"], elsewhere.requests.items) == ("failed", [])


@pytest.mark.parametrize("url", ["http://sam:open-sesame@{}/v1", "http://{}/v1?key=open-sesame"], ids=["user", "query"])
def test_a_credential_in_the_address_of_the_model_is_not_shown_when_it_fails(start_host, url):
    host = start_host({"model": {"url": url.format(f"127.0.0.1:{free_port()}")}})

    frames = host.connect().turn()

    assert frames[-1]["outcome"] == "failed"
    host.log.wait_for("a reply failed")
    assert "open-sesame" not in f"{frames} {host.log.text} {host.get('/api/host')} {host.history()}"


def test_the_most_talkative_log_holds_no_credential(start_host, serve):
    server = serve()
    secret = {"env": "API_KEY", "host": server.address, "query": "key"}
    keys = {"API_KEY": "the-plugins-secret", "CATTERY_MODEL_KEY": "the-model-key"}
    grants = {"net": [server.address], "secrets": {"api": secret}}
    # Without the compiler's own trace, which runs to gigabytes.
    log_filter = "trace,cranelift=off,regalloc2=off,wasmtime=off"
    host = start_host(grants=grants, env={**keys, "CATTERY_LOG": log_filter})

    host.connect().turn()
    host.ok(step("http_get", url=server.url))
    host.stop()

    host.log.wait_closed()
    assert [line[:200] for credential in (host.token, *keys.values()) for line in host.log.having(credential)] == []


@pytest.mark.parametrize(
    ("path", "flags", "state"),
    [
        (".", {}, "failed"),
        ("plugins", {"writable": True}, "failed"),
        ("plugins", {}, "ready"),
        ("data/plugins/probe", {"writable": True}, "ready"),
    ],
)
def test_a_mount_cannot_give_away_the_host(start_host, path, flags, state):
    plugin = start_host(grants={"mounts": {"all": {"path": path, **flags}}}).plugin()

    assert plugin["state"] == state
    assert state == "ready" or "the host's own" in plugin["error"]


def test_a_backup_and_a_new_data_folder_are_private(host):
    host.cli("backup", "copy.tar")
    host.cli("restore", "copy.tar", "--data", "restored")

    modes = [stat.S_IMODE((host.folder / name).stat().st_mode) for name in ("data", "copy.tar", "restored")]

    assert modes == [0o700, 0o600, 0o700]


def test_deleting_a_session_spares_those_whose_names_begin_like_it(host):
    others = ["main2", "main~old", "main%", "main/a"]
    for name in ("main", *others):
        host.ok(send_text("Here"), session=name)

    host.cli("sessions", "delete", "main")

    assert [texts(host.connect(name).replay) for name in ("main", *others)] == [[]] + [["Here"]] * len(others)


def test_dev_grants_nothing_to_an_installed_plugin_that_is_named_like_a_project(prepare_host, tmp_path):
    # With no toolchain the project does not build, so the installed file is the only one of that name.
    host = prepare_host(env={"PATH": str(tmp_path / "nothing")})
    host.cli("new", "probe")
    link = host.spawn("dev", "probe", "--listen", "127.0.0.1:0").stdout.wait_for("http://", timeout=STARTUP_PATIENCE)

    with http_client(re.search(r"http://[\d.:]+", link)[0], host.token) as http:
        plugins = http.get("/api/plugins").json()

    assert [grant["line"] for plugin in plugins for grant in plugin["grants"] if grant["given"]] == []


@pytest.mark.parametrize("language", ["rust", "python", "js"])
def test_a_new_project_keeps_a_data_folder_out_of_git(prepare_host, language):
    host = prepare_host(plugins=[])

    host.cli("new", "tea", "--lang", language)

    assert "data" in [line.strip("/") for line in (host.folder / "tea/.gitignore").read_text().splitlines()]
