"""Installs `requirements.txt`, and takes out the native code, which WebAssembly cannot load."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from . import SCRATCH, BuildError

_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll)$")
_INCLUDE = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)", re.MULTILINE)


def install() -> Path:
    """Returns the folder with the packages. pip runs only if the requirements have changed."""
    folder, stamp, requirements = SCRATCH / "packages", SCRATCH / "packages.stamp", Path("requirements.txt")
    wanted = _read_with_includes(requirements, set())
    digest = hashlib.sha256(wanted.encode()).hexdigest()
    if folder.is_dir() and stamp.is_file() and stamp.read_text() == digest:
        return folder

    stamp.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if re.sub(r"#.*", "", wanted).strip():
        _run_pip(requirements, folder)
    shutil.rmtree(folder / "bin", ignore_errors=True)
    found = [_remove_native_code(package) for package in metadata.distributions(path=[str(folder)])]
    (folder / "cattery-native.json").write_text(json.dumps([each for each in found if each["native"]]))
    stamp.write_text(digest)
    return folder


def _read_with_includes(path: Path, seen: set[Path]) -> str:
    if not path.is_file() or path.resolve() in seen:
        return ""
    seen.add(path.resolve())
    text = path.read_text(encoding="utf-8", errors="replace")
    return text + "".join(_read_with_includes(path.parent / name, seen) for name in _INCLUDE.findall(text))


def _run_pip(requirements: Path, folder: Path) -> None:
    print(f"Installing {requirements}", file=sys.stderr, flush=True)
    options = ["--quiet", "--disable-pip-version-check", "--no-input", "--no-compile", "--no-warn-conflicts"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", str(folder), "-r", str(requirements)]
    pip = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if pip.returncode != 0:
        built = "subprocess-exited-with-error" in pip.stderr
        hint = "\nIf that package needs native code, it cannot run in a plugin." if built else ""
        raise BuildError(f"pip could not install {requirements}:\n{pip.stderr.strip()}{hint}")


def _remove_native_code(package: metadata.Distribution) -> dict[str, object]:
    """Many packages only speed themselves up with it, so the build decides by importing them."""
    native, pure = [], set()
    for file in package.files or ():
        module = [*file.parts[:-1], file.name.partition(".")[0]]
        if _NATIVE.search(file.name):
            Path(file.locate()).unlink(missing_ok=True)
            native.append(".".join(module))
        elif file.suffix == ".py" and module[0].isidentifier() and not module[0].startswith(("_", "test")):
            pure.add(module[0])
    return {"name": package.name, "native": native, "imports": sorted(pure) or native}
