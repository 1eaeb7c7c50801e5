"""Short ways to call the provider as the host does."""

from hermes_providers import Scope, Turn, WriteEvent

OWNER = Scope("hp" + "0" * 30, session_id="one")
ANA = Scope("hp" + "a" * 30, user="ana", session_id="one")
BEN = Scope("hp" + "b" * 30, user="ben", session_id="one")


def write(provider, entry, text, action="add", scope=ANA, **more):
    return provider.on_write(WriteEvent(f"{entry}-1", action, entry, "memory", text, None, scope, **more))


def say(provider, user, assistant="", scope=ANA, turn="t1", **more):
    provider.on_turn_end(Turn(turn, user, assistant, [], scope, **more))


def recalled(provider, query, scope=ANA, limit=10):
    return [item.text for item in provider.prefetch(query, scope, limit)]


def listed(provider, scope=ANA):
    return sorted(item.text for item in provider.list_records(scope))


def use(provider, tool, scope=ANA, **arguments):
    return provider.call_tool(f"retaindb_{tool}", arguments, scope)
