"""Keeps sources and package data readable after the build, whose folders a running plugin does not have.

Imports inside functions, tracebacks and `importlib.resources` all come down to the few calls that are wrapped here.
"""

import builtins
import errno
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

_files: dict[str, tuple[int, bytes]] = {}
_folders: dict[str, list[str]] = {}


def pack(root: str, wanted: Callable[[str], bool] = lambda _: True) -> None:
    """Takes a folder into memory, compressed."""
    names = []
    for entry in list(os.scandir(root)):
        if entry.name == "__pycache__" or not wanted(entry.path):
            continue
        names.append(entry.name)
        if entry.is_dir():
            pack(entry.path, wanted)
        else:
            with open(entry.path, "rb") as file:
                content = file.read()
            _files[entry.path] = len(content), zlib.compress(content)
    _folders[root] = names


def install() -> None:
    """Puts what is packed in front of the real file system."""
    posix, native_io = sys.modules["posix"], sys.modules["_io"]
    for name, packed, modules in (
        ("open", _open, (builtins, io)),
        ("open_code", lambda path: _open(path, "rb"), (native_io, io)),
        ("stat", _stat, (os, posix)),
        ("lstat", _stat, (os,)),
        ("listdir", _listdir, (os, posix)),
        ("scandir", _Listing, (os,)),
    ):
        overlay = _Overlay(getattr(modules[0], name), packed)
        for module in modules:
            setattr(module, name, overlay)


class _Overlay:
    """An object, not a function, so that like a built-in it does not bind as a method."""

    def __init__(self, real: Callable[..., Any], packed: Callable[..., Any]) -> None:
        self._real, self._packed = real, packed

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], str | os.PathLike):
            path = os.path.normpath(args[0])
            if path in _files or path in _folders:
                return self._packed(path, *args[1:], **kwargs)
        return self._real(*args, **kwargs)


def _open(
    path: str,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **_: object,
) -> io.IOBase:
    if path in _folders:
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not set(mode) <= set("rbt"):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)
    content = io.BytesIO(zlib.decompress(_files[path][1]))
    content.name = path
    return content if "b" in mode else io.TextIOWrapper(content, encoding or "utf-8", errors, newline)


def _stat(path: str, **_: object) -> os.stat_result:
    mode, size = (stat.S_IFREG | 0o444, _files[path][0]) if path in _files else (stat.S_IFDIR | 0o555, 0)
    return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0))


def _listdir(path: str) -> list[str]:
    if path in _files:
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
    return list(_folders[path])


class _Entry:
    """Stands in for `os.DirEntry`, which Python code cannot make."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: object) -> bool:
        return self.path in _folders

    def is_file(self, **_: object) -> bool:
        return self.path in _files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **_: object) -> os.stat_result:
        return _stat(self.path)


class _Listing(Iterator[_Entry]):
    """Stands in for what `os.scandir` returns."""

    def __init__(self, folder: str) -> None:
        self._entries = (_Entry(folder, name) for name in _listdir(folder))
        self.close = self._entries.close

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> "_Listing":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
