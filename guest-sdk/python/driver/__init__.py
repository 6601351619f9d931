"""The steps of `build.py`. They run on the author's machine, in the project's folder."""

from pathlib import Path

SDK = Path(__file__).resolve().parent.parent
WIT = SDK.parent / "wit"
SCRATCH = Path(".cattery", "python").resolve()


class BuildError(Exception):
    """A failure whose message is all that the author needs."""
