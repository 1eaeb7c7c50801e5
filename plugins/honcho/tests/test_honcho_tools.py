"""The tools, each confined to its space."""

import pytest
from support import after_a_removal, configure

from hermes_providers import EventRejected, Scope, Turn, WriteEvent

ANA, BEN = Scope("hpana", "ana", session_id="s"), Scope("hpben", "ben", session_id="s")


def contents(rows):
    return [row["content"] for row in rows]


def test_a_conclusion_is_saved_once_listed_and_deleted(honcho, fake):
    saved = honcho.call_tool("honcho_conclude", {"conclusion": "Keeps bees"}, ANA)
    assert honcho.call_tool("honcho_conclude", {"conclusion": "Keeps bees"}, ANA) == saved
    for listing in ({"list": True}, {"list": True, "query": "bees"}):
        (row,) = honcho.call_tool("honcho_conclude", listing, ANA)["conclusions"]
        assert (row["content"], row["id"]) == ("Keeps bees", saved["id"])
    assert [item.kind for item in honcho.list_records(ANA)] == ["fact"]
    honcho.call_tool("honcho_conclude", {"delete_id": saved["id"]}, ANA)
    assert not fake.conclusions


def test_anothers_id_is_like_an_unknown_one_and_an_entry_is_left_to_the_memory_tool(honcho, fake):
    fact = honcho.call_tool("honcho_conclude", {"conclusion": "Keeps bees"}, ANA)["id"]
    entry = honcho.on_write(WriteEvent("e-1", "add", "e", "user", "Tea at four", None, ANA))
    honcho.call_tool("honcho_conclude", {"conclusion": "Rows"}, BEN)
    answers = [honcho.call_tool("honcho_conclude", {"delete_id": ref}, BEN) for ref in (fact, entry, "*", "../x")]
    assert {answer["error"] for answer in answers} == {answers[-1]["error"]}
    assert "`memory` tool" in honcho.call_tool("honcho_conclude", {"delete_id": entry}, ANA)["error"]
    assert len(fake.conclusions) == 3


def test_search_reasoning_and_context_see_one_space(honcho, fake):
    honcho.on_turn_end(Turn("t", "I keep bees", "Bees swarm in May", [], ANA))
    honcho.on_turn_end(Turn("t", "I fear bees", "Bees sting", [], BEN))
    fake.work()
    found = honcho.call_tool("honcho_search", {"query": "bees"}, ANA)["results"]
    assert contents(found) == ["I keep bees", "Bees swarm in May"]
    assert (found[0]["kind"], found[0]["when"]) == ("message", fake.messages[0]["created_at"])
    answer = honcho.call_tool("honcho_reasoning", {"query": "Hobbies?", "reasoning_level": "high"}, ANA)
    assert answer == {"answer": "I keep bees Bees swarm in May"}
    assert fake.asked[0]["reasoning_level"] == "high"
    context = honcho.call_tool("honcho_context", {}, ANA)
    assert (contents(context["representation"]), context["summary"]) == (["I keep bees"], "2 messages")


@pytest.mark.parametrize("card_makes_peer", [True, False])
def test_the_card_is_read_and_replaced(honcho, fake, card_makes_peer):
    fake.card_makes_peer = card_makes_peer
    honcho.call_tool("honcho_profile", {"card": ["Name: Ana"], "peer": "user"}, ANA)
    assert contents(honcho.call_tool("honcho_profile", {}, ANA)["card"]) == ["Name: Ana"]
    assert honcho.call_tool("honcho_profile", {}, BEN) == {"card": []}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("honcho_profile", {"peer": "hpben"}),
        ("honcho_profile", {"card": "one line"}),
        ("honcho_search", {}),
        ("honcho_reasoning", {"query": "Why?", "reasoning_level": "huge"}),
        ("honcho_conclude", {}),
        ("honcho_conclude", {"conclusion": "Rows", "list": True}),
    ],
)
def test_wrong_arguments_are_refused_before_any_request(honcho, fake, name, arguments):
    with pytest.raises(EventRejected, match="`"):
        honcho.call_tool(name, arguments, ANA)
    assert not fake.requests


def test_only_calls_that_change_something_count_as_writes(honcho):
    writes = {tool.name: tool.writes for tool in honcho.tools()}
    assert [writes[f"honcho_{name}"] for name in ("search", "reasoning", "context")] == [False] * 3
    assert [writes["honcho_profile"](given) for given in ({}, {"card": []})] == [False, True]
    calls = ({"list": True}, {"conclusion": 0}, {"delete_id": "x"})
    assert [writes["honcho_conclude"](given) for given in calls] == [False, True, True]


def test_a_fact_saved_after_an_entry_of_that_text_was_removed_is_found(home, fake):
    configure(home, {"honcho": {"base_url": fake.url, "api_key": fake.key}}, providers=["honcho"])
    with after_a_removal("Lives in Rome") as session:
        session.call_tool("honcho_conclude", {"conclusion": "Lives in Rome"})
        found = session.call_tool("honcho_conclude", {"list": True})["conclusions"]
    assert [(row["content"], row["kind"]) for row in found] == [("Lives in Rome", "fact")]
