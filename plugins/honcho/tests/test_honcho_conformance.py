"""The kit and the fault run, against the fake and against a live server."""

import pytest
from fake_honcho import KEY
from fakes import live
from faults import fault_run
from hermes_providers_honcho import Honcho
from hermes_providers_honcho.wording import unescaped
from support import hermes, hermes_json

from hermes_providers.testing import Conformance

TOO_LONG = "長い 文章 " * 3000 + "end"
# Honcho refuses this marker as it does `<|endoftext|>`, which the host's scanner keeps out of entries.
MARKED = "The tokenizer stops at <|endofprompt|> in a corpus"


class TestHonchoConforms(Conformance):
    @pytest.fixture
    def provider(self):
        return Honcho()

    @pytest.fixture
    def provider_settings(self, fake):
        return {"base_url": fake.url, "api_key": KEY}


class TestLiveHonchoConforms(TestHonchoConforms):
    @pytest.fixture
    def provider_settings(self):
        return live("honcho")


def test_faults_leave_exactly_the_live_and_archived_entries(home, fake):
    outcome = fault_run(home, "honcho", {"base_url": fake.url, "api_key": KEY}, extra_texts=[TOO_LONG, MARKED])
    assert outcome.parked == [TOO_LONG]
    assert {space: list(map(unescaped, fake.about(space))) for space in outcome.expected} == outcome.expected
    assert len(fake.conclusions) == sum(map(len, outcome.expected.values()))


def test_faults_leave_exactly_those_on_a_live_server(home):
    outcome = fault_run(home, "honcho", live("honcho"), extra_texts=[TOO_LONG, MARKED])
    assert outcome.parked == [TOO_LONG]


def test_the_installed_command_sets_it_up_and_recalls(home, fake):
    said = hermes("honcho", "setup", "--set", f"base_url={fake.url}/v3/", "--set", f"api_key={KEY}", "--yes")
    assert fake.url in said.stdout
    assert KEY in (home / ".env").read_text()
    assert KEY not in said.all + (home / "config.yaml").read_text()
    hermes("memory", "add", "The proxy is on port 3128")
    assert [row["content"] for row in fake.conclusions] == ["The proxy is on port 3128"]
    found = hermes_json("memory", "recall", "which port is the proxy on?")
    assert [(item["provider"], item["kind"]) for item in found] == [("honcho", "entry")]
    assert "workspace hermes" in hermes("memory", "status").stdout


def test_setup_asks_for_the_address_the_key_and_the_workspace(home, fake):
    hermes("honcho", "setup", stdin=f"{fake.url}\n{KEY}\nfamily\ny\n")
    assert fake.workspaces == {"family"}
    assert "workspace family" in hermes("memory", "status").stdout


def test_setup_with_neither_key_nor_address_says_what_to_set():
    said = hermes("memory", "setup", "honcho", "--yes", expect=1).all
    assert "base_url" in said
    assert "api_key" in said
