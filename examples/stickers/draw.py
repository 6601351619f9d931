"""Draws the stickers in assets/. It needs Pillow."""

import math
from pathlib import Path

from PIL import Image, ImageDraw

SIZE, SCALE, FRAMES = 160, 4, 16
FUR, INK, PINK, WATER = "#f4a950", "#4a2c1a", "#f0708c", "#58aee8"
Point = tuple[float, float]


class Pen:
    """Draws on an enlarged canvas, in the sticker's own units."""

    def __init__(self) -> None:
        self.image = Image.new("RGBA", (SIZE * SCALE, SIZE * SCALE))
        self.draw = ImageDraw.Draw(self.image)

    def oval(self, x: float, y: float, rx: float, ry: float, fill: str, outline: str | None = None) -> None:
        self.draw.ellipse([v * SCALE for v in (x - rx, y - ry, x + rx, y + ry)], fill, outline, 3 * SCALE)

    def shape(self, points: list[Point], fill: str, outline: str | None = None) -> None:
        self.draw.polygon([(x * SCALE, y * SCALE) for x, y in points], fill, outline, 3 * SCALE)

    def line(self, points: list[Point], colour: str = INK, width: int = 3) -> None:
        self.draw.line([(x * SCALE, y * SCALE) for x, y in points], colour, width * SCALE, "curve")

    def bow(self, x: float, y: float, half: float, sag: float) -> None:
        self.line([(x + half * t / 6, y + sag * (1 - (t / 6) ** 2)) for t in range(-6, 7)])

    def heart(self, x: float, y: float, size: float) -> None:
        angles = [i * math.tau / 40 for i in range(40)]
        rise = [13 * math.cos(a) - 5 * math.cos(2 * a) - 2 * math.cos(3 * a) - math.cos(4 * a) for a in angles]
        self.shape(
            [(x + size * math.sin(a) ** 3, y - size * r / 16) for a, r in zip(angles, rise, strict=True)], "#e8365d"
        )


def draw_head(pen: Pen) -> None:
    for side in (-1, 1):
        pen.shape([(80 + side * 54, 78), (80 + side * 50, 24), (80 + side * 12, 50)], FUR, INK)
        pen.shape([(80 + side * 46, 62), (80 + side * 44, 38), (80 + side * 26, 52)], PINK)
    pen.oval(80, 92, 60, 48, FUR, INK)
    for x in (68, 80, 92):
        pen.line([(x, 49), (x, 61)], "#c9772a", 4)
    for side in (-1, 1):
        pen.oval(80 + side * 38, 106, 9, 5, "#f78f78")
        for drop in (-3, 7):
            pen.line([(80 + side * 50, 102 + drop), (80 + side * 72, 100 + 2 * drop)], width=2)
    pen.shape([(75, 99), (85, 99), (80, 105)], PINK)


def draw_face(pen: Pen, mood: str, phase: float) -> None:
    wave = math.sin(phase * math.tau)
    for x in (56, 104):
        if mood == "love":
            pen.heart(x, 86, 12 + 2.5 * wave)
        elif mood in ("glad", "sleepy"):
            pen.bow(x, 89, 10, -8 if mood == "glad" else 5)
        else:
            pen.oval(x, 87, 9, 10, INK)
            pen.oval(x + 3 * wave, 84, 3, 3, "white")
    if mood == "sad":
        pen.bow(80, 120, 9, -6)
        pen.oval(108, 100 + 26 * phase, 4, 6, WATER)
    elif mood == "sleepy":
        pen.oval(80, 115, 4, 4 + 2 * wave, INK)
        left, top = 128 + 8 * phase, 30 - 20 * phase
        pen.line([(left, top), (left + 12, top), (left, top + 12), (left + 12, top + 12)], WATER)
    else:
        if mood == "glad":
            pen.oval(80, 116, 7, 8, "#c8455f", INK)
        pen.bow(73, 107, 7, 5)
        pen.bow(87, 107, 7, 5)


def frame(mood: str, phase: float) -> Image.Image:
    pen, wave = Pen(), math.sin(phase * math.tau)
    draw_head(pen)
    draw_face(pen, mood, phase)
    tilt, lift = {"glad": (5, 9), "curious": (14, 0)}.get(mood, (2, 2))
    moved = pen.image.rotate(tilt * wave, Image.Resampling.BICUBIC, translate=(0, round(-lift * SCALE * abs(wave))))
    small = moved.resize((SIZE, SIZE), Image.Resampling.LANCZOS)
    # A GIF's pixels are either opaque or clear.
    small.putalpha(small.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
    return small.quantize(32).convert("RGBA")


if __name__ == "__main__":
    for name in ("glad", "sad", "curious", "sleepy", "love"):
        first, *rest = (frame(name, i / FRAMES) for i in range(FRAMES))
        path = Path(__file__).parent / "assets" / f"{name}.gif"
        first.save(path, save_all=True, append_images=rest, duration=80, loop=0, disposal=2)
