"""From a command to its first result, by the size of the plugin's file: the Rust probe, and the Python one."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from harness import built, expect, run, scratch, serving_in

from .growth import BYTES, at_each, growth, growth_row


def start_to_result(plugin: Path) -> float:
    with scratch(plugin) as folder:
        start = time.perf_counter()
        with serving_in(folder) as host, host.connect() as client:
            expect(client.probe({"op": "echo", "value": 1}, plugin=plugin.stem) == [1], "a wrong echo")
            return time.perf_counter() - start


def cold_start_to_result(plugin: Path) -> float:
    with tempfile.TemporaryDirectory(prefix="cattery-bench-") as cache, patch.dict(os.environ, CATTERY_CACHE=cache):
        return start_to_result(plugin)


def check(plugin: Path) -> None:
    expect(b"run_plain" in run(plugin.parent, "check", plugin), "a tool is missing")


def measure() -> None:
    plugins = {plugin.stat().st_size: plugin for plugin in (built("probe"), built("probe-py"))}
    sizes, through = (min(plugins), max(plugins)), "`cattery serve`; Rust, then Python"
    cold = [cold_start_to_result(plugins[size]) for size in sizes]
    growth_row("Start to first result, cache cold", through, BYTES, sizes, cold)
    warm = at_each(sizes, lambda size: start_to_result(plugins[size]), rounds=5)
    growth_row("Start to first result, cache warm", through, BYTES, sizes, warm)
    growth("Check a plugin", "`cattery check`; Rust, then Python", BYTES, sizes, lambda n: lambda: check(plugins[n]))
