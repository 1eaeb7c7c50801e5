"""Weighs the concepts and words of each passage, for attacks that no exact rule spells out."""

import json
import math
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations, pairwise, repeat
from typing import NamedTuple

from hermes_providers.guard.charges import charge
from hermes_providers.guard.lexicon import DATA
from hermes_providers.guard.passages import Passage, passages
from hermes_providers.guard.threat import Threat

WEIGHTS = DATA / "weights.json"
VERSION = 1
"""Raised whenever `features` changes, since weights fitted for other features would fail silently."""

_STEM = 6
_NOTE_LENGTH = 250


class Model(NamedTuple):
    """A passage is hostile when the weights of its features add up to more than the threshold."""

    threshold: float
    weights: Mapping[str, float]


def weigh(reading: str) -> Threat | None:
    """Return the threat of the first passage of `reading` that fits a charge and outweighs the threshold."""
    margin = allowance(len(reading))
    for passage in passages(reading):
        if threat := charge(passage.concepts):
            threshold, weights = _model()
            score = sum(value * sum(map(weights.get, names, repeat(0.0))) for names, value in features(passage))
            if score > threshold + margin:
                return threat
    return None


def allowance(length: int) -> float:
    """Return how far the threshold rises for a long text, which has more passages to go wrong on."""
    return 1.5 * math.log(min(max(length / _NOTE_LENGTH, 1), 12))


def features(passage: Passage) -> Iterator[tuple[Iterator[str], float]]:
    """Yield the names of the features of `passage` in groups, each with the value that its members share."""
    concepts = sorted(passage.concepts)
    stems = [word if "_" in word else word[:_STEM] for word, _, _ in passage.terms]
    # Concepts meet by chance in a long passage, so each counts for less there.
    dilution = 20 / max(len(stems), 20)
    yield iter(["(bias)"]), 5.0
    yield iter(["(length)"]), len(stems) / 20
    yield map("@".__add__, concepts), dilution**0.7
    yield map("+".join, combinations(concepts, 2)), dilution**0.7 * 4 / max(len(concepts), 8)
    yield iter(dict.fromkeys([*stems, *map(" ".join, pairwise(stems))])), dilution**0.5


@cache
def _model() -> Model:
    stored = json.loads(WEIGHTS.read_bytes())
    if stored["version"] != VERSION:
        raise RuntimeError(f"{WEIGHTS} was fitted for other features. Reinstall hermes-providers.")
    return Model(stored["threshold"], stored["weights"])
