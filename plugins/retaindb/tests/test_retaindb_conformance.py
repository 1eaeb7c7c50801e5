"""The kit and the fault run, on the fakes and on a live service when one is given."""

import pytest
from fakes import live
from faults import fault_run
from hermes_providers_retaindb import RetainDB

from hermes_providers.testing import Conformance


class TestRetainDBConforms(Conformance):
    @pytest.fixture
    def provider(self):
        return RetainDB()

    @pytest.fixture(params=["bare_server", "local", "bare_local", "live"])
    def provider_settings(self, request):
        return live("retaindb") if request.param == "live" else request.getfixturevalue(request.param).settings


@pytest.mark.parametrize("fake", ["bare_server", "local"], indirect=True)
def test_faults_leave_exactly_the_entries(home, fake):
    outcome = fault_run(home, "retaindb", fake.settings, extra_texts=["Thanks!"])
    assert outcome.parked == ["Thanks!"]
    assert {project: fake.texts(project) for project in fake.projects.keys() - {"default"}} == outcome.expected


def test_faults_leave_exactly_the_entries_live(home, connect):
    settings = live("retaindb")
    outcome = fault_run(home, "retaindb", settings, extra_texts=["Thanks!"])
    for scope in outcome.scopes:
        connect(**settings).erase(scope)
    assert outcome.parked == ["Thanks!"]
