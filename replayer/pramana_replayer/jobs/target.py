"""What is run, and in which environment."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from pramana_proto.credential_names import is_credential_variable
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace

_BOOT = Path(__file__).parents[1] / "child" / "boot"
_SKIPS_START_UP = re.compile(r"-[bBdOqsuvxP]*[IES]")
EXPORTERS_OFF = {"OTEL_SDK_DISABLED": "true"} | {f"OTEL_{s}_EXPORTER": "none" for s in ("TRACES", "METRICS", "LOGS")}
EXPORTERS_OFF |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGSMITH_TRACING_V2": "false"}


@dataclass(frozen=True, slots=True)
class Target:
    """A command, or else an entry point. Both come from the user: nothing is ever run on a trace's word."""

    command: tuple[str, ...] = ()
    entry: str = ""

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.entry):
            raise UsageError("say what to run, with either `-- python agent.py` or `--entry module:function`")
        if self.entry and not re.fullmatch(r".+:[\w.]+", self.entry):
            raise UsageError(f"--entry takes MODULE:NAME, such as agent:handle, not {self.entry!r}")
        if self.command and shutil.which(self.command[0]) is None:
            hint = ": put `python` before it" * self.command[0].endswith(".py")
            raise UsageError(f"there is no command {self.command[0]!r}{hint}")
        script = self.command[1] if len(self.command) > 1 and _is_python(self.command[0]) else ""
        if script.endswith(".py") and not script.startswith("-") and not os.path.exists(script):
            raise UsageError(f"there is no file {script!r} in {os.getcwd()}")

    def __str__(self) -> str:
        return f"--entry {self.entry}" if self.entry else f"-- {shlex.join(self.command)}"

    @property
    def argv(self) -> list[str]:
        return list(self.command) or [sys.executable, "-m", "pramana_replayer.entry"]

    @property
    def can_fork(self) -> bool:
        """Whether the process that is started is the Python that runs the agent."""
        return bool(self.entry) or _is_python(self.command[0])

    @property
    def skips_start_up(self) -> str:
        """The option, if any, with which Python would run the agent live and uninstrumented."""
        for index, word in enumerate(self.command):
            if _is_python(word):
                for option in self.command[index + 1 :]:
                    if _SKIPS_START_UP.match(option):
                        return option
                    if not option.startswith("-") or option in ("-m", "-c"):
                        break
        return ""


def _is_python(program: str) -> bool:
    return bool(re.fullmatch(r"python[\d.]*(\.exe)?", os.path.basename(program)))


def python_path(*first: str) -> str:
    """These folders, then the current one, then the caller's own."""
    return os.pathsep.join([*first, os.getcwd(), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])


def job_variables(target: Target) -> dict[str, str]:
    """What makes Python take up a job as it starts."""
    return {
        "PYTHONPATH": python_path(str(_BOOT)),
        "PRAMANA_DRIVER": "pramana_replayer.child.driver:attach",
        "PRAMANA_ENTRY": target.entry,
    }


def environment(trace: Trace, target: Target, *, stand_in_credentials: bool = True) -> dict[str, str]:
    """The caller's own, with the recording's hash seed and time zone, and with nothing exported."""
    found, opening = os.environ | EXPORTERS_OFF | job_variables(target), trace.open
    found.pop("PRAMANA_PARENT", None)
    found["PYTHONHASHSEED"] = opening.hash_seed if re.fullmatch(r"\d{1,10}", opening.hash_seed) else "0"
    if re.fullmatch(r"[A-Za-z][\w+,:/-]*", opening.timezone):
        found["TZ"] = opening.timezone
    for number, group in enumerate(trace.credentials if stand_in_credentials else ()):
        # SDKs refuse to start without a key. The trace chooses only among names that look like one.
        for name in filter(is_credential_variable, group.split(",")):
            found[name] = found.get(name) or f"not-needed-in-a-replay-{number:03}"
    return found
