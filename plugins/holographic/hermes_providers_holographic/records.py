"""One space's records and their index. Every statement here is confined to that space."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from hermes_providers import Record as Listed
from hermes_providers import Scope, lexical
from hermes_providers_holographic import language

INDEXED_CHARACTERS = 100_000
FACT_REF = "holographic:fact:"


class Record(NamedTuple):
    """A mirrored entry, a fact or a message. Entries and facts together are called notes.

    `ref` is the host's id for an entry or a message. `origin` says which row of Hermes Agent's store a fact
    still has the text of. `asks` marks a message that is only a question. Times are epoch seconds.
    """

    kind: Literal["entry", "fact", "message"]
    content: str
    trust: float
    created: float
    updated: float
    project: str | None = None
    ref: str | None = None
    author: str | None = None
    role: str | None = None
    session: str | None = None
    origin: str | None = None
    category: str = "general"
    tags: str = ""
    retrievals: int = 0
    helpful: int = 0
    asks: bool = False
    id: int = 0
    entities: Sequence[str] = ()

    @property
    def searchable(self) -> str:
        """The text that the record is found by."""
        return f"{self.content[:INDEXED_CHARACTERS]}\n{self.tags.replace(',', ' ')}"

    def recalled(self, score: float | None = None) -> Listed:
        """Return the record as the host wants it."""
        ref = f"{FACT_REF}{self.id}" if self.kind == "fact" else self.ref
        when = datetime.fromtimestamp(self.updated, UTC)
        return Listed(self.content, score, kind=self.kind, when=when, ref=ref, project=self.project, author=self.author)


_COLUMNS = ", ".join(Record._fields)
_IN_PROJECT = "(project IS NULL OR project = :project)"
_AMONG = "id IN (SELECT value FROM json_each(:ids)) AND +space = :space"
# An imported copy of an entry stays out of results, where the host could not tell that it had gone stale.
_RECALLABLE = f"""{_IN_PROJECT} AND trust >= :min_trust AND (:category IS NULL OR category = :category)
    AND (origin IS NULL OR NOT EXISTS (
        SELECT 1 FROM records AS twin INDEXED BY notes_by_text
        WHERE twin.space = :space AND twin.digest = records.digest AND twin.kind = 'entry'
            AND {_IN_PROJECT}))"""


class Filter(NamedTuple):
    """Which of the records that the caller may see a query is about."""

    min_trust: float = 0.0
    category: str | None = None


def digest(text: str) -> bytes:
    """Return a hash of `text` that ignores how it is spaced."""
    return hashlib.blake2b(" ".join(storable(text).split()).encode(), digest_size=16).digest()


def storable(text: str) -> str:
    """Return `text` with any lone surrogate, which SQLite cannot take, spelt out."""
    return text.encode(errors="backslashreplace").decode()


def clamp(trust: float) -> float:
    """Keep trust from 0 to 1, and round it so that 0.5 less 0.1 twice is not below a threshold of 0.3."""
    return round(min(max(trust, 0.0), 1.0), 6)


class Space:
    """What one scope can see and change, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, scope: Scope) -> None:
        self.connection = connection
        self.scope = scope
        row = connection.execute("SELECT id FROM spaces WHERE namespace = ?", (scope.namespace,)).fetchone()
        self._id: int | None = row[0] if row else None

    def add(self, record: Record, aliases: Iterable[tuple[str, str]] = ()) -> Record:
        """Store and index `record`. Return it with its id, and with the entities that its text names.

        `aliases` are pairs of entity keys, beyond those that the text declares.
        """
        if self._id is None:
            self._id = self._run("INSERT INTO spaces (namespace) VALUES (:namespace)").lastrowid
        if record.kind != "message":
            text = record.content[:INDEXED_CHARACTERS]
            names = {language.key(name): name for name in (*language.entities(text), *record.entities)}
            record = record._replace(entities=tuple(names.values()))
            aliases = [*aliases, *((language.key(a), language.key(b)) for a, b in language.aliases(text))]
        record = record._replace(id=self._insert(record))
        self.connection.executemany(
            "INSERT OR IGNORE INTO aliases VALUES (?, ?, ?, ?)",
            [(self._id, *names, record.id) for pair in aliases for names in (pair, pair[::-1])],
        )
        return record

    def rewrite(self, old: Record, new: Record) -> Record:
        """Put `new` in the place of `old`, under the same id."""
        same_text = old.content == new.content
        aliases = self._run("SELECT name, other FROM aliases WHERE record = :id", id=old.id).fetchall()
        self.remove(old)
        new = new._replace(id=old.id)
        if same_text:
            return self.add(new._replace(entities=old.entities), aliases)
        return self.add(new)

    def remove(self, record: Record) -> None:
        """Delete `record` and every trace of it in the index."""
        # The terms are kept with the record because another stemmer release could give different ones.
        (stored,) = self._run("SELECT terms FROM records WHERE id = :id", id=record.id).fetchone()
        length, *terms = stored.split("\n")
        self.connection.executemany(
            "DELETE FROM postings WHERE space = ? AND term = ? AND note = ? AND record = ?",
            [(self._id, term, record.kind != "message", record.id) for term in terms],
        )
        self._run("DELETE FROM aliases WHERE record = :id", id=record.id)
        self._run("DELETE FROM records WHERE id = :id", id=record.id)
        self._count(-1, -int(length))

    def rate(self, record: Record) -> None:
        """Save the trust and the helpful count of `record`."""
        self._run("UPDATE records SET trust = :trust, helpful = :helpful WHERE id = :id", **record._asdict())

    def erase(self) -> None:
        """Delete the whole space, every project included."""
        for table in ("postings", "aliases", "records"):
            self._run(f"DELETE FROM {table} WHERE space = :space")
        self._run("DELETE FROM spaces WHERE id = :space")
        self._id = None

    def everything(self) -> list[Record]:
        """Return the records of every project, oldest first."""
        return self._select("space = :space ORDER BY id")

    def by_ref(self, kind: str, ref: str) -> Record | None:
        """Return the entry or message that the host calls `ref`."""
        return next(iter(self._select("space = :space AND kind = :kind AND ref = :ref", kind=kind, ref=ref)), None)

    def by_origin(self, origin: str) -> Record | None:
        """Return the fact that was imported from `origin`, unless it has since been reworded or removed."""
        return next(iter(self._select("space = :space AND origin = :origin", origin=origin)), None)

    def note(self, fact_id: int) -> Record | None:
        """Return the note with this id, if the caller may see it."""
        where = f"id = :id AND space = :space AND kind != 'message' AND {_IN_PROJECT}"
        return next(iter(self._select(where, id=fact_id)), None)

    def saying(self, text: str) -> list[Record]:
        """Return the notes with this text that the caller may see."""
        return self._select(f"space = :space AND digest = :digest AND {_IN_PROJECT}", digest=digest(text))

    def newest(self, which: Filter, limit: int) -> list[Record]:
        """Return the notes that changed last."""
        where = f"space = :space AND digest IS NOT NULL AND {_RECALLABLE} ORDER BY updated DESC, id DESC"
        return self._select(f"{where} LIMIT :limit", limit=limit, **which._asdict())

    def among(self, ids: Iterable[int], which: Filter, limit: int = -1) -> list[Record]:
        """Return those of these records that may be recalled, the most trusted and then the newest first."""
        where = f"{_AMONG} AND {_RECALLABLE} ORDER BY trust DESC, updated DESC, id DESC LIMIT :limit"
        return self._select(where, ids=json.dumps(list(ids)), limit=limit, **which._asdict())

    def postings(self, term: str, notes_only: bool) -> list[tuple[int, int, int]]:
        """Return the id, the term's count and the length of each record that has `term`."""
        sql = "SELECT record, count, length FROM postings WHERE space = :space AND term = :term"
        return self._run(f"{sql} AND note >= :note", term=term, note=notes_only).fetchall()

    def notes_with(self, term: str, limit: int = -1) -> list[int]:
        """Return the ids of the notes that have `term`, the last added first."""
        sql = "SELECT record FROM postings WHERE space = :space AND term = :term AND note = 1"
        return [record for (record,) in self._run(f"{sql} ORDER BY record DESC LIMIT :limit", term=term, limit=limit)]

    def notes_naming(self, key: str) -> set[int]:
        """Return the ids of the notes that have this entity, or else all of its words."""
        with_words = [set(self.notes_with(term)) for term in set(key.split())]
        return set(self.notes_with(f"@{key}")).union(set.intersection(*with_words) if with_words else ())

    def aliases(self, key: str) -> set[str]:
        """Return the other names that notes which the caller may see give to `key`."""
        sql = "SELECT other FROM aliases JOIN records ON id = record WHERE aliases.space = :space"
        return {other for (other,) in self._run(f"{sql} AND name = :key AND {_IN_PROJECT}", key=key)}

    def totals(self) -> tuple[int, int, float]:
        """Return the number of records, their total length in terms, and the highest trust among them."""
        highest = "SELECT coalesce(max(trust), 0) FROM records WHERE space = :space"
        row = self._run(f"SELECT records, length, ({highest}) FROM spaces WHERE id = :space").fetchone()
        return row or (0, 0, 0.0)

    def _insert(self, record: Record) -> int:
        is_note = record.kind != "message"
        counts = Counter(lexical.terms(record.searchable))
        length = counts.total()
        counts.update(f"@{language.key(name)}" for name in record.entities)
        values = record._asdict() | {
            "id": record.id or None,
            "entities": json.dumps(record.entities),
            "digest": digest(record.content) if is_note else None,
            "terms": "\n".join([str(length), *counts]),
        }
        names = [*values, "space"]
        sql = f"INSERT INTO records ({', '.join(names)}) VALUES (:{', :'.join(names)})"
        record_id = self._run(sql, **values).lastrowid or 0
        self.connection.executemany(
            "INSERT INTO postings VALUES (?, ?, ?, ?, ?, ?)",
            [(self._id, term, is_note, record_id, count, length) for term, count in counts.items()],
        )
        self._count(1, length)
        return record_id

    def _count(self, records: int, length: int) -> None:
        sql = "UPDATE spaces SET records = records + :records, length = length + :length WHERE id = :space"
        self._run(sql, records=records, length=length)

    def _select(self, where: str, **values: Any) -> list[Record]:
        rows = self._run(f"SELECT {_COLUMNS} FROM records WHERE {where}", **values)
        return [Record._make((*row[:-1], json.loads(row[-1]))) for row in rows]

    def _run(self, sql: str, /, **values: Any) -> sqlite3.Cursor:
        values = {
            "space": self._id,
            "namespace": self.scope.namespace,
            "project": self.scope.project,
        } | values
        return self.connection.execute(
            sql,
            {name: storable(value) if isinstance(value, str) else value for name, value in values.items()},
        )


def index_is_stale(connection: sqlite3.Connection) -> bool:
    """Whether the index was built with older rules for turning text into terms."""
    return bool(connection.execute("SELECT terms_version < ? FROM store", (lexical.VERSION,)).fetchone()[0])


def reindex(connection: sqlite3.Connection) -> None:
    """File every record again under today's terms."""
    for (namespace,) in connection.execute("SELECT namespace FROM spaces").fetchall():
        space = Space(connection, Scope(namespace))
        for record in space.everything():
            space.rewrite(record, record)
    connection.execute("UPDATE store SET terms_version = ?", (lexical.VERSION,))
