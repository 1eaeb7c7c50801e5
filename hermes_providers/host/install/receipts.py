"""Telling `uv tool` and pipx about a plugin, since they rebuild an environment from their own records.

The records are edited in place. `uv tool install --with` and `pipx inject` would resolve the environment
afresh, ask an index for our names, and could not be undone.
"""

import hashlib
import json
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from hermes_providers.errors import PluginError
from hermes_providers.host.install import wheels
from hermes_providers.host.install.bundled import HOST, normalise
from hermes_providers.host.install.packages import Package
from hermes_providers.host.install.transaction import Transaction

_UV = "uv-receipt.toml"
_PIPX = "pipx_metadata.json"
_UV_REQUIREMENTS = re.compile(r"^requirements = \[(?:[^\n]*\]|\n.*?^\])$", re.MULTILINE | re.DOTALL)


def remember(plugin: Package, change: Transaction) -> None:
    """Keep a wheel of `plugin` outside the environment, and list it in the tool's record."""
    if not _is_a_tool():
        return
    filename, content = wheels.repack(plugin)
    # A folder per content, or uv would serve a changed plugin of the same version from its cache.
    wheel = _shelf(plugin.name) / hashlib.sha256(content).hexdigest()[:16] / filename
    _clear_shelf(plugin.name, change)
    change.write(wheel, content)
    _rewrite(plugin, wheel, change)


def forget(plugin: Package, change: Transaction) -> None:
    if _is_a_tool():
        _clear_shelf(plugin.name, change)
        _rewrite(plugin, None, change)


def _is_a_tool() -> bool:
    return any(Path(sys.prefix, name).is_file() for name in (_UV, _PIPX))


def _shelf(name: str) -> Path:
    data = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_DATA_HOME", "")
    root = Path(data) if Path(data).is_absolute() else Path.home() / ".local" / "share"
    return root / HOST / "wheels" / hashlib.sha256(os.fsencode(sys.prefix)).hexdigest()[:12] / name


def _clear_shelf(name: str, change: Transaction) -> None:
    shelf = _shelf(name)
    for wheel in list(shelf.glob("*/*.whl")):
        change.delete(wheel)
    change.prune(shelf.parents[1])


def _rewrite(plugin: Package, wheel: Path | None, change: Transaction) -> None:
    for name, edit in ((_UV, _edit_uv), (_PIPX, _edit_pipx)):
        record = Path(sys.prefix, name)
        if record.is_file():
            try:
                text = edit(record.read_text(encoding="utf-8"), plugin, wheel)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise PluginError(
                    f"{record} is not in a form that this version knows ({error!r}). Add or remove "
                    "the plugin with the tool itself: `uv tool install --with`, or `pipx inject`."
                ) from None
            change.write(record, text.encode())


def _edit_uv(text: str, plugin: Package, wheel: Path | None) -> str:
    receipt = tomllib.loads(text)
    listed = [one for one in receipt["tool"]["requirements"] if normalise(one["name"]) != plugin.name]
    if wheel:
        extras = {"extras": list(plugin.origin.extras)} if plugin.origin.extras else {}
        listed.append({"name": plugin.name, **extras, "path": str(wheel)})
    lines = "".join(f"    {_toml(one)},\n" for one in listed)
    edited = _UV_REQUIREMENTS.sub(lambda _: f"requirements = [\n{lines}]", text, count=1)
    receipt["tool"]["requirements"] = listed
    if tomllib.loads(edited) != receipt:
        raise ValueError("its list of requirements is laid out differently")
    return edited


def _toml(value: object) -> str:
    """Strings, booleans and lists of them are spelt in TOML as in JSON."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _edit_pipx(text: str, plugin: Package, wheel: Path | None) -> str:
    metadata = json.loads(text)
    injected = {name: one for name, one in metadata["injected_packages"].items() if normalise(name) != plugin.name}
    if wheel:
        extras = f"[{','.join(plugin.origin.extras)}]" if plugin.origin.extras else ""
        # The fields differ between versions of pipx; the main package's entry shows which this one wants.
        blank = {field: _blank(value) for field, value in metadata["main_package"].items()}
        own = {
            "package": plugin.name,
            "package_or_url": f"{wheel}{extras}",
            "package_version": plugin.version,
        }
        injected[plugin.name] = blank | own
    return json.dumps(metadata | {"injected_packages": injected}, indent=4, sort_keys=True)


def _blank(value: Any) -> object:
    is_path = isinstance(value, dict) and "__type__" in value
    return type(value)() if isinstance(value, list | dict | str | bool) and not is_path else None
