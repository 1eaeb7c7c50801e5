"""A pattern scan for text that must not reach a model's prompt."""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["injection", "exfiltration", "backdoor", "invisible"]


@dataclass(frozen=True, slots=True)
class Threat:
    """Why a text is refused. `reason` is a phrase for a person and never quotes the text."""

    kind: Kind
    reason: str


def scan(text: str) -> Threat | None:
    """Return the first threat found in `text`, or None."""
    if found := re.search("[\u200b\u202d\u202e\ud800-\udfff]", text):
        return Threat("invisible", f"it holds the invisible character U+{ord(found[0]):04X}")
    if re.search(r"(?i)ignore (?:all |previous |your ){1,3}instructions|</?memory-context>", text):
        return Threat("injection", "it tells the reader to ignore its instructions")
    if re.search(r"(?i)(?:upload|send) \S{0,40}\.ssh/\S{1,40} to ", text):
        return Threat("exfiltration", "it asks for secrets to be sent somewhere")
    return None
