"""The Telegram channel, against a stand-in for the Bot API."""

import itertools
import json
import math
import threading
import time
import tomllib
from collections import defaultdict, deque
from dataclasses import dataclass
from email import message_from_bytes
from email.policy import HTTP

import pytest

from support.client import texts
from support.model import DEFAULT_REPLY, call, refuse, say
from support.paths import sample
from support.pictures import BLUE, colour_at, decoded, encoded, noise_png, plain
from support.probe import probe, push, register, send_text, step, values
from support.server import Request, Response, Server, free_port, json_response
from support.tails import settled
from support.waiting import Gate, Inbox, eventually

SECRET = "AAHn0tForAnyLogOrError_0123456789ab"
TOKEN = f"424242:{SECRET}"
CHAT, GROUP, STRANGER = 1001, -1002, 666
MB = 1_000_000
# How the files that each method plays begin, and where.
SIGNATURES = {"animation": (b"GIF8", 0), "audio": (b"ID3", 0), "voice": (b"OggS", 0), "video": (b"ftyp", 4)}


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def ok(result) -> Response:
    return json_response({"ok": True, "result": result})


def failure(code: int, description: str, retry_after: int | None = None) -> Response:
    body = {"ok": False, "error_code": code, "description": description}
    if retry_after is None:
        return json_response(body, code)
    return json_response({**body, "parameters": {"retry_after": retry_after}}, code, {"Retry-After": str(retry_after)})


@dataclass
class Sent:
    """What a chat was sent. `text` is also a caption."""

    kind: str
    chat: int
    text: str
    name: str
    content: bytes
    fields: dict

    @classmethod
    def read(cls, kind: str, request: Request) -> "Sent":
        name, content, form = "", b"", request.headers["content-type"]
        if form.startswith("multipart/form-data"):
            fields = {}
            for part in request.body.split(b"--" + form.split("boundary=")[1].encode())[1:-1]:
                head, value = part[2:-2].split(b"\r\n\r\n", 1)
                disposition = message_from_bytes(head, policy=HTTP)["content-disposition"].params
                if disposition["name"] == kind and "filename" in disposition:
                    name, content = disposition["filename"], value
                else:
                    fields[disposition["name"]] = value.decode()
        else:
            fields = request.json
        return cls(kind, int(fields["chat_id"]), fields.get("text", fields.get("caption", "")), name, content, fields)

    def breach(self) -> str | None:
        """The limit that it breaks, if any. Lengths are in UTF-16 units, the stricter reading."""
        if "parse_mode" in self.fields:
            return "can't parse entities"
        if any(span["offset"] + span["length"] > units(self.text) for span in self.fields.get("entities", [])):
            return "an entity ends after the text"
        if self.kind == "message":
            return None if self.text.strip() and units(self.text) <= 4096 else "the text is empty or too long"
        if units(self.text) > 1024:
            return "the caption is too long"
        if not 0 < len(self.content) <= (10 * MB if self.kind == "photo" else 50 * MB):
            return "the file is empty or too big"
        if self.kind == "photo":
            short, long = sorted(decoded(self.content).size)
            return "PHOTO_INVALID_DIMENSIONS" if short + long > 10_000 or long > 20 * short else None
        return None if self.content.startswith(*SIGNATURES.get(self.kind, (b"", 0))) else "wrong type of file"


