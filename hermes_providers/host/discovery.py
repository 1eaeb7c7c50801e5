"""Finding installed providers, without importing any."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "hermes_providers"


def installed() -> "dict[str, EntryPoint]":
    """Every provider that a package in this environment registers, by its name in lower case."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point for point in sorted(entry_points(group=GROUP), key=lambda point: point.name)}


def target(name: str) -> str | None:
    """Where a provider's entry point leads, as `module:attribute`."""
    # Importing `importlib.metadata` is a tenth of a command's time, so the usual layout is read directly.
    group = re.compile(rf"^\[{GROUP}\]\n(?:(?!\[).*\n)*?{re.escape(name)} *= *([\w.:]+) *$", re.MULTILINE)
    for folder in filter(os.path.isdir, sys.path):
        for path in Path(folder).glob("*.dist-info/entry_points.txt"):
            if found := group.search(path.read_text(encoding="utf-8", errors="replace")):
                return found[1]
    point = installed().get(name)
    return None if point is None else f"{point.module}:{point.attr or ''}"
