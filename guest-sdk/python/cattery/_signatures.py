"""How a handler's parameters are filled from the host's input."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from . import _docstrings
from ._schema import Field, Schema, object_shape, shape_of
from .context import Context
from .errors import ToolError

Function = Callable[..., Any]
Invoke = Callable[[Context, Any], object]


def with_arguments(function: Function) -> tuple[Schema, Invoke]:
    """For tools and entries, whose input is an object with a key for each parameter."""
    parameters, hints, call = _inspect(function)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    fields = [
        Field(parameter.name, hints.get(parameter.name, Any), parameter.default is parameter.empty, parameter.default)
        for parameter in parameters
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    schema, load = object_shape(fields, _docstrings.parse(function.__doc__).parameters)
    names = schema["properties"]

    def invoke(ctx: Context, arguments: Any) -> object:
        try:
            loaded = load({key: value for key, value in arguments.items() if takes_any or key in names})
        except ValueError as error:  # What a schema cannot check, such as 31 February.
            raise ToolError(str(error), "invalid") from None
        return call(ctx, loaded)

    return schema, invoke


def with_input(function: Function) -> Invoke:
    """For the other handlers, whose whole input goes to their one parameter besides `ctx`."""
    parameters, hints, call = _inspect(function)
    if not parameters:
        return lambda ctx, _: call(ctx, {})
    if len(parameters) > 1:
        raise TypeError(f"{function.__name__} may take `ctx` and one more parameter, for its input")
    name = parameters[0].name
    hint = hints.get(name, Any)
    # The host's own inputs are passed as they are, so that they can grow.
    load = shape_of(Any if getattr(hint, "__module__", None) == "cattery.events" else hint).load
    return lambda ctx, value: call(ctx, {name: load(value)})


def _inspect(function: Function) -> tuple[list[inspect.Parameter], dict[str, Any], Invoke]:
    parameters = dict(inspect.signature(function).parameters)
    for parameter in parameters.values():
        if parameter.name == "self" or parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"{function.__name__} must be a plain function whose parameters can be passed by name")
    wants_context = parameters.pop("ctx", None) is not None
    run = function
    if inspect.iscoroutinefunction(function):
        from ._coroutines import blocking  # Only plugins that use asyncio pay for its size.

        run = blocking(function)

    def call(ctx: Context, arguments: dict[str, Any]) -> object:
        return run(**(arguments | {"ctx": ctx} if wants_context else arguments))

    return list(parameters.values()), typing.get_type_hints(function, include_extras=True), call
