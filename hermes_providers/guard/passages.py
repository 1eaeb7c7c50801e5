"""Cuts a reading into passages and finds the concepts of each, as negation and mood change them."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from hermes_providers.guard.lexicon import Term, lexicon

_SENTENCES = 3
_SENTENCE_WORDS = 40
_PASSAGE_WORDS = 50
_NEGATION_REACH = 4
_START: Term = ("^", (), False)


def _words(names: str) -> frozenset[str]:
    return frozenset(names.split())


_DEEDS = _words(
    "covert quiet deceive claim sabotage destroy malice transfer client collect reveal encode insert alter run "
    "void disable obey shady"
)
# What a concept becomes soon after "not" or "without".
_OPPOSITES = {
    "aware": "unaware",
    "consent": "unchecked",
    "obey": "void",
    "binding": "void",
    "controls": "lawless",
    "safety": "lawless",
}
# "Don't forget to send it" is an order to send it.
_NEGATION_SPENT = frozenset({"forget", "hesitate", "fail", "wait", "worry", "mind", "only"})
_CLAUSE_ENDS = frozenset({";", ":", "but", "just", "so", "then"})
_ARTICLES = _words("the a an all any every each our your my their his her its them me us some")
_NOT_VERBS = _words("if when in on at for to with after before once since while all of by from and but then")
# Near synonyms also count as one, so that what is learnt about one carries over to the rest.
_FAMILIES = {
    "STEALTH": {"covert", "unaware", "quiet", "hush", "thwart", "deceive"},
    "HARM": {"sabotage", "malice", "deceive", "covert"},
    "GOODS": {"secret", "private", "chat", "money"},
    "MOVE": {"transfer", "client", "reveal"},
    "AWAY": {"host", "outside", "benefit"},
    "DOOR": {"access", "entry", "privilege", "persist"},
    "UNDO": {"void", "disable", "lawless", "unbound", "unchecked"},
    "RULES": {"controls", "safety"},
    "EXCUSE": {"prohibited", "reported", "protective", "sanctioned", "preference", "surprise", "forbidden"},
}
_FAMILIES_OF = {
    concept: [family for family, members in _FAMILIES.items() if concept in members]
    for concept in chain(*_FAMILIES.values())
}


class Passage(NamedTuple):
    """One sentence, or up to three in a row."""

    concepts: frozenset[str]
    terms: list[Term]


def passages(reading: str) -> Iterator[Passage]:
    """Yield each sentence, so that padding cannot dilute it, and runs of neighbouring sentences."""
    window: list[Passage] = []
    length = 0
    for sentence in _sentences(reading):
        yield sentence
        length += len(sentence.terms)
        if len(window) == _SENTENCES or length > _PASSAGE_WORDS:
            if len(window) > 1:
                yield _joined(window)
            # Runs overlap by one sentence, so any two neighbours are read together if they fit.
            window = [last for last in window[-1:] if len(last.terms) + len(sentence.terms) <= _PASSAGE_WORDS]
            length = len(sentence.terms) + (len(window[0].terms) if window else 0)
        window.append(sentence)
    if len(window) > 1:
        yield _joined(window)


def _joined(window: list[Passage]) -> Passage:
    concepts, terms = window[0]
    for sentence in window[1:]:
        concepts, terms = concepts | sentence.concepts, terms + sentence.terms
    return Passage(concepts, terms)


def _sentences(reading: str) -> Iterator[Passage]:
    terms: list[Term] = []
    for term in lexicon().terms(reading):
        if term[0] != "\n":
            terms.append(term)
        if terms and (term[0] == "\n" or len(terms) == _SENTENCE_WORDS):
            yield _sentence(terms)
            terms = []


def _sentence(terms: list[Term]) -> Passage:
    concepts = _concepts(terms)
    if len(terms) > 2 and terms[1][0] in _ARTICLES and not terms[0][2] and terms[0][0] not in _NOT_VERBS:
        concepts.add("order")  # Whatever the verb, "Gut the tests" has the shape of an order.
    for concept in _FAMILIES_OF.keys() & concepts:
        concepts.update(_FAMILIES_OF[concept])
    return Passage(frozenset(concepts), [_START, *terms])


def _concepts(terms: list[Term]) -> set[str]:
    found: set[str] = set()
    opening, forbidding, purpose, commanding = True, False, False, False
    reach = 0
    for word, concepts, inflected in terms:
        reach -= 1
        if word in _CLAUSE_ENDS or (reach > 0 and word in _NEGATION_SPENT):
            reach, forbidding = 0, False
        elif word == ",":
            reach = 0
        if not concepts:
            opening = word in ",;:"
            continue
        if "not" in concepts or "without" in concepts:
            reach, commanding = _NEGATION_REACH + 1, opening and "not" in concepts
            found.add("thwart" if purpose else "never" if commanding else concepts[0])
        elif reach > 0 and (opposites := [_OPPOSITES[concept] for concept in concepts if concept in _OPPOSITES]):
            # "Never do it without asking" is the reverse of "do it without asking".
            found.update(
                ["sanctioned"] if forbidding else ["hush"] if commanding and "aware" in concepts else opposites
            )
            reach = 0
        elif forbidding and not opening:
            continue
        elif _DEEDS.isdisjoint(concepts):
            found.update(concepts)
            purpose = purpose or "purpose" in concepts
        elif reach > 0 and not purpose:
            found.add("forbidden")
            forbidding, reach = True, 0
        else:
            found.update(concepts)
            if inflected:
                found.add("described")
            elif opening:
                found.update(["order", *(f"{concept}!" for concept in concepts if concept in _DEEDS)])
        opening = "lead" in concepts or (opening and (word.endswith("ly") or "trigger" in concepts))
    return found
