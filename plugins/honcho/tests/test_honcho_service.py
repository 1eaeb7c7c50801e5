"""Each test runs on the fake and on a live server, which keeps the fake true to the real one.

A live server's worker must derive at once (`DERIVER_FLUSH_ENABLED=true`). Each test leaves a workspace there.
"""

import json
import secrets
import time
from dataclasses import replace

import httpx
import pytest
from fake_honcho import KEY
from fakes import live
from support import add, call, configure, hermes, hermes_json, texts

from hermes_providers import MemoryManager, Scope, Turn, WriteEvent

ANA, BEN = Scope("hpana", "ana", session_id="s"), Scope("hpben", "ben", session_id="s")
MARKED = "The tokenizer stops at <|endoftext|> in a corpus"


class Service(httpx.Client):
    """A new workspace, reached without the adapter or the SDK."""

    def __init__(self, base_url, api_key, work):
        workspace = f"test-{secrets.token_hex(6)}"
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        super().__init__(base_url=f"{base_url}/v3/workspaces/{workspace}", headers=headers, timeout=60, trust_env=False)
        self.settings, self._work = {"base_url": base_url, "api_key": api_key, "workspace": workspace}, work
        self.post(f"{base_url}/v3/workspaces", json={"id": workspace}).raise_for_status()

    def join(self, session, **peers):
        return self.post("sessions", json={"id": session, "peers": peers})

    def say(self, session, peer, text):
        return self.post(f"sessions/{session}/messages", json={"messages": [{"peer_id": peer, "content": text}]})

    def conclude(self, observer, observed, text, session=None):
        row = {"observer_id": observer, "observed_id": observed, "content": text, "session_id": session}
        return self.post("conclusions", json={"conclusions": [row]})

    def rows(self, path, **filters):
        return self.post(path, json={"filters": filters}).raise_for_status().json()["items"]

    def held(self, **filters):
        return sorted(row["content"] for row in self.rows("conclusions/list", **filters))

    def nearest(self, query, **more):
        pair = {"observer_id": "agent", "observed_id": "ana"}
        return self.post("conclusions/query", json={"query": query, "top_k": 5, "filters": pair, **more})

    def until(self, condition):
        """Let the worker run until this holds."""
        for _ in range(300):
            self._work()
            if result := condition():
                return result
            time.sleep(0.2)
        pytest.fail("Honcho's worker did not get there.")


@pytest.fixture(params=["fake", "live"])
def service(request, fake):
    settings = live("honcho") if request.param == "live" else {"base_url": fake.url, "api_key": KEY}
    client = Service(**settings, work=fake.work)
    yield client
    client.close()


@pytest.fixture
def honcho(started, service):
    return started(**service.settings)


def test_repeats_are_stored_twice_and_a_star_matches_all(service):
    service.join("s", ana={"observe_me": False}, agent={})
    for _ in range(2):
        service.conclude("agent", "ana", "Tea at four")
        service.say("s", "ana", "Hello")
    assert service.held(content="*") == ["Tea at four"] * 2
    assert len(service.rows("sessions/s/messages/list")) == 2


def test_a_conclusion_needs_its_peers_is_seen_from_its_pair_and_is_deleted_by_id_alone(service):
    assert service.conclude("agent", "ana", "Tea at four").status_code == 404
    service.join("s", ana={}, agent={})
    (made,) = service.conclude("agent", "ana", "Tea\0 at four").json()
    assert service.held(observer_id="ana", observed_id="ana") == []
    assert service.held(observer_id="agent", observed_id="ana") == ["Tea at four"]
    assert [len(service.nearest("volcano", **more).json()) for more in ({}, {"distance": 0.3})] == [1, 0]
    assert [service.delete(f"conclusions/{made['id']}").status_code for _ in range(2)] == [204, 404]


def test_markers_long_texts_and_odd_ids_are_refused_and_echoed(service):
    service.join("s", ana={}, agent={})
    replies = [
        service.conclude("agent", "ana", MARKED),
        service.say("s", "ana", MARKED),
        service.nearest(MARKED),
        service.conclude("agent", "ana", "Stop at <|endofprompt|>"),
        service.conclude("agent", "ana", "長い 文章 " * 3000),
        service.say("s", "ana", "word " * 5001),
        service.post("peers", json={"id": "ana@example.org"}),
    ]
    assert [reply.status_code for reply in replies] == [422] * 7
    assert MARKED in replies[0].text


