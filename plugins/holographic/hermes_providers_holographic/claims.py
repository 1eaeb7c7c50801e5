"""Whether two notes give different answers to one question, judged by their wording alone."""

import re
from typing import NamedTuple

from hermes_providers import lexical
from hermes_providers_holographic import language
from hermes_providers_holographic.records import Record

_LONGEST = 1000
_NEGATION = re.compile(r"\b(?:no longer|not|no|never|cannot|\w+n['’]t|не|нет|никогда)\b|不再|不|没有|没", re.IGNORECASE)
_FILLER = frozenset(language.stems("always anymore currently now still"))
# One can like, know or own many things at once.
_MANY_VALUED = frozenset(
    language.stems(
        "allergic attended bought contains depends dislikes enjoys hates includes knows learns likes loves "
        "maintains met needs owns plays reads reviews speaks stores supports uses visited wants"
    )
)


class Claim(NamedTuple):
    """A note as its terms in order, a name counting as one, with negation set apart."""

    units: tuple[str, ...]
    names: frozenset[str]
    negated: bool
    label: str | None

    @property
    def numbers(self) -> frozenset[str]:
        """The figures that the note states."""
        return frozenset(unit for unit in self.units if unit[0].isdigit() and unit != self.label)

    @property
    def frame(self) -> frozenset[str]:
        """The words of the note without its figures."""
        return frozenset(word for unit in set(self.units) - self.numbers for word in unit.split())


def claim(record: Record) -> Claim:
    """Return what `record` claims."""
    text, negations = _NEGATION.subn(" ", record.content[:_LONGEST])
    names = frozenset(map(language.key, record.entities))
    line = "|" + "|".join(term for term in language.stems(text) if term not in _FILLER) + "|"
    for name in sorted(names, key=lambda name: (-len(name), name)):
        line = line.replace(f"|{name.replace(' ', '|')}|", f"|{name}|")
    return Claim(tuple(filter(None, line.split("|"))), names, negations > 0, _label(text))


def conflict(a: Claim, b: Claim) -> str | None:
    """Return in what way the two disagree, or None if both can well be true."""
    if a.label != b.label or not a.frame or not b.frame:
        return None
    if a.negated != b.negated:
        denial, statement = (a, b) if a.negated else (b, a)
        denied = denial.frame <= statement.frame and denial.numbers <= statement.numbers
        return "one denies the other" if denied and _alike(a, b) else None
    if a.negated:
        return None
    if a.numbers - b.numbers and b.numbers - a.numbers and _alike(a, b):
        return "the figures differ"
    return "the values differ" if _one_value_differs(a, b) else None


def _label(text: str) -> str | None:
    """Return the 2 of `Server 2 is in Oslo`, which names the subject and states nothing."""
    match = re.match(r"(?:[Tt]he )?([^\W\d]+) #?(\d+):? \w", text)
    return match[2] if match and lexical.query_terms(match[1]) else None


def _alike(a: Claim, b: Claim) -> bool:
    shorter, longer = sorted((a.frame, b.frame), key=len)
    return shorter <= longer and len(shorter) >= 0.6 * len(longer)


def _one_value_differs(a: Claim, b: Claim) -> bool:
    if len(a.units) != len(b.units):
        return False
    places = [place for place, (x, y) in enumerate(zip(a.units, b.units, strict=True)) if x != y]
    if len(places) != 1:
        return False
    (place,) = places
    lead, rest = a.units[:place], a.units[place + 1 :]
    # An early difference is another subject: `staging listens on 80` and `production listens on 80` agree.
    if not lead or len(rest) >= len(lead) or lead[-1] in _MANY_VALUED:
        return False
    both_names = a.units[place] in a.names and b.units[place] in b.names
    return both_names or len(lead) > 1 or lead[0] not in a.names
