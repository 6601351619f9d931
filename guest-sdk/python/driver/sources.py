"""Gathers what goes into a component, and sees which grants it needs."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from . import SCRATCH, SDK, WIT

_GUARDED = {"history", "model", "net"}
_NOT_SOURCE = {"assets", "tests"}
# Not `ast`: the plugin runs on a newer Python than this script may, and can use its syntax.
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+cattery[ \t]+import\b(\s*\([^)]*\)|.*)|(?:from|import)[ \t](.*))", re.MULTILINE
)


def stage_project() -> Path:
    """Copies only the `.py` files, so that nothing else in the folder ends up in a plugin that is given away."""
    folder = _emptied("project")
    for file in _python_files(Path()):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file)
    return folder


def stage_sdk() -> Path:
    folder = _emptied("sdk")
    for package in ("cattery", "cattery_runtime"):
        shutil.copytree(SDK / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def stage_wit(*code: Path) -> Path:
    """The WIT, less the imports that need a grant and that no file in these folders asks for."""
    unused = _GUARDED.difference(*(_imported_from_sdk(file) for root in code for file in root.rglob("*.py")))
    folder = _emptied("wit")
    for file in WIT.glob("*.wit"):
        lines = file.read_text(encoding="utf-8").splitlines(keepends=True)
        kept = (line for line in lines if line.strip() not in {f"import {name};" for name in unused})
        (folder / file.name).write_text("".join(kept), encoding="utf-8")
    return folder


def _imported_from_sdk(file: Path) -> set[str]:
    text = file.read_text(encoding="utf-8", errors="replace")
    names: set[str] = set()
    if "cattery" in text:
        for members, modules in _IMPORT.findall(re.sub(r"#.*", "", text).replace("\\\n", " ")):
            names.update(re.findall(r"(?<!as )\b\w+", members), re.findall(r"\bcattery\.(\w+)", modules))
    return names


def _python_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if _holds_source(Path(folder, name))]
        yield from (Path(folder, name) for name in names if name.endswith(".py") and not name.startswith("."))


def _holds_source(folder: Path) -> bool:
    is_link_upward = folder.resolve() in folder.absolute().parents
    is_environment = (folder / "pyvenv.cfg").exists()
    return folder.name.isidentifier() and str(folder) not in _NOT_SOURCE and not is_environment and not is_link_upward


def _emptied(name: str) -> Path:
    folder = SCRATCH / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
