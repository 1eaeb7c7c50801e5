"""Who answers to `hermes` on this machine: Hermes Agent has a script of that name too."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

SHARED = "hermes"
OWN = "hermes-providers"

# Every installer writes the entry point's module into the script, and into the .exe on Windows.
_SIGNATURE = b"hermes_providers.cli.launch"
_LARGEST_SCRIPT = 1 << 20


def command() -> str:
    """The name that reaches us, for hints such as "Run `hermes memory status`"."""
    if (sys.argv and Path(sys.argv[0]).stem == OWN) or agent_is_here():
        return OWN
    first = next(scripts_on_path(), None)
    return SHARED if first is None or is_ours(first) else OWN


def agent_is_here() -> bool:
    """Whether Hermes Agent is installed in this very environment. It is not imported to find out."""
    # The finders are asked directly, since a stand-in in `sys.modules` is not an installation.
    specs = (finder.find_spec("hermes_cli", None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    # A folder that an uninstall left behind is found too, but has no origin.
    return any(spec is not None and spec.origin is not None for spec in specs)


def scripts_on_path() -> Iterator[Path]:
    """Every program named `hermes` on PATH, in the order that a shell tries them."""
    suffixes = (".exe", ".cmd", ".bat") if os.name == "nt" else ("",)
    for folder in filter(None, os.get_exec_path()):
        for suffix in suffixes:
            script = f"{folder}{os.sep}{SHARED}{suffix}"
            if os.access(script, os.X_OK) and Path(script).is_file():
                yield Path(script)


def is_ours(script: Path) -> bool:
    """Whether this is our launcher, from this installation or another."""
    try:
        with script.open("rb") as file:
            return _SIGNATURE in file.read(_LARGEST_SCRIPT)
    except OSError:
        return False
