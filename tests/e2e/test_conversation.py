"""Turns, tool rounds, interrupts, retries and the context budget."""

import json

import pytest

from support.client import only, texts
from support.model import call, refuse, say, tool
from support.probe import probe, push, register, results_in, send_text, step, values
from support.waiting import Gate


def start_reply(host, model, *earlier_answers):
    """A client in the middle of a reply that has shown "Once upon" and goes on when the gate opens."""
    gate = Gate()
    model.script(*earlier_answers, say("Once upon", gate, " a time."))
    client = host.connect()
    client.say("A story")
    client.expect("text_delta")
    return client, gate


def test_one_turn_frame_by_frame(start_host, model):
    host = start_host({"model": {"system_prompt": "Be brief."}}, env={"CATTERY_MODEL_KEY": "the-model-key"})
    client, gate = start_reply(host, model)

    gate.open()
    client.expect("reply_end")

    _, question, start, *deltas, kept, end = client.frames
    assert (question["role"], question["seq"], question["fallback_text"]) == ("user", 1, "A story")
    assert (start["type"], start["attempt"], start["cause"]) == ("reply_start", 1, "user")
    assert "".join(delta["text"] for delta in deltas) == kept["fallback_text"] == "Once upon a time."
    assert (kept["role"], kept["reply_id"]) == ("assistant", start["reply_id"])
    assert (end["reply_id"], end["outcome"]) == (start["reply_id"], "completed")
    assert model.latest.text_from("system").startswith("Be brief.")
    assert model.latest.headers["authorization"] == "Bearer the-model-key"


def test_a_new_message_interrupts_the_reply_whose_shown_text_is_kept(host, model):
    client, _ = start_reply(host, model)

    frames = client.turn("Another one")

    assert [end["outcome"] for end in only(frames, "reply_end")] == ["interrupted", "completed"]
    replay = host.connect().replay
    assert texts(replay)[:3] == ["A story", "Once upon", "Another one"]
    assert replay[1]["incomplete"] == "interrupted"
    assert "Once upon" in model.latest.text_from("assistant")


def test_an_interrupt_stops_a_running_tool(start_host, model, checkpoint):
    host = start_host(grants={**checkpoint.grants, "limits": {"running_calls": 1}})
    model.script(call(probe(checkpoint.step, step("write_file", path="/data/too-late", text="x"))))
    client = host.connect()
    client.say("Go")
    checkpoint.wait_until_reached()

    client.send("interrupt")

    assert client.expect("reply_end")["outcome"] == "interrupted"
    # The plugin's only place is free again although the checkpoint is still shut.
    assert host.ok(step("echo", value="free")) == "free"
    assert not (host.workspace() / "too-late").exists()


def test_a_disconnect_does_not_interrupt(host, model):
    client, gate = start_reply(host, model)

    client.drop()
    later = host.connect()
    gate.open()

    assert texts(later.until("reply_end", outcome="completed")) == ["Once upon a time."]


def test_a_retry_retracts_the_text_sends_and_tails_of_the_old_attempt(host, model):
    model.script(call(probe(send_text("Old send"), register()), text="Old lead"), say("Old text"), say("New text"))
    client = host.connect()
    reply_id = client.turn("Go")[-1]["reply_id"]
    client.send("tail_displayed", delivery_id=client.expect(reply_tail=...)["delivery_id"])
    client.expect(reply_tail=..., seq=...)

    client.send("retry")

    frames = client.until("reply_end")
    assert len(only(frames, "retract", reply_id=reply_id, attempt=1)) == 1
    assert len(only(frames, "reply_start", reply_id=reply_id, attempt=2, cause="retry")) == 1
    assert model.latest.roles == ["user"]
    host.restart()
    client = host.connect()
    client.turn()
    assert texts(client.replay) == ["Go", "New text"]
    assert "Old" not in json.dumps(model.latest.messages)


def test_a_retry_discards_a_running_reply(host, model):
    client, _ = start_reply(host, model)

    client.send("retry")

    assert client.expect("reply_end", attempt=1)["outcome"] == "discarded"
    assert client.expect("reply_end", attempt=2)["outcome"] == "completed"
    assert "Once upon" not in texts(host.connect().replay)


def test_a_retry_with_no_reply_is_an_error(host):
    client = host.connect()

    client.send("retry")

    assert client.expect("error")["code"] in ("invalid", "not_found")


def test_a_retry_after_later_sends_still_ends_on_something_to_answer(host, model):
    client = host.connect()
    client.turn()
    host.ok(send_text("Said afterwards"))

    client.send("retry")

    assert client.expect("reply_end")["outcome"] == "completed"
    assert model.latest.roles[-1] == "user"


