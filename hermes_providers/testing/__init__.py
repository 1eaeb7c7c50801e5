"""The conformance kit: what the host expects of a provider, one promise to a check.

`Conformance` and `AsyncConformance` are pytest classes to inherit. `check_provider` runs the same checks
against a configured backend, and needs no pytest.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_providers.testing.runner import Report, check_provider
    from hermes_providers.testing.suite import AsyncConformance, Conformance

__all__ = ["AsyncConformance", "Conformance", "Report", "check_provider"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'suite' if name.endswith('Conformance') else 'runner'}"), name)
