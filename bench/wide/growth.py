"""The rows of the table that shows how time grows with input."""

import statistics
from collections.abc import Callable

from harness import duration, timed

HEADING = "\n| Work | Through | Small | Large | Growth |\n|---|---|---|---|---|"
TOLERANCE = 1.25
"""Time that outgrows its input by more than this is set in bold."""
KB, MB = 1000, 1000_000
BYTES = "bytes"

Work = Callable[[], object]
"""It checks its own result."""


def amount(count: int, unit: str) -> str:
    if unit != BYTES:
        return f"{count:,} {unit}"
    return f"{count / MB:.3g} MB" if count >= MB else f"{count / KB:.3g} kB"


def growth_row(work: str, through: str, unit: str, sizes: tuple[int, int], seconds: list[float]) -> None:
    small, large = (f"{amount(size, unit)}: {duration(time)}" for size, time in zip(sizes, seconds, strict=True))
    time_ratio, size_ratio = seconds[1] / seconds[0], sizes[1] / sizes[0]
    verdict = f"{time_ratio:.1f}x for {size_ratio:.0f}x"
    if time_ratio > TOLERANCE * size_ratio:
        verdict = f"**{verdict}**"
    print(f"| {work} | {through} | {small} | {large} | {verdict} |", flush=True)


def at_each(sizes: tuple[int, int], trial: Callable[[int], float], rounds: int) -> list[float]:
    """The median of the trial at each size. They take turns, so that drift hits both alike, after a warm-up."""
    trial(sizes[0])
    turns = [[trial(size) for size in sizes] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def growth(
    work: str, through: str, unit: str, sizes: tuple[int, int], prepare: Callable[[int], Work], rounds: int = 7
) -> None:
    """Only the work that `prepare` gives for a size is timed."""
    growth_row(work, through, unit, sizes, at_each(sizes, lambda size: timed(prepare(size)), rounds))
