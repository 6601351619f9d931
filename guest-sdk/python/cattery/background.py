"""Work for later, and word to other plugins."""

from datetime import datetime, timedelta

from . import _json
from ._abi import background, call, expect, text


def schedule(id: str, job: str, when: timedelta | datetime, payload: object = None) -> None:
    """Runs the `@job` of that name later, in this session. It replaces a waiting job with the same `id`."""
    call(background.schedule, text(id, "id"), text(job, "job"), _due(when), _json.encode(payload))


def cancel_schedule(id: str) -> bool:
    """Removes a waiting job, and says whether there was one."""
    return bool(call(background.cancel_schedule, text(id, "id")))


def emit(name: str, data: object = None) -> None:
    """Queues the event `<this plugin>.<name>` for every plugin that handles it."""
    call(background.emit, text(name, "name"), _json.encode(data))


def _due(when: timedelta | datetime) -> background.Due:
    if isinstance(when, datetime):
        return background.Due_AtMs(max(0, round(when.timestamp() * 1000)))
    return background.Due_InMs(max(0, round(expect(timedelta, when, "when").total_seconds() * 1000)))
