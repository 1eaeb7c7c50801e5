"""The base of the stand-ins for services that cannot run in CI, and the switch for live ones."""

import os
import re
import threading
from urllib.parse import unquote

import pytest

from hermes_providers.testing.loopback import Response, Server


def route(method, path):
    """Mark a method of a `Fake` as a route. Each `{name}` in the path becomes an argument."""

    def mark(function):
        function.routes = [*getattr(function, "routes", ()), (method, re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))]
        return function

    return mark


class Refusal(Exception):
    """Raise it in a route to answer with an error."""

    def __init__(self, status, body=b"", headers=None):
        self.response = Response(status, body, headers or {})


class Fake(Server):
    """Routes run one at a time, and return a `Response` or just its JSON. `requests` keeps all that came."""

    def __init__(self):
        self.requests, self.lock = [], threading.RLock()
        members = (getattr(type(self), name) for name in dir(type(self)))
        self._routes = [(*each, member) for member in members for each in getattr(member, "routes", ())]
        # A literal path wins over one with a placeholder.
        self._routes.sort(key=lambda each: each[1].count("(?P<"))
        super().__init__(self._answer)

    def admit(self, request):
        """Called before every route, to check the key."""

    def _answer(self, request):
        matches = [(verb, re.fullmatch(path, request.path), function) for verb, path, function in self._routes]
        with self.lock:
            self.requests.append(request)
            try:
                self.admit(request)
                for verb, match, function in matches:
                    if match and verb == request.method:
                        reply = function(self, request, **{k: unquote(v) for k, v in match.groupdict().items()})
                        return reply if isinstance(reply, Response) else Response(200, reply)
            except Refusal as refusal:
                return refusal.response
        known = any(match for _, match, _ in matches)
        return Response(405, {"detail": "Method Not Allowed"}) if known else Response(404, {"detail": "Not Found"})


def live(name):
    """The `base_url` and `api_key` of a real service, or a skip that says how to give them."""
    variable = f"LIVE_{name.upper()}"
    if not os.environ.get(f"{variable}_URL"):
        pytest.skip(f"set {variable}_URL, and {variable}_KEY if it needs one, to run this against a live service")
    return {"base_url": os.environ[f"{variable}_URL"], "api_key": os.environ.get(f"{variable}_KEY")}
