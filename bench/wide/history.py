"""Reading, saving and deleting a long history, and listing many sessions."""

import json
from collections.abc import Iterator
from functools import partial

from harness import Client, Host, Step, built, expect, run, serving

from .growth import Work, growth
from .samples import prose, unique_name

ROWS, SESSIONS = (2000, 20_000), (200, 2000)
SENDS_PER_CALL, PAGE = 500, 100


def numbered_sends(rows: int) -> Iterator[list[Step]]:
    """The steps of each call."""
    for first in range(0, rows, SENDS_PER_CALL):
        numbers = range(first, min(rows, first + SENDS_PER_CALL))
        yield [{"op": "send_text", "text": f"Row {number + 1}: {prose(200)}"} for number in numbers]


def fill(client: Client, session: str, rows: int) -> None:
    for steps in numbered_sends(rows):
        client.probe(*steps, session=session)


def page_back(host: Host, rows: int) -> None:
    with host.connect() as client:
        for before in range(rows + 1, 1, -PAGE):
            frames = client.get(f"/api/sessions/main/messages?before={before}")["frames"]
            expect(frames[0]["seq"] == before - PAGE, frames[0])


def inspect(host: Host, rows: int) -> None:
    expect(json.loads(run(host.folder, "history", "main", "--json"))["rows"][-1]["seq"] == rows, "a wrong last row")


def export(host: Host, rows: int) -> None:
    expect(run(host.folder, "sessions", "export", "main").count(b"\n") == rows, "rows are missing")


def back_up(host: Host, rows: int) -> None:
    archive = host.folder / f"{unique_name()}.tar"
    run(host.folder, "backup", archive)
    expect(archive.stat().st_size > 200 * rows, "rows are missing")


def list_sessions(host: Host, sessions: int) -> None:
    expect(run(host.folder, "sessions", "list").count(b"\n") >= sessions, "sessions are missing")


def measure() -> None:
    with serving(built("probe")) as small, serving(built("probe")) as large:

        def delete(rows: int) -> Work:
            with small.connect() as client:
                fill(client, "doomed", rows)
            return lambda: run(small.folder, "sessions", "delete", "doomed")

        hosts = dict(zip(ROWS, (small, large), strict=True))
        for rows, host in hosts.items():
            with host.connect() as client:
                fill(client, "main", rows)
        growth("Page through a session", "HTTP", "rows", ROWS, lambda n: partial(page_back, hosts[n], n), rounds=3)
        growth("Inspect its latest rows", "`cattery history`", "rows", ROWS, lambda n: partial(inspect, hosts[n], n))
        growth("Export it", "`cattery sessions`", "rows", ROWS, lambda n: partial(export, hosts[n], n), rounds=3)
        growth("Back it up", "`cattery backup`", "rows", ROWS, lambda n: partial(back_up, hosts[n], n), rounds=3)
        growth("Delete it", "`cattery sessions`", "rows", ROWS, delete, rounds=3)

        hosts = dict(zip(SESSIONS, (small, large), strict=True))
        for sessions, host in hosts.items():
            with host.connect() as client:
                for _ in range(sessions - 1):
                    fill(client, unique_name(), 1)
        growth(
            "List sessions", "`cattery sessions`", "sessions", SESSIONS, lambda n: partial(list_sessions, hosts[n], n)
        )
