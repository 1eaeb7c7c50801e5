"""Hermes Agent's file format: entries joined by a line that holds only `§`."""

import re
from collections.abc import Iterable, Sequence

SEPARATOR = "\n§\n"

# Joining files, and some editors, leave byte-order marks at the start of later entries.
_SEPARATOR_LINE = re.compile(r"^(?:[^\S\n]|[\ufeff\u200b])*+§(?:[^\S\n]|[\ufeff\u200b])*+$", re.MULTILINE)


def parse(text: str) -> list[str]:
    """The entries of a file, stripped, without empty or repeated ones."""
    return list(dict.fromkeys(filter(None, map(trim, _SEPARATOR_LINE.split(text)))))


def trim(text: str) -> str:
    """`text` as it would come back from the file."""
    text = text.strip()
    if text.startswith("\ufeff"):
        return re.sub(r"^[\s\ufeff]+", "", text)
    return text


def has_separator(text: str) -> bool:
    return "§" in text and _SEPARATOR_LINE.search(text) is not None


def render(entries: Iterable[str]) -> str:
    return SEPARATOR.join(entries)


def size(entries: Sequence[str]) -> int:
    """What counts against the limit: code points, separators included."""
    return sum(map(len, entries)) + len(SEPARATOR) * max(len(entries) - 1, 0)
