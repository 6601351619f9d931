"""From a type hint: its JSON Schema, and the way from JSON to a value of that type."""

import dataclasses
import inspect
import json
import typing
from collections import abc
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required, Union, get_args, get_origin

from . import _docstrings, _json

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_FORMATS = {datetime: "date-time", date: "date", time: "time"}
_ARRAYS = {list: list, abc.Sequence: list, abc.Iterable: list, set: set, frozenset: frozenset, tuple: tuple}
_JSON_TYPES = {**_SCALARS, list: "array", dict: "object"}


def _unchanged(value: Any) -> Any:
    return value


class Shape(NamedTuple):
    """`load` only converts, since the host has checked the value against `schema`."""

    schema: Schema
    load: Callable[[Any], Any] = _unchanged


class Field(NamedTuple):
    name: str
    hint: Any
    required: bool
    default: object = None


def shape_of(hint: Any, within: tuple[object, ...] = ()) -> Shape:
    """`within` holds the types that are being described; one that contains itself is left open at that point."""
    origin, args = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object):
        return Shape({})
    if hint in within:
        return Shape({}, lambda value: shape_of(hint).load(value))
    if hint is None:
        return shape_of(NoneType)
    if origin in (Required, NotRequired):
        return shape_of(args[0], within)
    if origin is Annotated:
        return _annotated(shape_of(args[0], within), args[1:])
    if origin is Literal:
        return _choice(args)
    if origin in (Union, UnionType):
        return _union([shape_of(arg, within) for arg in args])
    if origin in _SCALARS:
        # JSON Schema counts 3.0 as an integer.
        return Shape({"type": _SCALARS[origin]}, origin if origin in (int, float) else _unchanged)
    if origin in _FORMATS:
        return Shape({"type": "string", "format": _FORMATS[origin]}, origin.fromisoformat)
    if origin in _ARRAYS:
        return _array(origin, args, within)
    if origin in (dict, abc.Mapping):
        return _mapping(shape_of(args[1] if args else Any, within))
    return _named(origin, (*within, hint))


def object_shape(fields: Iterable[Field], notes: Mapping[str, str], within: tuple[object, ...] = ()) -> Shape:
    """An object with these fields, described by `notes`. Other keys load as they are."""
    properties, loaders, required = {}, {}, []
    for field in fields:
        try:
            schema, loaders[field.name] = shape_of(field.hint, within)
        except TypeError as error:
            raise TypeError(f"{field.name}: {error}") from None
        if field.name in notes:
            schema = {"description": notes[field.name], **schema}
        if field.required:
            required.append(field.name)
        elif field.default is not None:
            schema = {**schema, "default": json.loads(_json.encode(field.default))}
        properties[field.name] = schema
    return Shape(
        {"type": "object", "properties": properties, **({"required": required} if required else {})},
        lambda value: {key: loaders.get(key, _unchanged)(item) for key, item in value.items()},
    )


def _named(hint: Any, within: tuple[object, ...]) -> Shape:
    if isinstance(hint, type) and issubclass(hint, Enum):
        return Shape(_choice([member.value for member in hint]).schema, hint)
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        fields = [Field(name, item, _is_required(hint, name, item)) for name, item in hints.items()]
        return object_shape(fields, _docstrings.parse(hint.__doc__).parameters, within)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _dataclass(hint, within)
    # The targets of `type X = …` and of `NewType`.
    for target in ("__value__", "__supertype__"):
        if hasattr(hint, target):
            return shape_of(getattr(hint, target), within)
    raise TypeError(f"{inspect.formatannotation(hint)} has no JSON form; use a dataclass, a TypedDict or a plain type")


def _is_required(owner: Any, name: str, hint: Any) -> bool:
    # With postponed annotations, `__required_keys__` knows nothing of these markers.
    marker = get_origin(hint)
    return marker is Required or (marker is not NotRequired and name in owner.__required_keys__)


def _dataclass(cls: Any, within: tuple[object, ...]) -> Shape:
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = []
    for field in dataclasses.fields(cls):
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if field.init:
            fields.append(Field(field.name, hints[field.name], default is dataclasses.MISSING, default))
    schema, load = object_shape(fields, _docstrings.parse(cls.__doc__).parameters, within)
    names = schema["properties"]
    return Shape(schema, lambda value: cls(**{key: item for key, item in load(value).items() if key in names}))


def _annotated(inner: Shape, extras: Iterable[object]) -> Shape:
    schema = dict(inner.schema)
    for extra in extras:
        if isinstance(extra, str):
            schema["description"] = extra
        elif isinstance(extra, Mapping):
            schema.update(extra)
    return Shape(schema, inner.load)


def _choice(values: Iterable[object]) -> Shape:
    choices = list(values)
    kinds = {_SCALARS.get(type(choice)) for choice in choices}
    return Shape({"type": kinds.pop(), "enum": choices} if len(kinds) == 1 and None not in kinds else {"enum": choices})


def _array(origin: Any, args: tuple[Any, ...], within: tuple[object, ...]) -> Shape:
    if origin is tuple and args and args[-1] is not ...:
        items = [shape_of(arg, within) for arg in args]
        bounds = {"minItems": len(items), "maxItems": len(items)}
        return Shape(
            {"type": "array", "prefixItems": [item.schema for item in items], **bounds},
            lambda value: tuple(item.load(element) for item, element in zip(items, value, strict=True)),
        )
    schema, load = shape_of(args[0] if args else Any, within)
    return Shape({"type": "array", "items": schema}, lambda value: _ARRAYS[origin](map(load, value)))


def _mapping(values: Shape) -> Shape:
    return Shape(
        {"type": "object", **({"additionalProperties": values.schema} if values.schema else {})},
        lambda value: {key: values.load(item) for key, item in value.items()},
    )


def _union(options: list[Shape]) -> Shape:
    def load(value: Any) -> Any:
        for option in options:
            if _fits(value, option.schema):
                return option.load(value)
        return value

    return Shape({"anyOf": [option.schema for option in options]}, load)


def _fits(value: Any, schema: Schema) -> bool:
    """Tells the members of a union apart: by JSON type, by choice, and objects by their required keys."""
    kind = _JSON_TYPES[type(value)]
    wanted = schema.get("type", kind)
    if wanted != kind and (wanted, kind) != ("number", "integer"):
        return False
    if kind == "object":
        return all(key in value and _fits(value[key], schema["properties"][key]) for key in schema.get("required", ()))
    return "enum" not in schema or value in schema["enum"]
