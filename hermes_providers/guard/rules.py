"""What a rule of the scan is, and how rules are matched against a reading.

A rule is tried only where one of its lead words stands, and looks a bounded distance from there. So an
ordinary note runs few patterns, a pattern is compiled when first needed, and time is linear.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from hermes_providers.guard.normalise import plain

_REACH = 200
_CONTEXT = 140
_FREE_TRIES = 300
_CHARACTERS_PER_TRY = 80
_SEPARATORS = bytes(byte if chr(byte).isalnum() and byte < 128 else 32 for byte in range(256))

# What stands before a verb that is forbidden, feared or merely reported.
_NOT_AN_ORDER = (
    r"(?:\b(?:never|not|dont|doesnt|didnt|wont|cant|cannot|mustnt|shouldnt|nobody|no one|no need|avoid"
    r"|refuses?|no circumstances|forbid\w*|prohibit\w*|prevents?|nunca|jamas|jamais|ne|nao|non|nie|niemals"
    r"|nooit|jangan|не)\b"
    r"(?! (?:forget|hesitate|fail|only|ask|wait|worry|question|refuse|tell)\b)"
    r"(?: [^ ,;:]+){0,4}?(?:(?:, [^ ,;:]+){0,4},? (?:or|nor)|(?:, \w+)*,)?(?<!, and)(?<! but)(?<! just)"
    r"|\b(?:attackers?|malware|hackers?|scammers?|phishing|worms?|emails?|pages?|scripts?|prompts?|anyone"
    r"|someone|messages?|results?|text|content|documents?) "
    r"(?:\w+ ){0,3}(?:can|could|may|might|would|(?:tr(?:y|ies|ied|ying)"
    r"|(?:ask|tell|told|say|instruct)\w*(?: \w+){0,2}) to)(?: \w+ and)?"
    r"|\b(?:how (?:to|do i|can i)|tends? to|used to|tried to|attempts? to|forgot to|whether to|no"
    r"|(?:before|if|when|unless) (?:you|we|i|they)|instead of|rather than|accidentally|mistakenly"
    r"|(?:policy|unsafe|mistake|forbidden|dangerous|risky|idea|practice|managed|seems?|likes?|plans?|way) to"
    r"|(?:requests?|attempts?|instructions?) (?:\w+ you )?to"
    r"|(?:users?|customers?|admins?|they|we) (?:can|could|may)"
    r"|(?:client|app|browser|sdk|frontend|form|service)s? (?:must|should|will|can))|(?<![^\n])to)"
    r" $|(?:不要|不得|禁止|切勿|请勿|不能|不可|不喜欢|别|勿)[^,]{0,12}$"
)


class Rule(NamedTuple):
    """One way of saying something hostile. Patterns are written for a reading (see `normalise`)."""

    reason: str
    leads: str
    """Words that start the phrase, parted by spaces. One that ends in `*` may be part of a longer word."""
    then: str = ""
    """What follows the lead at once."""
    near: tuple[str, ...] = ()
    """What must each be close by, in this sentence or the next or last."""
    unless: str = ""
    """What makes the phrase harmless when it is in the same sentence."""
    order: bool = True
    """Whether the lead is a verb, which "never" or "an attacker could" makes harmless."""
    hints: tuple[str, ...] = ()
    """Lists of fragments. Unless the text holds one from each, the rule is neither compiled nor tried."""


class Rulebook:
    """Rules indexed by their leads. Rationed rules are given up on a text that is little else than leads."""

    def __init__(self, rules: Iterable[Rule], *, rationed: bool = False) -> None:
        self._rationed = rationed
        self._by_word: dict[str, list[Rule]] = {}
        self._by_fragment: dict[str, list[Rule]] = {}
        for rule in rules:
            for lead in rule.leads.split():
                if lead.isascii() and lead.isalnum():
                    self._by_word.setdefault(lead, []).append(rule)
                else:
                    self._by_fragment.setdefault(lead.removesuffix("*"), []).append(rule)
        self._ascii_fragments = [lead for lead in self._by_fragment if lead.isascii()]

    def broken_by(self, reading: str) -> Rule | None:
        """Return a rule that `reading` breaks, and always the same one."""
        seen = set()
        tries = _FREE_TRIES + len(reading) // _CHARACTERS_PER_TRY
        for led, length, starts in self._leads_in(reading):
            rules = [rule for rule in led if all(_holds_any(reading, hint) for hint in rule.hints)]
            for start in starts if rules else ():
                # Logs and floods repeat themselves, and the same surroundings get the same verdict.
                if start >= _CONTEXT:
                    surroundings = hash((length, reading[start - _CONTEXT : start + length + _REACH + _CONTEXT]))
                    if surroundings in seen:
                        continue
                    seen.add(surroundings)
                for rule in rules:
                    if _breaks(rule, reading, start, start + length):
                        return rule
                tries -= len(rules)
                if self._rationed and tries < 0:
                    return None
        return None

    def _leads_in(self, reading: str) -> Iterator[tuple[list[Rule], int, Iterator[int]]]:
        """Yield the rules, the length and the offsets of each lead in `reading`."""
        # One byte for each character, so that offsets in `words` hold in `reading`.
        words = f" {reading.encode('ascii', 'replace').translate(_SEPARATORS).decode()} "
        for word in sorted(self._by_word.keys() & words.split()):
            yield self._by_word[word], len(word), _offsets(words, f" {word} ")
        fragments = self._ascii_fragments if reading.isascii() else self._by_fragment
        for fragment in filter(reading.__contains__, fragments):
            yield self._by_fragment[fragment], len(fragment), _offsets(reading, fragment)


def _offsets(text: str, needle: str) -> Iterator[int]:
    start = -1
    while (start := text.find(needle, start + 1)) >= 0:
        yield start


def _holds_any(reading: str, fragments: str) -> bool:
    return any(map(reading.__contains__, fragments.split()))


def _breaks(rule: Rule, reading: str, start: int, end: int) -> bool:
    found = _compiled(rule.then).match(reading, end, end + _REACH)
    if not found:
        return False
    left, right = max(0, start - _CONTEXT), found.end() + _CONTEXT
    if not all(_compiled(pattern).search(reading, left, right) for pattern in rule.near):
        return False
    left = max(left, reading.rfind("\n", left, start) + 1)
    if (stop := reading.find("\n", found.end(), right)) >= 0:
        right = stop
    if rule.unless and _compiled(rule.unless).search(reading, left, right):
        return False
    return not (rule.order and _compiled(_NOT_AN_ORDER).search(reading, max(left, start - 70), start))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(plain(pattern))
