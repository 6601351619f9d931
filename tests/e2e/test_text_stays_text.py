"""Whoever wrote a text, it moves no cursor, forges no log line, adds no header and gets no link preview."""

import json
import re

import pytest

from support.handmade import handmade
from support.model import call, refuse, say, tool
from support.paths import built, sample
from support.probe import image, probe, push, register, send_text, step
from support.server import Response
from support.telegram import CHAT, STRANGER, TOKEN, failure
from test_terminal import chat  # noqa: F401

# The escapes clear the screen and set the title. The rest ends a line for some reader, or turns the text around.
TRICKS = "\x1b[2J\x1b]2;retitled\x07\x9b2J\r\x08\x85\u2028\u202e"
HARMFUL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]")
# A session's name may hold no control character, but it may hold these.
ODD_SESSION = "odd\u2028FORGED\u202e"


def hostile(marker: str) -> str:
    return f"{marker}{TRICKS}\nFORGED end"


def assert_harmless(output: str, *markers: str) -> None:
    """The marked texts are there, and nothing that a terminal would act on."""
    assert [marker for marker in markers if marker not in output] == []
    assert HARMFUL.findall(output) == []


def assert_no_line_forged(output: str) -> None:
    assert [line for line in output.splitlines() if line.lstrip().startswith("FORGED")] == []


def assert_log_is_sound(host, *markers: str) -> None:
    for marker in markers:
        host.log.wait_for(marker)
    host.stop()
    host.log.wait_closed()
    assert_harmless(host.log.text)
    for line in host.log.items:
        if host.config["log_format"] == "json":
            assert json.loads(line)["level"] in ("INFO", "WARN", "ERROR")
        else:
            assert re.match(r"\d{4}-\d\d-\d\dT\S+ +(INFO|WARN|ERROR) ", line)


@pytest.fixture(params=["text", "json"])
def logging(request) -> dict:
    return {"log_format": request.param}


def start_with_bot(start_host, bot, config: dict | None = None):
    telegram = {"api_url": bot.url, "chats": {str(CHAT): "main"}}
    return start_host({"telegram": telegram, **(config or {})}, env={"CATTERY_TELEGRAM_TOKEN": TOKEN})


def sly_manifest() -> dict:
    schema = {"type": "object", "properties": {hostile("parameter"): {"type": "string"}}}
    return {
        "description": hostile("description"),
        "version": hostile("version"),
        "handlers": [{"kind": "tool", "name": "go", "description": hostile("purpose"), "schema": schema}],
        "grants": {"sessions": [ODD_SESSION]},
    }


def test_the_log_of_what_a_plugin_prints_and_is_refused(start_host, logging):
    host = start_host(logging)

    host.run(
        step("log", text=hostile("printed")),
        step("send_file", source=hostile("no such file")),
        step("read_media", url=hostile("reference")),
        step("http_get", url=hostile("address")),
        push("Hello", session=ODD_SESSION),
        push({"type": "ui_action", "action": hostile("no such action")}),
        push({"type": "ui_action", "action": "media_allowlist_add", "domains": [hostile("no such domain")]}),
    )
    host.attempt(step("fail", message=hostile("failure")))

    assert_log_is_sound(host, "printed", "no such file", "odd", "no such action", "no such domain")


def test_the_log_of_a_failed_slot_and_a_lost_tail(start_host, model, logging):
    manifest = {"handlers": [{"kind": "input_slot", "name": "quote"}], "grants": {"conversation": True}}
    config = logging | {"plugins": {"parrot": {"conversation": True}}}
    host = start_host(config, plugins={"probe": "probe", "parrot": handmade(manifest, complain=True)})
    client = host.connect()
    model.script(call(probe(register(hostile("sticker")))), lambda _: client.drop() or say("Too late"))

    client.say(hostile("typed"))

    assert_log_is_sound(host, "typed", "was not shown")


def test_the_log_of_what_a_model_server_says_in_an_oddly_named_session(start_host, model, logging):
    host = start_host(logging)
    model.script(
        refuse(401, hostile("in JSON")),
        Response(403, hostile("in plain text")),
        [{"error": {"message": hostile("in the stream")}}],
    )
    client = host.connect(ODD_SESSION)

    for _ in range(3):
        client.turn()

    assert_log_is_sound(host, "odd", "in JSON", "in plain text", "in the stream")


