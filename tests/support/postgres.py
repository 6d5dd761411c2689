"""A real PostgreSQL for the tests, and the fixtures that run one test on both kinds of store."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.servers import Server, free_port


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres(Server):
    stop_signal = signal.SIGQUIT

    def __init__(self, folder, *, fsync=False):
        self.port = free_port()
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        data = folder / "data"
        initdb = [programs() / "initdb", "--no-sync", "--auth=trust", "-U", "pramana", "-E", "UTF8", "--locale=C", data]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        command = [programs() / "postgres", "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        super().__init__([*command, "-c", f"fsync={fsync}"], [self.port], folder / "log", **options)

    def url(self, database="postgres"):
        return f"postgresql://pramana@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"test_{os.urandom(6).hex()}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def kill(self):
        """kill -9 of the server and of every backend that it started."""
        self.process.send_signal(signal.SIGSTOP)
        for child in self.children():
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        super().kill()


@contextmanager
def running_postgres(**options):
    # Not under pytest's folder, which the server's user cannot enter.
    with tempfile.TemporaryDirectory(prefix="pramana-postgres-") as folder, Postgres(Path(folder), **options) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="PostgreSQL's driver is not installed")
    if not programs():
        pytest.skip("PostgreSQL is not installed: run .ci/servers")
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty store of each kind, for `open_store` or PRAMANA_STORE."""
    return tmp_path / ".pramana" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