def test_the_calls_of_one_step_run_side_by_side(start_host, model, checkpoint):
    host = start_host(grants=checkpoint.grants)
    model.script(call(*(probe(checkpoint.step, step("echo", value=n)) for n in range(3))))
    client = host.connect()

    client.say("Go")
    checkpoint.wait_for_calls(3)
    checkpoint.open()

    frames = client.until("reply_end")
    started, ended = (only(frames, edge, plugin="probe", tool="run") for edge in ("tool_start", "tool_end"))
    assert len({frame["call_id"] for frame in started}) == 3
    assert {frame["call_id"] for frame in ended} == {frame["call_id"] for frame in started}
    assert [values(results_in(model.latest, n))[1] for n in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("failing", "cause"),
    [
        pytest.param(tool("probe__run", {"steps": "not a list"}), "steps", id="wrong arguments"),
        pytest.param(tool("nobody__home", {}), "nobody__home", id="unknown tool"),
        pytest.param(probe(name="probe__invoke"), "probe__invoke", id="an entry"),
        pytest.param(probe(step("fail", message="Out of cheese")), "Out of cheese", id="error"),
        pytest.param(probe(step("panic")), "trap", id="trap"),
    ],
)
def test_a_failure_becomes_the_result_of_its_call(host, model, failing, cause):
    model.script(call(failing, probe(step("echo", value="fine"))))

    frames = host.connect().turn()

    assert frames[-1]["outcome"] == "completed"
    assert cause in model.latest.results[0]
    assert values(results_in(model.latest, 1)) == ["fine"]


def test_the_model_reads_only_the_start_of_a_long_result(start_host, model):
    host = start_host({"limits": {"model_result_kib": 1}})
    model.script(call(probe(step("echo", value="€" * 5000))))

    host.connect().turn()

    [result] = model.latest.results
    assert 900 < len(result.encode()) < 1400
    assert "cut" in result


def test_a_model_that_never_stops_calling_tools_is_stopped(start_host, model):
    host = start_host({"limits": {"tool_rounds": 3}})
    model.default = lambda _: call(probe())

    frames = host.connect().turn()

    assert len(only(frames, "tool_start")) == 3
    assert "tool_rounds" in json.dumps(frames)


def test_whole_old_turns_leave_the_context_first(start_host, model):
    client = start_host({"model": {"context_tokens": 4000}}).connect()
    model.default = lambda prompt: say("Noted.") if prompt.roles[-1] == "tool" else call(probe())

    for number in range(30):
        client.turn(f"Turn {number}: " + "word " * 200)

    kept = [number for number in range(30) if f"Turn {number}:" in model.latest.text]
    assert 1 < len(kept) < 20
    assert kept == list(range(30 - len(kept), 30))
    assert model.latest.roles == (["user", "assistant", "tool", "assistant"] * len(kept))[:-1]


def test_a_failure_of_the_server_is_shown_and_nothing_typed_is_lost(host, model):
    model.script(refuse(401, "That key is wrong"))
    client = host.connect()

    *_, error, end = client.turn("My long question")
    client.send("retry")

    assert (error["type"], error["code"], end["outcome"]) == ("error", "model", "failed")
    assert "That key is wrong" in error["message"]
    assert client.expect("reply_end")["outcome"] == "completed"
    assert "My long question" in model.latest.text


def test_a_reply_that_a_crash_left_open_is_interrupted_and_can_be_retried(host, model):
    start_reply(host, model)

    host.restart()
    client = host.connect()
    client.send("retry")

    left_open = client.ready["last_reply"]
    assert left_open["outcome"] == "interrupted"
    assert client.expect("reply_end", reply_id=left_open["reply_id"], attempt=2)["outcome"] == "completed"


def test_sessions_do_not_wait_for_or_hear_each_other(host, model):
    start_reply(host, model)
    host.ok(push("For main", ai="read"))

    frames = host.connect("other").turn("Mine")

    assert frames[-1]["outcome"] == "completed"
    assert model.latest.text_from("user") == "Mine"


def test_a_tool_knows_who_spoke_and_where(host, model):
    model.script(call(probe(step("context"))))

    host.connect("kitchen", user="sam", time_zone="Asia/Tokyo").turn()

    [context] = values(results_in(model.latest))
    assert [word for word in ("kitchen", "sam", "Asia/Tokyo", "web") if word not in context] == []


def test_with_no_model_a_slash_command_calls_a_tool(start_host):
    host = start_host({"model": None}, plugins=["echo"])
    client = host.connect()

    commanded = client.turn('/echo {"value": "marco"}')
    [help_text] = texts(client.turn("Hello"), role="assistant")

    assert host.get("/api/host")["model"]["builtin"]
    assert len(only(commanded, "tool_end", tool="echo", error=None)) == 1
    assert "marco" in texts(commanded, role="assistant")[-1]
    assert "/echo" in help_text
    assert "--model-url" in help_text
