"""Finding installed providers, without importing any."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "hermes_providers"


def installed() -> "dict[str, EntryPoint]":
    """Every provider that a package in this environment registers, by name."""
    from importlib.metadata import entry_points

    return {point.name: point for point in sorted(entry_points(group=GROUP), key=lambda point: point.name)}