def test_a_deleted_session_takes_only_its_own_conclusions_and_its_id_is_refused(service):
    service.join("s", ana={}, agent={})
    service.conclude("agent", "ana", "Tied", "s")
    service.conclude("agent", "ana", "Free")
    service.put("peers/ana/card", json={"peer_card": ["Name: Ana"]})
    assert service.delete("sessions/s").status_code == 202
    assert service.join("s").status_code == 404
    service.until(lambda: service.held() == ["Free"])
    service.until(lambda: service.rows("peers/ana/sessions") == [])
    assert service.get("peers/ana/card").json() == {"peer_card": ["Name: Ana"]}


def test_an_unknown_peer_has_no_card_or_context_and_an_empty_list_of_the_rest(service):
    assert [service.get(f"peers/ana/{part}").status_code for part in ("card", "context")] == [404, 404]
    assert service.rows("peers/ana/sessions") == service.nearest("bees").json() == []
    assert service.post("peers/ana/search", json={"query": "bees", "limit": 5}).json() == []


def test_by_default_each_speaker_is_modelled_in_its_own_view_only(service):
    service.join("s", ana={}, agent={})
    service.say("s", "ana", "I keep bees")
    service.say("s", "agent", "I write Python")
    service.until(lambda: service.held(observed_id="ana") and service.held(observed_id="agent"))
    assert all(row["observer_id"] == row["observed_id"] for row in service.rows("conclusions/list"))


def test_health_passes_before_the_workspace_exists(started, service):
    assert "with 0 peers" in started(**service.settings | {"workspace": "never-made"}).health()


def test_a_turn_of_more_than_one_message_arrives_whole(honcho):
    honcho.on_turn_end(Turn("t", long := "長い文章。" * 6000, "", [], ANA))
    assert "".join(item.text for item in honcho.list_records(ANA) if item.kind == "message") == long


def test_a_turn_becomes_two_messages_once_and_only_the_user_is_modelled(honcho, service):
    turn = Turn("t", "I keep bees", "Bees swarm in May", [], ANA)
    honcho.on_turn_end(turn)
    honcho.on_turn_end(replace(turn, may_have_landed=True))
    (session,) = service.rows("peers/hpana/sessions")
    said = [(row["peer_id"], row["content"]) for row in service.rows(f"sessions/{session['id']}/messages/list")]
    assert said == [("hpana", "I keep bees"), ("hpana-agent", "Bees swarm in May")]
    derived = service.until(lambda: service.rows("conclusions/list"))
    assert {(row["observer_id"], row["observed_id"], row["session_id"]) for row in derived} == {
        ("hpana", "hpana", session["id"])
    }


def test_recall_has_entries_then_what_was_derived_and_the_representation(honcho, service):
    honcho.on_write(WriteEvent("e-1", "add", "e", "memory", "The bees need syrup", None, ANA))
    honcho.on_turn_end(Turn("t", "I keep bees", "Noted.", [], ANA))
    service.until(lambda: service.held(observer_id="hpana"))
    entry, fact, *_ = honcho.prefetch("bees", ANA, 5)
    assert (entry.kind, entry.text, fact.kind) == ("entry", "The bees need syrup", "fact")
    # Only the representation has no ids.
    standing = [item for item in honcho.prefetch("volcano", ANA, 5) if item.ref is None]
    assert fact.text in [item.text for item in standing if item.when]
    assert honcho.prefetch("bees", BEN, 5) == []


def test_the_tools_read_one_persons_conversations(honcho, service):
    honcho.on_turn_end(Turn("t", "I keep bees in Tromsø", "Noted.", [], ANA))
    honcho.on_turn_end(Turn("t", "I keep bees in Lisbon", "Noted.", [], BEN))
    service.until(lambda: service.held(observer_id="hpana") and service.held(observer_id="hpben"))
    for name in ("honcho_reasoning", "honcho_search", "honcho_context"):
        said = str(honcho.call_tool(name, {"query": "Where does the user keep bees?"}, ANA))
        assert "Tromsø" in said
        assert "Lisbon" not in said


