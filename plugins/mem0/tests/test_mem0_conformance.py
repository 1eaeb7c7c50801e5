"""The kit and the fault run, in every mode."""

import sqlite3
from contextlib import closing

import pytest
from faults import fault_run
from hermes_providers_mem0 import Mem0

from hermes_providers.testing import Conformance


@pytest.fixture
def provider():
    return Mem0()


class TestLocalConforms(Conformance):
    @pytest.fixture
    def provider_settings(self, local):
        return local


class TestRemoteConforms(Conformance):
    @pytest.fixture
    def provider_settings(self, remote):
        return remote


class TestLiveConforms(Conformance):
    @pytest.fixture
    def provider_settings(self, live_settings):
        return live_settings


def test_local_holds_exactly_the_entries_after_faults(home, local):
    outcome = fault_run(home, "mem0", local)
    with closing(sqlite3.connect(home / "hermes-providers/providers/mem0/mem0.db")) as database:
        stored = database.execute("SELECT user, text FROM records JOIN vectors USING (n)").fetchall()
    assert sorted(stored) == sorted((space, text) for space, texts in outcome.expected.items() for text in texts)


def test_a_service_holds_exactly_the_entries_after_faults(home, fake, remote):
    outcome = fault_run(home, "mem0", remote, extra_texts=["This one is TOOLONG"])
    assert outcome.parked == ["This one is TOOLONG"]
    assert {each["user_id"] for each in fake.records.values()} == set(outcome.expected)
    for space, texts in outcome.expected.items():
        if fake.mode == "platform":
            assert set(fake.texts(space)) == set(texts)
        else:
            assert fake.texts(space) == texts


def test_a_live_service_holds_exactly_the_entries_after_faults(home, live_settings, start):
    outcome = fault_run(home, "mem0", live_settings)
    provider = start(**live_settings)
    for scope in outcome.scopes:
        provider.erase(scope)
    assert not outcome.parked
