"""`ctx.output`: messages sent as the assistant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from . import _abi, _json
from ._abi import call, case, delivery, optional_text, types, word
from .parts import Part, Source, lower_media, lower_parts, lower_source

HistoryPolicy = Literal["persist", "model_hidden", "transient"]
DispatchStatus = Literal["pending", "scheduled", "delivered", "failed", "unrouted"]


class SendOptions(TypedDict, total=False):
    """Who sees a delivery, and what history keeps of it."""

    write_history: bool | None
    history_policy: HistoryPolicy | None
    visible: bool
    history_text: str | None
    failure_history_text: str | None
    delivery_metadata: object


class MediaOptions(SendOptions, total=False):
    """What a media send takes besides."""

    media_type: str | None
    name: str | None
    summary: str | None
    artifact_metadata: object


@dataclass(frozen=True)
class DeliveryHandle:
    """An accepted delivery. `artifacts` holds the URL of each media part."""

    delivery_id: str
    artifacts: list[str]


class Output:
    """Sends to the session of the call. A send returns once the host has accepted it."""

    def send(
        self,
        blocks: Part | Sequence[Part],
        kind: Literal["message", "progress", "notice"] = "message",
        **options: Unpack[SendOptions],
    ) -> DeliveryHandle:
        """Sends mixed parts, in order, as one delivery."""
        return _handle(call(delivery.send, lower_parts(blocks), case(delivery.DeliveryKind, kind), _lower(options)))

    def send_text(self, text: str, **options: Unpack[SendOptions]) -> DeliveryHandle:
        """Sends text."""
        return _handle(call(delivery.send_text, _abi.text(text, "text"), _lower(options)))

    def send_image(self, source: Source, caption: str | None = None, **options: Unpack[MediaOptions]) -> DeliveryHandle:
        """Sends a picture. In later turns the model reads only `history_text`."""
        return _send_media(delivery.send_image, source, caption, options)

    def send_audio(self, source: Source, caption: str | None = None, **options: Unpack[MediaOptions]) -> DeliveryHandle:
        """Sends a sound."""
        return _send_media(delivery.send_audio, source, caption, options)

    def send_video(self, source: Source, caption: str | None = None, **options: Unpack[MediaOptions]) -> DeliveryHandle:
        """Sends a video."""
        return _send_media(delivery.send_video, source, caption, options)

    def send_file(self, source: Source, caption: str | None = None, **options: Unpack[MediaOptions]) -> DeliveryHandle:
        """Sends a download."""
        return _send_media(delivery.send_file, source, caption, options)

    def progress(self, text: str, visible: bool = True, delivery_metadata: object = None) -> DeliveryHandle:
        """Shows a status line in place of this plugin's previous one."""
        metadata = _json.encode_optional(delivery_metadata)
        return _handle(call(delivery.progress, _abi.text(text, "text"), bool(visible), metadata))

    def notice(self, text: str, visible: bool = True, delivery_metadata: object = None) -> DeliveryHandle:
        """Shows a remark that history does not keep."""
        metadata = _json.encode_optional(delivery_metadata)
        return _handle(call(delivery.notice, _abi.text(text, "text"), bool(visible), metadata))

    def status(self, sent: DeliveryHandle | str, *, wait: bool = False) -> DispatchStatus:
        """How far a delivery has come. With `wait`, returns once that has settled."""
        delivery_id = sent.delivery_id if isinstance(sent, DeliveryHandle) else _abi.text(sent, "a delivery id")
        status: DispatchStatus = word(call(delivery.delivery_status, delivery_id, bool(wait)))
        return status


def _send_media(
    send: Callable[[types.Media, delivery.SendOptions], delivery.DeliveryHandle],
    source: Source,
    caption: str | None,
    options: MediaOptions,
) -> DeliveryHandle:
    details = (options.pop("media_type", None), options.pop("name", None), options.pop("summary", None))
    media = lower_media(lower_source(source), caption, *details, options.pop("artifact_metadata", None))
    return _handle(call(send, media, _lower(options)))


def _lower(options: SendOptions) -> delivery.SendOptions:
    if unknown := options.keys() - SendOptions.__optional_keys__:
        raise TypeError(f"a send has no option {min(unknown)!r}")
    write, policy = options.get("write_history"), options.get("history_policy")
    return delivery.SendOptions(
        write_history=None if write is None else bool(write),
        history_policy=None if policy is None else case(delivery.HistoryPolicy, policy),
        visible=bool(options.get("visible", True)),
        history_text=optional_text(options.get("history_text"), "history_text"),
        failure_history_text=optional_text(options.get("failure_history_text"), "failure_history_text"),
        delivery_metadata=_json.encode_optional(options.get("delivery_metadata")),
    )


def _handle(accepted: delivery.DeliveryHandle) -> DeliveryHandle:
    return DeliveryHandle(accepted.delivery_id, accepted.artifacts)
