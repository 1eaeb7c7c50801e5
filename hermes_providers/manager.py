"""The way in: one profile's memory and its providers."""

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hermes_providers.config import editing, profiles
from hermes_providers.config.command import command
from hermes_providers.config.options import is_provider_name
from hermes_providers.engine import Engine, checked_number
from hermes_providers.entries.held import HeldFile
from hermes_providers.entries.notebook import TARGETS, Notebook, Page
from hermes_providers.entries.store import READ_PATIENCE
from hermes_providers.errors import UsageError
from hermes_providers.host import health
from hermes_providers.host.health import ProviderStatus
from hermes_providers.session import Session
from hermes_providers.spaces import checked_id
from hermes_providers.storage.records import OWNER, Shelf, Unsaved, new_id, space_of
from hermes_providers.text import count
from hermes_providers.values import Recall, Scope, Target

Id = str | int | None

CLOSE_TIMEOUT = 2.0
# `sync` gives up on a provider that has done nothing but fail for this long.
_SYNC_PATIENCE = 3.0


@dataclass(frozen=True, slots=True)
class Status:
    """One space's files, and the profile's providers."""

    profile: str
    home: Path
    scope: Scope
    healthy: bool
    enabled: tuple[Target, ...]
    pages: list[Page]
    archived: int
    unsaved: list[Unsaved]
    providers: list[ProviderStatus]
    warnings: list[str]