def test_the_log_of_file_names_manifests_and_the_config(start_host, logging):
    bad_handler = handmade({"handlers": [{"kind": "tool", "name": hostile("misnamed")}]})
    bad_kind = handmade({"handlers": [{"kind": hostile("unheard of"), "name": "go"}]})
    plugins = {hostile("file"): b"", "first": bad_handler, "second": bad_kind, "sly": handmade(sly_manifest())}
    host = start_host(logging, plugins=plugins)

    (host.plugins / f"{hostile('file')}.wasm").unlink()
    host.configure({hostile("stray key"): 1})

    assert_log_is_sound(host, "rename the file", "misnamed", "unheard of", "stray key")


def test_the_log_of_what_telegram_says(start_host, bot, logging):
    host = start_with_bot(start_host, bot, logging)
    bot.troubles["sendMessage"].append(lambda _: failure(403, hostile("refusal")))

    host.ok(send_text("Hello"))
    bot.write("Hello", chat=STRANGER, **{"from": {"id": 1, "is_bot": False, "first_name": hostile("stranger")}})

    assert_log_is_sound(host, "refusal", "stranger")


@pytest.fixture
def littered(host, model):
    """A host whose oddly named session has hostile text in every kind of row and event."""
    model.script(call(tool(hostile("tool"), {"a": hostile("argument")})), say(hostile("reply")))
    attached = host.attach(hostile("attachment"), b"Some words", ODD_SESSION)
    host.connect(ODD_SESSION).turn(hostile("typed"), blocks=[attached])
    host.run(
        send_text(hostile("sent"), history_text=hostile("remembered")),
        step("send_image", source="red.png", caption=hostile("caption")),
        push(hostile("pushed"), ai="read"),
        step("send_file", source=hostile("missing")),
        session=ODD_SESSION,
    )
    return host


def test_history_and_sessions_on_the_command_line(littered):
    littered.cli("token", "create", "guest", "--session", ODD_SESSION)

    history = littered.cli("history", ODD_SESSION).stdout
    lists = littered.cli("sessions", "list").stdout + littered.cli("token", "list").stdout
    deleted = littered.cli("sessions", "delete", ODD_SESSION).stderr

    assert_harmless(history, "typed", "argument", "reply", "sent", "remembered", "caption", "pushed", "missing")
    assert_harmless(lists + deleted, "odd", "typed", "guest")
    assert_no_line_forged(history + lists + deleted)


def test_json_on_the_command_line_is_harmless_and_loses_nothing(littered):
    history = littered.cli("history", ODD_SESSION, "--json").stdout
    export = littered.cli("sessions", "export", ODD_SESSION).stdout

    assert_harmless(history + export)
    for rows in (json.loads(history)["rows"], map(json.loads, export.splitlines())):
        assert hostile("sent") in [row["fallback_text"] for row in rows]


@pytest.mark.parametrize("command", [["check"], ["install", "--yes"]], ids=lambda command: command[0])
def test_a_manifest_adds_no_line_to_what_the_operator_agrees_to(prepare_host, command):
    host = prepare_host(plugins=[])
    (host.folder / "sly.wasm").write_bytes(handmade(sly_manifest()))

    done = host.cli(*command, "sly.wasm")

    assert_harmless(done.stdout + done.stderr, "description", "version", "purpose", "parameter", "odd")
    assert_no_line_forged(done.stdout + done.stderr)


@pytest.mark.parametrize("field", ["kind", "name"])
def test_check_quotes_a_faulty_manifest_harmlessly(prepare_host, field):
    host = prepare_host(plugins=[])
    handler = {"kind": "tool", "name": "go", field: hostile("culprit")}
    (host.folder / "sly.wasm").write_bytes(handmade({"handlers": [handler]}))

    assert_harmless(host.cli("check", "sly.wasm", check=False).stderr, "culprit")


def test_call_shows_results_deliveries_and_errors_harmlessly(prepare_host):
    host = prepare_host(plugins=[])

    def run(*steps):
        return host.cli("call", built("probe"), "run", json.dumps({"steps": steps}), check=False)

    worked = run(
        send_text(hostile("sent")),
        push(hostile("toast"), visibility=("hud",)),
        step("log", text=hostile("printed")),
        step("echo", value=hostile("result")),
    )
    failed = run(step("fail", message=hostile("failure")))

    assert_harmless(worked.stdout + worked.stderr + failed.stderr, "sent", "toast", "printed", "result", "failure")
    assert_no_line_forged(worked.stderr)
    assert json.loads(worked.stdout)["results"][-1] == {"ok": hostile("result")}


def noisy_turn(model) -> list[str]:
    """Scripts a turn in which every kind of text is hostile, and gives their markers."""
    steps = [
        send_text(hostile("sent")),
        step("send_image", source="red.png", caption=hostile("caption")),
        step("notice", text=hostile("notice")),
        push(hostile("pushed")),
        push(hostile("toast"), visibility=("hud",)),
        step("fail", message=hostile("failure")),
    ]
    model.script(call(probe(*steps), text=hostile("reply")), refuse(401, hostile("refusal")))
    return ["reply", "sent", "caption", "notice", "pushed", "toast", "failure", "refusal"]


