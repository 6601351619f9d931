# mypy: disable-error-code="import-not-found"
"""HTTP, within the `net` grant. The host adds the secrets."""

import json as jsonlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from wit_world.imports import net

from . import _json
from ._abi import call, expect, text


@dataclass(frozen=True)
class Response:
    """A whole response. Header names are in lower case; repeated headers are joined by commas."""

    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, read as JSON."""
        return jsonlib.loads(self.body)


def fetch(
    url: str,
    *,
    method: str | None = None,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    body: bytes | str | None = None,
    json: object = None,
) -> Response:
    """Sends a request and follows redirects. The method defaults to GET, or to POST if there is a body."""
    sent = {text(name, "a header name").lower(): text(value, name) for name, value in (headers or {}).items()}
    if json is not None:
        body = _json.encode(json)
        sent.setdefault("content-type", "application/json")
    if params:
        url = url.partition("#")[0]
        url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
    method = text(method or ("GET" if body is None else "POST"), "method")
    content = body.encode() if isinstance(body, str) else expect(bytes, body or b"", "body")
    response = call(net.fetch, net.HttpRequest(method, text(url, "url"), list(sent.items()), content))

    received: dict[str, str] = {}
    for name, value in response.headers:
        received[name] = f"{received[name]}, {value}" if name in received else value
    return Response(response.status, received, response.body)
