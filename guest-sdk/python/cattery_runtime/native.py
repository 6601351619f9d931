"""Says so when an import needs native code, which the driver has taken out of the packages."""

import importlib
import json
import sys
from pathlib import Path

from .layout import NATIVE_LIST


class NativeCodeError(ModuleNotFoundError):
    """An `ImportError`, so that a package with a pure-Python fallback takes it."""

    def __init__(self, package: str, module: str) -> None:
        super().__init__(
            f"the package {package} needs native code ({module}), which cannot run in a plugin; "
            "use a pure-Python package instead"
        )


class _LastFinder:
    def __init__(self, owners: dict[str, str]) -> None:
        self._owners = owners

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._owners:
            raise NativeCodeError(self._owners[name], name)


def watch() -> None:
    """Installs the explanation, and tries each affected package so that the build fails rather than a call."""
    packages = json.loads(Path(NATIVE_LIST).read_bytes())
    sys.meta_path.append(_LastFinder({module: each["name"] for each in packages for module in each["native"]}))
    for package in packages:
        for module in package["imports"]:
            try:
                importlib.import_module(module)
            except (ImportError, OSError) as error:
                raise behind(error) or NativeCodeError(package["name"], package["native"][0]) from None


def behind(error: BaseException | None) -> NativeCodeError | None:
    """The missing native code that led to an error, if any did."""
    while error is not None and not isinstance(error, NativeCodeError):
        error = error.__cause__ or error.__context__
    return error
