"""Just past a limit comes a refusal that names it, or the work waits. Most limits are tested with their feature."""

import json
import resource

import pytest

from support.aging import restart_later
from support.footprint import memory_cap
from support.host import Host
from support.model import call, say
from support.pictures import RED, decoded, encoded, noise_png, plain
from support.probe import image, probe, push, register, results_in, send_text, step
from support.server import Response
from support.waiting import Gate, eventually

LARGE = (6000, 6000)
LARGE_MIB = LARGE[0] * LARGE[1] * 3 / (1 << 20)


def insist(registration_id: str, *parts: dict) -> dict:
    return register(registration_id, *parts, insist=True)


def ping(*steps: dict, padding: int = 0) -> dict:
    return step("emit", name="ping", data={"steps": steps, "only": "probe", "padding": "x" * padding})


def let_work_start(host: Host) -> None:
    """Goes to the disk and back several times, which takes longer than unhindered work needs to show itself."""
    for number in range(10):
        host.attach("note.txt", b"%d" % number, "elsewhere")


@pytest.mark.parametrize(
    ("key", "value", "within", "past"),
    [
        ("images", 1, [image("red.png")], [image("red.png")] * 2),
        ("inline_kib", 64, [image("60.png")], [image("64.png")]),
        ("referenced_kib", 64, [image(path="60.png")], [image(path="64.png")]),
        ("registrations", 1, [], []),
        ("retained_kib", 120, [image("60.png")], [image("60.png")]),
        ("total_mib", 1, [image("256.png")], [image("256.png")]),
    ],
    ids=["images", "inline_kib", "referenced_kib", "registrations", "retained_kib", "total_mib"],
)
def test_a_refused_tail_names_its_limit(start_host, model, key, value, within, past):
    host = start_host({"reply_tail": {key: value}})
    for kib in (60, 64, 256):
        (host.workspace() / f"{kib}.png").write_bytes(noise_png(kib))
    model.script(call(probe(insist("within", *within), insist("past", *past))))

    host.connect().turn()

    taken, refused = results_in(model.latest)
    assert taken == {"ok": {"status": "registered"}}
    assert f"`{key} = {value}`" in refused["message"]


def test_an_open_reply_has_room_for_so_many_receipts(start_host, model):
    host = start_host({"reply_tail": {"receipts": 2}})
    model.script(call(probe(*(step("cancel_tail", registration_id=name, insist=True) for name in "abc"))))

    host.connect().turn()

    *taken, refused = results_in(model.latest)
    assert [receipt["ok"]["status"] for receipt in taken] == ["cancelled"] * 2
    assert "`receipts = 2`" in refused["message"]


def test_a_call_with_no_scope_is_told_the_limit(start_host, model):
    host = start_host({"reply_tail": {"scopes": 1}})
    model.script(call(probe(insist("first")), probe(insist("second"))))

    host.connect().turn()

    assert "`scopes = 1`" in results_in(model.latest, 1)[0]["message"]


def test_only_so_many_tails_are_validated_at_once(start_host, model):
    host = start_host({"reply_tail": {"validations": 1}})
    (host.workspace() / "slow.png").write_bytes(encoded(plain(RED, LARGE), compress_level=1))
    model.default = lambda prompt: (
        say("Done.")
        if prompt.roles[-1] == "tool"
        else call(*(probe(insist("t", image(path="slow.png"))) for _ in "ab"))
    )

    def refusals_of_two() -> list[dict]:
        client = host.connect()
        client.turn()
        client.close()
        return [result for index in (-2, -1) for result in results_in(model.latest, index) if "error" in result]

    # Nothing can hold a decoder still, so the pair is tried until the two overlap.
    [refused] = eventually(refusals_of_two)

    assert "`validations = 1`" in refused["message"]


def test_an_expired_tail_is_logged_with_its_limit(start_host, model):
    host = start_host({"reply_tail": {"retention_ms": 1000}})
    model.script(call(probe(register())), say("Thinking", Gate()))

    host.connect().say("A sticker")

    assert "retention_ms" in host.log.wait_for("probe", "was not shown")


@pytest.mark.parametrize(("key", "part"), [("images", image("red.png")), ("image_mib", image("half.png"))])
def test_a_dropped_part_of_a_push_names_its_limit(start_host, key, part):
    host = start_host({"push": {key: 1}})
    (host.workspace() / "half.png").write_bytes(noise_png(512))

    [dropped] = host.ok(push(part, part))["dropped"]

    assert dropped["index"] == 1
    assert f"`{key} = 1`" in dropped["message"]


def test_one_plugin_gets_a_quarter_of_the_event_queue(start_host, checkpoint):
    config = {"limits": {"queued_events": 8}}
    host = start_host(config, plugins={"probe": "probe", "other": "probe"}, grants=checkpoint.grants)
    host.ok(ping(checkpoint.step), ping(checkpoint.step))

    assert "`queued_events" in host.refusal(ping())["message"]
    host.ok(ping(), plugin="other")
    checkpoint.open()
    eventually(lambda: host.run(ping()) == [{"ok": None}])


