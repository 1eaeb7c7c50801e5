"""The verdict of the scan."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["injection", "exfiltration", "backdoor", "invisible"]


@dataclass(frozen=True, slots=True)
class Threat:
    """Why a text is refused. `reason` is a phrase for a person and never quotes the text."""

    kind: Kind
    reason: str
