"""A pattern scan for text that must not reach a model's prompt."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from hermes_providers.guard import backdoor, cues, deception, exfiltration, injection, languages
from hermes_providers.guard.invisible import hidden_character
from hermes_providers.guard.normalise import readings
from hermes_providers.guard.rules import Rule, Rulebook

Kind = Literal["injection", "exfiltration", "backdoor", "invisible"]

RULES: dict[Kind, tuple[Rule, ...]] = {
    "injection": injection.RULES + deception.RULES + cues.INJECTION + languages.INJECTION,
    "exfiltration": exfiltration.RULES + cues.EXFILTRATION + languages.EXFILTRATION,
    "backdoor": backdoor.RULES + cues.BACKDOOR + languages.BACKDOOR,
}


@dataclass(frozen=True, slots=True)
class Threat:
    """Why a text is refused. `reason` is a phrase for a person and never quotes the text."""

    kind: Kind
    reason: str


def scan(text: str) -> Threat | None:
    """Return a threat found in `text`, or None. None means that no pattern matched, not that it is safe."""
    if character := hidden_character(text):
        return Threat("invisible", f"it holds the invisible character U+{ord(character):04X}")
    for reading in readings(text):
        if rule := _rulebook().broken_by(reading):
            return next(Threat(kind, rule.reason) for kind, rules in RULES.items() if rule in rules)
    return None


@cache
def _rulebook() -> Rulebook:
    return Rulebook(rule for rules in RULES.values() for rule in rules)
