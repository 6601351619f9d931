"""Ways round the mask: an answer in which a secret cannot be found, and a proxy that would see it."""

import gzip

import pytest

from support.probe import step
from support.server import Response

SECRET = "the-plugins-secret"


@pytest.fixture
def start(start_host):
    def with_secret_for(server, **env: str):
        secret = {"env": "API_KEY", "host": server.address, "header": "X-Key"}
        return start_host(grants={"net": [server.address], "secrets": {"api": secret}}, env={"API_KEY": SECRET, **env})

    return with_secret_for


def test_a_plugin_cannot_ask_for_a_compressed_or_partial_answer(start, serve):
    server = serve()

    start(server).ok(
        step("http", method="GET", url=server.url, headers={"Accept-Encoding": "gzip", "Range": "bytes=0-3"})
    )

    headers = server.requests[0].headers
    assert (headers["x-key"], headers["accept-encoding"], headers.get("range")) == (SECRET, "identity", None)


def test_an_answer_that_is_compressed_all_the_same_is_withheld(start, serve):
    server = serve(lambda _: Response(body=gzip.compress(SECRET.encode()), headers={"Content-Encoding": "gzip"}))

    refusal = start(server).refusal(step("http_get", url=server.url))

    assert refusal["error"] == "denied"
    assert "compressed" in refusal["message"]


def test_a_proxy_in_the_environment_gets_neither_the_request_nor_its_secret(start, serve):
    server, proxy = serve(), serve()

    start(server, HTTP_PROXY=proxy.url, http_proxy=proxy.url, ALL_PROXY=proxy.url).ok(step("http_get", url=server.url))

    assert (len(server.requests), len(proxy.requests)) == (1, 0)
