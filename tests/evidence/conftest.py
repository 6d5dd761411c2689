from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from pramana_cli.main import pramana
from pramana_exporter.store import open_store
from pramana_proto.errors import PramanaError
from pramana_proto.verify import main
from support.evidence import KEY, OTHER_KEY, conversation


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / ".pramana", create=True) as store:
        yield store


@pytest.fixture
def trace(store):
    """A stored trace of six steps."""
    trace = conversation().close()
    store.add(trace.entries)
    return trace


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `pramana` or `pramana-verify` in this process, in a folder with the keys `me` and `other`."""
    monkeypatch.chdir(tmp_path)
    for name in ("PRAMANA_STORE", "PRAMANA_SPOOL", "PRAMANA_ENDPOINT", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name, key in {"me": KEY, "other": OTHER_KEY}.items():
        (tmp_path / f"{name}.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        (tmp_path / f"{name}.pub").write_bytes(public)

    def run(line, expect=0, store=None):
        program, *arguments = line.split()
        if program == "pramana-verify":
            code, (out, err) = main(arguments), capsys.readouterr()
        else:
            try:
                env = {"PRAMANA_STORE": str(store)} if store else {}
                done = CliRunner().invoke(pramana, arguments, env=env, catch_exceptions=False)
                code, out, err = done.exit_code, done.stdout, done.stderr
            except PramanaError as error:
                code, out, err = error.exit_code, "", str(error)
        assert code == expect, f"exit {code}\n{out}\n{err}"
        return SimpleNamespace(out=out, err=err)

    return run