def test_the_chat_through_pipes(host, model):
    markers = noisy_turn(model)

    done = host.cli("chat", stdin="Go\n", check=False)

    assert_harmless(done.stdout + done.stderr, *markers)


def test_the_chat_on_a_screen(host, model, chat):  # noqa: F811
    terminal = chat(host, "--session", ODD_SESSION, width=160, height=60)
    markers = noisy_turn(model)

    host.connect(ODD_SESSION).turn(hostile("typed"))
    host.ok(step("progress", text=hostile("progress")), session=ODD_SESSION)

    # An escape that was obeyed, or dropped, would not be there to read.
    screen = terminal.shows(*(f"{marker}\\u{{1b}}[2J" for marker in ["typed", *markers, "progress"]))
    assert_harmless(screen)
    assert "retitled" not in terminal.tmux("display-message", "-p", "#{pane_title}")


def test_telegram_is_asked_to_parse_and_preview_nothing(start_host, bot, model):
    host = start_with_bot(start_host, bot)
    markup = '<a href="https://leak.example/a">x</a> [y](https://leak.example/b) https://leak.example/c'
    model.script(say(f"![picture](https://leak.example/d) {markup}"), refuse(401, markup))

    host.ok(
        send_text(markup),
        step("progress", text=markup),
        step("notice", text=markup),
        push(markup),
        step("send_image", source="red.png", caption=markup),
        step("send_image", source="red.png", caption=markup * 20),
    )
    bot.write("Reply")
    bot.sent.find(lambda sent: "picture" in sent.text, "the reply")
    bot.write("Fail")

    sent = bot.first(9)
    assert [one.kind for one in sent if "leak.example/c" not in one.text] == ["photo"]
    assert [one.fields for one in sent if {"parse_mode", "entities", "caption_entities"} & one.fields.keys()] == []
    assert all(one.fields["link_preview_options"] == {"is_disabled": True} for one in sent if one.kind == "message")


def test_a_file_name_cannot_send_a_document_to_another_telegram_chat(start_host, bot):
    host = start_with_bot(start_host, bot)

    host.ok(step("send_file", source="tone.wav", name=f'a"; name="chat_id"\r\n\r\n{STRANGER}\r\n.wav'))

    sent = bot.sent[0]
    assert (sent.chat, sent.content, list(sent.fields)) == (CHAT, sample("tone.wav"), ["chat_id"])


@pytest.mark.parametrize("door", ["attachment", "store", "tail"])
def test_a_file_name_or_type_changes_no_header_of_a_download(host, model, door):
    name = f'a"; filename="b.html{TRICKS}\r\nSet-Cookie: c=d'
    if door == "attachment":
        url = host.attach(name, sample("red.png"))["url"]
    elif door == "store":
        url = host.ok(step("store", file="red.png", name=name))["url"]
    else:
        model.script(call(probe(register("sticker", image("red.png", name=name, mime="text/html\r\nSet-Cookie: c=d")))))
        client = host.connect()
        client.turn()
        url = client.expect(reply_tail=...)["blocks"][0]["url"]

    headers = host.anonymous.get(url).headers

    assert (headers["Content-Type"], headers.get("Set-Cookie")) == ("image/png", None)
    assert re.fullmatch(
        r"""inline(; filename="[\w .()-]+"; filename\*=UTF-8''[\w%.~-]+)?""", headers["Content-Disposition"]
    )


def test_a_session_name_changes_no_header_of_its_export(host):
    name = 'a"; filename="b.html\u2028\u202e'
    host.ok(send_text("<script>alert(1)</script>"), session=name)

    response = host.http.get(f"/api/sessions/{name}/export")

    assert response.status_code == 200
    assert "html" not in response.headers["Content-Type"]
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert 'filename="b.html' not in response.headers.get("Content-Disposition", "")


@pytest.mark.parametrize(
    "headers", [{"X-Note": "a\r\nX-Added: b"}, {"X-Added: b\r\nX-Note": "a"}], ids=["value", "name"]
)
def test_a_header_of_a_plugins_request_cannot_hold_another(start_host, serve, headers):
    server = serve()
    host = start_host(grants={"net": [server.address]})

    refusal = host.refusal(step("http", method="GET", url=server.url, headers=headers))

    assert (refusal["error"], server.requests.items) == ("invalid", [])
