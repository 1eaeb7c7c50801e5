"""Masking of secrets in text that is about to be stored, sent or shown."""

import re
from collections.abc import Iterable

MASK = "[masked]"


def mask(text: str, known: Iterable[str] = ()) -> str:
    """Return `text` with each secret replaced by `[masked]`."""
    for value in sorted((value for value in known if len(value) >= 6), key=len, reverse=True):
        text = text.replace(value, MASK)
    return re.sub(r"\b(?:sk-|ghp_)[\w-]{20,}", MASK, text)