class MemoryManager:
    """Safe to share among threads, and any number of processes may use one home at once.

    `home` defaults to the active profile's, and `providers`, objects by name, to those enabled in its config.
    Providers start in the background. With `deliver=False` they are asked, but are sent nothing.
    `warnings` lists what looks wrong in the config without stopping anything.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        providers: Mapping[str, object] | None = None,
        *,
        deliver: bool = True,
    ) -> None:
        if home is not None and not str(home).strip():
            raise UsageError("`home` is empty. Give a folder, or leave it out to use the active profile.")
        if providers is not None and not (isinstance(providers, Mapping) and all(map(is_provider_name, providers))):
            raise UsageError(
                '`providers` must map names to objects, as in {"notes": Notes()}. A name has up to 64 letters, '
                "digits, -, _ and dots, and is not built-in, builtin, default or none."
            )
        self.home = profiles.home_of() if home is None else Path(home).expanduser().absolute()
        self._engine = Engine(self.home, providers, deliver=deliver)
        self.warnings = self._engine.options.warnings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def session(
        self, id: Id = None, user: Id = None, group: Id = None, project: Id = None, source: str | None = None
    ) -> Session:
        """Open a session in the group's space, else the user's, else the owner's; or resume the one called `id`.

        Resume with the same `user` or `group`. The project and the source ("cli" at first) are remembered.
        """
        engine = self._engine
        engine.require_open()
        session_id = checked_id(id, "session id")
        scope = engine.spaces.scope(
            user, group, project, checked_id(source, "source") or "cli", session_id or _new_session_id()
        )
        transcripts = engine.storage.transcripts
        if session_id is None or (stored := transcripts.session(space_of(scope), session_id)) is None:
            if session_id is not None and user is None and group is None and transcripts.is_known(session_id):
                raise UsageError(f"Session {session_id!r} is not the owner's. Resume it with its own user or group.")
            return Session(engine, scope, None)
        if scope.project not in (None, stored.project):
            raise UsageError(
                f"Session {session_id!r} was not opened in project {scope.project!r}. Open a new one there."
            )
        return Session(engine, replace(scope, project=stored.project, source=source or stored.source), stored.prompt)

    def notebook(self, user: Id = None, group: Id = None, project: Id = None) -> Notebook:
        """A space's entries, for a person to list, edit and undo."""
        self._engine.require_open()
        return self._engine.notebook(self._engine.spaces.scope(user, group, project), "person")

    def recall(
        self,
        query: str,
        user: Id = None,
        group: Id = None,
        project: Id = None,
        *,
        limit: int = 10,
        timeout: float | None = None,
    ) -> Recall:
        """What a session in that space would be told, without opening one."""
        notebook, engine = self.notebook(user, group, project), self._engine
        notebook.pages()
        engine.host.await_start()
        return engine.recall(notebook, query, limit, 4000, timeout)

    def flush(self, timeout: float = 10) -> bool:
        """Retry at once, and wait for delivery. True when nothing is left waiting for this manager's providers.

        Hand edits are taken in first: to the owner's files, and to those that this manager has read.
        """
        engine = self._engine
        engine.require_open()
        deadline = time.monotonic() + checked_number(timeout, "timeout")
        shelves = {*_OWNERS_SHELVES, *engine.store.seen()}
        while True:
            # A file that is still being written is come back to, so that it holds up no delivery.
            patience = max(0.0, min(deadline - time.monotonic(), READ_PATIENCE))
            shelves = {shelf for shelf in shelves if not engine.store.refresh(shelf, patience)}
            delivered = engine.host.drain(deadline - time.monotonic(), patience=math.inf)
            if not (shelves and delivered) or patience < READ_PATIENCE:
                return delivered and not shelves

    def sync(
        self, *, retry_parked: bool = False, progress: Callable[[int], None] | None = None
    ) -> list[ProviderStatus]:
        """Take in every space's hand edits, and deliver until all is delivered or cannot be.

        `progress` is told how many events are waiting, as that goes down.
        """
        engine, readers = self._engine, self._engine.storage.readers
        engine.require_open()
        self._read_every_file()
        for reader in engine.host.readers.values() if retry_parked else ():
            readers.unpark(reader.id)

        def tick() -> None:
            if progress is not None:
                progress(sum(readers.backlog(name, reader.id).waiting for name, reader in engine.host.readers.items()))

        engine.host.drain(math.inf, _SYNC_PATIENCE, tick)
        return self.delivery()

    def delivery(self) -> list[ProviderStatus]:
        """How delivery to each provider stands, without asking any of them."""
        return health.survey(self._engine.host, self._engine.storage.readers, check=False)

    def held(self) -> list[HeldFile]:
        """The files, in every space, that lost most of their entries at once and wait for a decision."""
        self._engine.require_open()
        self._read_every_file()
        return [HeldFile(self._engine.store, shelf) for shelf in self._engine.storage.ledger.holding()]

    def status(self, user: Id = None, group: Id = None, project: Id = None) -> Status:
        """Read a space's files, and check every provider's health."""
        notebook, engine = self.notebook(user, group, project), self._engine
        options, pages = engine.options, notebook.pages()
        providers = health.survey(engine.host, engine.storage.readers, check=True)
        warnings = [*options.warnings, *(warning for page in pages for warning in page.warnings)]
        held = engine.storage.ledger.holding()
        if elsewhere := [
            shelf for shelf in held if engine.store.files.path(shelf) not in {page.path for page in pages}
        ]:
            warnings.append(
                f"Entries vanished from {count(len(elsewhere), 'other memory file')}. See `{command()} memory sync`."
            )
        if (theirs := options.hermes_agents_provider) and theirs not in options.providers:
            warnings.append(
                f"Hermes Agent uses this home and mirrors to {theirs} itself (memory.provider), so that setting is "
                f"left to it. To connect {theirs} here as well, run `{command()} memory setup {theirs}`."
            )
        if options.get("memory", "write_approval"):
            warnings.append("memory.write_approval is on: only a person can change memory, and models cannot.")
        healthy = not held and all(page.readable for page in pages) and all(each.healthy for each in providers)
        archived, unsaved = len(notebook.archived()), notebook.unsaved()
        return Status(
            profiles.name_of(self.home),
            self.home,
            notebook.scope,
            healthy,
            options.targets,
            pages,
            archived,
            unsaved,
            providers,
            warnings,
        )

    def switch_off(self, name: str | None = None) -> dict[str, int]:
        """Take one provider, or all, out of the config and let its backlog go. Returns each one's size.

        Its settings and data stay, and it is brought up to date if it is turned on again.
        """
        self._engine.require_open()
        readers, enabled = self._engine.storage.readers, self._engine.options.providers
        known = list(dict.fromkeys([*enabled, *readers.names()]))
        if name is not None and name not in known:
            raise UsageError(
                f"No provider {name!r} is on. " + (f"These are: {', '.join(known)}." if known else "None is.")
            )
        names = known if name is None else [name]
        if any(each in enabled for each in names):
            editing.update(self.home, {("memory", "providers"): [each for each in enabled if each not in names]})
        released = {each: readers.backlog(each, each).waiting for each in names}
        for each in names:
            readers.release(each)
        self._engine.host.refresh()
        return released

    def close(self, timeout: float = CLOSE_TIMEOUT) -> None:
        """Wait a moment for delivery, then stop the providers. What is left stays in the journal."""
        if not self._engine.closed:
            try:
                self._engine.host.drain(checked_number(timeout, "timeout"), patience=0)
            finally:
                self._engine.close()

    def _read_every_file(self) -> None:
        store = self._engine.store
        for shelf in {*_OWNERS_SHELVES, *store.seen(), *store.ledger.shelves()}:
            store.refresh(shelf)


_OWNERS_SHELVES = [Shelf(OWNER, target) for target in TARGETS]


def _new_session_id() -> str:
    return f"{time.strftime('%Y%m%d_%H%M%S')}_{new_id()}"
