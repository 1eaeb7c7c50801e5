"""Turning what a person typed into something that an installer can only read as a package."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement

from hermes_providers.config.command import command
from hermes_providers.errors import PluginError
from hermes_providers.host.install import bundled

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_GIT_SCHEMES = ("https", "http", "ssh", "git", "file")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_SCP = re.compile(r"(\w[\w.-]*@\w[\w.-]*):/?(\S+)")
_NAMED_URL = re.compile(r"[\w.-]+\s*(?:\[([\w., -]*)\])?\s*@\s*([A-Za-z][A-Za-z0-9+.-]*://.*)")
# A password may hold a raw "@" or "/".
_LOGIN = re.compile(r"(?<=://)(?:[^\s/:@]*:(?!\d+/)[^\s@]*@)?(?:[^\s/]*@)?")
_QUERY = re.compile(r"(?<=\S)\?([^\s#=]+=[^\s#]*)")
# An SSH user is no secret, and the URL does not work without it.
_SSH_USER = re.compile(r"(git\+)?ssh://[\w.-]+@[^@/]*/")


@dataclass(frozen=True)
class Source:
    """Where a plugin comes from. `spec` is a URL or a requirement, and may hold credentials."""

    spec: str = field(repr=False)
    extras: tuple[str, ...] = ()
    first_party: bundled.Bundled | None = None
    path: Path | None = None

    @property
    def label(self) -> str:
        """The source without its credentials: fit to print, to keep, and to parse again."""
        if self.first_party:
            return self.first_party.name
        return str(self.path) if self.path else without_secrets(self.spec)


def without_secrets(text: str) -> str:
    """`text` with the logins and query strings of its URLs left out."""
    return re.sub(r"[\w+.-]+://\S+", lambda url: _public(url[0]), text)


def _public(url: str) -> str:
    if url.startswith(("file:", "git+file:")):
        return url
    return _QUERY.sub("", url if _SSH_USER.match(url) else _LOGIN.sub("", url, count=1))


def secrets_in(spec: str) -> list[str]:
    """The credentials in `spec`, since git and installers sometimes repeat them outside a URL."""
    login = _LOGIN.search(spec) if _public(spec) != spec else None
    words = re.split("[:@]", login[0]) if login else []
    words += [pair.partition("=")[2] for query in _QUERY.findall(spec) for pair in query.split("&")]
    return sorted({form for word in words for form in (word, unquote(word)) if len(form) > 3}, key=len)[::-1]


def parse(text: str, *, folders: bool = True) -> Source:
    """Read a first-party name, a URL, a path or a requirement, in that order.

    With `folders`, a bare name means the project of that name in the working folder, if there is one.
    """
    text = text.strip()
    if not text or text.startswith("-") or not text.isprintable():
        raise _not_understood(text)
    if first_party := bundled.find(text):
        return Source(first_party.name, first_party=first_party)
    if _URL.match(text):
        return _from_url(text)
    if named := _NAMED_URL.fullmatch(text):
        return replace(_from_url(named[2]), extras=tuple(re.findall(r"[\w.-]+", named[1] or "")))
    if remote := _SCP.fullmatch(text):
        return _from_url(f"git+ssh://{remote[1]}/{remote[2]}")
    like_a_path = text.startswith((".", "~")) or text.endswith(_ARCHIVES) or {"/", "\\"} & set(text)
    if like_a_path or (folders and _is_project(text)):
        return _from_path(text)
    return _from_requirement(text)


def _not_understood(text: str) -> PluginError:
    return PluginError(
        f"{without_secrets(text)!r} is not a plugin's name, a path, a git URL or a requirement. "
        f"Run `{command()} plugins list` to see the names."
    )


def _is_project(folder: str | Path) -> bool:
    try:
        return any(Path(folder, name).is_file() for name in ("pyproject.toml", "setup.py"))
    except OSError:
        return False


def _from_url(text: str) -> Source:
    try:
        url = urlsplit(text)
    except ValueError:
        raise _not_understood(text) from None
    scheme = url.scheme.removeprefix("git+")
    # Git would take a host or a revision that starts with a dash for an option.
    if scheme not in _GIT_SCHEMES or " " in text or re.search("(://|@)-", unquote(text)):
        raise _not_understood(text)
    if url.scheme == "file":
        path = url2pathname(url.path)
        return Source(f"git+{text}") if url.fragment or not _exists(path) else _from_path(path)
    if url.scheme != scheme or (scheme.startswith("http") and url.path.endswith(_ARCHIVES)):
        return Source(text)
    return Source(f"git+{text}")


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, RuntimeError):
        return False


def _from_path(text: str) -> Source:
    if not _exists(text):
        raise PluginError(
            f"There is no file or folder {without_secrets(text)}. Check the path; "
            "for a git repository, give its whole URL."
        )
    path = Path(text).expanduser().resolve()
    if _is_project(path) or (path.is_file() and path.name.endswith(_ARCHIVES)):
        return Source(path.as_uri(), path=path)
    if (path / "HEAD").is_file():
        return Source(f"git+{path.as_uri()}")
    raise PluginError(f"{path} is not a Python package. Give a folder that has a pyproject.toml, a wheel or an sdist.")


def _from_requirement(text: str) -> Source:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        raise _not_understood(text) from None
    if wanted.url or wanted.marker:
        raise _not_understood(text)
    extras = tuple(sorted(wanted.extras))
    if first_party := bundled.find(wanted.name):
        if wanted.specifier:
            raise PluginError(
                f"{first_party.name} comes with {bundled.HOST}, in one version only. "
                f"Run `{command()} plugins install {first_party.name}`."
            )
        return Source(first_party.name, extras, first_party)
    if bundled.is_reserved(wanted.name):
        raise PluginError(
            f"{wanted.name} is not a plugin that comes with this version of {bundled.HOST}, and on a package "
            f"index that name could be a stranger's. Choose from: {', '.join(bundled.plugins()) or 'none'}; "
            "or give the plugin's path or git URL."
        )
    return Source(f"{wanted.name}{wanted.specifier}", extras)
