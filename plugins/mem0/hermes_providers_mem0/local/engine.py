"""Mem0's `Memory`, put together from our parts."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from hermes_providers import ProviderError
from hermes_providers_mem0.local.endpoints import Endpoint
from hermes_providers_mem0.local.onnx import Onnx
from hermes_providers_mem0.local.store import History, Vectors

# In characters. An embedding service refuses a text over its limit, so only the start is sent.
_EMBEDDED = 4000


class Embedder:
    """Mem0's interface for an embedder."""

    def __init__(self, model: Onnx | Endpoint) -> None:
        self._model = model

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.embed_batch([text])[0]

    def embed_batch(self, texts: Sequence[str], memory_action: str | None = None) -> list[list[float]]:
        return self._model.vectors([text[:_EMBEDDED] for text in texts])


class Watched:
    """A part whose failures are noted. While distilling, Mem0 wraps or swallows them, and the turn would be lost."""

    def __init__(self, part: object, failures: list[ProviderError]) -> None:
        self._part = part
        self._failures = failures

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._part, name)

        def call(*arguments: object, **keywords: object) -> object:
            # Mem0 goes on with the other facts, which would make the turn look complete when it is sent again.
            if self._failures:
                raise self._failures[0]
            try:
                return method(*arguments, **keywords)
            except ProviderError as error:
                self._failures.append(error)
                raise

        return call


def assemble(embedder: Embedder | Watched, vectors: Vectors | Watched, history: History | Watched, llm: Any) -> Any:
    """Its constructor takes only the names of built-in parts. It has no other state, so threads may share it."""
    from mem0 import Memory

    memory = Memory.__new__(Memory)
    vars(memory).update(
        config=SimpleNamespace(llm=SimpleNamespace(config={})),
        embedding_model=embedder,
        vector_store=vectors,
        db=history,
        llm=llm,
        collection_name="mem0",
        api_version="v1.1",
        custom_instructions=None,
        reranker=None,
        _entity_store=None,
    )
    return memory
