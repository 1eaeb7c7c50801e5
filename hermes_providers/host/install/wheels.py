"""Writing wheels: stand-ins that pin what is installed, and lasting copies of plugins."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from hermes_providers.host.install import bundled
from hermes_providers.host.install.packages import Package

_ANYWHERE = b"Wheel-Version: 1.0\nGenerator: hermes-providers\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_INSTALLERS_OWN = ("INSTALLER", "RECORD", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


def stand_in(folder: Path, name: str, package: Package | None) -> str:
    """A constraint that answers for `name` with an empty wheel, so that no index is asked about it.

    The wheel has the installed version (0 if there is none) and its extras, which a plugin may ask for.
    """
    version = Version(package.version if package else "0")
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    if package:
        lines += [f"Provides-Extra: {extra}" for extra in package.metadata.get_all("Provides-Extra") or ()]
        lines += [f"Requires-Dist: {need}" for need in package.declared if "extra" in str(need.marker)]
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    wheel = folder / f"{stem}-py3-none-any.whl"
    folder.mkdir(exist_ok=True)
    wheel.write_bytes(_zip(info, {f"{info}/METADATA": "\n".join(lines).encode(), f"{info}/WHEEL": _ANYWHERE}))
    return f"{name} @ {wheel.as_uri()}"


def repack(package: Package) -> tuple[str, bytes]:
    """The file name and content of a wheel that installs `package` again.

    It names none of our unpublished distributions, so that the tool that replays it has no cause to look
    one up on an index.
    """
    stem = package.info.removesuffix(".dist-info")
    left_out = {f"{package.info}/{name}" for name in _INSTALLERS_OWN}
    files = {
        member: (package.site / file).read_bytes()
        for file in package.files
        if file not in left_out and (member := _member(file, stem))
    }
    files[f"{package.info}/METADATA"] = _without_our_names(package.read("METADATA")).encode()
    tags = [tag.split("-") for tag in re.findall(r"^Tag: *(\S+)", package.read("WHEEL"), re.MULTILINE)]
    tag = "-".join(".".join(sorted(set(part))) for part in zip(*tags, strict=True)) or "py3-none-any"
    return f"{stem}-{tag}.whl", _zip(package.info, files)


def _member(file: str, stem: str) -> str | None:
    """Where an installed file sits in a wheel. Bytecode and scripts are the installer's to make."""
    inside = re.sub(r"^(\.\./)+", "", file)
    if inside == file:
        return None if "__pycache__/" in file else file
    return None if inside.startswith(("bin/", "Scripts/")) else f"{stem}.data/data/{inside}"


def _without_our_names(metadata: str) -> str:
    return re.sub(
        r"(?m)^Requires-Dist: *([\w.-]+).*\n?",
        lambda line: "" if bundled.is_reserved(line[1]) else line[0],
        metadata,
    )


def _zip(info: str, files: Mapping[str, bytes]) -> bytes:
    record, content = io.StringIO(), io.BytesIO()
    rows = csv.writer(record)
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in sorted(files.items()):
            # A ZipInfo of our own has a fixed date, so the same files make the same wheel.
            archive.writestr(zipfile.ZipInfo(name), data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.writerow((name, f"sha256={digest}", len(data)))
        rows.writerow((f"{info}/RECORD", "", ""))
        archive.writestr(zipfile.ZipInfo(f"{info}/RECORD"), record.getvalue())
    return content.getvalue()
