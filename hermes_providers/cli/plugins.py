"""`hermes plugins`: install, list, update and remove the packages that hold providers."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from hermes_providers.cli import authoring
from hermes_providers.cli.output import json_option, note, say, say_json, say_table
from hermes_providers.config.command import command
from hermes_providers.errors import ConfigError, PluginError

if TYPE_CHECKING:
    from hermes_providers.host.install.operations import Outcome

_ALIASES = {"ls": "list", "rm": "remove", "uninstall": "remove"}


class _WithAliases(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, _ALIASES.get(cmd_name, cmd_name))


@click.group(cls=_WithAliases, commands=[authoring.new, authoring.check])
def plugins() -> None:
    """Install, update and remove providers, or make and check one."""


def _enabled() -> tuple[str, ...]:
    """Plugins belong to the environment, so a profile's broken config is no reason to stop."""
    from hermes_providers.config.options import Options

    try:
        return tuple(Options.load(click.get_current_context().obj.home).providers)
    except ConfigError as error:
        note(f"Cannot tell which providers are enabled. {error}")
        return ()


@contextlib.contextmanager
def install_progress() -> Iterator[Callable[[str], None]]:
    """A bar over the four steps of an install, on a terminal only, and only once there is work to do."""
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def advance(step: str) -> None:
            if not bars:
                bar = click.progressbar(length=4, item_show_func=_caption, width=12, show_eta=False, file=sys.stderr)
                bars.append(stack.enter_context(bar))
            bars[0].update(1, step)

        yield advance if sys.stderr.isatty() else lambda step: None


def _caption(step: object) -> str:
    """Short, because a bar that wraps cannot redraw itself."""
    return str(step or "")[:56]


def _report(outcome: "Outcome") -> None:
    plugin = outcome.plugin
    named = f"{plugin.name} {plugin.version}"
    if not outcome.changed:
        say(f"{named} is already installed" + (", from a folder that it follows." if plugin.editable else "."))
        return
    if outcome.previous is None:
        done = f"Installed {named}"
    elif outcome.previous == plugin.version:
        done = f"Reinstalled {named}"
    else:
        done = f"Updated {plugin.name} from {outcome.previous} to {plugin.version}"
    say(done + (f", with {', '.join(outcome.added)}." if outcome.added else "."), "green")


@plugins.command()
@click.argument("source", metavar="NAME|PATH|GIT_URL|REQUIREMENT")
def install(source: str) -> None:
    """Install a plugin. If that fails, nothing changes.

    A plugin is code that runs with your rights, from the moment it is built.
    """
    from hermes_providers.host.install import operations

    with install_progress() as progress:
        outcome = operations.install(source, progress)
    _report(outcome)
    enabled = _enabled()
    for name in outcome.plugin.providers:
        if name not in enabled:
            say(f"To use it, run `{command()} memory setup {name}`.")


def _rows() -> list[dict[str, Any]]:
    from hermes_providers.host import discovery
    from hermes_providers.host.install import bundled, catalogue, operations, sources

    enabled = _enabled()
    absent = {"installed": False, "package": None, "version": None, "source": None}
    rows: dict[str, dict[str, Any]] = {name: {**absent, "description": ""} for name in enabled}
    rows |= {name: {**absent, "description": text} for name, text in catalogue().items()}
    for name in discovery.included():
        rows[name] |= {"installed": True, "package": bundled.HOST}
    for package in operations.plugins():
        for name in package.providers:
            rows[name] = {
                "installed": True,
                "package": package.name,
                "version": package.version,
                "source": sources.without_secrets(package.origin.source),
                "description": package.summary,
            }
    order = sorted(rows, key=lambda name: (not rows[name]["installed"], name))
    return [{"name": name, "enabled": name in enabled, **rows[name]} for name in order]


def _state(row: dict[str, Any]) -> str:
    if row["installed"]:
        return "enabled" if row["enabled"] else "installed" if row["version"] else "included"
    return "enabled, not installed" if row["enabled"] else "available"


@plugins.command("list")
@json_option
def list_plugins(as_json: bool) -> None:
    """Show what is installed and what can be. Also: ls."""
    rows = _rows()
    if as_json:
        say_json(rows)
        return
    cells = [(row["name"], row["version"] or "-", _state(row), row["description"]) for row in rows]
    say_table([("NAME", "VERSION", "STATE", "DESCRIPTION"), *cells])
    if not all(row["installed"] for row in rows):
        say(f"\nTo install one, run `{command()} plugins install NAME`.")


@plugins.command()
@click.argument("name", required=False)
def update(name: str | None) -> None:
    """Install a plugin again from where it came, or all of them."""
    from hermes_providers.host.install import bundled, operations

    others = [package for package in operations.plugins() if package.name != bundled.HOST]
    chosen = others if name is None else [operations.find(name)]
    if not chosen:
        say("No plugin is installed.")
    failed = False
    for package in chosen:
        try:
            with install_progress() as progress:
                outcome = operations.update(package, progress)
        except PluginError as error:
            note(f"{package.name} stays at {package.version}. {error}", "red")
            failed = True
        else:
            _report(outcome)
    if failed:
        click.get_current_context().exit(1)


@plugins.command()
@click.argument("name")
def remove(name: str) -> None:
    """Uninstall a plugin and keep its data. Also: rm, uninstall."""
    from hermes_providers.host import discovery
    from hermes_providers.host.install import operations

    package = operations.find(name)
    gone = package.providers.keys() - discovery.included().keys()
    enabled = [provider for provider in _enabled() if provider in gone]
    operations.remove(package)
    say(f"Removed {package.name} {package.version}. Its data and settings are kept.")
    for provider in enabled:
        note(
            f"{provider} is still enabled, so its writes wait, and are delivered if you install it again. "
            f"To stop that and release them, run `{command()} memory off {provider}`."
        )
