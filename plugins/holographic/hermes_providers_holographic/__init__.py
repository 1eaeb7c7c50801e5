"""A local memory provider: facts, entities and trust in SQLite, with no key and no network."""

from hermes_providers_holographic.provider import Holographic

__all__ = ["Holographic"]
