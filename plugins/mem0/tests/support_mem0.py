"""Values to call the hooks with."""

from hermes_providers import Scope, Turn, WriteEvent

OWNER = Scope("hp" + "0" * 30)
ANA = Scope("hp" + "a" * 30, "ana")
BEN = Scope("hp" + "b" * 30, "ben")


def write(provider, action, text, entry="e1", scope=ANA, **more):
    return provider.on_write(WriteEvent(f"{entry}-1", action, entry, "memory", text, None, scope, **more))


def tell(provider, user, assistant="", scope=ANA, **more):
    roles = ("user", "assistant", "tool", "assistant")
    texts = (user, "", "TOOL OUTPUT", assistant)
    messages = [{"id": f"m{n}", "role": roles[n], "content": text} for n, text in enumerate(texts)]
    provider.on_turn_end(Turn(more.pop("id", "t1"), user, assistant, messages, scope, **more))


def held(provider, scope=ANA):
    return sorted(each.text for each in provider.list_records(scope))


def recalled(provider, query, scope=ANA):
    return [each.text for each in provider.prefetch(query, scope, 10)]


def use(provider, name, scope=ANA, **arguments):
    return provider.call_tool(f"mem0_{name}", arguments, scope)
