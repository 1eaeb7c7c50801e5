"""The memory layer for AI agents."""

from hermes_providers.errors import EventRejected, NeedsAttention, TryAgain
from hermes_providers.hookspecs import hookimpl
from hermes_providers.values import Recall, Recalled, Scope, Setting, Tool, Turn, WriteEvent

__all__ = [
    "EventRejected",
    "NeedsAttention",
    "Recall",
    "Recalled",
    "Scope",
    "Setting",
    "Tool",
    "TryAgain",
    "Turn",
    "WriteEvent",
    "hookimpl",
]
