"""What a guest can use up, and what it can see."""

import re
from concurrent.futures import as_completed

import pytest

from support.model import call
from support.probe import probe, send_text, step, values

ALIVE = step("echo", value="alive")


@pytest.mark.parametrize(
    ("excess", "limits", "status", "code", "cause"),
    [
        pytest.param(step("spin"), {"cpu_ms": 200}, 504, "timeout", "cpu_ms", id="spin"),
        pytest.param(step("sleep", ms=600_000), {"deadline_ms": 500}, 504, "timeout", "deadline_ms", id="sleep"),
        pytest.param(step("hog"), {"memory_mib": 16}, 500, "memory_limit", "memory_mib", id="hog"),
        pytest.param(step("hog"), {"plugin_memory_mib": 16}, 500, "memory_limit", "plugin_memory_mib", id="hog all"),
        pytest.param(step("recurse"), {}, 500, "trap", "stack", id="recurse"),
        pytest.param(step("panic"), {}, 500, "trap", "panic", id="panic"),
        pytest.param(step("fail", message="No cheese"), {}, 422, "tool_error", "No cheese", id="fail"),
        pytest.param(step("echo", value="x" * 2000), {"payload_kib": 1}, 413, "limit", "payload_kib", id="arguments"),
        pytest.param(
            step("read_file", path="/data/long"), {"payload_kib": 1}, 413, "limit", "payload_kib", id="result"
        ),
    ],
)
def test_a_call_that_goes_too_far_ends_with_its_cause_and_the_next_works(
    start_host, excess, limits, status, code, cause
):
    host = start_host(grants={"limits": limits})
    (host.workspace() / "long").write_text("x" * 2000)

    response = host.attempt(excess)

    error = response.json()["error"]
    assert (response.status_code, error["code"]) == (status, code)
    assert cause in error["message"]
    assert host.ok(ALIVE) == "alive"


def test_the_memory_limit_is_on_by_default(host):
    assert host.attempt(step("hog")).json()["error"]["code"] == "memory_limit"


def test_all_instances_together_have_a_memory_limit(start_host):
    host = start_host({"limits": {"total_memory_mib": 32}})

    assert "total_memory_mib" in host.attempt(step("hog")).json()["error"]["message"]
    assert host.ok(ALIVE) == "alive"


def test_waiting_for_the_network_is_not_cpu_time_but_has_a_deadline(start_host, checkpoint):
    host = start_host(grants={**checkpoint.grants, "limits": {"cpu_ms": 100, "deadline_ms": 500}})

    assert "deadline_ms" in host.attempt(checkpoint.step).json()["error"]["message"]


def test_others_are_served_while_a_plugin_spins(start_host, meanwhile):
    host = start_host(grants={"limits": {"cpu_ms": 60_000}}, plugins=["probe", "echo"])
    spinning = [meanwhile(host.attempt, step("log", text="spinning now"), step("spin")) for _ in range(8)]
    host.log.wait_for("spinning now", count=8)

    assert host.call("echo", "echo", {"value": "alive"}).json() == {"result": "alive"}
    assert host.connect("other").turn()[-1]["outcome"] == "completed"
    assert not any(one.done() for one in spinning)


def test_calls_beyond_the_running_and_the_waiting_are_busy(start_host, checkpoint, meanwhile):
    host = start_host(grants={**checkpoint.grants, "limits": {"running_calls": 1, "waiting_calls": 1}})
    running = meanwhile(host.attempt, checkpoint.step)
    checkpoint.wait_until_reached()
    more = [meanwhile(host.attempt, ALIVE) for _ in range(2)]

    refused = next(as_completed(more)).result()
    checkpoint.open()

    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "busy")
    assert sorted(one.result().status_code for one in [running, *more]) == [200, 200, 429]


def test_more_calls_than_the_host_has_instances_all_finish(start_host, meanwhile):
    host = start_host({"limits": {"total_calls": 2}})

    calls = [meanwhile(host.ok, step("sleep", ms=20), ALIVE) for _ in range(12)]

    assert [one.result() for one in calls] == ["alive"] * 12


