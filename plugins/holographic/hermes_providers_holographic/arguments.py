"""The tools' schemas, and a forgiving reader for the arguments that a model sends."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from hermes_providers import Tool
from hermes_providers_holographic.records import storable

LONGEST = {"content": 4000, "query": 2000, "entity": 200, "entities": 200, "tags": 100}
MOST_ITEMS = {"entities": 10, "tags": 20}
MOST_RESULTS = 100
CATEGORIES = ("user_pref", "project", "tool", "general")
READS = ("search", "probe", "related", "reason", "contradict", "list")
WRITES = ("add", "update", "remove")
VERDICTS = ("helpful", "unhelpful")


class BadCall(Exception):
    """The call cannot be carried out. The message tells the model what to do instead."""


def action_of(arguments: Mapping[str, Any]) -> str:
    """Return the action, however it is cased or padded."""
    return str(arguments.get("action") or "").strip().lower()


class Arguments:
    """One call's arguments. Null and blank values count as left out."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name: value for name, value in values.items() if value not in (None, "", [])}
        self.clears_tags = values.get("tags") in ("", [])

    def text(self, name: str, *stand_ins: str) -> str | None:
        """Return the text under `name`, or under another name that can only mean the same here."""
        value = self._first(name, *stand_ins)
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        return None if value is None else _text(name, value) or None

    def texts(self, name: str, *stand_ins: str) -> list[str]:
        """Return a list of texts, which may have come as JSON or with commas between them."""
        value = self._first(name, *stand_ins) or []
        if isinstance(value, str):
            value = _split(value)
        items = value if isinstance(value, list | tuple) else [value]
        if len(items) > MOST_ITEMS[name]:
            raise BadCall(f"'{name}' has {len(items)} items; the limit is {MOST_ITEMS[name]}.")
        return list(dict.fromkeys(filter(None, (_text(name, item) for item in items))))

    def number(self, name: str, low: float, high: float) -> float | None:
        """Return a number from `low` to `high`, which may have come as text."""
        if name not in self._values:
            return None
        value = self._values[name]
        with suppress(TypeError, ValueError, OverflowError):
            if not isinstance(value, bool) and math.isfinite(float(value)) and low <= float(value) <= high:
                return float(value)
        raise BadCall(f"'{name}' must be a number from {low} to {high}.")

    def limit(self) -> int:
        """Return how many results are wanted."""
        return int(self.number("limit", 1, MOST_RESULTS) or 10)

    def fact_id(self) -> int:
        """Return the id, which may have come as `"3"`, `3.0`, `#3` or a recalled fact's ref."""
        value = self._first("fact_id", "id")
        match = re.fullmatch(r"(?:holographic:fact:|#)?([0-9]{1,18})(?:\.0)?", str(value).strip())
        if match is None:
            raise BadCall("'fact_id' must be the whole number that a fact_store result gave.")
        return int(match[1])

    def category(self) -> str | None:
        """Return one of the categories."""
        if "category" not in self._values:
            return None
        category = re.sub("[ -]", "_", str(self._values["category"]).strip().lower())
        if category not in CATEGORIES:
            raise BadCall(f"'category' must be one of {', '.join(CATEGORIES)}.")
        return category

    def _first(self, *names: str) -> object:
        return next((self._values[name] for name in names if name in self._values), None)


def _text(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadCall(f"'{name}' must be text.")
    text = storable(str(value)).strip()
    if len(text) > LONGEST[name]:
        raise BadCall(f"'{name}' has {len(text):,} characters; the limit is {LONGEST[name]:,}.")
    return text


def _split(text: str) -> Sequence[object]:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text), list):
            return items
    return re.split("[,，、]", text)


FACT_STORE = Tool(
    "fact_store",
    "A large local store of facts, beside the small `memory` in the prompt. "
    "add(content): keep one self-contained fact. search(query): find by words. "
    "probe(entity): facts about a person or thing. related(entity): facts about what is linked to it. "
    "reason(entities): facts that involve all of them. contradict(entity?): pairs that seem to disagree; "
    "with no entity, only recent facts are checked against the rest. "
    "update(fact_id, ...), remove(fact_id), list().",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": [*WRITES, *READS]},
            "content": {
                "type": "string",
                "maxLength": LONGEST["content"],
                "description": "For add and update.",
            },
            "query": {"type": "string", "maxLength": LONGEST["query"], "description": "For search."},
            "entity": {"type": "string", "maxLength": LONGEST["entity"], "description": "A name or a term."},
            "entities": {
                "type": "array",
                "items": {"type": "string", "maxLength": LONGEST["entities"]},
                "maxItems": MOST_ITEMS["entities"],
                "description": "For reason.",
            },
            "fact_id": {"type": "integer", "description": "For update and remove."},
            "category": {"type": "string", "enum": list(CATEGORIES)},
            "tags": {"type": "string", "description": f"Comma-separated, at most {MOST_ITEMS['tags']}."},
            "trust_delta": {"type": "number", "description": "For update: from -1 to 1."},
            "min_trust": {"type": "number", "description": "Leave out facts trusted less; from 0 to 1."},
            "limit": {"type": "integer", "description": f"10 by default, at most {MOST_RESULTS}."},
        },
        "required": ["action"],
    },
    writes=lambda arguments: action_of(arguments) not in READS,
)

FACT_FEEDBACK = Tool(
    "fact_feedback",
    "Rate a fact_store result after using it. Helpful facts rank higher; unhelpful ones fade from recall.",
    {
        "type": "object",
        "properties": {"action": {"type": "string", "enum": list(VERDICTS)}, "fact_id": {"type": "integer"}},
        "required": ["action", "fact_id"],
    },
    writes=True,
)
