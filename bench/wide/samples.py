"""Inputs that look like real ones, and never repeat within a run."""

import io
import itertools
import math
import random

from PIL import Image

WORDS = 'the cat sat on a warm roof while "it" rained **hard** outside `purr()` café naïve 猫 🐈 again. Why?'.split()  # noqa: SIM905
CHANCE = random.Random(0)
NUMBERS = itertools.count()


def unique_name() -> str:
    return f"n{next(NUMBERS)}"


def prose(size: int) -> str:
    """Paragraphs of Markdown, of about this many bytes."""
    words = CHANCE.choices(WORDS, k=size // 5)
    return "\n\n".join(" ".join(words[at : at + 60]) for at in range(0, len(words), 60))


def records(size: int) -> list[object]:
    """JSON of about this many bytes."""
    return [
        {"id": number, "price": CHANCE.randrange(10_000) / 4, "tags": ["a", None, True], "note": prose(25)}
        for number in range(size // 100)
    ]


def picture(size: int) -> bytes:
    """A PNG of about this many bytes."""
    edge, output = math.isqrt(size // 3), io.BytesIO()
    Image.frombytes("RGB", (edge, edge), CHANCE.randbytes(edge * edge * 3)).save(output, "PNG", compress_level=0)
    return output.getvalue()
