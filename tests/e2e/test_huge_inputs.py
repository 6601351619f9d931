"""Inputs far past their limits are refused before they cost memory."""

import contextlib
import io
import itertools
import socket
import struct
import zlib
from collections.abc import Iterable

import pytest

from support.footprint import memory_cap
from support.host import Host
from support.model import call
from support.pictures import RED, encoded, plain
from support.probe import image, probe, push, register, step
from support.server import Response
from support.waiting import PATIENCE, eventually

MIB = 1 << 20
HUGE_MIB = 256
CAP_MIB = 48
EDGE = 16_000


def png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def zeros(size: int) -> bytes:
    """A zlib stream of at least this many zeros."""
    packer = zlib.compressobj()
    first, block = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    count = size // MIB + 2
    return first + block * (count - 1) + b"\x03\x00" + struct.pack(">HH", count * MIB % 65521, 1)


def png(edge: int, *extra: bytes) -> bytes:
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", edge, edge, 8, 0, 0, 0, 0))
    pixels = zeros(edge * (edge + 1)) if edge > 1 else zlib.compress(bytes(2))
    return b"".join([b"\x89PNG\r\n\x1a\n", header, *extra, png_chunk(b"IDAT", pixels), png_chunk(b"IEND", b"")])


def patched(format_: str, marker: bytes, offset: int, patch: bytes, **options) -> bytes:
    """A small picture, with `patch` written at `offset` from `marker`."""
    content = encoded(plain(RED), format_, **options)
    place = content.index(marker) + offset
    return content[:place] + patch + content[place + len(patch) :]


def tiff() -> bytes:
    content = encoded(plain(RED), "TIFF")
    # The width, the height and the rows of a strip.
    for tag, value in ((256, 64), (257, 48), (278, 48)):
        content = content.replace(struct.pack("<HHII", tag, 4, 1, value), struct.pack("<HHII", tag, 4, 1, EDGE))
    return content


BOMBS = {
    "png": png(EDGE),
    "jpeg": patched("JPEG", b"\xff\xc0", 5, struct.pack(">HH", EDGE, EDGE)),
    "gif": patched("GIF", b"GIF", 6, struct.pack("<HH", EDGE, EDGE)),
    "webp": patched("WEBP", b"VP8L", 9, struct.pack("<I", EDGE | EDGE << 14), lossless=True),
    "bmp": patched("BMP", b"BM", 18, struct.pack("<II", EDGE, EDGE)),
    "tiff": tiff(),
}
# Their headers promise a small picture.
HIDDEN_BOMBS = {
    "a colour profile": png(1, png_chunk(b"iCCP", b"bomb\0\0" + zeros(HUGE_MIB * MIB))),
    "a comment": png(1, png_chunk(b"zTXt", b"Comment\0\0" + zeros(HUGE_MIB * MIB))),
    "a frame": patched("GIF", b",\0\0\0\0@\0", 5, struct.pack("<HH", EDGE, EDGE)),
}


def sparse(file, mib: int) -> None:
    with file.open("wb") as opened:
        opened.truncate(mib * MIB)


def filler() -> Iterable[bytes]:
    return itertools.repeat(b"x" * MIB, HUGE_MIB)


def answer_to(host: Host, head: str, rest: Iterable[bytes]) -> str:
    """Sends until the host stops listening, and gives what it answered."""
    answer = io.BytesIO()
    with socket.create_connection(("127.0.0.1", host.port), PATIENCE) as connection:
        with contextlib.suppress(ConnectionError):
            for piece in itertools.chain([head.encode()], rest):
                connection.sendall(piece)
        with contextlib.suppress(ConnectionError):
            while piece := connection.recv(65536):
                answer.write(piece)
    return answer.getvalue().decode(errors="replace")


def request_head(host: Host, request: str, *headers: str) -> str:
    return "\r\n".join([f"{request} HTTP/1.1", f"Host: 127.0.0.1:{host.port}", *headers, "", ""])


def post_huge(host: Host, path: str, chunked: bool) -> str:
    head = request_head(
        host,
        f"POST {path}",
        f"Authorization: Bearer {host.token}",
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        "Connection: close",
        "Transfer-Encoding: chunked" if chunked else f"Content-Length: {HUGE_MIB * MIB}",
    )
    chunks = itertools.chain((b"%x\r\n%s\r\n" % (MIB, piece) for piece in filler()), [b"0\r\n\r\n"])
    return answer_to(host, head, chunks if chunked else filler())


