"""The promises about failures. `base_url` is pointed at a stand-in on loopback, with made-up secrets."""

import traceback
from typing import NamedTuple

from hermes_providers.errors import EventRejected, NeedsAttention, TryAgain
from hermes_providers.host import replies, settings
from hermes_providers.host.provider import Failed
from hermes_providers.storage.records import new_id
from hermes_providers.testing.check import WRITES, check, require
from hermes_providers.testing.entries import sentence
from hermes_providers.testing.loopback import Request, Response, Server
from hermes_providers.testing.trial import NotApplicable, Trial
from hermes_providers.values import TRIAL_PREFIX, Scope, WriteEvent


class _Met(NamedTuple):
    """What a write raised, and what the health check did if the provider started."""

    error: BaseException
    health: BaseException | None
    secret: str


def _meet(trial: Trial, status: int | None, headers: dict[str, str] | None = None) -> _Met:
    """Write to a service that answers every request so, or with None hangs up on it."""
    values, declared, secret = trial.load(), trial.provider.traits.settings, f"key{new_id()}{new_id()}"
    if not any(each.key == "base_url" and settings.applies(each, values) for each in declared):
        raise NotApplicable("It uses no base_url setting, so it cannot be given a service that fails.")
    requests: list[Request] = []

    def answer(request: Request) -> Response | None:
        requests.append(request)
        # Services do quote what they were sent.
        said = f"Refused, with the key {secret}" if secret in repr(request) else "Refused"
        return None if status is None else Response(status, {"error": said, "detail": said}, headers or {})

    scope, entry = Scope(TRIAL_PREFIX + new_id(), "conformance-check", source="check"), new_id()
    event = WriteEvent(f"{entry}-1", "add", entry, "memory", sentence(), None, scope)
    error = health = None
    with Server(answer) as server:
        try:
            trial.start(base_url=server.url, **{each.key: secret for each in declared if settings.is_secret(each)})
            trial.call_once("on_write", replies.identifier, event=event)
        except Failed as failure:
            error = failure.error or failure
        try:
            trial.call_once("health", replies.remark) if trial.provider.started else None
        except Failed as failure:
            health = failure.error or failure
    require(requests, f"It made no request to base_url{f': {error}' if error else ''}.")
    require(error, f"The service {f'answered {status}' if status else 'hung up'}, and on_write reported success.")
    assert error is not None
    return _Met(error, health, secret)


def _is_retried(error: BaseException, cause: str) -> None:
    lasting = isinstance(error, NeedsAttention | EventRejected)
    require(not lasting, f"For {cause} it raised {type(error).__name__}, not TryAgain.")


@check(WRITES, starts_itself=True)
def an_outage_is_tried_again(trial: Trial) -> None:
    """HTTP 503 is a failure to try again."""
    _is_retried(_meet(trial, 503).error, "HTTP 503")


@check(WRITES, starts_itself=True)
def a_lost_connection_is_tried_again(trial: Trial) -> None:
    """A connection that drops is a failure to try again."""
    _is_retried(_meet(trial, None).error, "a dropped connection")


@check(WRITES, starts_itself=True)
def a_rate_limit_is_passed_on(trial: Trial) -> None:
    """HTTP 429 is `TryAgain`, with the wait that `Retry-After` asks for."""
    error = _meet(trial, 429, {"Retry-After": "7"}).error
    require(isinstance(error, TryAgain), f"For HTTP 429 it raised {type(error).__name__}, not TryAgain.")
    waits = getattr(error, "retry_after", None)
    require(waits == 7, f"The service asked for 7 seconds, and retry_after is {waits!r}.")


@check(WRITES, starts_itself=True)
def a_bad_key_needs_attention(trial: Trial) -> None:
    """HTTP 401 is `NeedsAttention`."""
    error = _meet(trial, 401).error
    require(isinstance(error, NeedsAttention), f"For HTTP 401 it raised {type(error).__name__}, not NeedsAttention.")


@check(WRITES, starts_itself=True)
def a_refusal_is_a_rejection(trial: Trial) -> None:
    """HTTP 422 is `EventRejected`."""
    error = _meet(trial, 422).error
    if not trial.provider.started:
        raise NotApplicable("It cannot start while the service refuses everything.")
    require(isinstance(error, EventRejected), f"For HTTP 422 it raised {type(error).__name__}, not EventRejected.")


@check(WRITES, ["health"], starts_itself=True)
def health_is_real(trial: Trial) -> None:
    """The health check fails while the service does."""
    require(_meet(trial, 503).health or not trial.provider.started, "The service answers 503, and health passes.")


@check(WRITES, starts_itself=True)
def secrets_stay_out_of_errors(trial: Trial) -> None:
    """No error holds a secret, even when the service quotes it."""
    met = _meet(trial, 401)
    for error in filter(None, (met.error, met.health)):
        # As a log would print it, with its causes.
        printed = "".join(traceback.format_exception(error))
        require(met.secret not in printed, f"A secret is in the {type(error).__name__}, or in what it was raised from.")