def test_each_call_has_a_fresh_instance(host):
    assert [host.ok(step("count"), step("count")) for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    ("plugin", "tool", "body", "status", "code"),
    [
        ("nobody", "run", "{}", 404, "not_found"),
        ("probe", "nothing", "{}", 404, "not_found"),
        ("probe", "run", '{"steps": 5}', 400, "invalid_arguments"),
        ("probe", "run", "{not json", 400, "invalid_arguments"),
    ],
)
def test_a_wrong_call_is_refused(host, plugin, tool, body, status, code):
    response = host.http.post(f"/api/plugins/{plugin}/call/{tool}", content=body)

    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_output_reaches_the_log_with_its_label_while_the_call_runs(start_host, checkpoint, meanwhile):
    host = start_host(grants=checkpoint.grants)

    running = meanwhile(host.ok, step("log", text="So far so good"), checkpoint.step)

    assert "probe" in host.log.wait_for("So far so good")
    assert not running.done()


def test_a_panic_is_logged_with_its_file_and_line(host):
    host.attempt(step("panic"))

    assert re.search(r"\.rs:\d+", host.log.wait_for("probe", ".rs:"))


@pytest.mark.parametrize("limit", ["log_call_kib", "log_minute_kib"])
def test_a_flood_of_output_is_cut_and_the_call_goes_on(start_host, limit):
    host = start_host(grants={"limits": {limit: 2}})

    assert host.ok(step("log", text="flood " * 10, times=5000), ALIVE) == "alive"

    host.stop()
    host.log.wait_closed()
    assert 10 < len(host.log.having("flood")) < 40
    assert len(host.log.having(limit)) == 1


def test_output_cannot_forge_a_log_line_or_move_the_cursor(host):
    host.ok(step("log", text="one\nforged ERROR\rforged too\x1b[2J\x9b2J\x07"), step("log", text="the end"))

    host.log.wait_for("the end")
    assert host.log.having("forged") == host.log.having("forged", "probe") != []
    assert set(host.log.text) & set("\r\x1b\x9b\x07") == set()


def test_a_guest_sees_no_environment(start_host):
    assert start_host(env={"PRIVATE": "value"}).ok(step("env")) == {}


def test_a_guest_reads_no_file_of_the_host_or_of_another_plugin(start_host):
    host = start_host(plugins={"probe": "probe", "other": "probe"})
    host.ok(step("write_file", path="/data/mine.txt", text="private"), plugin="other")
    (host.workspace() / "link").symlink_to(host.config_file)
    paths = [str(host.config_file), "/data/../other/mine.txt", "/data/mine.txt", "/data/link"]

    results = host.run(*(step("read_file", path=path) for path in paths))

    assert (host.workspace("other") / "mine.txt").read_text() == "private"
    assert [path for path, result in zip(paths, results, strict=True) if "ok" in result] == []


@pytest.fixture
def resident(start_host, checkpoint):
    return start_host(plugins={"probe": "resident"}, grants=checkpoint.grants)


def test_a_resident_plugin_keeps_its_memory_until_it_traps(resident):
    counts = [resident.ok(step("count"), session=session) for session in ("one", "two")]

    resident.attempt(step("panic"))

    assert resident.plugin()["resident"]
    assert [*counts, resident.ok(step("count"))] == [1, 2, 1]


def test_the_calls_of_a_resident_plugin_queue(resident, meanwhile):
    calls = [meanwhile(resident.run, step("count"), step("sleep", ms=20), step("count")) for _ in range(5)]

    spans = sorted(values(one.result())[::2] for one in calls)

    assert spans == [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]]


def test_a_resident_plugin_sees_only_the_artifact_folder_of_the_current_session(resident):
    resident.ok(step("write_file", path="/artifacts/note", text="private"), session="one")

    resident.refusal(step("read_file", path="/artifacts/note"), session="two")

    assert resident.ok(step("read_file", path="/artifacts/note"), session="one") == "private"


def test_an_interrupted_resident_call_runs_to_its_end_with_its_deliveries_refused(resident, model, checkpoint):
    model.script(call(probe(step("count"), checkpoint.step, send_text("Too late"), step("count"))))
    client = resident.connect()
    client.say("Go")
    checkpoint.wait_until_reached()

    client.send("interrupt")
    client.expect("reply_end", outcome="interrupted")
    checkpoint.open()

    assert resident.ok(step("count")) == 3
    assert resident.drain(client) == []