@pytest.mark.parametrize("format_", BOMBS)
def test_a_pixel_bomb_is_refused_as_an_upload_and_as_an_attachment(host, format_):
    (host.workspace() / "bomb").write_bytes(BOMBS[format_])

    with memory_cap(host, CAP_MIB):
        assert "source_megapixels" in host.refusal(step("upload", file="bomb"))["message"]
        assert "attachment_megapixels" in host.http.post("/api/media?session=main", content=BOMBS[format_]).text


def test_a_pixel_bomb_is_refused_in_a_push_a_result_and_a_tail(host, model):
    (host.workspace() / "bomb").write_bytes(BOMBS["png"])
    model.script(call(probe(register("bomb", image("bomb"), insist=True))))

    with memory_cap(host, CAP_MIB):
        assert "attachment_megapixels" in host.ok(push(image("bomb"), ai="read"))["dropped"][0]["message"]
        host.ok(step("show_model", path="bomb"))
        assert host.log.wait_for("an image in the result was dropped", "attachment_megapixels")
        host.connect().turn()
        assert "attachment_megapixels" in model.latest.results[0]


@pytest.mark.parametrize("place", HIDDEN_BOMBS)
def test_a_small_picture_costs_little_despite_a_bomb_in(host, place):
    (host.workspace() / "bomb").write_bytes(HIDDEN_BOMBS[place])

    # To take the picture and to refuse it are both right.
    with memory_cap(host, CAP_MIB):
        host.run(step("upload", file="bomb"))
        assert not host.http.post("/api/media?session=main", content=HIDDEN_BOMBS[place]).is_server_error


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/api/plugins/probe/call/run", "payload_kib"),
        ("/api/plugins/probe/entries/invoke", "payload_kib"),
        ("/api/media?session=main", "artifact_mib"),
        ("/api/tokens", ""),
        ("/mcp", ""),
    ],
)
def test_a_huge_body_is_refused_with_or_without_its_length(start_host, path, cause):
    host = start_host({"limits": {"artifact_mib": 8}})

    with memory_cap(host, CAP_MIB):
        answers = [post_huge(host, path, chunked) for chunked in (False, True)]

    assert [(answer[:12], cause in answer) for answer in answers] == [("HTTP/1.1 413", True)] * 2
    eventually(lambda: not any((host.data / "scratch").iterdir()))


def test_a_huge_header_is_refused(host):
    with memory_cap(host, CAP_MIB):
        assert answer_to(host, "GET /healthz HTTP/1.1\r\nCookie: ", filler()).startswith("HTTP/1.1 431")


@pytest.mark.parametrize("fragments", [1, HUGE_MIB])
def test_a_huge_frame_is_refused_before_any_hello(host, fragments):
    upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"]
    head = request_head(host, "GET /ws", *upgrade, "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")

    def frames() -> Iterable[bytes]:
        """Text that never ends, masked with zeros."""
        for number, piece in enumerate(filler()):
            if number < fragments:
                yield struct.pack(">BBQI", number == 0, 0xFF, HUGE_MIB * MIB // fragments, 0)
            yield piece

    with memory_cap(host, CAP_MIB):
        assert "frame_kib" in answer_to(host, head, frames())


def test_a_huge_file_is_refused_unread(start_host, model):
    host = start_host(grants={"limits": {"files_mib": 4096}})
    sparse(host.workspace() / "past", 513)
    sparse(host.workspace() / "huge", HUGE_MIB)
    model.script(call(probe(register("huge", image(path="huge"), insist=True))))

    with memory_cap(host, CAP_MIB):
        assert "artifact_mib" in host.refusal(step("send_file", source="past"))["message"]
        assert "source_mib" in host.refusal(step("upload", path="huge"))["message"]
        host.connect().turn()
        assert "referenced_kib" in model.latest.results[0]


def test_a_huge_plugin_file_is_refused_unread(host):
    sparse(host.folder / "huge.wasm", 129)

    with memory_cap(host, CAP_MIB):
        (host.folder / "huge.wasm").replace(host.plugins / "huge.wasm")
        assert "file_mib" in eventually(lambda: (host.plugin("huge") or {}).get("error"))


def test_what_a_guest_passes_at_once_is_refused_before_it_is_copied(host):
    sparse(host.workspace() / "huge", 100)

    with memory_cap(host, 100 + CAP_MIB):
        assert "pass a path instead" in host.attempt(step("store", file="huge")).json()["error"]["message"]


def test_a_huge_response_is_cut_off_at_the_default_limit(start_host, serve):
    server = serve(lambda _: Response(body=filler()))
    host = start_host(grants={"net": [server.address]})

    with memory_cap(host, 32 + CAP_MIB):
        assert "http_body_mib" in host.refusal(step("http_get", url=server.url))["message"]
