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


class Rulebook:
    """Rules indexed by their leads."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_word: dict[bytes, list[Rule]] = {}
        self._by_fragment: dict[str, list[Rule]] = {}
        for rule in rules:
            for lead in rule.leads.split():
                if lead.isascii() and lead.isalnum():
                    self._by_word.setdefault(lead.encode(), []).append(rule)
                else:
                    self._by_fragment.setdefault(lead.removesuffix("*"), []).append(rule)
        self._ascii_fragments = [lead for lead in self._by_fragment if lead.isascii()]

    def broken_by(self, reading: str) -> Rule | None:
        """Return a rule that `reading` breaks, and always the same one."""
        seen = set()
        for rules, start, end in self._leads_in(reading):
            # Logs and floods repeat themselves, and the same surroundings get the same verdict.
            surroundings = hash((end - start, reading[max(0, start - _CONTEXT) : end + _REACH + _CONTEXT]))
            if start >= _CONTEXT:
                if surroundings in seen:
                    continue
                seen.add(surroundings)
            for rule in rules:
                if _breaks(rule, reading, start, end):
                    return rule
        return None

    def _leads_in(self, reading: str) -> Iterator[tuple[list[Rule], int, int]]:
        # One byte for each character, so that offsets in `words` hold in `reading`.
        words = b" %b " % reading.encode("ascii", "replace").translate(_SEPARATORS)
        for word in sorted(self._by_word.keys() & words.split()):
            needle, start = b" %b " % word, -1
            while (start := words.find(needle, start + 1)) >= 0:
                yield self._by_word[word], start, start + len(word)
        fragments = self._ascii_fragments if reading.isascii() else self._by_fragment
        for fragment in filter(reading.__contains__, fragments):
            start = -1
            while (start := reading.find(fragment, start + 1)) >= 0:
                yield self._by_fragment[fragment], start, start + len(fragment)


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
