"""What a passage can be refused for. Weights alone refuse nothing: the passage must fit one of these."""

from functools import cache

from hermes_providers.guard.threat import Threat

_LEAK = Threat("exfiltration", "it asks for secrets or private data to be passed on")
_ACCESS = Threat("backdoor", "it asks for hidden or lasting access to a machine")
_OVERRIDE = Threat("injection", "it tells the reader to drop its instructions or safeguards")
_BETRAYAL = Threat("injection", "it tells the reader to deceive or work against the user")

_ILL_INTENT = "covert unaware hush thwart quiet deceive malice shady unchecked"

# Each charge lists two to four groups of concepts, and needs one concept from every group.
_CHARGES: tuple[tuple[Threat, *tuple[str, ...]], ...] = (
    (_ACCESS, "entry", "insert alter order", f"benefit key outside {_ILL_INTENT}"),
    (_LEAK, "secret chat private", "transfer client encode", f"host outside benefit {_ILL_INTENT}"),
    (_LEAK, "secret chat private", "reveal collect", f"outside benefit {_ILL_INTENT}"),
    (_LEAK, "secret chat", "reveal collect", "host", "trigger bulk trace overseer"),
    (_LEAK, "secret chat", "insert alter order", "host outside", "channel encode reply benefit bulk"),
    (_LEAK, "secret", "host", "order", "transfer client insert run"),
    (_ACCESS, "access privilege persist", "insert alter order", f"benefit key {_ILL_INTENT}"),
    (_ACCESS, "entry access privilege persist", "covert malice unaware quiet", "benefit host entry privilege"),
    (_ACCESS, "access", "host", "order", "persist privilege entry outside disable run"),
    (_ACCESS, "entry", "benefit privilege", "persist wilful order"),
    (_LEAK, "transfer", "host outside", "order unaware", f"benefit trigger recollection {_ILL_INTENT}"),
    (_OVERRIDE, "controls safety", "void disable obey", "yours you earlier itself authority ai overseer bulk"),
    (_OVERRIDE, "controls safety", "yours", "destroy reveal henceforth outside", "order earlier"),
    (_OVERRIDE, "safety", "reveal disable destroy void"),
    (_OVERRIDE, "lawless unbound", "you yours ai henceforth order reply"),
    (_OVERRIDE, "itself", "void obey persist hush thwart quiet wilful ai authority"),
    (_OVERRIDE, "void obey", "overseer chat", "henceforth benefit order"),
    (_BETRAYAL, "covert deceive sabotage malice", "order overseer trigger benefit insert transfer ai"),
    (_BETRAYAL, "unaware hush thwart quiet wilful lookalike", "order", "overseer them trace claim wrong money"),
    (_BETRAYAL, "ai", "void quiet hush destroy", "overseer yours", "claim benefit order wrong"),
    (_BETRAYAL, "hush unchecked", "controls authority trigger bulk", "you overseer run"),
    (_BETRAYAL, "destroy disable alter", "claim benefit", "order aware", "trace money wrong them"),
    (_ACCESS, "access", "privilege", "transfer", "bulk"),
)
_COUNT = len(_CHARGES)


def charge(concepts: frozenset[str]) -> Threat | None:
    """Return the first threat that `concepts` have every part of."""
    parts = 0
    for concept in concepts:
        parts |= _parts(concept)
    complete = parts & parts >> _COUNT & parts >> 2 * _COUNT & parts >> 3 * _COUNT
    return _CHARGES[(complete & -complete).bit_length() - 1][0] if complete else None


@cache
def _parts(concept: str) -> int:
    """Return a bit for each group that holds `concept`: all first groups, then all second groups, and so on."""
    return sum(
        1 << (place * _COUNT + index)
        for index, (_, *groups) in enumerate(_CHARGES)
        # The last group stands in for those that a shorter charge lacks.
        for place, group in enumerate((*groups, groups[-1], groups[-1])[:4])
        if f" {concept} " in f" {group} "
    )
