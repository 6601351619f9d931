"""`ctx.images` and `ctx.media`: the host's media store."""

import io
from typing import TYPE_CHECKING

from ._abi import call, media_store, optional_text, text
from .parts import Source, StoredMedia, lower_source

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK = 1 << 20


class Images:
    """Makes pictures fit for the model and for frontends."""

    def upload(self, image: Source, *, keep: bool = False) -> StoredMedia:
        """Stores an image as an upright JPEG. Without `keep`, it lasts a day unless history refers to it."""
        return _lift(call(media_store.upload, lower_source(image), bool(keep)))


class MediaReader(io.BufferedReader):
    """Stored media as a binary file that is read from start to end."""

    def __init__(self, reader: media_store.MediaReader) -> None:
        super().__init__(_Stream(reader), _CHUNK // 16)
        self.info = _lift(reader.info())


class Media:
    """Stores and reads any content."""

    def store(self, content: Source, name: str | None = None, *, keep: bool = False) -> StoredMedia:
        """Stores content unchanged."""
        return _lift(call(media_store.store, lower_source(content), optional_text(name, "name"), bool(keep)))

    def release(self, media: StoredMedia | str) -> None:
        """Lets go of kept media."""
        call(media_store.release, _url(media))

    def open(self, media: StoredMedia | str) -> MediaReader:
        """Opens the plugin's own media, or this session's, such as a user's attachment."""
        return MediaReader(call(media_store.open, _url(media)))


class _Stream(io.RawIOBase):
    def __init__(self, reader: media_store.MediaReader) -> None:
        self._reader = reader

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        chunk = call(self._reader.read, min(len(view), _CHUNK))
        view[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        if not self.closed:
            self._reader.__exit__(None, None, None)
        super().close()


def _url(media: StoredMedia | str) -> str:
    return media.url if isinstance(media, StoredMedia) else text(media, "a media URL")


def _lift(stored: media_store.StoredMedia) -> StoredMedia:
    return StoredMedia(stored.url, stored.mime, stored.name, stored.size)
