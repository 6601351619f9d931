"""Starting and stopping: the config file, the folders, the port and signals."""

import shutil
import signal

import pytest

from support.client import texts
from support.model import say
from support.probe import send_text, step
from support.server import free_port
from support.waiting import Gate, eventually

ANY_PORT = ("--listen", "127.0.0.1:0")


def failure(host, *flags: str) -> str:
    """What `serve` says when it cannot start."""
    done = host.cli("serve", *flags, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "panicked" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        pytest.param("# Mine\n\nlistn = 1\n", ["listn", "line 3"], id="unknown key"),
        pytest.param("[plugins.probe]\nnett = []\n", ["nett", "line 2"], id="unknown grant"),
        pytest.param("[limits]\ncpu_ms = 5\nmemory_mb = 5\n", ["memory_mb", "line 3"], id="unknown limit"),
        pytest.param(
            "[plugins.probe]\nlimits = { total_calls = 1 }\n", ["total_calls", "line 2"], id="misplaced limit"
        ),
        pytest.param('[model]\ncontext_tokens = "many"\n', ["many", "line 2"], id="wrong type"),
        pytest.param("\n[model\n", ["line 2"], id="not TOML"),
        pytest.param("\ufeff# Mine\r\n\r\nlistn = 1\r\n", ["listn", "line 3"], id="from Notepad"),
        pytest.param('time_zone = "Mars/Olympus"\n', ["Mars/Olympus"], id="unknown time zone"),
        pytest.param(
            '[webhooks.ops]\nurl = "http://127.0.0.1:1/"\nsecret_env = "NOT_SET"\nsessions = ["main"]\n',
            ["NOT_SET"],
            id="missing variable",
        ),
    ],
)
def test_a_mistake_in_the_config_is_pointed_out(prepare_host, config, expected):
    host = prepare_host()
    host.config_file.write_bytes(config.encode())

    message = failure(host, *ANY_PORT)

    for piece in expected:
        assert piece in message


def test_a_config_with_a_byte_order_mark_and_windows_line_ends_is_read(prepare_host):
    host = prepare_host()
    host.config_file.write_bytes('\ufeff[plugins.probe]\r\nsettings = { greeting = "ahoy" }\r\n'.encode())

    assert host.start().ok(step("settings"))["greeting"] == "ahoy"


def test_a_config_that_was_asked_for_must_exist(prepare_host):
    assert "nowhere.toml" in failure(prepare_host(), "--config", "nowhere.toml", *ANY_PORT)


def test_flags_beat_the_config(prepare_host, model, tmp_path):
    host = prepare_host({"model": {"url": f"http://127.0.0.1:{free_port()}/v1"}})
    shutil.move(host.plugins, tmp_path / "extensions")

    host.start("--plugins", "../extensions", "--data", "../state", "--model-url", model.url, "--model", "flagged")
    host.connect().turn()

    assert model.latest.body["model"] == "flagged"
    assert "probe__run" in model.latest.tools
    assert (tmp_path / "state/plugins/probe").is_dir()


def test_an_empty_folder_means_the_users_standard_folders(prepare_host):
    host = prepare_host(plugins=[])
    host.config_file.unlink()
    host.plugins.rmdir()

    host.start()

    assert host.log.wait_for(".local/share/cattery")
    assert not host.data.exists()


def test_stdout_is_one_line_with_the_address(host):
    host.connect().turn()
    host.stop()

    host.process.stdout.wait_closed()
    [line] = host.process.stdout.items
    assert f"{host.url}/" in line


def test_a_port_in_use_is_named_with_the_cure(prepare_host, serve):
    occupant = serve()

    message = failure(prepare_host(), "--listen", occupant.address)

    assert occupant.address in message
    assert "--listen" in message


def test_a_second_host_on_one_data_folder_is_refused(host):
    message = failure(host, *ANY_PORT)

    assert str(host.data) in message
    assert host.connect().turn()[-1]["outcome"] == "completed"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_ends_all_work_keeps_what_was_shown_and_exits_cleanly(start_host, model, meanwhile, number):
    host = start_host(grants={"limits": {"cpu_ms": 60_000}})
    model.script(say("Shown so far", Gate()))
    client, other = host.connect(), host.connect("other")
    client.say("A story")
    client.expect("text_delta")
    meanwhile(host.attempt, send_text("Before the spin"), step("spin"), session="other")
    other.expect()

    assert host.process.end(number) == 0

    client.wait_closed()
    host.log.wait_for("lifecycle stop")
    host.start()
    assert texts(host.connect().replay, incomplete="interrupted") == ["Shown so far"]
    assert texts(host.connect("other").replay) == ["Before the spin"]


def test_the_default_address_is_loopback(prepare_host):
    process = prepare_host(plugins=[]).spawn("serve")

    # If a developer's own host has the port, the refusal names the address instead.
    assert eventually(lambda: "127.0.0.1:7411" in process.stdout.text + process.stderr.text)
