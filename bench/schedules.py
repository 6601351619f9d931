"""The CPU time of an idle host with many waiting jobs, beside one with none over the same seconds."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import Host, built, expect, row, serving

JOBS, JOBS_PER_CALL, CALLERS = 100_000, 125, 32
DAY_MS = 24 * 60 * 60 * 1000
SETTLE_SECONDS, IDLE_SECONDS = 2, 5


def add_jobs(host: Host, first: int) -> None:
    numbers = range(first, first + JOBS_PER_CALL)
    with host.connect() as client:
        client.probe(*({"op": "schedule", "id": str(n), "in_ms": DAY_MS + n * 1000, "steps": []} for n in numbers))


def waiting_jobs(host: Host) -> float:
    with host.connect() as client:
        [probe] = client.get("/api/plugins")
    return next(float(usage["used"]) for usage in probe["usage"] if usage["limit"] == "schedules")


def measure() -> None:
    config = f"[limits]\nschedules = {JOBS}\n"
    with serving(built("probe"), config=config) as full, serving(built("probe"), config=config) as empty:
        with ThreadPoolExecutor(CALLERS) as pool:
            list(pool.map(partial(add_jobs, full), range(0, JOBS, JOBS_PER_CALL)))
        counts = (waiting_jobs(full), waiting_jobs(empty))
        expect(counts == (JOBS, 0), f"the hosts hold {counts} jobs")
        time.sleep(SETTLE_SECONDS)
        full_before, empty_before = full.program.cpu_seconds(), empty.program.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        ours, beside = full.program.cpu_seconds() - full_before, empty.program.cpu_seconds() - empty_before
    row(f"CPU time in {IDLE_SECONDS} idle seconds, {JOBS:,} jobs waiting (10 ms ticks)", ours, ("no jobs", beside))
