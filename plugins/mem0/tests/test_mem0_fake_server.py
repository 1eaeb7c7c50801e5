"""The fake server's ways are the real one's: these run on both."""

import uuid

import httpx
import pytest
from fake_mem0 import KEY, FakeServer


@pytest.fixture(params=["fake", "live"])
def settings(request):
    if request.param == "fake":
        with FakeServer() as fake:
            yield {"base_url": fake.url, "api_key": KEY}
    elif (given := request.getfixturevalue("live_settings"))["mode"] == "server":
        yield given
    else:
        pytest.skip("the live service is not a server")


@pytest.fixture
def server(settings):
    headers = {"X-API-Key": settings["api_key"] or ""}
    with httpx.Client(base_url=settings["base_url"], headers=headers, trust_env=False, timeout=60) as client:
        client.user = f"hpcheck{uuid.uuid4().hex}"
        yield client
        for record in listed(client):
            client.delete(f"/memories/{record}")


def add(server, text, **more):
    body = {"messages": [{"role": "user", "content": text}], "user_id": server.user, "infer": False, **more}
    [added] = server.post("/memories", json=body).json()["results"]
    assert (added["memory"], added["event"]) == (text, "ADD")
    return added["id"]


def listed(server, **params):
    return {each["id"] for each in server.get("/memories", params={"user_id": server.user, **params}).json()["results"]}


def test_a_repeated_text_is_a_second_record_and_a_listing_filters_on_the_run_only(server):
    first, second = (add(server, "Tea at four", run_id=key, metadata={"hp_key": key}) for key in "ab")
    assert listed(server, hp_key="a") == {first, second}
    assert listed(server, run_id="a") == {first}


def test_a_search_filters_on_flat_metadata(server):
    first, _ = (add(server, "Tea at four", metadata={"hp_key": key}) for key in "ab")
    body = {"query": "tea", "filters": {"user_id": server.user, "hp_key": "a"}, "threshold": 0}
    [found] = server.post("/search", json=body).json()["results"]
    assert (found["id"], found["user_id"], found["metadata"]) == (first, server.user, {"hp_key": "a"})
    assert found["score"] > 0


def test_an_update_keeps_the_id_the_run_and_other_metadata(server):
    record = add(server, "Tea at four", run_id="a", metadata={"hp_key": "a", "hp_when": "then"})
    server.put(f"/memories/{record}", json={"text": "Tea at five", "metadata": {"hp_when": "now"}}).raise_for_status()
    found = server.get(f"/memories/{record}").json()
    assert (found["memory"], found["metadata"]) == ("Tea at five", {"hp_key": "a", "hp_when": "now"})
    assert listed(server, run_id="a") == {record}


def test_a_missing_record_is_null_to_read_and_not_found_to_change(server):
    path = f"/memories/{add(server, 'Tea at four')}"
    assert [server.delete(path).status_code for _ in range(2)] == [200, 404]
    assert server.put(path, json={"text": "Tea at five", "metadata": {}}).status_code == 404
    assert (server.get(path).status_code, server.get(path).json()) == (200, None)


def test_mistakes_get_these_statuses(server):
    nul = {"messages": [{"role": "user", "content": "a\0b"}], "user_id": server.user, "infer": False}
    for reply in (
        server.get("/memories/no-uuid"),
        server.get("/memories", params={"user_id": f"{server.user} b"}),
        server.post("/memories", json=nul),
        server.put(f"/memories/{add(server, 'Tea at four')}", json={"text": "a\0b", "metadata": {}}),
    ):
        assert (reply.status_code, reply.json()["code"]) == (502, "unknown")
    assert server.get("/memories", params={"user_id": server.user, "top_k": 1001}).status_code == 422
    assert server.post("/search", json={"query": " ", "filters": {"user_id": server.user}}).status_code == 400
    assert server.get("/memories", params={"user_id": server.user}, headers={"X-API-Key": "wrong"}).status_code == 401
