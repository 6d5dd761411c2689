"""Where records go, as the environment says."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pramana_proto.errors import UsageError

DEFAULT_STORE = ".pramana"
DRIVER = "PRAMANA_DRIVER"  # `module:function` that takes over in place of recording; the replayer sets it


@dataclass(frozen=True, slots=True)
class Settings:
    store: Path | str  # a folder, or a PostgreSQL URL
    spool: Path
    endpoint: str = ""
    protocol: str = ""
    headers: str = field(default="", repr=False)
    certificate: Path | None = None

    @property
    def is_remote(self) -> bool:
        return bool(self.endpoint) or isinstance(self.store, str)

    @property
    def spool_is_inside_store(self) -> bool:
        return not self.is_remote and self.spool.parent == self.store

    @classmethod
    def from_environment(cls) -> Self:
        """Paths are made absolute now, so that a later `chdir` cannot split a trace."""
        given = _variable("PRAMANA_STORE") or DEFAULT_STORE
        store = given if "://" in given else _folder(given)
        home = store if isinstance(store, Path) else _folder(DEFAULT_STORE)
        spool, certificate = _variable("PRAMANA_SPOOL"), _variable("PRAMANA_CERTIFICATE")
        return cls(
            store=store,
            spool=_folder(spool) if spool else home / "spool",
            endpoint=_variable("PRAMANA_ENDPOINT"),
            protocol=_variable("PRAMANA_PROTOCOL"),
            headers=_variable("PRAMANA_HEADERS"),
            certificate=_folder(certificate) if certificate else None,
        )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _folder(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def make_private(folder: Path) -> None:
    """Create a folder that only its owner can read and that git ignores. One that exists is left as it is."""
    if not folder.is_dir():
        if folder.name in ("spool", "refused"):
            make_private(folder.parent)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            (folder / ".gitignore").write_text("*\n")


def check_folder(folder: Path, variable: str) -> None:
    """It need not exist yet."""
    nearest = next((place for place in (folder, *folder.parents) if place.exists()), None)
    if nearest and not nearest.is_dir():
        what = variable.removeprefix("PRAMANA_").lower()
        raise UsageError(f"cannot use the {what}: {nearest} is a file, and {variable} takes a folder")


def is_off() -> bool:
    return os.environ.get("PRAMANA_RECORD", "").strip().lower() in ("0", "false", "no", "off")


def pin_hash_seed() -> None:
    """For a launcher: the order of a set can reach a prompt, and can only be fixed before Python starts."""
    if not is_off() and os.environ.get("PYTHONHASHSEED", "random") in ("", "random") and DRIVER not in os.environ:
        os.environ["PYTHONHASHSEED"] = pinned_hash_seed(Settings.from_environment().spool)


def pinned_hash_seed(spool: Path) -> str:
    """One random seed for each spool, so that its traces can share a forking replay process."""
    file, seed = spool / "hash-seed", str(int.from_bytes(os.urandom(4)) or 1)
    with suppress(OSError):
        if not file.exists():
            make_private(spool)
            with suppress(FileExistsError), open(file, "x", opener=private_opener) as new:
                new.write(seed)
        kept = file.read_text().strip()
        return kept if kept.isdigit() else seed
    return seed


def private_opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
