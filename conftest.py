"""Fixtures for the host's tests and the plugins' alike."""

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home. Every test gets one, so that none can reach the real one."""
    user = tmp_path_factory.mktemp("user")
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(user))
    monkeypatch.setenv("HERMES_HOME", str(user / "hermes"))
    (user / "hermes").mkdir()
    return user / "hermes"
