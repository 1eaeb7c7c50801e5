import pytest
from fake_honcho import KEY, FakeHoncho
from hermes_providers_honcho import Honcho


@pytest.fixture
def fake():
    with FakeHoncho() as server:
        yield server


@pytest.fixture
def started(fake, home):
    """Starts a provider against the fake, with whatever Hermes Agent left in the home."""
    providers = []

    def start(config=None, **changed):
        providers.append(provider := Honcho())
        settings = {each.key: each.default for each in provider.settings}
        settings |= provider.existing_settings(home, config or {}, {})
        provider.on_start(settings | {"base_url": fake.url, "api_key": KEY} | changed, home)
        return provider

    yield start
    for provider in providers:
        provider.on_stop()


@pytest.fixture
def honcho(started):
    return started()