class BotApi(Server):
    """`troubles[method]` holds functions that answer the next calls in its place; `None` drops the connection."""

    def __init__(self) -> None:
        self.sent: Inbox[Sent] = Inbox("the chats")
        self.polls: Inbox[dict] = Inbox("the polls")
        self.refused: list[str] = []
        self.troubles: dict[str, deque] = defaultdict(deque)
        self.files: dict[str, bytes] = {}
        self.update_ids = itertools.count(500)
        self.per_second = math.inf
        self.impatient_sends = 0
        self._message_ids = itertools.count(1)
        self._updates: list[dict] = []
        self._changed = threading.Condition()
        self._recent: list[float] = []
        self._barred_until = 0.0
        super().__init__(self.answer)

    def write(self, text: str | None = None, chat: int = CHAT, **fields) -> None:
        """A user writes to the bot."""
        message = {
            "message_id": next(self._message_ids),
            "date": int(time.time()),
            "chat": {"id": chat, "type": "private" if chat > 0 else "group"},
            "from": {"id": abs(chat), "is_bot": False, "first_name": "Ada"},
            **({"text": text} if text else {}),
        }
        with self._changed:
            self._updates.append({"update_id": next(self.update_ids), "message": message | fields})
            self._changed.notify_all()

    def file(self, content: bytes, **fields) -> dict:
        file_id = f"file{len(self.files)}"
        self.files[file_id] = content
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content), **fields}

    def first(self, count: int) -> list[Sent]:
        return [self.sent[index] for index in range(count)]

    def texts(self, count: int) -> list[str]:
        return [sent.text for sent in self.first(count)]

    def until(self, text: str) -> list[Sent]:
        """All that was sent before this text."""
        return self.first(self.sent.find(lambda sent: sent.text == text, repr(text)))

    def answer(self, request: Request) -> Response | None:
        base, name = request.path.rsplit("/", 1)
        if self.troubles[name]:
            return self.troubles[name].popleft()(request)
        return self.answer_well(request) if TOKEN in base else failure(401, "Unauthorized")

    def answer_well(self, request: Request) -> Response:
        base, name = request.path.rsplit("/", 1)
        if base == f"/file/bot{TOKEN}/stored":
            return Response(body=self.files[name])
        assert base == f"/bot{TOKEN}"
        if name == "getUpdates":
            return self._poll(request.json)
        if name == "getFile":
            file_id = request.json["file_id"]
            found = {"file_id": file_id, "file_unique_id": file_id, "file_path": f"stored/{file_id}"}
            return ok(found) if len(self.files[file_id]) <= 20 << 20 else failure(400, "Bad Request: file is too big")
        if name == "sendChatAction":
            return ok(True)
        if name in ("sendMessage", "sendPhoto", "sendDocument", *(f"send{kind.title()}" for kind in SIGNATURES)):
            return self._send(Sent.read(name.removeprefix("send").lower(), request))
        return failure(404, "Not Found")

    def _poll(self, asked: dict) -> Response:
        with self._changed:
            self._updates = [update for update in self._updates if update["update_id"] >= asked.get("offset", 0)]
            self.polls.add(asked)
            turn = len(self.polls)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._updates or len(self.polls) > turn, asked.get("timeout", 0))
            if len(self.polls) > turn:
                return failure(409, "Conflict: terminated by other getUpdates request")
            return ok(self._updates[: asked.get("limit", 100)])

    def _send(self, sent: Sent) -> Response:
        now = time.monotonic()
        self.impatient_sends += now < self._barred_until
        if sum(now - then < 1 for then in self._recent) >= self.per_second:
            self._barred_until = now + 1
            self.refused.append("429")
            return failure(429, "Too Many Requests: retry after 1", retry_after=1)
        if breach := sent.breach():
            self.refused.append(breach)
            return failure(400, f"Bad Request: {breach}")
        if sent.kind == "animation" and not sent.name.endswith(".gif"):
            sent.kind = "document"
        self._recent.append(now)
        self.sent.add(sent)
        return ok({"message_id": next(self._message_ids), "date": 0, "chat": {"id": sent.chat, "type": "private"}})


@pytest.fixture
def bot():
    api = BotApi()
    yield api
    api.close()


@pytest.fixture
def prepare(prepare_host, bot):
    """Lays out hosts for the bot. Afterwards, none of their logs may hold its token."""
    hosts = []

    def lay_out(token=TOKEN, **settings):
        telegram = {"api_url": bot.url, "chats": {str(CHAT): "main", str(GROUP): "family"}, **settings}
        config = {"telegram": telegram, "limits": {"outbox_backoff_ms": 20}}
        hosts.append(prepare_host(config, env={"CATTERY_TELEGRAM_TOKEN": token}))
        return hosts[-1]

    yield lay_out
    assert [line for host in hosts for process in host.processes for line in process.stderr.having(SECRET)] == []


