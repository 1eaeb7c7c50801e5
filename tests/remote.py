"""The provider for `support.Backend`."""

import json
import urllib.error
import urllib.request

from hermes_providers import NeedsAttention, Recalled, Setting, hookimpl


class Provider:
    sends = "It goes to {base_url}."
    settings = (
        Setting("base_url", "Address", required=True),
        Setting("api_key", "API key", secret=True),
        Setting("tier", "Tier", default="free", choices=("free", "paid"), advanced=True),
    )

    def __init__(self, url=None):
        self.url, self.key = url, ""

    @hookimpl
    def on_start(self, settings):
        self.url, self.key = settings["base_url"] or self.url, settings["api_key"] or ""

    @hookimpl
    def on_write(self, event):
        self.post(event.scope, action=event.action, id=event.id, entry=event.entry_id, text=event.content)

    @hookimpl
    def on_turn_end(self, turn):
        self.post(turn.scope, action="turn", id=turn.id, text=turn.user)

    @hookimpl
    def prefetch(self, scope):
        return [Recalled(text, ref=entry) for entry, text in self.post(scope, action="list")]

    def post(self, scope, **body):
        data = json.dumps({"space": scope.namespace, **body}).encode()
        request = urllib.request.Request(self.url, data, {"Authorization": self.key})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code == 401:
                raise NeedsAttention(f"401: the key {self.key} was refused") from None
            raise


class Direct(Provider):
    """The same, to be passed as an object with its address."""

    settings = (Setting("base_url"), Setting("api_key"))
