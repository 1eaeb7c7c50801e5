"""Honcho as a memory provider."""

from hermes_providers_honcho.provider import Honcho

__all__ = ["Honcho"]
