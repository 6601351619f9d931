"""The replies for which slots run, and those for which they do not."""

import json

import pytest

from support.client import texts
from support.handmade import handmade
from support.model import refuse, say
from support.probe import push, step
from support.waiting import Gate

GRANT = {"conversation": True}
SLOTS = [{"kind": "input_slot", "name": "before"}, {"kind": "output_slot", "name": "after"}]


@pytest.fixture
def host(start_host):
    """The slots of `parrot` fail with their input, which puts it in the log."""
    parrot = handmade({"handlers": SLOTS, "grants": GRANT}, complain=True)
    config = {"plugins": {"parrot": GRANT, "probe": {"model": True}}}
    return start_host(config, plugins={"probe": "probe", "parrot": parrot})


def heard_by_the_end(host, model, client) -> str:
    """All that the slots were given, once a last turn has been through them."""
    model.script(say("The last reply"))
    client.turn()
    host.log.wait_for("parrot", "The last reply")
    return "\n".join(host.log.having("parrot"))


@pytest.mark.parametrize("outcome", ["interrupted", "failed"])
def test_no_output_slot_runs_after_a_reply_that_is_not_kept(host, model, outcome):
    model.script(say("Half", Gate()) if outcome == "interrupted" else refuse(401, "Bad key"))
    client = host.connect()
    client.say("Hello")
    client.expect("text_delta" if outcome == "interrupted" else "reply_end")

    assert heard_by_the_end(host, model, client).count("user_text") == 1


def test_output_slots_run_after_a_truncated_reply_and_after_a_proactive_one(host, model):
    model.script(say("Cut short", reason="length"), say("Unprompted"))

    host.connect().turn()
    host.ok(push("Wake up", ai="respond"))

    assert host.log.wait_for("parrot", "Cut short", "truncated")
    assert host.log.wait_for("parrot", "Unprompted")


def test_no_slot_hears_a_child_session(host, model):
    model.script(say("A private answer"))

    host.ok(step("ask", prompt="A private question"))

    assert "private" not in heard_by_the_end(host, model, host.connect())


def test_the_failure_of_a_slot_is_an_event_of_the_session(host):
    host.connect().turn()

    assert ("failed", "parrot") in [(event["kind"], event["source"]) for event in host.history()["transient"]]


def test_what_an_input_slot_adds_is_not_shown_and_is_no_system_message(start_host, model):
    host = start_host(grants=GRANT)

    # The escape keeps the words themselves out of the user's message.
    frames = host.connect().turn('{"input": [], "context": "Sam likes \\u0074ea"}')

    assert "Sam likes tea" in model.latest.text_from("user")
    assert "Sam likes tea" not in json.dumps([texts(frames), host.history()["rows"]])
