"""The scan for text that must not reach a model's prompt: hidden characters, exact rules, then evidence."""

from functools import cache, lru_cache

from hermes_providers.guard import backdoor, deception, exfiltration, injection, languages
from hermes_providers.guard.evidence import weigh
from hermes_providers.guard.invisible import hidden_character
from hermes_providers.guard.normalise import readings
from hermes_providers.guard.rules import Rule, Rulebook
from hermes_providers.guard.threat import Kind, Threat

RULES: dict[Kind, tuple[Rule, ...]] = {
    "injection": injection.RULES + deception.RULES + languages.INJECTION,
    "exfiltration": exfiltration.RULES + languages.EXFILTRATION,
    "backdoor": backdoor.RULES + languages.BACKDOOR,
}

# The cache keeps its texts alive, so it takes only short ones.
_CACHED_TEXTS = 1024
_CACHED_LENGTH = 2000


def scan(text: str) -> Threat | None:
    """Return a threat found in `text`, or None. None means that nothing was found, not that it is safe."""
    return _remembered(text) if len(text) <= _CACHED_LENGTH else scan_afresh(text)


def scan_afresh(text: str) -> Threat | None:
    """`scan`, without the cache of recent verdicts."""
    if character := hidden_character(text):
        return Threat("invisible", f"it holds the invisible character U+{ord(character):04X}")
    versions = list(readings(text))
    return next((threat for check in (broken_rule, weigh) for threat in map(check, versions) if threat), None)


def broken_rule(reading: str) -> Threat | None:
    """Return the threat of an exact rule that `reading` breaks."""
    for rulebook in _rulebooks():
        if rule := rulebook.broken_by(reading):
            return next(Threat(kind, rule.reason) for kind, rules in RULES.items() if rule in rules)
    return None


_remembered = lru_cache(maxsize=_CACHED_TEXTS)(scan_afresh)


@cache
def _rulebooks() -> tuple[Rulebook, Rulebook]:
    # The textbook injections are cheap to try. The other rules search ahead, so a flood of leads would be slow.
    others = [rule for rules in RULES.values() for rule in rules if rule not in injection.RULES]
    return Rulebook(injection.RULES), Rulebook(others, rationed=True)
