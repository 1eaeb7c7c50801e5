"""Embedding on this machine, with fastembed."""

import json
import os
import re
import uuid
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import httpx

from hermes_providers import NeedsAttention, TryAgain
from hermes_providers_mem0.local.loading import uninterrupted, variables

_REQUIRED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = "special_tokens_map.json"
_WEIGHTS = "onnx/model.onnx"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Onnx:
    def __init__(self, name: str, models: Path) -> None:
        if not _NAME.fullmatch(name):
            raise NeedsAttention(
                f"model is {name!r}. Set it to a name on Hugging Face, such as Xenova/all-MiniLM-L6-v2."
            )
        self.name = name
        self._folder = models / name.replace("/", "--")

    def load(self) -> None:
        self._model = _load(self.name, self._folder)

    def close(self) -> None:
        return

    def vectors(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> list[float]:
        # Singly, so that a recall waits for one text at most.
        with uninterrupted():
            return list(next(iter(self._model.embed([text]))).tolist())


@lru_cache(maxsize=1)
def _load(name: str, folder: Path) -> Any:
    with variables(ORT_DISABLE_TELEMETRY="1"):
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

    def described() -> dict[str, Any]:
        return next(
            (each for each in TextEmbedding.list_supported_models() if each["model"].lower() == name.lower()), {}
        )

    known = described()
    source, weights = known.get("sources", {}).get("hf") or name, known.get("model_file", _WEIGHTS)
    # The weights come last, so a folder that has them is complete.
    if not (folder / weights).is_file():
        _download(source, [*_REQUIRED, _OPTIONAL, *known.get("additional_files", ()), weights], folder)
    with variables(ORT_DISABLE_TELEMETRY="1"):
        try:
            if not described():
                size = json.loads((folder / "config.json").read_bytes()).get("hidden_size", 0)
                TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), size, weights)
            # One thread: more would spin between calls, on the agent's cores.
            return TextEmbedding(name, cache_dir=str(folder), threads=1, specific_model_path=str(folder))
        except Exception as error:  # noqa: BLE001 - ONNX Runtime and the tokenizer raise nothing narrower
            raise NeedsAttention(f"Cannot load the model. Delete {folder} to download it again. ({error})") from None


def _download(source: str, files: Sequence[str], folder: Path) -> None:
    """Not through fastembed, which sleeps between retries, draws on stderr and leaves caches outside the folder."""
    by_hand = f"put its {', '.join(files)} in {folder}"
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise NeedsAttention(f"HF_HUB_OFFLINE forbids downloading {source}. Unset it once, or {by_hand}.")
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    seconds = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    try:
        with httpx.Client(follow_redirects=True, timeout=int(seconds) if seconds.isdecimal() else 30) as client:
            for file in (file for file in files if not (folder / file).is_file()):
                with client.stream("GET", f"{hub}/{source}/resolve/main/{file}") as reply:
                    if reply.status_code not in (401, 403, 404):
                        _save(reply.raise_for_status(), folder / file)
                    elif file != _OPTIONAL:
                        raise NeedsAttention(f"{source} has no public {file} to download. Check model, or {by_hand}.")
    except httpx.HTTPError as error:
        cause = f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else error
        raise TryAgain(f"Cannot download {source} ({cause}). Check the network, or {by_hand}.") from None
    except OSError as error:
        raise NeedsAttention(f"Cannot save the model in {folder}: {error}. Check model_dir.") from None


def _save(reply: httpx.Response, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        with part.open("wb") as file:
            file.writelines(reply.iter_bytes())
            file.flush()
            os.fsync(file.fileno())
        # Another process may have finished first, and cleared this part away.
        if not path.is_file():
            part.replace(path)
    finally:
        for each in path.parent.glob(f"{path.name}.*.part") if path.is_file() else [part]:
            each.unlink(missing_ok=True)
