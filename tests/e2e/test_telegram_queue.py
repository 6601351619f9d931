"""Tails that wait behind their reply's text for Telegram, and pushes that take several messages."""

import pytest

from support.model import call, say
from support.probe import image, probe, push, register, send_text
from support.tails import settled
from support.telegram import CHAT, TOKEN
from support.waiting import Gate, eventually


@pytest.fixture
def start(start_host, bot):
    config = {"telegram": {"api_url": bot.url, "chats": {str(CHAT): "main"}}}
    return lambda **more: start_host(config | more, env={"CATTERY_TELEGRAM_TOKEN": TOKEN})


def hold_up_a_reply_with_a_tail(host, bot, model) -> Gate:
    gate = Gate()
    bot.troubles["sendMessage"].append(lambda request: gate.hold() or bot.answer_well(request))
    model.script(call(probe(register())), say("Here you are"))
    bot.write("A sticker, please")
    gate.wait_until_reached()
    assert settled(host) == ("submitted", None)
    return gate


def kinds_until_the_end(host, bot) -> list[str]:
    host.ok(send_text("The end"))
    return [sent.kind for sent in bot.until("The end")]


def test_a_tail_waits_only_until_it_expires(start, bot, model):
    host = start(reply_tail={"retention_ms": 3000})
    gate = hold_up_a_reply_with_a_tail(host, bot, model)

    eventually(lambda: "cattery_tail_bytes 0\n" in host.http.get("/metrics").text)
    gate.open()

    assert kinds_until_the_end(host, bot) == ["message"]
    assert [row for row in host.history()["rows"] if "reply_tail" in row] == []


def test_a_waiting_tail_goes_with_a_retry(start, bot, model):
    host = start()
    gate = hold_up_a_reply_with_a_tail(host, bot, model)
    client = host.connect()

    client.send("retry")
    client.expect("reply_end", attempt=2)
    gate.open()

    assert kinds_until_the_end(host, bot) == ["message", "message"]


def test_each_text_of_a_push_names_its_plugin(start, bot):
    host = start()

    host.ok(push("Someone is at the door", image("red.png"), "Shall I open it?"), send_text("The end"))

    words = [sent.text for sent in bot.until("The end") if sent.kind == "message"]
    assert words == ["[probe] Someone is at the door", "[probe] Shall I open it?"]
