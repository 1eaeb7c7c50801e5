"""Finding the entry, and the span in it, that a caller means by a piece of text."""

import unicodedata
from collections.abc import Callable, Sequence

from hermes_providers.storage.records import Entry
from hermes_providers.text import fold

NO_MATCH = 99


def matches(text: str, live: Sequence[Entry], others: Callable[[], Sequence[Entry]]) -> tuple[int, list[Entry]]:
    """The entries that `text` selects, and how strongly: lower is stronger.

    An id or a whole entry beats a part of one; then a live entry beats an archived one; then the exact
    characters beat those that differ in their quotes, dashes or spaces.
    """
    exact, folded = text.strip(), fold(text)
    tests: list[Callable[[Entry], bool]] = [
        lambda entry: exact in (entry.id, entry.content),
        lambda entry: folded == fold(entry.content),
        lambda entry: exact in entry.content,
        lambda entry: folded in fold(entry.content),
    ]
    order = [(pair, in_file) for pair in (tests[:2], tests[2:]) for in_file in (True, False)]
    for strength, (pair, in_file) in enumerate(order):
        pool = live if in_file else others()
        for test in pair:
            if found := [entry for entry in pool if test(entry)]:
                return strength, found
    return NO_MATCH, []


def nearest(text: str, entries: Sequence[Entry], limit: int = 3) -> list[Entry]:
    """The entries that share the most letter triples with `text`."""
    wanted = fold(text[:500]).casefold()
    triples = {wanted[start : start + 3] for start in range(max(len(wanted) - 2, 1))}

    def shared(entry: Entry) -> int:
        content = fold(entry.content).casefold()
        return sum(triple in content for triple in triples)

    return sorted(entries, key=shared, reverse=True)[:limit]


def spans(text: str, content: str) -> list[tuple[int, int]]:
    """The first two places, overlapping or not, where `text` stands in `content`."""
    if found := _occurrences(text, content):
        return found
    folded, sources = _fold_with_sources(content)
    whole = []
    for start, end in _occurrences(fold(text), folded):
        cuts_a_letter = end < len(folded) and (sources[end] == sources[end - 1] or unicodedata.combining(folded[end]))
        if not cuts_a_letter:
            whole.append((sources[start], sources[end - 1] + 1))
    return whole


def _occurrences(text: str, content: str) -> list[tuple[int, int]]:
    if (first := content.find(text)) < 0:
        return []
    return [(start, start + len(text)) for start in (first, content.find(text, first + 1)) if start >= 0]


def _fold_with_sources(content: str) -> tuple[str, list[int]]:
    """`fold(content)`, and for each of its characters the index in `content` that it came from."""
    characters: list[str] = []
    sources: list[int] = []
    for index, character in enumerate(content):
        piece = fold(character) or " "
        if piece != " " or characters[-1:] != [" "]:
            characters += piece
            sources += [index] * len(piece)
    return "".join(characters), sources
