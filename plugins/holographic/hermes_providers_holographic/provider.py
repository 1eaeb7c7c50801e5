"""The hooks."""

from hermes_providers import hookimpl


class Holographic:
    description = "Local fact store with entities and trust scores; needs no key"
    sends = "Nothing leaves this machine."

    @hookimpl
    def health(self) -> str:
        return "empty"
