"""This project and Hermes Agent behind one small interface, each with the same stub providers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


def _nothing(*text: str) -> None:
    return None


@dataclass(frozen=True)
class Stub:
    """What a provider does when it is called."""

    start: Callable[[], object] = _nothing
    write: Callable[[str], object] = _nothing
    turn: Callable[[str], object] = _nothing
    recall: Callable[[], object] = _nothing


class Side(Protocol):
    def tool(self, **arguments: str) -> None: ...
    def end_turn(self, text: str) -> None: ...
    def prefetch(self, query: str) -> None: ...
    def finish(self) -> None: ...


class Ours:
    def __init__(self, *stubs: Stub) -> None:
        from hermes_providers import MemoryManager, Turn, WriteEvent, hookimpl

        @dataclass(eq=False)
        class Provider:
            stub: Stub

            @hookimpl
            def on_start(self) -> None:
                self.stub.start()

            @hookimpl
            def on_write(self, event: WriteEvent) -> None:
                self.stub.write(event.content)

            @hookimpl
            def on_turn_end(self, turn: Turn) -> None:
                self.stub.turn(turn.user)

            @hookimpl
            def prefetch(self) -> None:
                self.stub.recall()

        self.memory = MemoryManager(providers={f"stub{n}": Provider(stub) for n, stub in enumerate(stubs)})
        self.session = self.memory.session()

    def tool(self, **arguments: str) -> None:
        result = self.session.call_tool("memory", arguments)
        assert result["success"], result

    def end_turn(self, text: str) -> None:
        self.session.end_turn(text, "ok")

    def prefetch(self, query: str) -> None:
        assert not self.session.prefetch(query).failures

    def finish(self) -> None:
        self.memory.flush(timeout=120)
        self.memory.close()


class HermesAgent:
    """Its classes, called in the order that its agent loop calls them. It takes one provider."""

    def __init__(self, stub: Stub) -> None:
        from agent.memory_manager import MemoryManager
        from agent.memory_provider import MemoryProvider
        from tools.memory_tool import load_on_disk_store, memory_tool

        methods: dict[str, Any] = {
            "name": "stub",
            "is_available": lambda self: True,
            "get_tool_schemas": lambda self: [],
            "initialize": lambda self, session_id, **more: stub.start(),
            "on_memory_write": lambda self, action, target, content, metadata=None: stub.write(content),
            "sync_turn": lambda self, user, assistant, **more: stub.turn(user),
            "prefetch": lambda self, query, **more: stub.recall() or "",
        }
        self.manager, self.store, self.memory_tool = MemoryManager(), load_on_disk_store(), memory_tool
        self.manager.add_provider(type("Provider", (MemoryProvider,), methods)())
        self.manager.initialize_all("benchmark", platform="cli")

    def tool(self, **arguments: str) -> None:
        result = self.memory_tool(store=self.store, **arguments)
        self.manager.notify_memory_tool_write(result, {"target": "memory", **arguments})
        assert json.loads(result)["success"], result

    def end_turn(self, text: str) -> None:
        self.manager.sync_all(text, "ok")

    def prefetch(self, query: str) -> None:
        self.manager.prefetch_all(query)

    def finish(self) -> None:
        self.manager.flush_pending(timeout=120)
        self.manager.shutdown_all()
