# mypy: disable-error-code="import-not-found"
"""Reading the conversation. Needs the `conversation` grant."""

import json
from typing import Any

from wit_world.imports import history

from ._abi import call, integer


def read(*, before: int | None = None, limit: int = 50) -> list[dict[str, Any]]:
    """The latest visible messages with a `seq` below `before`, oldest first, as `chat_blocks` frames."""
    below = None if before is None else integer(before, "before", 0, 2**64)
    frames: list[dict[str, Any]] = json.loads(call(history.read_history, below, integer(limit, "limit", 0, 2**32)))
    return frames
