"""Runs componentize-py, unless nothing has changed since it last ran."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from . import SCRATCH, SDK, BuildError


def make(project: Path, sdk: Path, packages: Path, wit: Path) -> Path:
    component, stamp = SCRATCH / "component.wasm", SCRATCH / "component.stamp"
    digest = _digest(project, sdk, wit, SDK / "tools.txt", SCRATCH / "packages.stamp")
    if component.is_file() and stamp.is_file() and stamp.read_text() == digest:
        return component
    stamp.unlink(missing_ok=True)

    command = [sys.executable, "-c", "import componentize_py; componentize_py.script()", "--quiet"]
    command += ["--wit-path", str(wit), "--world", "plugin", "componentize", "cattery_runtime.main"]
    # `cattery_runtime.layout` relies on this order.
    command += [f"--python-path={folder}" for folder in (project, sdk, packages)]
    command += ["--output", str(component)]
    # Without an environment of its own, the tool lets the plugin import whatever this machine has installed.
    environment = SCRATCH / "environment"
    (environment / "lib" / "site-packages").mkdir(parents=True, exist_ok=True)
    variables = os.environ | {"VIRTUAL_ENV": str(environment), "RUST_BACKTRACE": "0"}
    tool = subprocess.run(command, cwd=environment, env=variables, capture_output=True, text=True, errors="replace")
    if tool.returncode != 0:
        report = project / "cattery-error.txt"
        if report.is_file():
            raise BuildError(report.read_text(encoding="utf-8").strip())
        raise BuildError(f"componentize-py failed:\n{tool.stderr.split('AssertionError: ', 1)[-1].strip()}")
    stamp.write_text(digest)
    return component


def _digest(*roots: Path) -> str:
    digest = hashlib.sha256()
    for root in roots:
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if file.is_file():
                digest.update(os.fsencode(file.relative_to(root)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
