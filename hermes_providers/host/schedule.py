"""Which of a provider's lanes to work on, and when. It does no I/O and takes no locks."""

import math
from collections import Counter
from dataclasses import dataclass, field

from hermes_providers.storage.journal import Kind, Lane, Later

WORKERS = 8
# Calls that are overdue stop counting as workers, up to this many threads in all.
MAX_THREADS = 64
MAX_BACKOFF = 30.0
HURRIED_BACKOFF = 0.1
PAUSE = 60.0
BREAKER_LANES = 5
_LONGEST_POLITE_WAIT = 60.0


def backoff(failures: int) -> float:
    """Exponential, with jitter."""
    import tenacity

    attempt = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
    attempt.attempt_number = min(failures, 30)
    return tenacity.wait_random_exponential(multiplier=0.05, min=0.01, max=MAX_BACKOFF)(attempt)


@dataclass(eq=False, repr=False)
class _LaneState:
    offered: bool = True
    running: bool = False
    overdue: bool = False
    failures: int = 0
    due: float = 0.0
    not_before: float = 0.0
    leased_since: float | None = None


@dataclass(eq=False, repr=False)
class _Breaker:
    """The failures of one kind of lane since its last success. Turns have their own, so they never stop entries."""

    failures: int = 0
    since: float = 0.0
    spaces: set[str] = field(default_factory=set)
    next_retry: float = 0.0
    paused_until: float = 0.0
    not_before: float = 0.0


class Schedule:
    def __init__(self, workers: int = WORKERS) -> None:
        self.workers = workers
        self.hurried = 0
        self._lanes: dict[Lane, _LaneState] = {}
        self._breakers: dict[Kind, _Breaker] = {"entries": _Breaker(), "turns": _Breaker()}

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._lanes

    @property
    def busy(self) -> bool:
        return any(state.running and not state.overdue for state in self._lanes.values())

    def offer(self, lane: Lane) -> None:
        self._lanes.setdefault(lane, _LaneState()).offered = True

    def take(self, now: float) -> tuple[list[Lane], float]:
        """The lanes to start on now, and when to ask again if nothing happens before."""
        running = [(lane, state) for lane, state in self._lanes.items() if state.running]
        working = Counter(lane.kind for lane, state in running if not state.overdue)
        threads = Counter(lane.kind for lane, _ in running)
        taken, again = [], math.inf
        for lane, state in self._lanes.items():
            if state.running or working[lane.kind] >= self.workers or threads[lane.kind] >= MAX_THREADS:
                continue
            if (due := self._due(lane, state)) > now:
                again = min(again, due)
                continue
            breaker = self._breakers[lane.kind]
            if state.failures and len(breaker.spaces) >= BREAKER_LANES:
                breaker.next_retry = now + self._backoff(breaker.failures)
            if breaker.paused_until:
                breaker.paused_until = now + PAUSE
            state.running, state.offered = True, False
            working[lane.kind] += 1
            threads[lane.kind] += 1
            taken.append(lane)
        return taken, again

    def succeeded(self, lane: Lane) -> None:
        state = self._lanes[lane]
        state.failures, state.overdue, state.leased_since = 0, False, None
        self._breakers[lane.kind] = _Breaker(not_before=self._breakers[lane.kind].not_before)

    def failed(self, lane: Lane, now: float, *, paused: bool = False, retry_after: float = 0.0) -> None:
        state, breaker = self._lanes[lane], self._breakers[lane.kind]
        state.failures += 1
        state.due, state.offered, state.leased_since = now + self._backoff(state.failures), True, None
        breaker.since = breaker.since if breaker.failures else now
        breaker.failures += 1
        breaker.spaces.add(lane.space)
        breaker.paused_until = now + PAUSE if paused else 0.0
        breaker.not_before = max(breaker.not_before, now + retry_after)

    def postponed(self, lane: Lane, later: Later, now: float) -> None:
        state = self._lanes[lane]
        state.offered = True
        if later.leased:
            state.leased_since = state.leased_since or now
            state.due = now + min(1.0, max(later.seconds, (now - state.leased_since) / 10))
        else:
            state.not_before = now + later.seconds

    def mark_overdue(self, lane: Lane) -> None:
        self._lanes[lane].overdue = True

    def finished(self, lane: Lane) -> None:
        """A worker has let go of the lane. If there is more to do, it goes to the back of the line."""
        state = self._lanes.pop(lane)
        if state.offered:
            state.running = state.overdue = False
            self._lanes[lane] = state

    def kick(self) -> None:
        """Forget every backoff and pause, but not a wait that the service asked for."""
        for state in self._lanes.values():
            state.failures, state.due = 0, 0.0
        self._breakers = {kind: _Breaker(not_before=old.not_before) for kind, old in self._breakers.items()}

    def hopeful(self, now: float, deadline: float, patience: float, lease_patience: float) -> bool:
        """Whether more could be delivered by `deadline`, if failures are put up with for `patience` seconds."""
        for lane, state in self._lanes.items():
            breaker = self._breakers[lane.kind]
            if state.running:
                if not state.overdue or patience == math.inf:
                    return True
            elif breaker.paused_until or self._asked_wait(lane, state) > min(deadline, now + _LONGEST_POLITE_WAIT):
                continue
            elif state.leased_since:
                if now - state.leased_since < max(patience, lease_patience):
                    return True
            elif (
                not state.failures
                or not breaker.failures
                or now - breaker.since < patience
                or (patience and breaker.failures < 3)
            ):
                return True
        return False

    def _asked_wait(self, lane: Lane, state: _LaneState) -> float:
        return max(state.not_before, self._breakers[lane.kind].not_before)

    def _due(self, lane: Lane, state: _LaneState) -> float:
        breaker = self._breakers[lane.kind]
        # The breaker holds back retries only: other users' failures never cost a lane its first attempt.
        retry = breaker.next_retry if state.failures else 0.0
        return max(state.due, retry, breaker.paused_until, self._asked_wait(lane, state))

    def _backoff(self, failures: int) -> float:
        return min(backoff(failures), HURRIED_BACKOFF if self.hurried else MAX_BACKOFF)
