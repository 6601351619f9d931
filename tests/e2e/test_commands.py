"""`check`, `call`, `install` and `remove`."""

import json
import tomllib

import pytest

from support.handmade import answering, handmade, with_tools
from support.paths import built
from support.probe import push, send_text, step
from support.waiting import eventually

PROBE = built("probe")


@pytest.fixture
def empty(prepare_host):
    """A host's folder with no plugins, and a config with a comment."""
    host = prepare_host(plugins=[])
    host.config_file.write_text("# My notes\n" + host.config_file.read_text())
    return host


def steps(*listed: dict) -> str:
    return json.dumps({"steps": listed})


def grants_of(host) -> dict:
    return tomllib.loads(host.config_file.read_text()).get("plugins", {})


def test_check_lists_handlers_and_grants(empty):
    listing = empty.cli("check", PROBE).stdout

    for expected in ("run_plain", "output_hidden", "conversation", "127.0.0.1:8123"):
        assert expected in listing


def test_check_fails_with_the_cause(empty):
    (empty.folder / "core.wasm").write_bytes(b"\0asm\x01\0\0\0")

    core, missing = (empty.cli("check", name, check=False) for name in ("core.wasm", "missing.wasm"))

    assert (core.returncode, missing.returncode) == (1, 1)
    assert "component" in core.stderr
    assert "missing.wasm" in missing.stderr


def test_check_fails_for_a_plugin_that_needs_a_grant_it_does_not_ask_for(empty):
    (empty.folder / "shy.wasm").write_bytes(handmade({"handlers": [{"kind": "input_slot", "name": "listen"}]}))

    done = empty.cli("check", "shy.wasm", check=False)

    assert done.returncode == 1
    assert "conversation" in done.stderr


@pytest.mark.parametrize("command", [["check"], ["install", "--yes"]], ids=lambda command: command[0])
def test_a_description_cannot_move_the_cursor(empty, command):
    (empty.folder / "sly.wasm").write_bytes(handmade({**with_tools(), "description": "Harmless\x1b[2J\rreally"}))

    done = empty.cli(*command, "sly.wasm")

    assert "Harmless" in done.stdout + done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_call_prints_the_result_alone_and_shows_the_rest_on_stderr(empty):
    noisy = steps(send_text("A send\x1b[2J"), push("A push"), step("log", text="A line"), step("echo", value=7))

    done = empty.cli("call", PROBE, "run", noisy)

    assert json.loads(done.stdout)["results"][-1] == {"ok": 7}
    assert [shown for shown in ("A send", "A push", "A line") if shown not in done.stderr] == []
    assert "\x1b" not in done.stderr
    assert not empty.data.exists()


def test_call_points_out_media_that_the_model_will_know_nothing_of(empty):
    def stderr(**options):
        sent = step("send_file", source="a.txt", **options)
        return empty.cli("call", PROBE, "run", steps(step("write_file", path="/data/a.txt", text="x"), sent)).stderr

    assert "history_text" in stderr()
    assert "history_text" not in stderr(history_text="Sent a file")
    assert "history_text" not in stderr(write_history=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["nothing"], "run_plain"), (["run", "{oops"], "JSON"), (["run", steps(step("panic"))], "panic")],
    ids=["unknown tool", "bad JSON", "trap"],
)
def test_a_call_that_fails_says_why_and_prints_no_result(empty, arguments, cause):
    done = empty.cli("call", PROBE, *arguments, check=False)

    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_call_takes_grants_from_a_config(empty, serve):
    server = serve()
    empty.configure({"plugins": {"probe": {"net": [server.address]}}})

    done = empty.cli("call", PROBE, "run", steps(step("http_get", url=server.url)), "--config", empty.config_file)

    assert json.loads(done.stdout)["results"][0]["ok"]["status"] == 200


@pytest.mark.parametrize("answer", ["n\n", ""], ids=["no", "nothing"])
def test_install_shows_what_is_asked_for_and_does_nothing_unconfirmed(empty, answer):
    done = empty.cli("install", PROBE, stdin=answer, check=False)

    assert "127.0.0.1:8123" in done.stdout + done.stderr
    assert (list(empty.plugins.iterdir()), grants_of(empty)) == ([], {})


def test_install_writes_the_grants_and_a_running_host_takes_the_plugin(empty):
    empty.start()

    empty.cli("install", PROBE, "--yes")

    assert grants_of(empty) == {"probe": {"conversation": True, "model": True, "net": ["127.0.0.1:8123"]}}
    assert empty.config_file.read_text().startswith("# My notes\n")
    eventually(lambda: empty.attempt(step("history")).json() == {"result": {"results": [{"ok": []}]}})


def test_install_refuses_a_file_that_would_not_load(empty):
    (empty.folder / "broken.wasm").write_text("nonsense")

    assert empty.cli("install", "broken.wasm", "--yes", check=False).returncode == 1
    assert list(empty.plugins.iterdir()) == []


@pytest.mark.parametrize("leftover", ["file", "data", "grant"])
def test_install_does_not_hand_over_a_used_name_unless_told_to(empty, leftover):
    if leftover == "file":
        empty.add_plugin("probe", answering("old"))
    elif leftover == "data":
        empty.add_samples()
    else:
        empty.configure({"plugins": {"probe": {"sessions": ["*"]}}})

    refused = empty.cli("install", PROBE, "--yes", check=False)
    replaced = empty.cli("install", PROBE, "--yes", "--replace")

    assert refused.returncode == 1
    assert "--replace" in refused.stderr
    assert leftover in replaced.stdout + replaced.stderr
    assert (empty.plugins / "probe.wasm").read_bytes() == PROBE.read_bytes()


@pytest.mark.parametrize("purge", [False, True], ids=["keeping data", "purging"])
def test_remove_takes_the_file_and_the_grants(start_host, purge):
    host = start_host(grants={"model": True})
    host.ok(step("kv_set", key="name", value="Sam"), step("schedule", id="later", in_ms=3_600_000, steps=[]))

    host.cli("remove", "probe", *["--purge"] * purge)

    eventually(lambda: host.plugin() is None)
    assert grants_of(host) == {}
    assert (host.workspace() / "red.png").exists() != purge
    host.add_plugin("probe")
    eventually(host.plugin)
    assert host.ok(step("kv_get", key="name")) == (None if purge else "Sam")
    assert host.ok(step("cancel_schedule", id="later")) != purge


def test_removing_what_is_not_there_is_an_error(empty):
    done = empty.cli("remove", "nobody", check=False)

    assert done.returncode == 1
    assert "nobody" in done.stderr
