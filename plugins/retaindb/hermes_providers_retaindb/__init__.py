"""RetainDB as a memory provider."""

from hermes_providers_retaindb.provider import RetainDB

__all__ = ["RetainDB"]
