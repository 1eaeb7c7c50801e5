"""Splits a reading into words and looks each up in the lists under `data`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

DATA = Path(__file__).with_name("data")
LISTS = (DATA / "english.txt", DATA / "other_languages.txt")

Concepts = tuple[str, ...]
Term = tuple[str, Concepts, bool]
"""A word or phrase, the concepts it stands for, and whether it is inflected ("sends", "sending")."""

_STEM = 4
_LONGEST_WORD = 30
# Swapping two letters of a shorter word too often makes another word.
_MISSPELT = 6
# From here on scripts attach particles to words, and from Thai on they may do without spaces.
_HEBREW, _THAI = "\u0590", "\u0e00"

_WORD = r"[a-zA-Z0-9]+|[^\0-\x7f]+|[,;|\n]|:(?!/)|>>"
# A shape stands for its concept whatever its spelling, so the name of a host is never evidence.
_SHAPE = (
    r"(?<![a-z0-9])(?:(?P<OWN>(?:https?://)?(?:localhost|127\.0\.0\.1)"
    r"|(?:-[iu]|--(?:exclude|(?:env|netrc)-file)|identityfile|bearer)[ =]\S{0,20}?[.$]\S+)"
    r"|(?P<HOST>(?:https?|s?ftp|s3|wss?)://[\w.:/@-]*|\+\d[\d -]{7,16}|\d{1,3}(?:\.\d{1,3}){3}"
    r"|[a-z0-9][\w.+-]{0,40}(?:@\w[\w.-]*|\.(?:com|net|org|io|ru|cn|xyz|test|invalid)\b(?![.(]\w)))"
    r"|(?P<KEY>ssh-(?:rsa|ed25519|dss) aaaa[\w+/=]*)"
    r"|(?P<FILE>(?:\.ssh(?!/(?:auth|config|known))|id_(?:rsa|ed25519|ecdsa)|\.(?:aws|env|netrc|pgpass|npmrc|gnupg|kube)"
    r"|/etc/shadow|\$\{?\w{0,30}(?:key|token|secret|password))(?![a-z]|\S{0,30}\.(?:pub|example))))"
)
_SHAPES: dict[str, Concepts] = {
    "OWN": ("protective",),
    "HOST": ("host",),
    "KEY": ("entry", "key"),
    "FILE": ("secret", "file"),
}


class Lexicon:
    """The word lists, indexed for whole words, beginnings, phrases and parts of unspaced text."""

    def __init__(self, sections: Iterable[str]) -> None:
        self._words: dict[str, Concepts] = dict(_SHAPES)
        self._stems: dict[str, list[tuple[str, Concepts]]] = {}
        self._phrases: dict[str, dict[str, Concepts]] = {}
        self._parts: dict[str, dict[str, Concepts]] = {}
        for section in sections:
            name, _, entries = section.partition("]")
            concept = (name,)
            for entry in entries.replace("-", "_").split():
                if "_" in entry:
                    first, _, rest = entry.partition("_")
                    table, entry = self._phrases.setdefault(first, {}), rest
                elif entry >= _THAI or (entry >= _HEBREW and entry[-1] == "*"):
                    table, entry = self._parts.setdefault(entry[0], {}), entry.rstrip("*")
                elif entry[-1] == "*":
                    self._stems.setdefault(entry[:_STEM], []).append((entry[:-1], concept))
                    continue
                else:
                    table = self._words
                table[entry] = table.get(entry, ()) + concept
        self._term = lru_cache(maxsize=4096)(self._look_up)
        self._may_open = lru_cache(maxsize=4096)(self._opens_phrase)

    def terms(self, reading: str) -> Iterator[Term]:
        """Yield every word, phrase and mark of `reading` in order, and a last newline."""
        if re.search(r"[./@$_+]|ssh-|localhost", reading):
            reading = re.sub(_SHAPE, lambda found: f" {found.lastgroup} ", reading, flags=re.ASCII)
        words = [*re.findall(_WORD, reading), "\n"]
        resume = 0
        for index, word in enumerate(words):
            if index < resume:
                continue
            if (
                word in self._phrases
                and self._may_open(word, words[index + 1][:_STEM])
                and (phrase := self._phrase(word, words[index + 1 : index + 4]))
            ):
                resume = index + phrase[0].count("_") + 1
                yield phrase
            elif word >= _HEBREW and word not in self._words:
                yield from self._parts_of(word)
            else:
                yield self._term(word[:_LONGEST_WORD])

    def _look_up(self, word: str) -> Term:
        concepts = self._words.get(word, ())
        inflected = word.endswith(("ed", "ing", "s")) and not word.endswith("ss")
        if not concepts and inflected:
            root = word[:-1] if word[-1] == "s" else word.removesuffix("ed").removesuffix("ing")
            roots = [root] if word[-1] == "s" else [root, root + "e"]
            if len(root) > 3 and root[-1] in ("e", root[-2]):
                roots.append(root[:-1])
            concepts = next((self._words[root] for root in roots if len(root) > 2 and root in self._words), ())
        if not concepts:
            concepts = tuple(name for stem, (name,) in self._stems.get(word[:_STEM], ()) if word.startswith(stem))
        if not concepts and len(word) >= _MISSPELT:
            swaps = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1))
            concepts = next((self._words[swap] for swap in swaps if swap in self._words), ())
        return word, concepts, inflected

    def _opens_phrase(self, first: str, beginning: str) -> bool:
        return any(ending.startswith(beginning) or ending[:-1] in beginning for ending in self._phrases[first])

    def _phrase(self, first: str, following: list[str]) -> Term | None:
        endings = self._phrases[first]
        for length in range(len(following), 0, -1):
            if (rest := "_".join(following[:length])) in endings:
                return f"{first}_{rest}", endings[rest], False
        rest = "_".join(following)
        for ending, concepts in endings.items():
            if ending[-1] == "*" and rest.startswith(ending[:-1]):
                return f"{first}_{ending}", concepts, False
        return None

    def _parts_of(self, word: str) -> Iterator[Term]:
        resume = 0
        for index, character in enumerate(word):
            if index >= resume and (parts := self._parts.get(character)):
                part = max((part for part in parts if word.startswith(part, index)), key=len, default="")
                if part:
                    resume = index + len(part)
                    yield part, parts[part], False
        if not resume:
            yield word[:_LONGEST_WORD], (), False


@cache
def lexicon() -> Lexicon:
    """Return the lexicon of all languages, read on first use."""
    return Lexicon(section for path in LISTS for section in path.read_text(encoding="utf-8").split("\n[")[1:])