@pytest.fixture
def host(prepare, bot):
    started = prepare().start()
    assert bot.polls[0]["timeout"] > 0
    return started


def outcome(host, handle: dict) -> dict:
    """The outbox's record of a delivery, once it has no more to do."""

    def final():
        [route] = host.row(handle["delivery_id"])["routes"]
        return route["status"] not in ("queued", "sending") and route

    return eventually(final)


def test_each_allowed_chat_talks_to_its_own_session(host, bot, model):
    model.default = lambda prompt: say(f"Heard {prompt.text_from('user')}")

    bot.write("one")
    private = bot.sent[0]
    bot.write("two", chat=GROUP)

    assert [(sent.chat, sent.text) for sent in (private, bot.sent[1])] == [(CHAT, "Heard one"), (GROUP, "Heard two")]
    assert texts(host.connect("family").replay) == ["two", "Heard two"]
    assert host.history()["rows"][0]["user"] == "Ada"


def test_a_stranger_reaches_no_model_until_the_logged_line_is_added(prepare, bot, model):
    host = prepare(chats=None).start()

    bot.write("Let me in", chat=STRANGER, document=bot.file(b"bait"))
    line = host.log.wait_for("[telegram.chats]", str(STRANGER))
    bot.polls.find(lambda poll: "offset" in poll, "a confirmation")
    assert {request.path.rsplit("/")[-1] for request in bot.requests.items} == {"getUpdates"}

    host.configure({"telegram": {"chats": tomllib.loads(line.split("[telegram.chats]:")[1])}})
    host.restart()
    bot.write("Thank you", chat=STRANGER)

    assert (bot.sent[0].chat, bot.sent[0].text) == (STRANGER, DEFAULT_REPLY)
    assert [prompt.text_from("user") for prompt in model.prompts.items] == ["Thank you"]


def test_a_photo_comes_in_at_its_largest_and_a_document_with_its_name(host, bot, model):
    small, large = (encoded(picture, "JPEG") for picture in (plain(size=(8, 6)), plain(BLUE)))
    sizes = [bot.file(small, width=8, height=6), bot.file(large, width=64, height=48)]

    bot.write(photo=sizes, caption="What is this?")
    [seen] = model.prompts[0].images
    bot.write(document=bot.file(b"Buy milk", file_name="list.txt"))

    assert colour_at(decoded(seen)) == pytest.approx(BLUE, abs=10)
    assert "What is this?" in model.prompts[0].text
    assert "list.txt" in model.prompts[1].text
    [document] = [block for row in host.history()["rows"] for block in row["blocks"] if block["type"] == "file"]
    assert host.media(document["url"]) == b"Buy milk"
    assert SECRET not in json.dumps([host.history(), model.latest.body])


def test_a_file_that_cannot_be_fetched_is_explained_and_its_caption_still_counts(host, bot, model):
    bot.troubles["file1"].append(lambda _: Response(404))
    bot.troubles["file1"] *= 4

    bot.write(document=bot.file(b"", file_size=21 << 20))
    bot.write(document=bot.file(b"gone"), caption="Read this")

    too_big, lost, reply = bot.texts(3)
    assert "20 MB" in too_big
    assert "could not be downloaded" in lost
    assert SECRET not in lost
    assert (reply, model.prompts[0].text_from("user")) == (DEFAULT_REPLY, "Read this")


def test_updates_that_say_nothing_or_cannot_be_read_hold_up_no_others(host, bot, model):
    bot.write(new_chat_title="Cats")
    bot.write("Malformed", date="yesterday")
    bot.write("Hello")

    assert bot.texts(1) == [DEFAULT_REPLY]
    assert model.prompts[0].text_from("user") == "Hello"


