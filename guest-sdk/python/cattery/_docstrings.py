"""Descriptions from docstrings, in the Google or the Sphinx style."""

import inspect
import re
from typing import NamedTuple

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Attributes|Parameters|Returns|Raises):$|:\w[^:\n]*:)", re.MULTILINE)
_GOOGLE_BLOCK = re.compile(r"^(?:Args|Arguments|Attributes|Parameters):\n((?:[ \t].*\n?|\n)+)", re.MULTILINE)
_GOOGLE_ITEM = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t].*)*)", re.MULTILINE)
_SPHINX_ITEM = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*(?:\n[ \t].*)*)", re.MULTILINE)


class Docstring(NamedTuple):
    summary: str
    parameters: dict[str, str]


def parse(docstring: str | None) -> Docstring:
    text = inspect.cleandoc(docstring or "")
    items = _SPHINX_ITEM.findall(text)
    for block in _GOOGLE_BLOCK.findall(text):
        items += _GOOGLE_ITEM.findall(inspect.cleandoc("\n" + block))
    summary = _SECTION.split(text, maxsplit=1)[0].strip()
    return Docstring(summary, {name: " ".join(words.split()) for name, words in items})
