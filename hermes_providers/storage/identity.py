"""The random id that makes a profile's namespaces its own."""

import json
import os
from pathlib import Path

from hermes_providers.errors import StorageError
from hermes_providers.storage import disk
from hermes_providers.storage.database import newer_format

_VERSION = 1


def profile_id(state_dir: Path) -> str:
    """Read the id, or make it. It is kept outside the database, so that it outlives a damaged one."""
    path = state_dir / "profile.json"
    if not path.exists():
        with disk.locked(path.with_suffix(".lock")):
            if not path.exists():
                disk.replace_file(path, json.dumps({"version": _VERSION, "id": os.urandom(16).hex()}).encode())
    return stored_id(state_dir)


def stored_id(state_dir: Path) -> str:
    path = state_dir / "profile.json"
    try:
        stored = json.loads(disk.read_bytes(path, 2**20) or b"")
        if stored["version"] > _VERSION:
            raise newer_format(path, stored["version"], _VERSION)
        return str(stored["id"])
    except (ValueError, KeyError, TypeError):
        raise StorageError(
            f"{path} is damaged. Restore it from a backup. If you delete it instead, providers are sent every "
            "entry again under a new namespace, and what they hold now is no longer recalled."
        ) from None
