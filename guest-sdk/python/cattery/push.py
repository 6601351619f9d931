"""`ctx.push_message`: speaking first, under the plugin's own name."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ._abi import call, case, integer, optional_text, push, word
from .parts import Part, lower_parts


class DroppedPart(TypedDict):
    """A part that did not reach the user (`chat`) or the `model`."""

    index: int
    path: Literal["chat", "model"]
    reason: str
    message: str


class PushReceipt(TypedDict):
    """What became of a push."""

    delivery_id: str | None
    dropped: list[DroppedPart]


def push_message(
    parts: Part | Sequence[Part],
    *,
    visibility: Sequence[Literal["chat", "hud"]] = (),
    ai_behavior: Literal["respond", "read", "blind"] = "respond",
    priority: int = 0,
    coalesce_key: str | None = None,
    session: str | None = None,
) -> PushReceipt:
    """Shows parts to the user (`visibility`), to the model (`ai_behavior`), or to both."""
    if isinstance(visibility, str):
        raise TypeError(f"visibility is a list: write [{visibility!r}]")
    options = push.PushOptions(
        visibility=[case(push.Surface, surface) for surface in visibility],
        ai_behavior=case(push.AiBehavior, ai_behavior),
        priority=integer(priority, "priority", -(2**31), 2**31),
        coalesce_key=optional_text(coalesce_key, "coalesce_key"),
        session=optional_text(session, "session"),
    )
    receipt = call(push.push_message, lower_parts(parts), options)
    dropped = [
        DroppedPart(index=part.index, path=word(part.path), reason=part.reason, message=part.message)
        for part in receipt.dropped
    ]
    return PushReceipt(delivery_id=receipt.delivery_id, dropped=dropped)