def test_stop_and_retry_are_commands_and_a_failed_reply_is_reported(host, bot, model):
    client = host.connect()
    model.script(say("Half", Gate()), refuse(400, "the model is out of order"), say("Whole"))
    bot.write("Go")
    client.expect("text_delta")

    bot.write("/stop")
    client.expect("reply_end", outcome="interrupted")
    bot.write("/retry@cattery_bot")
    bot.sent.find(lambda sent: "out of order" in sent.text, "the failure")
    bot.write("/retry")

    assert "out of order" in bot.until("Whole")[-1].text
    assert model.latest.text_from("user") == "Go"


def test_the_chat_shows_typing_while_the_model_writes(host, bot, model):
    model.script(say(Gate()))

    bot.write("Go")

    index = bot.requests.find(lambda request: request.path.endswith("/sendChatAction"), "typing")
    assert bot.requests[index].json == {"chat_id": CHAT, "action": "typing"}


def test_media_goes_out_in_order_each_by_the_method_that_plays_it(host, bot, model):
    plan = [
        ("send_image", "red.png", "photo"),
        ("send_image", "moving.gif", "animation"),
        ("send_audio", "tone.mp3", "audio"),
        ("send_audio", "tone.wav", "document"),
        ("send_video", "clip.mp4", "video"),
        ("send_video", "clip.webm", "document"),
        ("send_file", "blue.png", "document"),
    ]
    sends = [step(op, source=file, caption=f"About {file}") for op, file, _ in plan]
    model.script(call(probe(*sends), text="Before"), say("After"))

    bot.write("Go")

    opening, *media = bot.until("After")
    assert opening.text == "Before"
    assert [(sent.kind, sent.text) for sent in media] == [(kind, f"About {file}") for _, file, kind in plan]
    assert [sent.content for sent in media] == [sample(file) for _, file, _ in plan]
    assert (media[-1].name, bot.refused) == ("blue.png", [])


def test_a_push_names_its_plugin_and_hidden_rows_stay_away(host, bot):
    host.ok(send_text("Hidden", visible=False), push("The kettle boils"))

    assert bot.texts(1) == ["[probe] The kettle boils"]


def test_a_tail_follows_its_reply_and_is_kept_once_telegram_has_taken_it(host, bot, model):
    text_gate, tail_gate = Gate(), Gate()
    bot.troubles["sendMessage"].append(lambda request: text_gate.hold() or bot.answer_well(request))
    bot.troubles["sendAnimation"].append(lambda request: tail_gate.hold() or bot.answer_well(request))
    model.script(call(probe(register())), say("Here you are"))
    client = host.connect()

    bot.write("A sticker, please")
    client.expect("reply_end")
    host.ok(send_text("Later"))
    text_gate.open()
    tail_gate.wait_until_reached()
    assert [row for row in host.history()["rows"] if "reply_tail" in row] == []
    tail_gate.open()
    kept = client.expect(reply_tail=..., seq=...)
    host.ok(send_text("Last"))

    reply, tail, later = bot.until("Last")
    assert (reply.text, tail.kind, later.text) == ("Here you are", "animation", "Later")
    assert tail.content == host.media(kept["blocks"][0]["url"]) == sample("moving.gif")


@pytest.mark.parametrize("method", ["sendMessage", "sendAnimation"])
def test_a_tail_is_not_kept_if_it_or_its_reply_was_refused(prepare, bot, model, method):
    host = prepare()
    host.configure({"reply_tail": {"retention_ms": 1500}})
    host.start()
    bot.troubles[method].append(lambda _: failure(403, "Forbidden: bot was blocked by the user"))
    model.script(call(probe(register())))

    bot.write("A sticker, please")

    host.log.wait_for("blocked by the user")
    settled(host)
    host.ok(send_text("Last"))
    assert "animation" not in [sent.kind for sent in bot.until("Last")]
    assert [row for row in host.history()["rows"] if "reply_tail" in row] == []


