"""Putting plugins into the running environment.

A plugin and its missing dependencies are built, resolved and tried in a scratch folder. Only then are their
files moved into place, all or none. Importing this package is cheap: the work is imported on first use.
"""

from collections.abc import Callable

__all__ = ["catalogue", "install"]


def catalogue() -> dict[str, str]:
    """The first-party plugins that can be installed: name to description."""
    from hermes_providers.host.install import bundled

    return {name: plugin.description for name, plugin in bundled.plugins().items()}


def install(source: str, progress: Callable[[str], None] = lambda step: None) -> list[str]:
    """Install a first-party name, a path, a git URL or a requirement, and return its providers' names.

    They can be imported in this process afterwards. On `PluginError` the environment is as it was.
    """
    from hermes_providers.host.install import operations

    return list(operations.install(source, progress).plugin.providers)
