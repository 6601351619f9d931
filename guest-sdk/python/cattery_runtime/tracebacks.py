"""Exceptions as their author needs to see them."""

import traceback

from .layout import PACKAGES, PROJECT, SDK


def render(error: BaseException) -> str:
    """The traceback with the project's own paths, and without the frames of the SDK."""
    report = traceback.TracebackException.from_exception(error)
    _trim(report)
    text = "".join(report.format())
    return text.replace(f'File "{PROJECT}/', 'File "').replace(f'File "{PACKAGES}/', 'File "site-packages/')


def headline(error: BaseException) -> str:
    """The exception and the last line of the project that it passed."""
    summary = f"{type(error).__name__}: {error}".removesuffix(": ")
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_code.co_filename.startswith(f"{PROJECT}/"):
            return f"{summary} ({frame.f_code.co_filename.removeprefix(f'{PROJECT}/')}:{line})"
    return summary


def _trim(report: traceback.TracebackException) -> None:
    frames = [frame for frame in report.stack if not frame.filename.startswith((f"{SDK}/", "<frozen importlib"))]
    first = next((at for at, frame in enumerate(frames) if frame.filename.startswith(f"{PROJECT}/")), 0)
    report.stack[:] = frames[first:]
    for related in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if related is not None:
            _trim(related)
