"""`.env`: where secrets are kept. As in Hermes Agent, it overrides the process's environment."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from hermes_providers.config import files

_SECRET_NAME = re.compile(r"(^|[_-])((api)?key|token|secret|password|passwd|passphrase|credentials?)$", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def name_for(*keys: str) -> str:
    """The variable that stands for a setting: `MEM0_API_KEY` for `mem0` and `api_key`."""
    return re.sub(r"\W", "_", "_".join(keys)).upper()


def load(home: Path, warnings: list[str]) -> dict[str, str]:
    """The file's values. They are never put into `os.environ`, where another profile would see them."""
    path = home / ".env"
    if not (text := files.read_text(path).text):
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
        elif binding.error or binding.key:
            source = binding.original
            line = source.line + source.string[: -len(source.string.lstrip())].count("\n")
            warnings.append(f"{path}, line {line}, is not NAME=value and was skipped. Correct it.")
    return values


def update(home: Path, changes: Mapping[str, str | None]) -> None:
    """Set values, or remove those given as None. Other lines stay; the file ends up with mode 0600."""
    from dotenv.parser import parse_stream

    def change(text: str) -> str:
        lines = {name: "" if value is None else f"{name}={_quote(value)}\n" for name, value in changes.items()}
        parts = []
        for binding in parse_stream(io.StringIO(text if text.endswith("\n") or not text else text + "\n")):
            source = binding.original.string
            if binding.key in changes:
                source = source[: -len(source.lstrip())] + lines.pop(binding.key or "", "")
            parts.append(source)
        return "".join([*parts, *lines.values()])

    files.rewrite(home / ".env", change, private=True)


def _quote(value: str) -> str:
    if re.fullmatch(r"[\w./:@+=,-]*", value):
        return value
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\r", "\\r")):
        value = value.replace(plain, escaped)
    return f'"{value}"'
