"""What the host holds or stores for a plugin is counted, whichever way it arrives."""

from support.probe import send_text, step, values


def test_json_is_measured_across_all_parts(host):
    control = {"type": "control", "name": "pose", "data": [0] * 50_000}

    assert "text_kib" in host.refusal(step("send", blocks=[control] * 3))["message"]


def test_the_metadata_of_a_transient_artifact_counts_towards_the_day(start_host):
    host = start_host(grants={"limits": {"daily_mib": 1}})
    send = step("send_image", source="red.png", history_policy="transient", artifact_metadata="x" * 200_000)

    assert "daily_mib" in host.refusal(step("repeat", times=6, step=send))["message"]


def test_a_flood_of_unrouted_transient_sends_leaves_few_events(host):
    host.ok(step("repeat", times=500, step=send_text("Anyone?", history_policy="transient")))

    assert len(host.history()["transient"]) == 20


def test_kept_media_and_files_share_one_quota_within_a_call(start_host):
    host = start_host(grants={"limits": {"files_mib": 1}})

    def write(name):
        return step("write_file", path=name, text="x" * 1000, times=350)

    results = host.run(write("one"), step("store", path="one", keep=True), write("two"))

    assert ["ok" in result for result in results] == [True, True, False]


def test_a_call_finds_what_it_has_just_sent_in_history(start_host):
    host = start_host(grants={"conversation": True})

    _, frames = values(host.run(send_text("Noted"), step("history")))

    assert [frame["fallback_text"] for frame in frames] == ["Noted"]
