"""Building, resolving and trying a plugin in a scratch folder. Nothing here touches the environment."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from hermes_providers.config.command import command
from hermes_providers.errors import PluginError
from hermes_providers.host.install import bundled, checks, packages, probe, wheels
from hermes_providers.host.install.bundled import normalise
from hermes_providers.host.install.installer import Installer, InstallerFailed
from hermes_providers.host.install.packages import Origin, Package
from hermes_providers.host.install.sources import Source

Progress = Callable[[str], None]


class Stage:
    """One plugin on its way in."""

    def __init__(self, scratch: Path, site: Path, installed: Mapping[str, Package]) -> None:
        self._scratch = scratch
        self._site = site
        self._installed = installed
        self._ours = bundled.known_names() | set(filter(bundled.is_reserved, installed))
        self._installer = Installer(scratch, [self._stand_in(name, installed) for name in self._ours])

    def prepare(self, source: Source, progress: Progress) -> tuple[Package, list[Package]]:
        """The plugin and the dependencies that it lacks, checked and ready to move in."""
        progress(f"Building {source.label}")
        if source.path:
            checks.builds_without_us(source.path)
        plugin = self._fetch(source)
        checks.is_a_plugin(plugin, self._installed)
        checks.suits_its_dependents(plugin, self._installed)
        progress(f"Fetching what {plugin.name} needs")
        added = self._resolve(plugin, source.extras)
        progress(f"Trying {plugin.name}")
        new = [plugin, *added]
        kept = [package for package in self._installed.values() if package.name != plugin.name]
        checks.overwrites_nothing(new, kept, self._site)
        checks.spares_the_environment(new, self._installed.get(plugin.name), self._site)
        probe.imports(plugin, [package.site for package in new])
        return plugin, added

    def _stand_in(self, name: str, held: Mapping[str, Package]) -> str:
        return wheels.stand_in(self._scratch / "held", name, held.get(name))

    def _fetch(self, source: Source) -> Package:
        ours, prefix = source.first_party, self._scratch / "plugin"
        try:
            self._installer.fetch(ours.copy_to(self._scratch / "source").as_uri() if ours else source.spec, prefix)
        except InstallerFailed as failure:
            raise PluginError(
                f"{source.label} could not be fetched or built:\n{failure}\n"
                f"Check the source and your connection. `{command()} plugins list` shows the known names."
            ) from None
        plugin = next(iter(packages.unpacked(prefix).values()), None)
        if plugin is None:
            raise PluginError("The installer unpacked nothing. Check its settings for a dry run or a target.")
        plugin.record(Origin(source.label, source.extras, ours.digest() if ours else ""))
        if ours:
            # `pip freeze` would otherwise name the scratch copy, which is about to go.
            plugin.write("direct_url.json", f'{{"url": "{ours.folder.as_uri()}", "dir_info": {{}}}}')
        return plugin

    def _resolve(self, plugin: Package, extras: tuple[str, ...]) -> list[Package]:
        held = {**self._installed, plugin.name: plugin}
        needs = plugin.requires(extras)
        checks.can_be_met(plugin.name, needs, held)
        missing = [_plain(need, held) for need in needs if need.extras or normalise(need.name) not in held]
        if not missing:
            return []
        prefix = self._scratch / "dependencies"
        try:
            self._fetch_all(missing, held, prefix)
        except InstallerFailed as failure:
            raise PluginError(
                f"What {plugin.name} needs could not be fetched, or does not fit the installed packages, "
                f"which are held at their versions:\n{failure}\n"
                "Check your connection, or choose another version of the plugin."
            ) from None
        added = [package for name, package in packages.unpacked(prefix).items() if name not in held]
        for package in added:
            if bundled.is_reserved(package.name):
                raise checks.unpublished(plugin.name, package.name)
        return added

    def _fetch_all(self, missing: list[str], held: Mapping[str, Package], prefix: Path) -> None:
        try:
            self._installer.resolve(missing, self._constraints(held), prefix)
        except InstallerFailed as failure:
            # Older versions of pip crash when an extra is asked of a package that a URL constrains.
            if "Candidate is not for this requirement" not in str(failure):
                raise
            self._installer.resolve(missing, self._constraints(held, by_url=False), prefix, self._scratch / "held")

    def _constraints(self, held: Mapping[str, Package], *, by_url: bool = True) -> Iterator[str]:
        """A stand-in holds a version as `==` would, and also works for what no index has."""
        for name in self._ours | held.keys():
            if name not in held or _is_version(held[name].version):
                stand_in = self._stand_in(name, held)
                yield stand_in if by_url or name in self._ours else f"{name}=={held[name].version}"


def _plain(need: Requirement, held: Mapping[str, Package]) -> str:
    """Without its marker, which has been applied, and without a URL that would compete with a stand-in."""
    name = need.name + (f"[{','.join(sorted(need.extras))}]" if need.extras else "")
    return f"{name} @ {need.url}" if need.url and normalise(need.name) not in held else f"{name}{need.specifier}"


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True
