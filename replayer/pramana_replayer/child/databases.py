"""Gives the agent private copies of its SQLite databases, the one kind of database that no network block protects."""

import functools
import os
import threading
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wrapt import register_post_import_hook

from pramana_replayer.jobs.job import DATABASE, job_folder

LARGEST_COPY = 256 << 20  # each trace pays for its copy, so a larger database is read in place and refuses writes


def use_copies() -> None:
    """The copies are kept in the job's folder, so its whole process tree shares them and they go when it ends."""
    register_post_import_hook(_patch, "sqlite3")


def _patch(sqlite3: Any) -> None:
    original = sqlite3.connect

    @functools.wraps(original)
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        name = os.fsdecode(database)
        uri = urlsplit(name) if name.startswith("file:") else None
        file = Path(unquote(uri.path) if uri else name).resolve()
        copy = job_folder() / f"{DATABASE}{sha256(bytes(file)).hexdigest()}"
        created = copy.with_suffix(".created")  # by this job, so there is nothing in it to protect
        if not file.is_file():
            created.touch()
        if created.exists():
            return original(database, *args, **kwargs)
        if not copy.exists() and file.stat().st_size > LARGEST_COPY:
            connection = original(database, *args, **kwargs)
            connection.execute("PRAGMA query_only = ON")
            return connection
        if not copy.exists():
            draft = copy.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            with closing(original(file)) as source, closing(original(draft)) as target:
                source.backup(target)
            with suppress(FileExistsError):  # another thread or process was first, and may be using its copy
                os.link(draft, copy)
            draft.unlink()
        return original(f"{copy.as_uri()}?{uri.query}" if uri else copy, *args, **kwargs)

    sqlite3.connect = sqlite3.dbapi2.connect = connect
