"""A user's folder, in which tests run the installed commands."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import orjson

from pramana_cli.commands.trace_list import describe
from pramana_exporter.store import Filter, open_store

BIN = Path(sys.executable).parent
INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "TMPDIR", "SSL_CERT_FILE", "SYSTEMROOT")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
}
KEYS = {"OPENAI_API_KEY": "sk-test-0f9e8d7c6b5a4321", "ANTHROPIC_API_KEY": "sk-ant-test-1a2b3c4d5e6f7081"}


class Project:
    def __init__(self, path):
        self.path = path
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= NO_TELEMETRY | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))

    def use(self, model):
        """Point the SDKs at a scripted model server."""
        self.env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "ANTHROPIC_BASE_URL": model.url} | KEYS

    def environment(self, changes=None):
        """A value of None unsets a variable. Edits within one second must not meet stale bytecode."""
        for stale in self.path.glob("__pycache__/*.pyc"):
            stale.unlink(missing_ok=True)
        return {name: str(value) for name, value in (self.env | (changes or {})).items() if value is not None}

    def run(self, *command, expect=0, env=None, stdin="", timeout=200):
        """Run a command here. `expect` is its exit code, or None for any."""
        done = subprocess.run(
            [str(part) for part in command],
            cwd=self.path,
            env=self.environment(env),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def start(self, *command, env=None, **options):
        return subprocess.Popen([str(part) for part in command], cwd=self.path, env=self.environment(env), **options)

    def pramana(self, *arguments, **options):
        return self.run("pramana", *arguments, **options)

    def record(self, *arguments, script="agent.py", **options):
        return self.run("opentelemetry-instrument", "python", script, *arguments, **options)

    def replay(self, *arguments, script="agent.py", env=None, **options):
        """Replay (`last`, by default) with no API key. The result also has the report's `traces` and `verdicts`."""
        arguments = arguments or ("last",)
        target = () if "--" in arguments or "--entry" in arguments else ("--", "python", script)
        report = self.path / "replay-report.json"
        report.unlink(missing_ok=True)
        env = dict.fromkeys(KEYS) | (env or {})
        done = self.pramana("replay", "--report", report, *arguments, *target, env=env, **options)
        done.traces = json.loads(report.read_text())["traces"] if report.exists() else []
        done.verdicts = [trace["verdict"] for trace in done.traces]
        return done

    def traces(self, *filters):
        """What `trace list --json` prints. The whole of the default store is read here, which spares a process."""
        if filters or any(name.startswith("PRAMANA_") for name in self.env):
            return json.loads(self.pramana("trace", "list", "--json", *filters).stdout)
        with open_store(self.path / ".pramana") as store:
            return orjson.loads(orjson.dumps([*map(describe, store.find(Filter()))]))

    def store(self):
        return open_store(self.path / ".pramana", create=True)

    def trace(self, trace_id=None):
        """A stored trace, the newest by default."""
        trace_id = trace_id or self.traces()[0]["id"]
        with self.store() as store:
            return store.trace(trace_id)

    def stored_bytes(self):
        """Everything in the store's folder, also decompressed, for checking that some text is nowhere."""
        ids = [trace["id"] for trace in self.traces()]
        with self.store() as store:
            unpacked = [entry for trace_id in ids for entry in store.entries(trace_id)]
        return b"".join([*unpacked, *(f.read_bytes() for f in (self.path / ".pramana").rglob("*") if f.is_file())])
