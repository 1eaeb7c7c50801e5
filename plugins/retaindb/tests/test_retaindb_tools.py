"""The model's tools."""

import pytest
from support import after_a_removal, configure
from support_retaindb import ANA, BEN, listed, use, write

from hermes_providers import EventRejected


def contents(result):
    return [row["content"] for row in result["results"]]


def test_only_remember_and_forget_write(server, connect):
    writes = {tool.name.removeprefix("retaindb_"): tool.writes for tool in connect(server).tools()}
    assert writes == {"profile": False, "search": False, "context": False, "remember": True, "forget": True}


def test_a_fact_is_remembered_once_found_and_forgotten(fake, connect):
    provider = connect(fake)
    memory_id = use(provider, "remember", content="The proxy is on port 8")["memory_id"]
    assert use(provider, "remember", content="The proxy is on port 8", importance=0.9) == {"memory_id": memory_id}
    use(provider, "remember", content="The proxy is on port 9")
    when = next(item.when.isoformat() for item in provider.list_records(ANA) if item.ref == memory_id)
    row = {"content": "The proxy is on port 8", "kind": "fact", "ref": memory_id, "memory_id": memory_id, "when": when}
    assert use(provider, "search", query="port 8", top_k=1) == {"results": [row]}
    use(provider, "forget", memory_id=memory_id)
    assert contents(use(provider, "profile")) == ["The proxy is on port 9"]


def test_context_is_the_matches_and_then_the_rest_of_this_space(fake, connect):
    provider = connect(fake)
    write(provider, "e1", "Backups run at three")
    write(provider, "e2", "Ana prefers metric units")
    write(provider, "e3", "Ben keeps no backups", scope=BEN)
    assert [row["ref"] for row in use(provider, "context", query="backups")["results"]] == ["e1", "e2"]


def test_what_is_not_ours_looks_like_what_is_not_there(fake, connect):
    provider = connect(fake)
    gone = use(provider, "remember", content="Ana likes tea")["memory_id"]
    use(provider, "forget", memory_id=gone)
    his = use(provider, "remember", BEN, content="Ben likes tea")["memory_id"]
    unowned = fake.plant("elsewhere", None, "Nobody's note")["id"]
    answers = set()
    for memory_id in (his, gone, unowned, "no-such-memory", "graph", "../projects"):
        with pytest.raises(EventRejected) as refusal:
            use(provider, "forget", memory_id=memory_id)
        answers.add(str(refusal.value))
    assert len(answers) == 1
    assert listed(provider, BEN) == ["Ben likes tea"]
    assert fake.row(unowned)["active"]


def test_an_entry_is_left_to_the_memory_tool(fake, connect):
    provider = connect(fake)
    with pytest.raises(EventRejected, match="`memory` tool"):
        use(provider, "forget", memory_id=write(provider, "e", "Backups run at three"))
    assert listed(provider, ANA) == ["Backups run at three"]


def test_a_skipped_fact_is_no_success(fake, connect):
    with pytest.raises(EventRejected, match="Reword it"):
        use(connect(fake), "remember", content="thanks")


def test_a_fact_saved_after_an_entry_of_that_text_was_removed_is_found(home, fake):
    configure(home, {"retaindb": fake.settings}, providers=["retaindb"])
    with after_a_removal("Lives in Rome") as session:
        session.call_tool("retaindb_remember", {"content": "Lives in Rome"})
        found = session.call_tool("retaindb_search", {"query": "Lives in Rome"})["results"]
    assert [(row["content"], row["kind"]) for row in found] == [("Lives in Rome", "fact")]