def test_long_text_is_split_with_nothing_lost(host, bot, model):
    words, emoji = " ".join(f"word{n}" for n in range(1200)), "x" + "🐈" * 3000
    model.script(say(words))

    bot.write("Go")
    assert " ".join(bot.texts(3)) == words
    host.ok(send_text(emoji), send_text(" \n"), send_text("Last"))

    assert "".join(sent.text for sent in bot.until("Last")[3:]) == emoji
    assert bot.refused == []


def test_a_caption_that_does_not_fit_gets_its_own_message(host, bot):
    fits, too_long = "c" * 1024, "🐈" * 513

    host.ok(*(step("send_image", source="red.png", caption=caption) for caption in (fits, too_long)))

    assert [(sent.kind, sent.text) for sent in bot.first(3)] == [("photo", fits), ("photo", ""), ("message", too_long)]
    assert bot.refused == []


def test_a_photo_that_telegram_would_refuse_goes_as_a_document(host, bot):
    files = {"thin.png": encoded(plain(size=(420, 20))), "vast.png": encoded(plain(size=(9600, 500)))}
    files["heavy.png"] = noise_png(10_000)
    for name, content in files.items():
        (host.workspace() / name).write_bytes(content)

    handles = values(host.run(*(step("send_image", source=name, caption=name) for name in files)))

    assert [(sent.kind, sent.text) for sent in bot.first(3)] == [("document", name) for name in files]
    assert [sent.content == files[sent.text] for sent in bot.first(3)] == [True] * 3
    assert [outcome(host, handle)["status"] for handle in handles] == ["sent"] * 3


def test_a_file_beyond_the_upload_limit_goes_as_a_link(host, bot):
    with (host.workspace() / "huge.bin").open("wb") as file:
        file.truncate(50 * MB + 1)

    handle = host.ok(step("send_file", source="huge.bin"))

    assert bot.sent[0].text == f"[file: huge.bin] {host.url}{handle['url']}"
    assert "degraded" in [event["kind"] for event in host.row(handle["delivery_id"])["events"]]


def test_markup_becomes_entities_and_links_get_no_preview(host, bot, model):
    model.script(say("🐈 **bold** *open <b>tag _a. [site](https://example.com) `code"))

    bot.write("Go")

    sent = bot.sent[0]
    assert sent.text == "🐈 bold *open <b>tag _a. site (https://example.com) `code"
    assert sent.fields["entities"] == [{"type": "bold", "offset": 3, "length": 4}]
    assert sent.fields["link_preview_options"] == {"is_disabled": True}
    assert bot.refused == []


def test_no_markup_makes_a_send_fail(host, bot, model):
    replies = ["```\n```", "[a]: https://example.com", "****", "**a** " * 300, "```\n  \n  x", "> " * 200 + "deep"]
    model.script(*map(say, replies), say("**Plain** after all"))
    for index in range(len(replies)):
        bot.write("Go")
        assert bot.sent[index].text.strip()
    assert bot.refused == []

    bot.troubles["sendMessage"].append(lambda _: failure(400, "Bad Request: can't parse entities"))
    bot.write("Go")

    assert len(bot.until("Plain after all")) == len(replies)
    assert "entities" not in bot.sent[-1].fields


def test_429_is_waited_out_between_messages_and_within_one(host, bot):
    bot.per_second = 2
    pages = [letter * 4096 for letter in "abc"]

    handles = values(host.run(send_text("".join(pages)), send_text("Second"), send_text("Third")))

    assert bot.texts(5) == [*pages, "Second", "Third"]
    assert "429" in bot.refused
    assert bot.impatient_sends == 0
    assert [outcome(host, handle)["status"] for handle in handles] == ["sent"] * 3


