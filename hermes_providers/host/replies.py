"""Checking what hooks return. Each reader gives plain values of our own, or raises `BadReply`."""

import json
import math
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from itertools import islice
from typing import Any

from hermes_providers.errors import ProviderError
from hermes_providers.guard.scan import scan
from hermes_providers.text import storable
from hermes_providers.toolkit import parse_date
from hermes_providers.values import Recalled, Record, Tool

MAX_ITEMS = 1000
MAX_LISTED = 1_000_000
MAX_ITEM_CHARACTERS = 100_000
MAX_TEXT_CHARACTERS = 4000
MAX_JSON_CHARACTERS = 1_000_000
MAX_JSON_DEPTH = 40
MAX_TOOLS = 64

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class BadReply(ProviderError):
    """A hook returned something that its contract does not allow."""

    def __init__(self, reply: object, expected: str) -> None:
        super().__init__(f"returned {type(reply).__name__} where {expected} was expected")


async def gathered(generator: AsyncIterator[object], most: int) -> list[object]:
    items = []
    async for item in generator:
        items.append(item)
        if len(items) > most:
            break
    return items


def ignored(reply: object) -> None:
    return None


def identifier(reply: object) -> str | None:
    """An id. Anything else counts as none, since the call itself has done its work."""
    if isinstance(reply, bool) or not (isinstance(reply, str | int) or type(reply).__name__ == "UUID"):
        return None
    return storable(str(reply)) if 0 < len(str(reply)) <= 4096 else None


def mapping(reply: object) -> dict[str, Any]:
    if not isinstance(reply, Mapping | None):
        raise BadReply(reply, "a dictionary")
    return dict(reply or {})


def remark(reply: object) -> str:
    """Text that is bound for a person."""
    if not isinstance(reply, str | None):
        raise BadReply(reply, "text")
    return storable((reply or "")[:MAX_TEXT_CHARACTERS]).strip()


def text(reply: object) -> str:
    """Text that is bound for a model."""
    result = remark(reply)
    if threat := scan(result):
        raise ProviderError(f"returned text that was withheld because {threat.reason}")
    return result


def records(reply: object, limit: int = MAX_ITEMS) -> list[Recalled]:
    """Recalled items, less those that are empty or that the scan stops."""
    items = map(_record, _listed(reply, "a list of Recalled", MAX_ITEMS))
    return list(islice((item for item in items if item.text.strip() and not scan(item.text)), limit))


def listing(reply: object) -> list[Record]:
    """All of a space's records. They are bound for the ledger or a person, so none is withheld."""
    items = [_full_record(item) for item in _listed(reply, "a list of Recalled", MAX_LISTED + 1)]
    if len(items) > MAX_LISTED:
        raise ProviderError(f"listed over {MAX_LISTED:,} records in one space")
    return items


def limitations(declared: object) -> dict[str, str]:
    pairs = declared.items() if isinstance(declared, Mapping) else [] if declared is None else [(None, None)]
    if not all(isinstance(key, str) and isinstance(text, str) and text.strip() for key, text in pairs):
        raise ProviderError('its `limitations` must map keys to sentences, as in {"merges": "Equal texts become one."}')
    return {storable(key[:40]): text for key, text in islice(pairs, MAX_TOOLS) if key and text}


def tools(reply: object) -> list[Tool]:
    return [_tool(item) for item in _listed(reply, "a list of Tool", MAX_TOOLS)]


def tool_result(reply: object) -> dict[str, Any]:
    if not isinstance(reply, Mapping):
        raise BadReply(reply, "a dictionary")
    result: dict[str, Any] = plain_json(dict(reply))
    return result | {"success": bool(result.get("success", not result.get("error")))}


def _listed(reply: object, expected: str, limit: int) -> Iterable[object]:
    if isinstance(reply, str | bytes | Mapping) or not isinstance(reply, Iterable | None):
        raise BadReply(reply, expected)
    return islice(reply or (), limit)


def _record(item: object) -> Recalled:
    if not isinstance(item, Recalled):
        raise BadReply(item, "a Recalled")
    if not isinstance(item.text, str):
        raise BadReply(item.text, "a Recalled's text")
    score = float(item.score) if isinstance(item.score, int | float) and math.isfinite(item.score) else None
    kind = storable(item.kind[:40]) if isinstance(item.kind, str) else "fact"
    # A date that cannot be read costs an item only its date.
    when = parse_date(item.when)
    return Recalled(storable(item.text[:MAX_ITEM_CHARACTERS]), score, "", kind, when, identifier(item.ref))


def _full_record(item: object) -> Record:
    plain = _record(item)
    project, author = (identifier(getattr(item, name, None)) for name in ("project", "author"))
    return Record(plain.text, None, "", plain.kind, plain.when, plain.ref, project, author)


def _tool(item: object) -> Tool:
    if isinstance(item, Mapping):
        item = Tool(item.get("name", ""), item.get("description", ""), item.get("parameters", {"type": "object"}))
    if not isinstance(item, Tool):
        raise BadReply(item, "a Tool")
    if not isinstance(item.name, str) or not _TOOL_NAME.fullmatch(item.name):
        raise ProviderError("offered a tool whose name is not 1 to 64 letters, digits, - and _")
    if not isinstance(item.description, str) or not isinstance(item.parameters, Mapping):
        raise ProviderError(f"offered the tool {item.name} without a description or a JSON Schema")
    return Tool(item.name, storable(item.description), plain_json(dict(item.parameters)), item.writes)


def plain_json(value: object) -> Any:
    """A copy of `value` made of JSON's types alone, of bounded size and depth."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        containers = (item for item in level if isinstance(item, dict | list | tuple))
        children = (child for item in containers for child in (item.values() if isinstance(item, dict) else item))
        if len(level := list(islice(children, MAX_JSON_CHARACTERS))) == MAX_JSON_CHARACTERS:
            break
    if level:
        raise ValueError(f"the JSON nests over {MAX_JSON_DEPTH} deep, or is too large")
    encoded = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if len(encoded) > MAX_JSON_CHARACTERS:
        raise ValueError(f"the JSON is over {MAX_JSON_CHARACTERS:,} characters long")
    return json.loads(storable(encoded))
