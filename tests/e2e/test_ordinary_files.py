"""Files and JSON as people save and type them give the same result as clean ones, or a message with the cause."""

import json
import shutil
from pathlib import Path

import pytest

from support.host import Host
from support.paths import built
from support.probe import step

AWKWARD = "Mes données, été 2030"
VALUE = {"name": "Zoë Ångström 🐈", "amount": 1200.5, "list": [1, True, None]}
BOM = "\ufeff"

SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: BOM + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs and blank lines": lambda text: f"\n\n{text}\n\n".replace("  ", "\t"),
}
however_saved = pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
MISTYPED = {
    "trailing comma": ('{\n"value": 1,\n}', "trailing comma at line 3"),
    "comment": ('// A note\n{"value": 1}', "line 1 column 1"),
    "curly quotes": ("{\u201cvalue\u201d: 1}", "line 1 column 2"),
}
SCENARIO = '''start = "2030-01-01T09:00:00Z"

[[step]]
user = "Rappelle-moi le thé"
model = [
  { call = "remind", arguments = { text = "Thé vert", minutes = 10 } },
  { say = """D'accord.
À bientôt.""" },
]
model_sees = ["D'accord.\\nÀ bientôt."]

[[step]]
advance = "10m"
model = [{ say = "Voilà." }]
user_sees = ["rappel: Reminder: Thé vert", "assistant: Voilà."]
'''


def pretty(value) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@pytest.fixture
def host(tmp_path):
    """A host in a folder with an awkward name, not yet started."""
    host = Host(tmp_path / AWKWARD)
    host.configure({})
    for plugin in ("probe", "echo"):
        host.add_plugin(plugin)
    yield host
    host.close()


@pytest.fixture
def scenario(host) -> Path:
    """Where a project's one scenario goes. Stand-ins for the toolchain hand over the built reminder example."""
    project, tools = host.folder / "mes plugins/rappel", host.folder / "tools"
    for folder in (project / "src", project / "tests", tools):
        folder.mkdir(parents=True)
    for file in ("Cargo.toml", "src/lib.rs"):
        (project / file).touch()
    for name, output in {"rustc": "/", "cargo": json.dumps({"filenames": [str(built("reminder"))]})}.items():
        (tools / name).write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
        (tools / name).chmod(0o755)
    host.env["PATH"] = f"{tools}:{host.env['PATH']}"
    return project / "tests/thé vert.toml"


@however_saved
def test_a_scenario_passes_however_it_was_saved(host, scenario, saved):
    scenario.write_bytes(saved(SCENARIO).encode())

    assert host.cli("test", "mes plugins", check=False).stdout == "ok     rappel/thé vert.toml\n1 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(SCENARIO.encode("utf-16"), "save it as UTF-8", id="UTF-16"),
        pytest.param(SCENARIO.encode("cp1252"), "save it as UTF-8", id="Windows-1252"),
        pytest.param(SCENARIO.replace("user =", "user\u00a0=").encode(), "line 4", id="no-break space"),
        pytest.param(SCENARIO.replace('"10m"', "\u201c10m\u201d").encode(), "line 13", id="curly quotes"),
        pytest.param(SCENARIO.replace("user_sees", "user-sees").encode(), "`user_sees`", id="mistyped key"),
        pytest.param(b"", "`step`", id="empty"),
    ],
)
def test_a_scenario_that_cannot_be_read_fails_with_its_name_and_the_cause(host, scenario, content, cause):
    scenario.write_bytes(content)

    done = host.cli("test", "mes plugins", check=False)

    assert done.returncode == 1
    assert "FAILED rappel/thé vert.toml" in done.stdout
    assert cause in done.stdout


@however_saved
def test_a_config_means_the_same_however_it_was_saved(host, saved):
    photos = host.folder / "Photos d'été"
    photos.mkdir()
    (photos / "à lire.txt").write_text("Lu")
    config = '[plugins.probe]\n  mounts.photos.path = "Photos d\'été"\n  settings.greeting = """Olá,\nZoë"""\n'
    host.config_file.write_bytes(saved(config).encode())

    assert host.start().ok(step("read_file", path="/mounts/photos/à lire.txt")) == "Lu"
    assert host.ok(step("settings"))["greeting"] == "Olá,\nZoë"


@however_saved
def test_arguments_on_the_command_line_mean_the_same_however_they_were_saved(host, saved):
    done = host.cli("call", host.plugins / "echo.wasm", "echo", saved(pretty({"value": VALUE})))

    assert json.loads(done.stdout) == VALUE


@however_saved
def test_a_body_means_the_same_however_it_was_saved(host, saved):
    def send(method: str, path: str, value: dict) -> dict:
        headers = {"Content-Type": "application/json; charset=utf-8"}
        response = host.http.request(method, path, content=saved(pretty(value)), headers=headers)
        assert response.status_code == 200, response.text
        return response.json()

    host.start()

    assert send("POST", "/api/plugins/echo/call/echo", {"value": VALUE}) == {"result": VALUE}
    assert send("PATCH", "/api/plugins/probe", {"settings": {"greeting": "Olá"}})["settings"] == {"greeting": "Olá"}
    assert "token" in send("POST", "/api/tokens", {"name": "guest", "session": "thé vert"})


@however_saved
def test_a_frame_means_the_same_however_it_was_saved(host, saved):
    client = host.start().connect("thé vert")

    client.send_raw(saved(pretty({"type": "user_message", "text": VALUE["name"]})))

    assert client.expect(role="user")["fallback_text"] == VALUE["name"]


@pytest.mark.parametrize(("typed", "cause"), MISTYPED.values(), ids=MISTYPED)
def test_mistyped_json_is_refused_with_the_place(host, typed, cause):
    done = host.cli("call", host.plugins / "echo.wasm", "echo", typed, check=False)
    response = host.start().http.post("/api/plugins/echo/call/echo", content=typed)
    client = host.connect()
    client.send_raw(typed)

    assert (done.returncode, response.status_code) == (1, 400)
    for message in (done.stderr, response.json()["error"]["message"], client.expect("error")["message"]):
        assert cause in message


def test_a_body_in_another_encoding_is_refused_with_the_right_one(host):
    response = host.start().http.post("/api/plugins/echo/call/echo", content=pretty({"value": VALUE}).encode("utf-16"))

    assert response.status_code == 400
    assert "UTF-8" in response.json()["error"]["message"]


def test_installing_backing_up_and_restoring_take_awkward_paths(host):
    download = host.folder / "Téléchargements récents"
    download.mkdir()
    host.cli("install", shutil.copy(built("echo"), download / "parrot.wasm"), "--yes")
    url = host.start().attach("reçu de café.txt", b"Paid")["url"]

    host.cli("backup", "copie de sûreté.tar")
    host.stop()
    host.cli("restore", "copie de sûreté.tar", "--data", "données à part")
    host.start("--data", "données à part")

    assert host.media(url) == b"Paid"
    assert host.call("parrot", "echo", {"value": VALUE}).json() == {"result": VALUE}
