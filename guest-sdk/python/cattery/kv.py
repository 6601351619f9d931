"""`ctx.kv` and `ctx.shared_kv`: durable values."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _json
from ._abi import call, expect, kv, text

T = TypeVar("T")


class KeyValue:
    """Values as JSON, or as bytes. A write is on disk when it returns."""

    def __init__(self, scope: kv.Scope) -> None:
        self._scope = scope

    def get(self, key: str, default: object = None) -> Any:
        """The value of a key, or `default`."""
        stored = self.get_bytes(key)
        return default if stored is None else json.loads(stored)

    def set(self, key: str, value: object) -> None:
        """Sets a key."""
        self.set_bytes(key, _json.encode(value).encode())

    def get_bytes(self, key: str) -> bytes | None:
        """The bytes under a key."""
        stored: bytes | None = call(kv.get, self._scope, text(key, "key"))
        return stored

    def set_bytes(self, key: str, value: bytes) -> None:
        """Sets a key to bytes."""
        call(kv.set, self._scope, text(key, "key"), expect(bytes, value, "value"))

    def delete(self, key: str) -> None:
        """Removes a key, if it is there."""
        call(kv.delete, self._scope, text(key, "key"))

    def keys(self, prefix: str = "") -> Iterator[str]:
        """Every key that starts with `prefix`, in order."""
        after = None
        while page := call(kv.list_keys, self._scope, text(prefix, "prefix"), after):
            yield from page
            after = page[-1]

    def compare_and_swap(self, key: str, expected: object, value: object) -> bool:
        """Sets a key only if its JSON text is that of `expected`, and says whether it did. `None` means absent."""
        return self._swap(key, _stored(expected), _stored(value))

    def update(self, key: str, change: Callable[[Any], T], default: object = None) -> T:
        """Stores and returns `change(value)`, trying again if another call wrote in between. `None` deletes."""
        while True:
            before = self.get_bytes(key)
            # Through JSON, so that a second try never sees what the first did to `default`.
            value = change(json.loads(_json.encode(default) if before is None else before))
            if self._swap(key, before, _stored(value)):
                return value

    def _swap(self, key: str, expected: bytes | None, value: bytes | None) -> bool:
        return bool(call(kv.compare_and_swap, self._scope, text(key, "key"), expected, value))


def _stored(value: object) -> bytes | None:
    return None if value is None else _json.encode(value).encode()
