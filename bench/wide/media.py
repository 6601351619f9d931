"""Files in and out."""

import json
from typing import Any

from harness import Client, expect, serving

from .growth import BYTES, MB, Work, growth
from .samples import CHANCE

SIZES = (1 * MB, 50 * MB)
RANGE = 65_536


def attach(client: Client, name: str, content: bytes, session: str = "main") -> Any:
    block = json.loads(client.request("POST", f"/api/media?session={session}&name={name}", content))
    expect(block["size"] == len(content), block)
    return block


def measure() -> None:
    with serving() as host, host.connect() as client:
        stored: dict[int, tuple[str, bytes]] = {}

        def upload(size: int) -> Work:
            content = CHANCE.randbytes(size)
            return lambda: stored.update({size: (attach(client, "noise.bin", content)["url"], content)})

        def download(size: int) -> Work:
            url, content = stored[size]
            return lambda: expect(client.request("GET", url) == content, "a wrong download")

        def download_end(size: int) -> Work:
            url, content = stored[size]
            end = content[-RANGE:]
            return lambda: expect(client.request("GET", url, Range=f"bytes=-{RANGE}") == end, "a wrong range")

        growth("Upload a file", "HTTP", BYTES, SIZES, upload, rounds=3)
        growth("Download it", "HTTP", BYTES, SIZES, download)
        growth("Download its last 64 KiB", "HTTP", BYTES, SIZES, download_end)
