"""Parsing `config.yaml`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from hermes_providers.config.files import read_text
from hermes_providers.errors import ConfigError

MAX_DEPTH = 40
MAX_VALUES = 100_000

if TYPE_CHECKING:
    _Base = yaml.SafeLoader
else:
    _Base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):
    """YAML 1.1, except that ids such as `0123`, `+4912` and `12:30`, and dates, stay the text they are."""


def _integer(loader: _Loader, node: yaml.ScalarNode) -> object:
    return int(node.value) if re.fullmatch(r"0|-?[1-9](_?\d){0,30}", node.value) else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def load(home: Path, warnings: list[str] | None = None) -> dict[str, Any]:
    path = home / "config.yaml"
    return parse(read_text(path).text, path, warnings)


def parse(text: str, path: Path, warnings: list[str] | None = None) -> dict[str, Any]:
    try:
        data = parse_value(text, path, warnings)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise ConfigError(_complaint(error, text, path)) from None
    if not isinstance(data, dict | None):
        raise ConfigError(f"{path} must hold settings, written as `name: value`. Correct it and try again.")
    return data or {}


def parse_value(text: str, path: Path, warnings: list[str] | None = None) -> Any:
    _check_size(text, path)
    loader = _Loader(text)
    if (node := loader.get_single_node()) is None:
        return None
    if warnings is not None:
        warnings.extend(f"{path}, {oddity}" for oddity in _oddities(node))
    return loader.construct_document(node)


def _check_size(text: str, path: Path) -> None:
    """Refuse deep nesting and aliases that multiply, before anything is built from them."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # until it closes, an alias to it is endless
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = values - start
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH or values > MAX_VALUES:
            raise ConfigError(
                f"{path} nests more than {MAX_DEPTH} deep or expands to more than {MAX_VALUES:,} values. Simplify it."
            )


def _oddities(node: yaml.Node, depth: int = 3) -> list[str]:
    """Things that are valid YAML, but that silently mean something other than what was intended."""
    found: list[str] = []
    seen: set[str] = set()
    for key, value in node.value if depth and isinstance(node, yaml.MappingNode) else ():
        name, line = str(key.value), key.start_mark.line + 1
        if name in seen and name != "<<":
            found.append(f"line {line}: `{name}` is set twice, and only the last counts. Merge the two.")
        if name != name.strip():
            found.append(f"line {line}: `{name.strip()}` has an odd kind of space beside it. Retype the line.")
        seen.add(name)
        found += _oddities(value, depth - 1)
    return found


def _complaint(error: Exception, text: str, path: Path) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path} is not valid YAML: {str(error).splitlines()[0]}. Correct it and try again."
    number = error.problem_mark.line
    line = [*text.split("\n"), ""][number]
    problem = error.problem
    if re.match(r" *\t", line):
        problem = "it is indented with a tab, and YAML needs spaces"
    elif line.startswith("```"):
        problem = "it is a Markdown fence, copied along with the settings"
    return f"{path}, line {number + 1}, is not valid YAML: {problem}. Correct it and try again."


def lookup(data: Any, keys: list[str], default: Any = None) -> Any:
    """The value at a path of keys."""
    for key in keys:
        if not isinstance(data, dict) or key not in data:
            return default
        data = data[key]
    return data
