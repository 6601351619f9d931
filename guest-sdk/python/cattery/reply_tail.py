"""`ctx.reply_tail`: pictures under the reply that asked for them."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict

from ._abi import expect, reply_tail, text, word
from .parts import Part, lower_parts

HostReply: TypeAlias = reply_tail.HostReply
"""The right to attach images to one reply. It is opaque, and only the host can make one."""

TailState = Literal["registered", "submitted", "cancelled", "failed", "uncertain"]


class TailReceipt(TypedDict):
    """Where a registration stands. A refusal is a receipt too, not an exception."""

    status: TailState
    reason: NotRequired[str]
    message: NotRequired[str]
    duplicate: NotRequired[bool]
    submitted_at: NotRequired[int]


class ReplyTail:
    """Each method takes `ctx.host_reply`, and an id that is the plugin's own choice."""

    def register(self, reply: HostReply, registration_id: str, parts: Part | Sequence[Part]) -> TailReceipt:
        """Has the host hold one or two images for the reply. It never waits for the reply."""
        return _lift(reply_tail.register_tail(*_checked(reply, registration_id), lower_parts(parts)))

    def status(self, reply: HostReply, registration_id: str) -> TailReceipt:
        """The current receipt."""
        return _lift(reply_tail.tail_status(*_checked(reply, registration_id)))

    def cancel(self, reply: HostReply, registration_id: str) -> TailReceipt:
        """Withdraws a registration that has not been sent."""
        return _lift(reply_tail.cancel_tail(*_checked(reply, registration_id)))


def _checked(reply: HostReply, registration_id: str) -> tuple[HostReply, str]:
    return expect(reply_tail.HostReply, reply, "reply"), text(registration_id, "registration_id")


def _lift(answer: reply_tail.TailReceipt) -> TailReceipt:
    receipt = TailReceipt(status=word(answer.status))
    if answer.reason is not None:
        receipt["reason"] = answer.reason
    if answer.message is not None:
        receipt["message"] = answer.message
    if answer.duplicate:
        receipt["duplicate"] = True
    if answer.submitted_at is not None:
        receipt["submitted_at"] = answer.submitted_at
    return receipt
