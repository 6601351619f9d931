"""What a plugin says about itself."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Required, TypedDict

from ._schema import shape_of
from ._signatures import Invoke


class Secret(TypedDict, total=False):
    """Where the host puts a secret: for one `host`, in a `header` (after `prefix`), the `query` or the `path`."""

    host: Required[str]
    header: str
    prefix: str
    query: str
    path: str


class Handler(NamedTuple):
    declaration: dict[str, Any]
    invoke: Invoke


handlers: list[Handler] = []
details: dict[str, Any] = {}


def configure(
    *,
    description: str | None = None,
    version: str | None = None,
    resident: bool = False,
    settings: type | Mapping[str, Any] | None = None,
    net: Sequence[str] = (),
    lan: Sequence[str] = (),
    conversation: bool = False,
    model: bool = False,
    sessions: Sequence[str] = (),
    mounts: Sequence[str] = (),
    secrets: Mapping[str, Secret] | None = None,
) -> None:
    """Describes the plugin and asks for grants. Call it once, at the top level.

    `description` defaults to the docstring of `plugin.py`. `settings` is a dataclass, a TypedDict or a JSON Schema.
    """
    if details:
        raise RuntimeError("configure() was called before; put everything in one call")
    lists = {"net": net, "lan": lan, "sessions": sessions, "mounts": mounts}
    for name, value in lists.items():
        if isinstance(value, str):
            raise TypeError(f"{name} is a list: write [{value!r}]")
    details.update(
        without_none(
            description=description,
            version=version,
            resident=resident,
            settings=shape_of(settings).schema if isinstance(settings, type) else settings,
            grants={**lists, "conversation": conversation, "model": model, "secrets": secrets or {}},
        )
    )


def without_none(**keys: object) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
