"""Finding messages in past conversations."""

from dataclasses import replace

from hermes_providers.guard.scan import scan
from hermes_providers.storage.transcripts import Transcripts
from hermes_providers.values import Recalled

# There is no index: each search ranks the messages afresh, so it looks only this far back.
SEARCHED_MESSAGES = 5000


def find(transcripts: Transcripts, space: str, query: str, limit: int) -> list[Recalled]:
    from hermes_providers import lexical

    messages = transcripts.spoken(space, SEARCHED_MESSAGES)
    ranked = lexical.rank(query, [message.text for message in messages], limit)
    return [replace(messages[index], score=score) for index, score in ranked if not scan(messages[index].text)]
