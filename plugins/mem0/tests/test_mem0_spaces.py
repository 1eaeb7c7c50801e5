"""What holds in every mode: turns, tools and ownership."""

import uuid
from datetime import UTC, datetime

import pytest
from support import after_a_removal, configure
from support_mem0 import ANA, BEN, held, recalled, tell, use, write

from hermes_providers import EventRejected, Scope


def test_a_turn_is_kept_as_messages_without_tool_traffic(mem0):
    when = datetime(2024, 5, 1, tzinfo=UTC)
    tell(mem0, "My dog is called Rex", "Rex is a fine name", when=when)
    assert [(each.text, each.kind, each.ref, each.when) for each in mem0.list_records(ANA)] == [
        ("My dog is called Rex", "message", "m0", when),
        ("Rex is a fine name", "message", "m3", when),
    ]


def test_a_long_turn_is_split_and_a_repeat_fills_in_only_what_is_missing(mem0):
    text = " ".join(f"word{n}" for n in range(300)) + " " + "".join(map(chr, range(0x4E00, 0x4E00 + 1500)))
    tell(mem0, text, "  ")
    pieces = [each.text for each in mem0.list_records(ANA)]
    assert max(map(len, pieces)) == 1000
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    use(mem0, "delete", memory_id=use(mem0, "search", query=pieces[0])["results"][0]["memory_id"])
    tell(mem0, text, "  ", may_have_landed=True)
    assert held(mem0) == sorted(pieces)


def test_the_same_question_asked_before_does_not_outrank_its_answer(mem0):
    tell(mem0, "Where do we deploy?")
    write(mem0, "add", "We deploy to Frankfurt")
    assert recalled(mem0, "Where do we deploy?")[0] == "We deploy to Frankfurt"
    assert recalled(mem0, " \n") == []


def test_a_fact_is_added_found_reworded_and_deleted(mem0):
    fact = use(mem0, "add", content="The boat is in Kiel")["memory_id"]
    when = mem0.list_records(ANA)[0].when.isoformat()
    assert use(mem0, "search", query="where is the boat")["results"] == [
        {"memory_id": fact, "content": "The boat is in Kiel", "kind": "fact", "ref": fact, "when": when}
    ]
    assert use(mem0, "update", memory_id=fact, text="The boat is in Oslo") == {"memory_id": fact}
    assert held(mem0) == ["The boat is in Oslo"]
    use(mem0, "delete", memory_id=fact)
    assert held(mem0) == []


@pytest.mark.parametrize("tool", ["update", "delete"])
def test_a_tool_changes_neither_anothers_record_nor_an_entry(mem0, tool):
    his = use(mem0, "add", BEN, content="Ben's fact")["memory_id"]
    answers = [use(mem0, tool, memory_id=each, text="x") for each in (his, str(uuid.uuid4()), "*", "../memories")]
    assert answers == [{"error": "No record has that memory_id. Take one from mem0_search."}] * 4
    assert "`memory` tool" in use(mem0, tool, memory_id=write(mem0, "add", "An entry"), text="x")["error"]
    assert (held(mem0), held(mem0, BEN)) == (["An entry"], ["Ben's fact"])


def test_a_moved_fact_is_replaced_and_removed_by_its_id_in_its_own_space_only(mem0):
    first, second = (use(mem0, "add", content=text)["memory_id"] for text in ("First fact", "Second fact"))
    write(mem0, "remove", "First fact", scope=BEN, remote_id=first)
    write(mem0, "replace", "Ben's own", scope=BEN, remote_id=second)
    assert held(mem0) == ["First fact", "Second fact"]
    write(mem0, "remove", "First fact", remote_id=first)
    write(mem0, "replace", "Now an entry", "e2", remote_id=second)
    assert [(each.text, each.kind, each.ref) for each in mem0.list_records(ANA)] == [("Now an entry", "entry", "e2")]


@pytest.mark.parametrize("everyone", ["*", ""])
def test_an_id_that_means_everyone_is_never_used(mem0, everyone):
    write(mem0, "add", "Ana's entry")
    with pytest.raises(EventRejected):
        mem0.erase(Scope(everyone))
    assert held(mem0) == ["Ana's entry"]


def test_a_fact_saved_after_an_entry_of_that_text_was_removed_is_found(home, local):
    configure(home, {"mem0": local}, providers=["mem0"])
    with after_a_removal("Lives in Rome") as session:
        session.call_tool("mem0_add", {"content": "Lives in Rome"})
        found = session.call_tool("mem0_search", {"query": "Lives in Rome"})["results"]
    assert [(row["content"], row["kind"]) for row in found] == [("Lives in Rome", "fact")]