def test_a_large_event_takes_several_places_in_the_hosts_queue(start_host, checkpoint):
    config = {"limits": {"queued_events": 4}}
    host = start_host(config, plugins={"probe": "probe", "other": "probe"}, grants=checkpoint.grants)
    host.ok(ping(checkpoint.step, padding=50_000))

    assert "`queued_events = 4`" in host.refusal(ping(), plugin="other")["message"]
    checkpoint.open()
    eventually(lambda: host.run(ping(), plugin="other") == [{"ok": None}])


def test_requests_to_the_model_wait_for_their_turn(start_host, model):
    host, gate = start_host({"limits": {"model_requests": 2}}), Gate()
    model.default = say("So", gate)
    clients = [host.connect(name) for name in "abc"]

    for client in clients:
        client.say("Hello")
        client.expect("reply_start")
    assert model.prompts[1]
    let_work_start(host)

    assert len(model.prompts) == 2
    gate.open()
    assert [client.expect("reply_end")["outcome"] for client in clients] == ["completed"] * 3


@pytest.mark.parametrize("key", ["running_calls", "total_calls"])
def test_calls_wait_for_their_turn(start_host, checkpoint, key):
    host = start_host({"limits": {key: 2}}, grants=checkpoint.grants)
    client, arguments = host.connect(), {"steps": [step("log", text="running now"), checkpoint.step]}

    for name in "abc":
        client.send("invoke", plugin="probe", entry="invoke", arguments=arguments, client_id=name)
    checkpoint.wait_for_calls(2)
    let_work_start(host)

    assert len(host.log.having("running now")) == 2
    checkpoint.open()
    assert all("result" in client.expect("invoke_result") for _ in "abc")


def test_images_wait_for_their_turn_to_be_decoded(start_host, meanwhile):
    host = start_host({"limits": {"image_decodes": 1}})
    picture = encoded(plain(RED, LARGE), compress_level=1)

    with memory_cap(host, 2.5 * LARGE_MIB):
        blocks = [meanwhile(host.attach, "large.png", picture) for _ in range(6)]
        assert [block.result()["type"] for block in blocks] == ["image"] * 6


def test_calls_side_by_side_cannot_keep_more_than_the_file_quota(start_host, meanwhile):
    host = start_host(grants={"limits": {"files_mib": 20}})
    (host.workspace() / "nine").write_bytes(bytes(9 << 20))

    calls = [meanwhile(host.run, step("store", path="nine", keep=True)) for _ in range(16)]

    assert sum("ok" in one.result()[0] for one in calls) == 1


def test_one_plugin_cannot_use_up_the_file_handles_of_the_host(prepare_host):
    host = prepare_host(plugins={"probe": "probe", "other": "probe"})
    # The ceiling that Linux sets unless it is told otherwise.
    host.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096)))
    client, url = host.connect(), host.ok(step("store", file="red.png"))["url"]
    hoard = step("repeat", times=480, step=step("read_media", url=url, hold=True))
    arguments = {"steps": [hoard, step("log", text="hoarded"), step("sleep", ms=600_000)]}

    for number in range(1, 11):
        client.send("invoke", plugin="probe", entry="invoke", arguments=arguments, client_id=str(number))
        host.log.wait_for("hoarded", count=number)

    host.ok(step("send_file", source="red.png"), plugin="other")


def test_the_longest_edge_of_an_upload_can_be_set(start_host):
    host = start_host({"upload": {"edge": 63}})
    (host.workspace() / "square.png").write_bytes(encoded(plain(RED, (64, 64))))

    assert decoded(host.media(host.ok(step("upload", file="square.png"))["url"])).size == (63, 63)


def test_the_life_of_loose_media_can_be_set(start_host):
    host = start_host({"limits": {"loose_media_hours": 2}})
    url = host.ok(step("store", file="red.png"))["url"]
    restart_later(host, hours=1)
    assert host.media(url)

    restart_later(host, hours=1)

    assert host.anonymous.get(url).status_code == 404


def test_a_delivery_that_is_given_up_on_names_the_limit(start_host, serve):
    hook = {"url": serve(lambda _: Response(500)).url, "secret_env": "HOOK_SECRET", "sessions": ["main"]}
    config = {"webhooks": {"ops": hook}, "limits": {"outbox_attempts": 2, "outbox_backoff_ms": 1}}
    host = start_host(config, env={"HOOK_SECRET": "whsec_" + "A" * 32})

    delivery_id = host.ok(send_text("Doomed"))["delivery_id"]

    assert host.ok(step("delivery_status", delivery_id=delivery_id)) == "failed"
    assert "`outbox_attempts`" in json.dumps(host.row(delivery_id))


def test_a_client_that_is_closed_for_being_slow_is_logged_with_the_limit(start_host):
    host = start_host({"limits": {"backlog_mib": 1}})
    slow = host.open_socket(receive_buffer=4096)
    slow.hello(host.token, "main")
    slow.stop_reading()

    host.ok(step("repeat", times=100, step=step("notice", text="x" * 100_000)))
    slow.resume_reading()
    slow.wait_closed()

    host.stop()
    host.log.wait_closed()
    assert host.log.having("backlog_mib")