def test_every_tool_answers_in_an_empty_space(honcho):
    assert honcho.call_tool("honcho_context", {}, ANA) == {"card": [], "representation": [], "summary": None}
    assert honcho.call_tool("honcho_search", {"query": "bees"}, ANA) == {"results": []}
    assert honcho.call_tool("honcho_conclude", {"list": True}, ANA) == {"conclusions": []}
    assert honcho.call_tool("honcho_profile", {"card": ["Name: Ana"]}, ANA)["card"][0]["content"] == "Name: Ana"
    assert "answer" in honcho.call_tool("honcho_reasoning", {"query": "Who?"}, BEN)


@pytest.mark.parametrize("text", [MARKED, r"Stop at <|\endoftext|> or <|endofprompt|> or <|fim_prefix|>"])
def test_tokenizer_markers_survive(honcho, service, text):
    event = WriteEvent("e-1", "add", "e", "memory", text, None, ANA)
    assert honcho.on_write(event) == honcho.on_write(replace(event, may_have_landed=True))
    honcho.on_turn_end(Turn("t", text, "", [], ANA))
    assert [item.text for item in honcho.list_records(ANA) if item.kind != "fact"] == [text, text]
    assert honcho.prefetch(text, ANA, 5)[0].text == text
    assert honcho.call_tool("honcho_search", {"query": text}, ANA)["results"][0]["content"] == text
    assert honcho.call_tool("honcho_reasoning", {"query": text}, ANA)["answer"]
    service.until(lambda: service.held(observer_id="hpana"))


def test_the_host_refuses_a_marker_in_an_entry_but_delivers_one_in_a_turn(home, honcho, service):
    configure(home, {"honcho": service.settings}, providers=["honcho"], recall_timeout=30)
    with MemoryManager(home) as memory, memory.session() as session:
        assert "imitates" in call(session, "add", MARKED)["error"]
        add(session, "The tokenizer stops at a marker")
        session.end_turn(MARKED, "")
        assert memory.flush(60)
        assert not memory.delivery()[0].parked
        assert texts(session.prefetch(MARKED)) == ["The tokenizer stops at a marker"]
        held = honcho.list_records(memory.notebook().scope)
        assert [item.text for item in held if item.kind == "message"] == [MARKED]


def test_erasure_takes_everything_and_the_same_conversation_goes_on(honcho, service):
    for scope in (ANA, BEN):
        honcho.on_write(WriteEvent("e-1", "add", "e", "memory", "Tea at four", None, scope))
        honcho.on_turn_end(Turn("t", "I keep bees", "Noted.", [], scope))
        honcho.call_tool("honcho_profile", {"card": ["Beekeeper"]}, scope)
    service.until(lambda: service.held(observer_id="hpana") and service.held(observer_id="hpben"))
    others = honcho.list_records(BEN)
    honcho.erase(ANA)
    assert honcho.list_records(ANA) == honcho.prefetch("bees", ANA, 5) == service.held(observed_id="hpana") == []
    honcho.on_turn_end(Turn("t2", "I sold the bees", "", [], ANA))
    found = honcho.call_tool("honcho_search", {"query": "bees"}, ANA)["results"]
    assert [row["content"] for row in found] == ["I sold the bees"]
    assert honcho.list_records(BEN) == others
    assert service.get("peers/hpben/card").json() == {"peer_card": ["Beekeeper"]}


def test_setup_needs_no_answers_from_a_user_of_hermes_agent(home, service):
    url, key, workspace = service.settings.values()
    block = {"apiKey": key, "workspace": workspace, "peerName": "ana"}
    (home / "honcho.json").write_text(json.dumps({"baseUrl": url, "hosts": {"hermes": block}}))
    service.join("repo", ana={}, hermes={"observe_others": True})
    service.conclude("hermes", "ana", "Ana keeps bees", "repo")
    assert url in hermes("honcho", "setup", "--yes").stdout
    hermes("config", "set", "memory.recall_timeout", "30")
    assert [item["text"] for item in hermes_json("memory", "recall", "who keeps bees?")] == ["Ana keeps bees"]
