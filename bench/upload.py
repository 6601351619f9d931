"""A JPEG through `upload`, beside Pillow and libvips.

All three start from a file. Cattery's time also holds the HTTP request, the tool call and storing the result.
"""

import io
import random
import statistics
from functools import partial
from pathlib import Path

import pyvips
from harness import Client, built, expect, row, serving, timed
from PIL import Image

EDGE, QUALITY = 2048, 85
CAMERA_QUALITY = 92


def photo(width: int, height: int) -> Image.Image:
    """Coloured noise at every scale, fainter as it gets finer. It compresses about as well as a photograph."""
    chance = random.Random(0)
    image = Image.new("RGB", (1, 1), "gray")
    for grain, weight in ((256, 0.9), (64, 0.35), (16, 0.2), (4, 0.13), (1, 0.06)):
        size = (width // grain, height // grain)
        noise = Image.frombytes("RGB", size, chance.randbytes(size[0] * size[1] * 3))
        image = Image.blend(image.resize(size, Image.Resampling.BICUBIC), noise, weight)
    return image


def with_pillow(file: Path) -> bytes:
    output = io.BytesIO()
    with Image.open(file) as image:
        image.thumbnail((EDGE, EDGE))
        image.save(output, "JPEG", quality=QUALITY)
    return output.getvalue()


def with_libvips(file: Path) -> bytes:
    return bytes(pyvips.Image.thumbnail(str(file), EDGE, size="down").jpegsave_buffer(Q=QUALITY, keep="none"))


def with_cattery(client: Client, file: Path, urls: list[str]) -> None:
    urls.append(client.probe({"op": "upload", "path": f"/data/{file.name}"})[0]["url"])


def compare(client: Client, workspace: Path, width: int, height: int, rounds: int) -> None:
    image, file = photo(width, height), workspace / "photo.jpg"
    urls: list[str] = []
    works = (partial(with_cattery, client, file, urls), partial(with_libvips, file), partial(with_pillow, file))
    times = []
    for number in range(1 + rounds):
        # A new picture each time, so that neither the input nor the output has been seen before.
        image.paste("white", (0, 0, 8 * (number + 1), 64))
        image.save(file, quality=CAMERA_QUALITY)
        times.append([timed(work) for work in works])

    outputs = [client.request("GET", url) for url in urls]
    expect(len(set(outputs)) == len(outputs), "two rounds made the same JPEG")
    sizes = {Image.open(io.BytesIO(jpeg)).size for jpeg in (outputs[-1], with_libvips(file), with_pillow(file))}
    expect(len(sizes) == 1, f"the JPEGs differ in size: {sizes}")

    ours, libvips, pillow = map(statistics.median, zip(*times[1:], strict=True))
    work = f"`upload` of a {width}x{height} JPEG ({file.stat().st_size / 1e6:.1f} MB)"
    row(work, ours, ("libvips", libvips))
    row(work, ours, ("Pillow", pillow))


def measure() -> None:
    pyvips.cache_set_max(0)
    with serving(built("probe")) as host, host.connect() as client:
        workspace = host.folder / "data" / "plugins" / "probe"
        workspace.mkdir(parents=True, exist_ok=True)
        compare(client, workspace, 4032, 3024, rounds=11)
        compare(client, workspace, 640, 480, rounds=51)
