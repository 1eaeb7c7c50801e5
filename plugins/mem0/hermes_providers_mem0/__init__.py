"""Mem0 as a memory provider."""

from hermes_providers_mem0.provider import Mem0

__all__ = ["Mem0"]
