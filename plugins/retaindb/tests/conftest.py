import pytest
from fake_retaindb import FakeLocal, FakeServer
from hermes_providers_retaindb import RetainDB


@pytest.fixture
def server():
    with FakeServer() as fake:
        yield fake


@pytest.fixture
def local():
    with FakeLocal() as fake:
        yield fake


@pytest.fixture
def bare_server(server):
    """Without the routes that the provider can do without, as is `bare_local`."""
    server.lacks = ("/v1/projects/resolve", "/health")
    return server


@pytest.fixture
def bare_local(local):
    local.lacks = ("/retaindb/snapshot", "/v1/memory/session/")
    return local


@pytest.fixture(params=["server", "local", "bare_server", "bare_local"])
def fake(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def connect():
    providers = []

    def start(fake=None, **settings):
        providers.append(RetainDB())
        providers[-1].on_start({"request_timeout": 20.0, **(fake.settings if fake else {}), **settings})
        return providers[-1]

    yield start
    for provider in providers:
        provider.on_stop()
