"""Checks the libraries: that Pramana's own are new enough, and that its seams are in those that it records."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from pramana.instrumentors import all_instrumentors
from pramana_proto.origin import is_library, package_of
from pramana_replayer.checks import DISTRIBUTION, Check, Level, probe

_SDKS = ("openai", "anthropic", "litellm")  # slow to import, and recorded through their HTTP library
_DISTRIBUTIONS = {"agents": "openai-agents", "pydantic_ai": "pydantic-ai-slim", "opentelemetry": "opentelemetry-sdk"}
_WARNING = "pramana: "
_ADVICE = "install a version that docs/frameworks.md lists, or a newer Pramana"
_PROBE_SECONDS = 120


@contextmanager
def libraries() -> Iterator[Iterator[Check]]:
    """Importing frameworks takes seconds, so it goes on in another process until the checks are asked for."""
    watched = {one.module: None for one in all_instrumentors()}
    installed = sorted(filter(is_library, {*map(package_of, watched), *_SDKS} - sys.stdlib_module_names))
    modules = [module for module in watched if package_of(module) in installed and package_of(module) not in _SDKS]
    path = os.pathsep.join(map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))))
    with (
        TemporaryDirectory(prefix="pramana-") as folder,
        subprocess.Popen(
            [sys.executable, "-P", "-m", probe.__name__, *modules],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path, "PRAMANA_RECORD": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        try:
            yield _checks(process, installed, modules)
        finally:
            process.kill()


def _checks(process: "subprocess.Popen[bytes]", installed: list[str], modules: list[str]) -> Iterator[Check]:
    found = [*_too_old(), *_seams(process, modules)]
    yield from found
    seams = "installed" if found else "each seam is in place"
    yield Check(Level.OK, "libraries", f"{seams}: {', '.join(map(_named, installed))}")


def _too_old() -> Iterator[Check]:
    for needed in map(Requirement, metadata.requires(DISTRIBUTION) or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            version = _version(needed.name)
            if not (version and needed.specifier.contains(version, prereleases=True)):
                yield Check(Level.FAIL, "libraries", f"{needed} is needed, and {version or 'none'} is installed")


def _seams(process: "subprocess.Popen[bytes]", modules: list[str]) -> Iterator[Check]:
    try:
        output, errors = process.communicate(timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        output, errors = process.communicate()
    for line in errors.decode(errors="replace").splitlines():
        if line.startswith(_WARNING):  # just what a recording would say
            yield Check(Level.FAIL, "libraries", f"{line.removeprefix(_WARNING)}: {_ADVICE}")
    imported = dict(map(json.loads, output.splitlines()))
    unusable: dict[str, str] = {}
    for module in modules:
        library = _named(package_of(module))
        if module not in imported:
            yield Check(Level.NOTE, "libraries", f"the check of the seams hung or crashed at {library}")
            break
        if imported[module] != probe.GONE:
            unusable |= {library: imported[module]} if imported[module] else {}
        elif not any(one.required for one in all_instrumentors() if one.module == module):  # which has warned
            yield Check(Level.NOTE, "libraries", f"{library} has no {module}, so its ids or threads may not replay")
    for library, error in unusable.items():
        yield Check(Level.NOTE, "libraries", f"{library} cannot be imported, so its seams were not checked: {error}")


def _named(package: str) -> str:
    name = _DISTRIBUTIONS.get(package, package.replace("_", "-"))
    return f"{name} {_version(name)}".strip()


def _version(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "")