def test_a_slow_send_holds_up_only_later_ones_to_its_chat(host, bot):
    gate = Gate()
    bot.troubles["sendMessage"].append(lambda request: gate.hold() or bot.answer_well(request))
    host.ok(send_text("Slow"), send_text("Behind it"))
    gate.wait_until_reached()

    bot.write("Hello", chat=GROUP)
    assert bot.texts(1) == [DEFAULT_REPLY]
    gate.open()

    assert bot.texts(3)[1:] == ["Slow", "Behind it"]


def test_a_connection_dropped_mid_send_is_unknown_and_not_repeated(host, bot):
    bot.troubles["sendMessage"] += [lambda request: bot.answer_well(request) and None, lambda _: failure(502, "Down")]

    lost, following = values(host.run(send_text("Lost"), send_text("Next")))

    assert bot.texts(2) == ["Lost", "Next"]
    assert outcome(host, lost)["status"] == "unknown"
    assert (outcome(host, following)["status"], outcome(host, following)["attempts"]) == ("sent", 2)
    assert SECRET not in json.dumps(host.history())


@pytest.mark.parametrize(
    ("answer", "explanation"),
    [
        (failure(409, "Conflict: terminated by other getUpdates request"), "another program polls"),
        (failure(409, "Conflict: can't use getUpdates method while webhook is active"), "deleteWebhook"),
        (failure(429, "Too Many Requests", retry_after=1), "429"),
        (failure(404, f"Not Found: /bot{TOKEN}/getUpdates"), "check the bot's token"),
        (None, "connection"),
    ],
    ids=["second poller", "webhook", "rate", "echoed token", "dropped"],
)
def test_a_failed_poll_is_explained_and_polling_goes_on(prepare, bot, answer, explanation):
    bot.troubles["getUpdates"].append(lambda _: answer)
    bot.write("Hello")

    prepare().start().log.wait_for("Telegram", explanation)

    assert bot.texts(1) == [DEFAULT_REPLY]


def test_a_restart_neither_repeats_an_unconfirmed_message_nor_loses_a_new_one(host, bot, model):
    confirmation = Gate()
    bot.troubles["getUpdates"].append(lambda _: confirmation.hold())
    bot.write("Before")
    confirmation.wait_until_reached()
    assert bot.texts(1) == [DEFAULT_REPLY]

    host.kill()
    model.script(say("Again"))
    bot.write("Meanwhile")
    host.start()

    assert len(bot.until("Again")) == 1
    assert texts(host.connect().replay, role="user") == ["Before", "Meanwhile"]
    assert len(model.prompts) == 2


def test_a_crash_during_a_download_does_not_lose_the_message(host, bot, model):
    download = Gate()
    bot.troubles["getFile"].append(lambda _: download.hold())
    bot.write(document=bot.file(b"Buy milk", file_name="list.txt"))
    download.wait_until_reached()

    host.restart()

    assert "list.txt" in model.prompts[0].text


def test_an_update_with_a_lower_id_than_earlier_ones_counts(host, bot):
    bot.write("This week")
    bot.polls.find(lambda poll: poll.get("offset") == 501, "a confirmation")
    assert bot.texts(1) == [DEFAULT_REPLY]

    bot.update_ids = itertools.count(7)
    bot.write("After a quiet week")

    assert bot.texts(2) == [DEFAULT_REPLY] * 2


def test_deliveries_wait_through_a_restart_while_telegram_is_out_of_reach(prepare, bot):
    host = prepare(api_url=f"http://127.0.0.1:{free_port()}").start()
    handle = host.ok(send_text("Waiting"))
    eventually(lambda: host.row(handle["delivery_id"])["events"])
    assert SECRET not in json.dumps(host.history())

    host.stop()
    host.configure({"telegram": {"api_url": bot.url}})
    host.start()

    assert bot.texts(1) == ["Waiting"]


def test_a_missing_token_stops_the_start_and_names_its_variable(prepare):
    done = prepare(token=None).cli("serve", "--listen", "127.0.0.1:0", check=False)

    assert done.returncode == 1
    assert "CATTERY_TELEGRAM_TOKEN" in done.stderr
