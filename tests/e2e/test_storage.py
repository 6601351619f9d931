"""A plugin's keys, files and mounts, and their quotas."""

import pytest

from support.handmade import with_assets
from support.paths import built
from support.probe import step, values

MIB = 1024 * 1024


def put(key: str, value: str, **keys) -> dict:
    return step("kv_set", key=key, value=value, **keys)


def get(key: str, **keys) -> dict:
    return step("kv_get", key=key, **keys)


def swap(expected: str | None, value: str | None) -> dict:
    return step("kv_swap", key="lock", expected=expected, value=value)


def fill(path: str, kib: int) -> dict:
    return step("write_file", path=path, text="x" * 1024, times=kib)


def test_keys_belong_to_one_plugin_and_one_session_unless_they_are_shared(start_host):
    host = start_host(plugins={"probe": "probe", "other": "probe"})
    host.ok(put("name", "mine"), put("name", "ours", shared=True))
    both = [get("name"), get("name", shared=True)]

    host.restart()

    assert values(host.run(*both)) == ["mine", "ours"]
    assert values(host.run(*both, session="elsewhere")) == [None, "ours"]
    assert values(host.run(*both, plugin="other")) == [None, None]


def test_keys_are_listed_in_order_by_a_literal_prefix(host):
    host.ok(*(put(key, "v") for key in ("a%2", "a%1", "a%3", "ab", "A%4")), step("kv_delete", key="a%3"))

    assert host.ok(step("kv_list", prefix="a%")) == ["a%1", "a%2"]


def test_a_swap_happens_only_from_the_expected_value(host):
    steps = [swap(None, "a"), swap(None, "b"), swap("b", "c"), get("lock"), swap("a", None), get("lock")]

    assert values(host.run(*steps)) == [True, False, False, "a", True, None]


def test_of_many_swaps_at_once_one_wins(host, meanwhile):
    attempts = [meanwhile(host.ok, swap(None, str(n))) for n in range(16)]

    winners = [str(n) for n, attempt in enumerate(attempts) if attempt.result()]

    assert winners == [host.ok(get("lock"))]


def test_the_key_quota_spans_sessions_and_restarts_and_writes_nothing_by_half(start_host):
    host = start_host(grants={"limits": {"kv_mib": 1}})
    large = "x" * 400_000
    host.ok(put("a", large), put("a", large), put("b", large), put("c", "small"))
    host.restart()

    refusal = host.refusal(put("c", large))
    host.refusal(put("d", large), session="other")

    assert refusal["error"] == "limit"
    assert "kv_mib" in refusal["message"]
    assert host.log.wait_for("kv_mib")
    assert host.ok(get("c")) == "small"
    assert {use["limit"]: use["used"] for use in host.plugin()["usage"]}["kv_mib"] == pytest.approx(0.76, abs=0.02)
    host.ok(step("kv_delete", key="a"), put("c", large))


@pytest.mark.parametrize("folder", ["/data", "/artifacts"])
def test_a_guest_that_writes_without_end_is_stopped_near_its_quota(start_host, folder):
    host = start_host(grants={"limits": {"files_mib": 2}})

    host.refusal(fill(f"{folder}/endless", 100_000))

    [file] = host.data.rglob("endless")
    assert file.stat().st_size < 3 * MIB
    assert host.log.wait_for("files_mib")
    host.ok(step("remove_file", path=f"{folder}/endless"), fill(f"{folder}/modest", 1000))


def test_rewriting_a_file_does_not_use_up_the_quota_but_old_files_count(start_host):
    host = start_host(grants={"limits": {"files_mib": 1}})
    host.ok(step("repeat", times=5, step=fill("/data/again", 600)))

    host.restart()

    host.refusal(fill("/artifacts/more", 600))
    assert (host.workspace() / "again").stat().st_size == 600 * 1024


def test_a_mount_is_writable_only_if_granted_so(start_host, tmp_path):
    for name in ("photos", "outbox"):
        (tmp_path / name).mkdir()
    (tmp_path / "photos/list.txt").write_text("original")
    mounts = {"photos": {"path": "../photos"}, "outbox": {"path": "../outbox", "writable": True}}
    host = start_host(grants={"mounts": mounts, "limits": {"files_mib": 1}})

    assert host.ok(step("read_file", path="/mounts/photos/list.txt")) == "original"
    host.refusal(step("write_file", path="/mounts/photos/list.txt", text="changed"))
    host.refusal(step("remove_file", path="/mounts/photos/list.txt"))
    host.refusal(step("read_file", path="/mounts/outbox/../photos/list.txt"))
    host.ok(step("write_file", path="/mounts/outbox/letter.txt", text="written"))
    host.refusal(fill("/mounts/outbox/endless", 100_000))

    assert (tmp_path / "photos/list.txt").read_text() == "original"
    assert (tmp_path / "outbox/letter.txt").read_text() == "written"
    assert (tmp_path / "outbox/endless").stat().st_size < 2 * MIB


def test_assets_travel_in_the_file_and_can_be_read_and_sent_but_not_changed(start_host):
    host = start_host(plugins={"probe": with_assets(built("probe").read_bytes(), {"poems/cat.txt": b"Miaow"})})
    path = "/assets/poems/cat.txt"

    host.refusal(step("write_file", path=path, text="Woof"))

    assert host.ok(step("read_file", path=path)) == "Miaow"
    assert host.media(host.ok(step("send_file", source=path))["url"]) == b"Miaow"
