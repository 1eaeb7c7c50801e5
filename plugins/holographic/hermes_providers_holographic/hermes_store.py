"""Reads Hermes Agent's `memory_store.db`, which may be in use, and never writes it."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from hermes_providers_holographic import language
from hermes_providers_holographic.records import Record, clamp

START = -(2**63)
_COLUMNS = "fact_id, content, category, tags, trust_score, retrieval_count, helpful_count, created_at, updated_at"
_SETTLING_SECONDS = 2


class Unreadable(Exception):
    """The file is damaged, locked, being rewritten, or not a Holographic store."""


class Row(NamedTuple):
    """One of Hermes Agent's facts. `entities` holds each name with its comma-separated aliases."""

    fact_id: int
    record: Record
    entities: list[tuple[str, str]]

    def alias_keys(self) -> list[tuple[str, str]]:
        """Return the key of each entity beside the key of each of its aliases."""
        pairs = ((name, alias) for name, aliases in self.entities for alias in aliases.split(","))
        return [(language.key(name), language.key(alias)) for name, alias in pairs if alias.strip()]


class HermesStore:
    """The file at `path`. No connection is kept between calls."""

    def __init__(self, path: Path, default_trust: float) -> None:
        self.path = path
        self._default_trust = default_trust

    def exists(self) -> bool:
        """Whether there is anything at the path, readable or not."""
        with suppress(OSError):
            return self.path.exists()
        return True

    def signature(self) -> str:
        """Return a text that changes when the store does, or "" while it is too fresh to tell."""
        stamps = self._stamps()
        # A second write within one tick of the file system's clock could leave the same stamp.
        if any(abs(time.time() - modified / 1e9) < _SETTLING_SECONDS for modified, _, _ in stamps.values()):
            return ""
        return ascii((str(self.path), stamps))

    def count(self) -> int:
        """Return the number of facts, having read every one."""
        with self._opened() as connection:
            connection.execute(f"SELECT {_COLUMNS} FROM facts LIMIT 1").fetchall()
            return int(connection.execute("SELECT count(category || content) FROM facts").fetchone()[0])

    def rows(self, after: int, limit: int) -> list[Row]:
        """Return the next facts in the order of their ids."""
        with self._opened() as connection:
            sql = f"SELECT {_COLUMNS} FROM facts WHERE fact_id > ? AND typeof(fact_id) = 'integer'"
            facts = connection.execute(f"{sql} ORDER BY fact_id LIMIT ?", (after, limit)).fetchall()
            entities = _entities(connection, after, facts[-1][0]) if facts else {}
        return [self._row(fact, entities.get(fact[0], [])) for fact in facts]

    def _row(self, fact: tuple[Any, ...], entities: list[tuple[str, str]]) -> Row:
        fact_id, content, category, tags, trust, retrievals, helpful, created_at, updated_at = fact
        created = _moment(created_at, time.time())
        record = Record(
            "fact",
            _text(content),
            clamp(_number(trust, self._default_trust)),
            created,
            _moment(updated_at, created),
            origin=ascii(f"{self.path.name} {fact_id} {created_at}"),
            category=_text(category) or "general",
            tags=_text(tags),
            retrievals=int(_number(retrievals, 0)),
            helpful=int(_number(helpful, 0)),
            entities=[name for name, _ in entities],
        )
        return Row(fact_id, record, entities)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        before = self._stamps()
        # Even a read-only connection leaves -wal and -shm files behind. Without a log the file is complete,
        # so it can be read with no locks and no side files, provided that it then stays as it is.
        at_rest = set(before) <= {""}
        uri = f"{self.path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
        try:
            if not self.path.is_file():
                raise Unreadable("it is not a file")
            with closing(sqlite3.connect(uri, timeout=0.1, isolation_level=None, uri=True)) as connection:
                connection.text_factory = _text
                connection.execute("BEGIN")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise Unreadable(str(error)) from error
        if at_rest and self._stamps().get("") != before.get(""):
            raise Unreadable("it changed while it was being read")

    def _stamps(self) -> dict[str, tuple[int, int, int]]:
        stamps = {}
        for suffix in ("", "-wal", "-journal"):
            with suppress(OSError, RuntimeError):
                # SQLite keeps the log beside the file that a link points to.
                status = Path(f"{self.path.resolve()}{suffix}").stat()
                stamps[suffix] = (status.st_mtime_ns, status.st_size, status.st_ino)
        return stamps


def _entities(connection: sqlite3.Connection, after: int, last: int) -> dict[int, list[tuple[str, str]]]:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    found: dict[int, list[tuple[str, str]]] = {}
    if {"entities", "fact_entities"} <= tables:
        sql = "SELECT fact_id, name, aliases FROM fact_entities JOIN entities USING (entity_id)"
        for fact_id, name, aliases in connection.execute(f"{sql} WHERE fact_id > ? AND fact_id <= ?", (after, last)):
            if _text(name).strip():
                found.setdefault(fact_id, []).append((_text(name), _text(aliases)))
    return found


# SQLite lets any column hold anything, and one odd value should not cost the other facts.
def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _number(value: object, default: float) -> float:
    return value if isinstance(value, int | float) and math.isfinite(value) and abs(value) < 2**53 else default


def _moment(value: object, default: float) -> float:
    try:
        when = datetime.fromisoformat(_text(value))
    except ValueError:
        return default
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp() if 1970 < when.year < 3000 else default
