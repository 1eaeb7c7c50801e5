"""Lexical recall: BM25 over a space's postings, weighted by trust, age and the kind of record."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hermes_providers import lexical
from hermes_providers_holographic.records import Filter, Record, Space

_TERMS_FROM_EACH_END = 32
_SMALLEST_POOL = 20
# Someone chose to keep a note. A message is only what was said, and a question tells little.
_MESSAGE = 0.8
_QUESTION = 0.4
_SAME_QUESTION = 0.05


class Hit(NamedTuple):
    """A record and how well it answers."""

    record: Record
    score: float


def standing(record: Record, half_life: float) -> float:
    """Return what a record's trust and age make of its score. It is never above the trust."""
    if not half_life:
        return record.trust
    days = max(time.time() - record.updated, 0) / 86_400
    return float(record.trust * 0.5 ** (days / half_life))


def best(hits: list[Hit], limit: int) -> list[Hit]:
    """Return the highest `limit` hits. The newer record wins a tie."""
    return sorted(hits, key=lambda hit: (hit.score, hit.record.updated, hit.record.id), reverse=True)[:limit]


def search(
    space: Space, query: str, which: Filter, limit: int, half_life: float, *, notes_only: bool = False
) -> list[Hit]:
    """Return up to `limit` records that share a term with `query`, best first."""
    terms = lexical.query_terms(query)
    # In a long paste, the request is at one end or the other.
    asked = dict.fromkeys(terms[:_TERMS_FROM_EACH_END] + terms[-_TERMS_FROM_EACH_END:])
    records, length, highest_trust = space.totals()
    scores = lexical.bm25((space.postings(term, notes_only) for term in asked), records, length)
    size = max(limit, _SMALLEST_POOL)
    # Kept apart, so that a question asked many times cannot crowd its answer out.
    answers: list[Hit] = []
    questions: list[Hit] = []
    for ids in _batches(scores):
        if len(answers) == size and scores[ids[0]] * highest_trust < answers[-1].score:
            break
        for record in space.among(ids, which):
            weight = standing(record, half_life) * _prior(record, asked)
            (questions if record.asks else answers).append(Hit(record, scores[record.id] * weight))
        answers, questions = best(answers, size), best(questions, size)
    return best(answers + _held_below(questions, answers), max(limit, 0))


def _batches(scores: Mapping[int, float]) -> Iterator[list[int]]:
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return (ranked[start : start + 100] for start in range(0, len(ranked), 100))


def _prior(record: Record, asked: Mapping[str, None]) -> float:
    if record.kind != "message":
        return 1.0
    if not record.asks:
        return _MESSAGE
    terms = lexical.query_terms(record.content)
    return _SAME_QUESTION if 2 * sum(term in asked for term in terms) > len(terms) else _QUESTION


def _held_below(questions: list[Hit], answers: list[Hit]) -> list[Hit]:
    """Keep questions below the best note: they match a query's wording better than any answer does."""
    top = next((hit.score for hit in answers if hit.record.kind != "message"), math.inf)
    return [Hit(record, min(score, top * 0.99)) for record, score in questions]
