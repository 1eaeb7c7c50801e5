"""Running pip or uv. They only ever write to a scratch folder."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from hermes_providers.errors import PluginError
from hermes_providers.host.install import environment
from hermes_providers.host.install.sources import secrets_in, without_secrets

TIME_LIMIT = 30 * 60
_LINES_SHOWN = 20
# Each of these would send files somewhere other than the folder that we name.
_REDIRECTS = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON")


class InstallerFailed(Exception):
    """Holds the end of the installer's output, without credentials."""


class Installer:
    """Whichever of pip and uv suits this environment, with the user's own index settings."""

    def __init__(self, scratch: Path, build_constraints: Iterable[str]) -> None:
        self._scratch = scratch
        self._program = _choose()
        self._build_constraints = self._write("build-constraints.txt", build_constraints)

    def fetch(self, spec: str, prefix: Path) -> None:
        """Build or download one package, and unpack it alone."""
        # Without --reinstall, uv could reuse its build of a folder whose code has changed since.
        self._run(prefix, ["--no-deps", *(["--reinstall"] if self._is_uv else [])], [spec])

    def resolve(
        self, requirements: Sequence[str], constraints: Iterable[str], prefix: Path, links: Path | None = None
    ) -> None:
        """Unpack these requirements and all of theirs. `links` is a folder of further wheels."""
        more = ["--find-links", str(links)] if links else []
        self._run(prefix, ["-c", self._write("constraints.txt", constraints).name, *more], requirements)

    @property
    def _is_uv(self) -> bool:
        return Path(self._program[0]).stem == "uv"

    def _write(self, name: str, lines: Iterable[str]) -> Path:
        (self._scratch / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return self._scratch / name

    def _options(self) -> list[str]:
        if self._is_uv:
            common = ["--python", sys.executable, "--no-sources", "--link-mode=copy", "--color=never"]
            return [*common, "--quiet", "--build-constraints", self._build_constraints.name]
        # Without --ignore-installed, pip would uninstall the working version to make way for this one.
        return ["--ignore-installed", "--no-user", "--no-input", "--no-warn-conflicts", "--no-color"]

    def _variables(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        variables.update(GIT_TERMINAL_PROMPT="0", PIP_DISABLE_PIP_VERSION_CHECK="1")
        # A variable, not a flag, because pip before 25.3 does not know it.
        theirs = variables.get("PIP_BUILD_CONSTRAINT", "")
        variables["PIP_BUILD_CONSTRAINT"] = f"{theirs} {self._build_constraints.as_uri()}".strip()
        return variables

    def _run(self, prefix: Path, options: Sequence[str], specs: Sequence[str]) -> None:
        arguments = ["install", "--prefix", str(prefix), *self._options(), *options, "--", *specs]
        try:
            # In the scratch folder, no project's settings and no stray pip.py apply.
            done = subprocess.run(
                [*self._program, *arguments],
                cwd=self._scratch,
                env=self._variables(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InstallerFailed(f"  The installer did not finish in {TIME_LIMIT // 60} minutes.") from None
        if done.returncode:
            raise InstallerFailed(_excerpt(done.stdout.decode(errors="replace"), specs))


def _excerpt(output: str, specs: Sequence[str]) -> str:
    output = without_secrets(output)
    for spec in specs:
        for secret in secrets_in(spec):
            output = output.replace(secret, "***")
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    return "\n".join(f"  {line}" for line in lines[-_LINES_SHOWN:])


def _choose() -> list[str]:
    """The tool that made the environment comes first, as it is the one that the user has configured."""
    uv = shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts"))
    has_pip = find_spec("pip") is not None
    if uv and (environment.made_by_uv() or not has_pip):
        return [uv, "pip"]
    if has_pip:
        return [sys.executable, "-m", "pip"]
    # The pip that ships with Python runs straight from its wheel, so the environment need not gain one.
    for folder in (sysconfig.get_config_var("WHEEL_PKG_DIR"), f"{sysconfig.get_path('stdlib')}/ensurepip"):
        for wheel in Path(folder).glob("**/pip-*.whl") if folder else ():
            return [sys.executable, str(wheel / "pip")]
    if pip := shutil.which("pip") or shutil.which("pip3"):
        return [pip, "--python", sys.executable]
    raise PluginError("Installing a plugin needs pip or uv, and neither was found. Put one of them on PATH.")
