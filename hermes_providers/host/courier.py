"""Delivering the journal to one provider, in the background."""

import logging
import math
import threading
import time
from functools import partial

from hermes_providers.errors import EventRejected, NeedsAttention, StorageError, TryAgain
from hermes_providers.host import events, schedule
from hermes_providers.host.provider import Failed
from hermes_providers.host.reader import Reader
from hermes_providers.host.threads import Pool, spawn
from hermes_providers.spaces import Spaces
from hermes_providers.storage.journal import MAX_RETRY_AFTER, Claim, Lane, Later
from hermes_providers.storage.local import Storage

log = logging.getLogger("hermes_providers")

# How often to look for events that other processes journalled.
POLL = 1.0
# A worker gives its lane up after this many events, so that one space cannot keep it.
BATCH = 50
# Delivery starts when writes have paused for this long, or have gone on for the maximum.
LINGER, MAX_LINGER = 0.005, 0.1


class Courier:
    """One thread starts the provider and then hands lanes to workers, as the schedule allows."""

    def __init__(self, reader: Reader, storage: Storage, spaces: Spaces, pool: Pool, timeout: float) -> None:
        self.reader = reader
        self.provider = reader.provider
        self._journal = storage.journal
        self._leases = storage.leases
        self._spaces = spaces
        self._pool = pool
        self._timeout = max(timeout, self.provider.timeout)
        self._schedule = schedule.Schedule()
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._inbox: set[Lane] = set()
        self._notified = 0.0
        self._calls: dict[Lane, tuple[Claim, float]] = {}
        self._starting_since: float | None = time.monotonic()
        self._closed = False
        spawn(self._run, f"deliver-{self.provider.name}")

    def notify(self, lane: Lane) -> None:
        """Say that a lane may have a new event. It takes no lock that delivery holds for long."""
        if self.reader.attached_at and self.reader.delivers:
            self._notified = time.monotonic()
            self._inbox.add(lane)
            if not self._wake.is_set():
                self._wake.set()

    def hurry(self) -> None:
        """Retry everything at once, and keep backoffs short until `relax`."""
        with self._changed:
            self._schedule.hurried += 1
            self._schedule.kick()
            if not self.reader.attached_at:
                self._starting_since = self._starting_since or time.monotonic()
        self._wake.set()

    def relax(self) -> None:
        with self._changed:
            self._schedule.hurried -= 1

    def is_done(self) -> bool:
        return not self._journal.has_waiting(self.reader.id)

    def is_working(self, began: float, deadline: float, patience: float, start_patience: float) -> bool:
        """Whether waiting longer could get more delivered. Failures are put up with for `patience` seconds."""
        now, since = time.monotonic(), self._starting_since
        if not self.reader.attached_at:
            # Until it has started, nobody knows whether its destination is new and owed everything.
            if since is not None:
                return now - since < (
                    start_patience if self.is_done() else max(start_patience, min(patience, self._timeout))
                )
            return self.reader.may_recover and now - began < patience and not self.is_done()
        if not self.reader.delivers or not (lanes := self._journal.lanes(self.reader.id, self.reader.destination)):
            return False
        with self._changed:
            if fresh := [lane for lane in lanes if lane not in self._schedule]:
                self._inbox.update(fresh)
                self._wake.set()
            return bool(fresh) or self._schedule.hopeful(now, deadline, patience, self._timeout)

    def wait_for_change(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait(seconds)

    def close(self, grace: float) -> None:
        """Start nothing more. A call that outlasts `grace` keeps its lease until it returns or the process ends."""
        with self._changed:
            self._closed = True
            self._wake.set()
            self._changed.wait_for(lambda: not self._schedule.busy, grace)
        self._report_overdue(1.0)
        self.reader.close()

    def _run(self) -> None:
        if not self._start() or not self.reader.delivers:
            return
        self._schedule.workers = 1 if self.provider.traits.serial else schedule.WORKERS
        next_poll = 0.0
        while not self._closed:
            self._let_writers_finish()
            self._wake.clear()
            if time.monotonic() >= next_poll:
                self._poll()
                next_poll = time.monotonic() + min(POLL, self._timeout)
            with self._changed:
                while self._inbox:
                    self._schedule.offer(self._inbox.pop())
                lanes, again = ([], 0.0) if self._closed else self._schedule.take(time.monotonic())
                for lane in lanes:
                    self._leases.retain()
                    self._pool.submit(partial(self._work, lane))
            self._wake.wait(max(0.0, min(again, next_poll) - time.monotonic()))

    def _let_writers_finish(self) -> None:
        """Delivery competes with the caller for the interpreter and the database, so it yields to a burst."""
        for _ in range(round(MAX_LINGER / LINGER)):
            if self._schedule.hurried or time.monotonic() - self._notified > LINGER:
                return
            time.sleep(LINGER)

    def _start(self) -> bool:
        failures = 0
        while not self._closed:
            self._starting_since = self._starting_since or time.monotonic()
            started = self.reader.start()
            with self._changed:
                self._starting_since = None
                self._changed.notify_all()
                if started or self._closed:
                    break
                self._wake.clear()
            failures += 1
            wait = schedule.HURRIED_BACKOFF if self._schedule.hurried else 1 + schedule.backoff(failures)
            self._wake.wait(wait if self.reader.may_recover else schedule.PAUSE)
        if self._closed:
            # The manager closed while the provider was starting, so it falls to this thread to stop it.
            self.provider.stop()
        return not self._closed

    def _poll(self) -> None:
        try:
            self._inbox.update(self._journal.lanes(self.reader.id, self.reader.destination))
            self._report_overdue(self._timeout)
        except StorageError as error:
            log.warning("Delivery to %r is held up. %s", self.provider.name, error)

    def _report_overdue(self, timeout: float) -> None:
        with self._changed:
            late = [claim for claim, began in self._calls.values() if time.monotonic() - began > timeout]
            for claim in late:
                del self._calls[claim.lane]
                self._schedule.mark_overdue(claim.lane)
        for claim in late:
            self._journal.overdue(claim, f"timed out: no answer within {timeout:g} s")

    def _work(self, lane: Lane) -> None:
        try:
            if all(not self._closed and self._deliver_next(lane) for _ in range(BATCH)):
                self._inbox.add(lane)
        except Exception as error:  # noqa: BLE001 - the event is safe in the journal; back off, do not spin
            if not self._closed:
                log.warning("Delivery to %r is held up. %s", self.provider.name, error)
            with self._changed:
                self._schedule.failed(lane, time.monotonic())
        finally:
            self._leases.release()
            with self._changed:
                self._schedule.finished(lane)
                self._changed.notify_all()
            self._wake.set()

    def _deliver_next(self, lane: Lane) -> bool:
        """Deliver or park the lane's first event. False if there is none, or it has to wait."""
        claim = self._journal.claim(self.reader.id, self.reader.destination, lane)
        if claim is None:
            return False
        with self._changed:
            if isinstance(claim, Later):
                self._schedule.postponed(lane, claim, time.monotonic())
                return False
            self._calls[lane] = (claim, time.monotonic())
        try:
            self._journal.delivered(claim, events.deliver(self.provider, claim, self._spaces))
        except Failed as failure:
            log.info("Provider %r did not take an event: %s", self.provider.name, failure)
            if not isinstance(failure.error, EventRejected):
                self._keep(claim, failure)
                return False
            self._journal.parked(claim, str(failure))
        finally:
            with self._changed:
                self._calls.pop(lane, None)
        with self._changed:
            self._schedule.succeeded(lane)
        return True

    def _keep(self, claim: Claim, failure: Failed) -> None:
        paused, retry_after = isinstance(failure.error, NeedsAttention), _retry_after(failure.error)
        self._journal.failed(claim, str(failure), paused=paused, retry_after=retry_after)
        with self._changed:
            self._schedule.failed(claim.lane, time.monotonic(), paused=paused, retry_after=retry_after)


def _retry_after(error: BaseException | None) -> float:
    try:
        seconds = float(error.retry_after or 0) if isinstance(error, TryAgain) else 0.0
    except (TypeError, ValueError, AttributeError):
        return 0.0
    return 0.0 if math.isnan(seconds) else max(0.0, min(seconds, MAX_RETRY_AFTER))
