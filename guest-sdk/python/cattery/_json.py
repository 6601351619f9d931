"""Python values as JSON text."""

import dataclasses
import json
from collections.abc import Mapping, Set
from datetime import date, time
from enum import Enum


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Set):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


_encoder = json.JSONEncoder(default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode(value: object) -> str:
    written = _encoder.encode(value)
    # A lone surrogate has no UTF-8 form.
    return written if written.isascii() else written.encode(errors="replace").decode()


def encode_optional(value: object) -> str | None:
    return None if value is None else encode(value)
