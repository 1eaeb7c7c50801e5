"""Holographic reduced representations, in the frequency domain.

A vector is a row of phases, held as complex numbers of length one. Binding adds phases, unbinding subtracts
them, and bundling takes the phases of a sum. Every vector comes from a hash, so none needs storing.

This is the only module that imports numpy.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.complex64]

_ENTITY_WEIGHT = 2.0
_MOST_WORDS = 64


@lru_cache(maxsize=1024)
def atom(symbol: str, dim: int) -> Vector:
    """Return the vector of `symbol`: the same on every machine, and nearly orthogonal to any other's."""
    noise = hashlib.shake_256(symbol.encode(errors="backslashreplace")).digest(2 * dim)
    phases = np.frombuffer(noise, dtype="<u2").astype(np.float32) * np.float32(2 * np.pi / 2**16)
    vector: Vector = (np.cos(phases) + 1j * np.sin(phases)).astype(np.complex64)
    vector.flags.writeable = False
    return vector


def bind(role: Vector, filler: Vector) -> Vector:
    """Return a vector that resembles neither, and gives back one when the other is unbound from it."""
    return role * filler


def unbind(bound: Vector, role: Vector) -> Vector:
    """Return what was bound to `role`, plus noise from whatever else was bundled in."""
    return bound * role.conj()


def bundle(vectors: Iterable[Vector], dim: int) -> Vector:
    """Return a vector that resembles each of `vectors`, the longer ones more."""
    total = np.zeros(dim, dtype=np.complex64)
    for vector in vectors:
        total += vector
    total /= np.maximum(np.abs(total), 1e-9)
    return total


def similarity(a: Vector, b: Vector) -> float:
    """Return the mean cosine of the phase differences: 1 for equal vectors, about 0 for unrelated ones."""
    return float(np.vdot(a, b).real) / len(a)


class Encoder:
    """Turns a note into `entity ⊛ (its entities) + word ⊛ (its words)`, and asks questions of the result."""

    def __init__(self, dim: int) -> None:
        self._dim = dim
        self._entity = atom("role:entity", dim)
        self._word = atom("role:word", dim)

    def encode(self, entities: Iterable[str], words: Iterable[str]) -> Vector:
        """Return the vector of a note with these entity keys and terms."""
        named = [bind(self._entity, atom(key, self._dim)) * np.complex64(_ENTITY_WEIGHT) for key in entities]
        said = [bind(self._word, atom(word, self._dim)) for word in list(dict.fromkeys(words))[:_MOST_WORDS]]
        return bundle(named + said, self._dim)

    def together(self, notes: Iterable[Vector]) -> Vector:
        """Return one vector for several notes, in which what they share stands out."""
        return bundle(notes, self._dim)

    def presence(self, vector: Vector, key: str) -> float:
        """Return how much of `vector` is about `key`, as an entity and as plain words."""
        as_entity = similarity(unbind(vector, self._entity), atom(key, self._dim))
        words = bundle((atom(word, self._dim) for word in key.split()), self._dim)
        return max(as_entity + similarity(unbind(vector, self._word), words), 0.0)
