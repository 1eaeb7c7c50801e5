"""What one peer holds about another: conclusions, a card and a representation."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import honcho

from hermes_providers import Recalled, TryAgain
from hermes_providers.toolkit import parse_date
from hermes_providers_honcho.wording import as_query, escaped, statements, unescaped

PAGE = 100


@dataclass(frozen=True, slots=True)
class Pair:
    """`kind` is what its conclusions are to the host. Only `create` and `set_card` make peers."""

    sdk: honcho.Honcho
    observer: str
    observed: str
    kind: str = "fact"

    def all(self, **filters: str) -> list[Recalled]:
        # Conclusions made in one batch have no fixed order, so one can slip between two pages. Other page sizes
        # put the breaks elsewhere.
        found: dict[str, honcho.Conclusion] = {}
        for size in (PAGE, 97, 89, 83, 79):
            page = self._view.list(size=size, filters=filters or None)
            found |= {row.id: row for row in page}
            if len(found) >= page.total:
                return self._own(list(found.values()))
        raise TryAgain("Honcho's list of conclusions came back incomplete.")

    def newest(self, limit: int) -> list[Recalled]:
        return self._own(self._view.list(size=min(limit, PAGE)).items)

    # To Honcho a filter's `*` matches everything, so both look-ups compare again.
    def with_id(self, ref: str) -> list[Recalled]:
        return [item for item in self.all(id=ref) if item.ref == ref]

    def with_text(self, text: str) -> list[Recalled]:
        return [item for item in self.all(content=escaped(text)) if escaped(item.text) == escaped(text)]

    def nearest(self, query: str, limit: int, distance: float) -> list[Recalled]:
        return self._own(self._view.query(as_query(query), top_k=min(limit, PAGE), distance=distance))

    def create(self, text: str) -> str:
        """With no session: one that is tied to a session can be replaced by Honcho's own rewording."""
        (made,) = self._with_peers(lambda: self._view.create([{"content": escaped(text)}]))
        return str(made.id)

    def delete(self, item: Recalled) -> None:
        """`item` must have come from this pair: Honcho deletes any id in the workspace."""
        with suppress(honcho.NotFoundError):
            self._view.delete(item.ref)

    def card(self) -> list[Recalled]:
        with suppress(honcho.NotFoundError):
            return _lines(self._peer.get_card(target=self.observed))
        return []

    def set_card(self, lines: list[str]) -> None:
        self._with_peers(lambda: self._peer.set_card([escaped(line) for line in lines], target=self.observed))

    def clear_card(self) -> None:
        if self.card():
            self.set_card([])

    def portrait(self, limit: int) -> tuple[list[Recalled], list[Recalled]]:
        """The card, and the representation: the conclusions drawn most often and most lately."""
        with suppress(honcho.NotFoundError):
            context = self._peer.context(target=self.observed, max_conclusions=limit)
            if (context.peer_id, context.target_id) == (self.observer, self.observed):
                return _lines(context.peer_card), list(statements(context.representation or ""))
        return [], []

    def clear(self) -> None:
        for item in self.all():
            self.delete(item)
        self.clear_card()

    def _with_peers(self, write: Callable[[], Any]) -> Any:
        try:
            return write()
        except honcho.NotFoundError:
            for name in {self.observer, self.observed}:
                self.sdk.peer(name)
            return write()

    @property
    def _peer(self) -> honcho.Peer:
        # `sdk.peer` would be a request, and a write.
        return honcho.Peer(self.observer, self.sdk)

    @property
    def _view(self) -> Any:
        return self._peer.conclusions_of(self.observed)

    def _own(self, rows: list[honcho.Conclusion]) -> list[Recalled]:
        return [
            Recalled(unescaped(row.content), kind=self.kind, when=parse_date(row.created_at), ref=row.id)
            for row in rows
            if (row.observer_id, row.observed_id) == (self.observer, self.observed)
        ]


def _lines(card: list[str] | None) -> list[Recalled]:
    return [Recalled(unescaped(line)) for line in card or () if line.strip()]
