# mypy: disable-error-code="import-not-found"
"""The bindings that each build generates from the WIT, and the way into them."""

from collections.abc import Callable
from enum import Enum
from typing import Any, ParamSpec, TypeVar

from componentize_py_types import Err
from wit_world.exports import handlers
from wit_world.imports import background, delivery, kv, media_store, push, reply_tail, types

from .errors import HostError

__all__ = ["Err", "background", "delivery", "handlers", "kv", "media_store", "push", "reply_tail", "types"]

P = ParamSpec("P")
T = TypeVar("T")
E = TypeVar("E", bound=Enum)


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls the host, and raises its refusal as a `HostError`."""
    try:
        return function(*args, **kwargs)
    except Err as refusal:
        raise HostError(word(refusal.value.code), refusal.value.message) from None


def word(member: Enum) -> Any:
    """The name by which authors know an enum's case."""
    return member.name.lower()


def case(enum: type[E], name: str) -> E:
    """The reverse of `word`."""
    for member in enum:
        if word(member) == name:
            return member
    raise HostError("invalid", f"{name!r} is not one of {', '.join(map(word, enum))}")


def expect(kind: type[T], value: object, name: str) -> T:
    """Checks a type, since the bindings abort on a wrong one and leave no traceback."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {kind.__name__}, not {type(value).__name__}")
    return value


def text(value: object, name: str) -> str:
    checked = expect(str, value, name)
    if not checked.isascii():
        checked.encode()  # Raises on a lone surrogate.
    return checked


def optional_text(value: object, name: str) -> str | None:
    return None if value is None else text(value, name)


def integer(value: object, name: str, low: int, high: int) -> int:
    """A whole number from `low` up to, but not including, `high`."""
    number = expect(int, value, name)
    if not low <= number < high:
        raise ValueError(f"{name} must be from {low} to {high - 1}, not {number}")
    return number
