"""Loads the plugin during the build, and undoes on waking what a snapshot would otherwise freeze."""

import contextlib
import functools
import gc
import importlib
import os
import random
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import files, native, tracebacks
from .layout import ERROR_REPORT, PACKAGES, PROJECT, SDK, STANDARD_LIBRARY

# These need a screen, processes or C libraries, or are of use only at a terminal.
_LEFT_OUT = {
    *("_pyrepl", "ctypes", "curses", "dbm", "ensurepip", "idlelib", "multiprocessing", "pydoc_data"),
    *("site-packages", "tkinter", "turtle.py", "turtledemo", "unittest", "venv", "wsgiref", "xmlrpc"),
    *("_pydatetime.py", "_pydecimal.py", "_pyio.py", "bdb.py", "doctest.py", "pdb.py", "pickletools.py", "pydoc.py"),
}
# The standard library imports these late, and every call that needed one would compile it anew.
_PRELOADED = ("_strptime", "ast", "encodings.ascii", "encodings.latin_1", "linecache", "tokenize", "unicodedata")

_unseeded: list[random.Random] = []


def load_plugin() -> ModuleType:
    """Imports `plugin.py`. A failure is left in a file for the driver, as the toolchain cuts its output short."""
    try:
        with _noting_unseeded_generators():
            native.watch()
            return importlib.import_module("plugin")
    except BaseException as error:
        cause = native.behind(error)
        with open(ERROR_REPORT, "w", encoding="utf-8") as report:
            report.write(str(cause) if cause else tracebacks.render(error))
        raise


def seal() -> None:
    """The last step of a build."""
    for name in _PRELOADED:
        importlib.import_module(name)
    loaded = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}

    def may_be_imported(path: str) -> bool:
        name = os.path.basename(path)
        return name not in _LEFT_OUT and path not in loaded and (name.endswith(".py") or name.isidentifier())

    for folder in (PROJECT, SDK, PACKAGES):
        files.pack(folder)
    files.pack(STANDARD_LIBRARY, may_be_imported)
    sys.dont_write_bytecode = True
    gc.collect()
    # Otherwise a collection writes to every page of the snapshot, and each call has to copy them.
    gc.freeze()


@functools.cache
def wake() -> None:
    """Runs once in each instance. The toolchain itself renews the environment, the folders and `random`."""
    for generator in _unseeded:
        generator.seed()
    with contextlib.suppress(OSError):
        os.chdir("/data")


@contextlib.contextmanager
def _noting_unseeded_generators() -> Iterator[None]:
    seed = random.Random.seed

    def note(self: random.Random, a: Any = None, version: int = 2) -> None:
        if self in _unseeded:
            _unseeded.remove(self)
        if a is None:
            _unseeded.append(self)
        seed(self, a, version)

    random.Random.seed = note  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]
