"""Plugins that do not load, and changes to files, grants and settings while the host runs."""

import stat

import pytest

from support.handmade import answering, handmade, with_assets, with_tools
from support.paths import built
from support.probe import step
from support.waiting import eventually

CORE_MODULE = b"\0asm\x01\0\0\0"
EMPTY_COMPONENT = b"\0asm\x0d\0\x01\0"


def answer_of(host, plugin: str = "changing"):
    return host.call(plugin, "answer", {}).json().get("result")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"just some text", "WebAssembly", id="not wasm"),
        pytest.param(answering(1)[:300], "partly copied", id="cut off"),
        pytest.param(CORE_MODULE, "component", id="core module"),
        pytest.param(EMPTY_COMPONENT, "cattery:plugin", id="not a plugin"),
        pytest.param(handmade(with_tools(), abi="2.0.0"), "2.0.0", id="newer ABI"),
        pytest.param(handmade({"no": "handlers"}), "handlers", id="bad manifest"),
        pytest.param(handmade(with_tools(**{"bad name!": {}})), "bad name!", id="bad tool name"),
        pytest.param(handmade(with_tools(odd={"type": 5})), "schema", id="bad schema"),
        pytest.param(with_assets(answering(1), {"../outside.txt": b""}), "outside.txt", id="asset outside"),
    ],
)
def test_a_bad_file_is_listed_with_the_cause_and_the_others_load(start_host, content, cause):
    host = start_host(plugins={"bad": content, "good": answering("fine")})

    assert host.plugin("bad")["state"] == "failed"
    assert cause in host.plugin("bad")["error"]
    assert answer_of(host, "good") == "fine"


def test_a_file_past_the_size_limit_is_not_loaded(start_host):
    host = start_host({"limits": {"file_mib": 1}}, plugins={"big": EMPTY_COMPONENT + bytes(1024 * 1024)})

    assert "file_mib" in host.plugin("big")["error"]


def test_a_manifest_may_have_keys_from_the_future(start_host):
    host = start_host(plugins={"changing": handmade({**with_tools(answer={}), "colour": "blue"}, "fine")})

    assert answer_of(host) == "fine"


def test_a_plugin_loads_without_the_grants_that_it_asks_for(start_host):
    plugin = start_host(grants={"model": True}).plugin()

    assert (plugin["state"], sorted(plugin["tools"])) == ("ready", ["run", "run_plain"])
    given = {grant["line"]: grant["given"] for grant in plugin["grants"] if grant["asked"]}
    assert given == {"model = true": True, "conversation = true": False, 'net = ["127.0.0.1:8123"]': False}


def test_a_file_is_loaded_replaced_and_unloaded_without_a_restart(host, model):
    host.add_plugin("changing", answering("first"))
    eventually(lambda: answer_of(host) == "first")

    host.add_plugin("changing", answering("second"))
    eventually(lambda: answer_of(host) == "second")
    host.connect().turn()
    (host.plugins / "changing.wasm").unlink()
    eventually(lambda: host.plugin("changing") is None)
    host.connect().turn()

    assert ["changing__answer" in prompt.tools for prompt in model.prompts.items] == [True, False]


def test_a_half_copied_file_leaves_the_old_version_serving(start_host):
    host = start_host(plugins={"changing": answering("old")})
    new = answering("new")

    with (host.plugins / "changing.wasm").open("wb", buffering=0) as copy:
        copy.write(new[:300])
        eventually(lambda: host.plugin("changing").get("error"))
        assert (host.plugin("changing")["state"], answer_of(host)) == ("ready", "old")
        copy.write(new[300:])

    eventually(lambda: answer_of(host) == "new")
    assert host.plugin("changing").get("error") is None


def test_a_running_call_finishes_on_the_old_version(start_host, checkpoint, meanwhile):
    host = start_host(grants=checkpoint.grants)
    running = meanwhile(host.ok, checkpoint.step, step("echo", value="old"))
    checkpoint.wait_until_reached()

    host.add_plugin("probe", answering("new"))
    eventually(lambda: answer_of(host, "probe") == "new")
    checkpoint.open()

    assert running.result() == "old"


def test_data_outlasts_a_new_version(host):
    host.ok(step("kv_set", key="name", value="Sam"))

    host.add_plugin("probe", built("resident").read_bytes())
    eventually(lambda: host.plugin()["resident"], timeout=120)

    assert host.ok(step("kv_get", key="name")) == "Sam"


@pytest.mark.parametrize("source", ["probe", "resident"])
def test_a_grant_is_given_and_taken_back_without_a_restart(start_host, serve, source):
    host, server = start_host(plugins={"probe": source}), serve()

    def outcome():
        return host.run(step("http_get", url=server.url))[0].get("error", "allowed")

    assert outcome() == "denied"
    host.configure({"plugins": {"probe": {"net": [server.address]}}})
    eventually(lambda: outcome() == "allowed")
    host.configure({"plugins": {"probe": {"net": []}}})
    eventually(lambda: outcome() == "denied")


def test_a_mistake_in_the_config_is_logged_and_the_old_grants_stay(start_host):
    host = start_host(grants={"conversation": True})

    host.configure({"plugins": {"probe": {"conversation": None, "convresation": True}}})

    host.log.wait_for("convresation")
    assert host.ok(step("history")) == []


def test_settings_have_defaults_and_take_the_operators_values(start_host):
    host = start_host(grants={"settings": {"greeting": "ahoy"}}, plugins={"probe": "probe", "plain": "probe"})

    assert [host.ok(step("settings"), plugin=name)["greeting"] for name in ("probe", "plain")] == ["ahoy", "hello"]


def test_a_wrong_setting_is_reported_at_load(start_host):
    plugin = start_host(grants={"settings": {"greeting": 5}}).plugin()

    assert plugin["state"] == "failed"
    assert "greeting" in plugin["error"]


def test_the_api_changes_settings_in_the_config_file_and_keeps_its_comments(prepare_host):
    host = prepare_host()
    host.config_file.write_text("# My notes\n" + host.config_file.read_text())
    host.start()

    wrong, right = (host.http.patch("/api/plugins/probe", json={"settings": {"greeting": new}}) for new in (5, "ahoy"))

    assert (wrong.status_code, right.json()["settings"]) == (400, {"greeting": "ahoy"})
    host.restart()
    assert host.ok(step("settings"))["greeting"] == "ahoy"
    assert host.config_file.read_text().startswith("# My notes\n")


def test_a_plugin_is_switched_off_and_on(host, model):
    off = host.http.patch("/api/plugins/probe", json={"enabled": False}).json()
    host.connect().turn()
    assert (off["state"], model.latest.tools, host.attempt().status_code) == ("disabled", [], 404)
    host.log.wait_for("lifecycle stop")

    host.http.patch("/api/plugins/probe", json={"enabled": True})

    assert host.attempt().status_code == 200
    host.log.wait_for("lifecycle start", count=2)


def test_compiled_code_is_private_and_never_taken_as_a_plugin(start_host, tmp_path):
    cache = tmp_path / "cache"
    host = start_host(plugins={"changing": answering(1)}, env={"CATTERY_CACHE": str(cache)})
    [compiled] = [file for file in cache.rglob("*") if file.is_file()]

    host.add_plugin("precompiled", compiled.read_bytes())

    assert eventually(lambda: host.plugin("precompiled"))["state"] == "failed"
    assert stat.S_IMODE(compiled.parent.stat().st_mode) == 0o700
