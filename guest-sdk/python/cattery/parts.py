"""The pieces of a message, and their form in the ABI."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _json
from ._abi import optional_text, text, types
from .errors import HostError


@dataclass(frozen=True)
class StoredMedia:
    """Media that the host holds. It is accepted as a part and as a source."""

    url: str
    mime: str
    name: str | None
    size: int


Source: TypeAlias = bytes | bytearray | memoryview | str | os.PathLike[str] | StoredMedia
"""The content itself, a path, a link, a `/media/<id>` reference, or stored media."""

Part: TypeAlias = str | StoredMedia | Mapping[str, Any]
"""Text, stored media, or a mapping such as `{"type": "image", "data": png}`."""

_MEDIA_PARTS: dict[str, Any] = {
    "image": types.Part_Image,
    "audio": types.Part_Audio,
    "video": types.Part_Video,
    "file": types.Part_File,
}


def lower_source(source: Source) -> types.Source:
    if isinstance(source, bytes | bytearray | memoryview):
        return types.Source_Bytes(bytes(source))
    if isinstance(source, StoredMedia):
        return types.Source_Url(source.url)
    if isinstance(source, str | os.PathLike):
        return types.Source_Path(text(os.fspath(source), "a path"))
    raise TypeError(f"a source is bytes, a path, a URL or StoredMedia, not {type(source).__name__}")


def lower_media(
    source: types.Source,
    caption: str | None = None,
    media_type: str | None = None,
    name: str | None = None,
    summary: str | None = None,
    artifact_metadata: object = None,
) -> types.Media:
    return types.Media(
        source=source,
        media_type=optional_text(media_type, "media_type"),
        caption=optional_text(caption, "caption"),
        name=optional_text(name, "name"),
        summary=optional_text(summary, "summary"),
        artifact_metadata=_json.encode_optional(artifact_metadata),
    )


def lower_parts(parts: Part | Sequence[Part]) -> list[types.Part]:
    if isinstance(parts, str | StoredMedia | Mapping):
        return [_lower_part(parts)]
    return [_lower_part(part) for part in parts]


def _lower_part(part: Part) -> types.Part:
    match part:
        case str():
            return types.Part_Text(text(part, "text"))
        case StoredMedia():
            kind = part.mime.partition("/")[0]
            return _lower_part({"type": kind if kind in _MEDIA_PARTS else "file", "url": part.url, "name": part.name})
        case {"type": "text", "text": words}:
            return types.Part_Text(text(words, "text"))
        case {"type": "control", "name": name}:
            return types.Part_Control(types.Command(text(name, "name"), _json.encode(part.get("data"))))
        case {"type": "ui_action", "action": action}:
            rest = {key: value for key, value in part.items() if key not in ("type", "action")}
            return types.Part_UiAction(types.Command(text(action, "action"), _json.encode(rest)))
        case {"type": "image" | "audio" | "video" | "file" as kind}:
            details = {key: part.get(key) for key in ("caption", "name", "summary", "artifact_metadata")}
            media = lower_media(_source_of(part), media_type=part.get("mime"), **details)
            lowered: types.Part = _MEDIA_PARTS[kind](media)
            return lowered
    raise HostError("invalid", f"{part!r:.100} is not a text, image, audio, video, file, control or ui_action part")


def _source_of(part: Mapping[str, Any]) -> types.Source:
    match part:
        case {"data": bytes() | bytearray() | memoryview() as data}:
            return lower_source(data)
        case {"path": path} if path is not None:
            return lower_source(path)
        case {"url": str(url)}:
            return types.Source_Url(text(url, "url"))
    raise HostError("invalid", f"a part of type {part['type']} needs `data` (bytes), `path` or `url`")
