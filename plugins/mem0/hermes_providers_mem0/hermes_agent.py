"""What a user of Hermes Agent has configured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_providers import NeedsAttention
from hermes_providers.toolkit import read_json_settings
from hermes_providers_mem0.remote import PLATFORM_URL
from hermes_providers_mem0.settings import OPENAI_URL

DEFAULT_USER = "hermes-user"

_VARIABLES = {"mode": "MEM0_MODE", "host": "MEM0_HOST", "user_id": "MEM0_USER_ID"}
_DEFAULT_MODELS = {
    "openai": {"llm": "gpt-5-mini", "embedder": "text-embedding-3-small"},
    "ollama": {"llm": "llama3.1:8b", "embedder": "nomic-embed-text"},
}


@dataclass(frozen=True, slots=True)
class Inherited:
    """`keys` is by role and address, so that a key never follows a setting to another service."""

    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    keys: dict[tuple[str, str], str] = field(default_factory=dict, repr=False)
    vector_store: dict[str, Any] | None = field(default=None, repr=False)

    def remote_key(self, values: Mapping[str, Any]) -> str | None:
        """The key for a server or the platform. Neither is given one that is meant for the other."""
        if values["mode"] == self.settings.get("mode"):
            key: str | None = values["api_key"] or values["hermes_api_key"]
            return key
        url = values["base_url"]
        if url and url == str(self.settings.get("base_url")).strip() and url.rstrip("/") != PLATFORM_URL:
            raise NeedsAttention(
                f"base_url is the server that Hermes Agent used. For mode=platform, set it to {PLATFORM_URL}."
            )
        return values["api_key"] or None


def read(home: Path, config: Mapping[str, Any], variables: Mapping[str, str]) -> Inherited:
    saved = {key: value for key, value in read_json_settings(home / "mem0.json").items() if value not in (None, "")}
    exported = {key: variables[name] for key, name in _VARIABLES.items() if variables.get(name)}
    chosen = _section(config, "memory").get("provider") == "mem0"
    # The key alone shows nothing, since our own setup writes it too.
    in_use = (chosen or (home / "state.db").exists()) if exported else (chosen and variables.get("MEM0_API_KEY"))
    if not (saved or in_use):
        return Inherited()
    theirs = exported | saved
    user = str(theirs.get("user_id", DEFAULT_USER)).strip()
    settings = {"hermes_records": True, "hermes_user_id": None if user == DEFAULT_USER else user}
    if str(theirs.get("mode")).strip().lower() == "oss":
        return _in_process(settings, _section(theirs, "oss"), variables)
    settings |= {"mode": "server" if theirs.get("host") else "platform", "base_url": theirs.get("host")}
    # Not as `api_key`, which would follow the user to another mode.
    return Inherited(settings | {"hermes_api_key": theirs.get("api_key"), "rerank": theirs.get("rerank")})


def _in_process(settings: dict[str, Any], oss: Mapping[str, Any], variables: Mapping[str, str]) -> Inherited:
    keys = {}
    for role in ("llm", "embedder"):
        provider, own = str(_section(oss, role).get("provider")).strip().lower(), _section(oss, role, "config")
        # Its setup offers no other. Without these, turns are kept whole and fastembed embeds them.
        if provider not in _DEFAULT_MODELS:
            continue
        url = str(own.get(f"{provider}_base_url") or own.get("api_base") or "").rstrip("/")
        if provider == "ollama":
            url = (url or "http://localhost:11434").removesuffix("/v1") + "/v1"
        else:
            url = url or (variables.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
            keys[role, url] = str(own.get("api_key") or variables.get("OPENAI_API_KEY", ""))
        settings |= {f"{role}_base_url": url, f"{role}_model": own.get("model") or _DEFAULT_MODELS[provider][role]}
    settings |= {"mode": "local", "embedder": "openai" if "embedder_model" in settings else None}
    store = _section(oss, "vector_store")
    store = {**_section(store, "config"), "provider": store.get("provider") or "qdrant"} if store else {}
    return Inherited(settings, keys, store or None)


def _section(data: Mapping[str, Any], *path: str) -> dict[str, Any]:
    for key in path:
        data = data.get(key) or {}
        if not isinstance(data, Mapping):
            raise NeedsAttention(f"`{key}` in Hermes Agent's settings must hold keys and values. Correct mem0.json.")
    return dict(data)
