"""The run that a process is: its arguments and terminal, what it prints outside `logging`, and how it ends."""

import atexit
import codecs
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import count, pairwise
from typing import Any

from pramana import context, terminal
from pramana.call_site import is_logging, printable
from pramana.capture import Snapshot, capture
from pramana.context import NO_INPUT, NOWHERE, Run, here
from pramana.patching import function_object, patch_builtin_type
from pramana.privacy.placeholders import secrets
from pramana.seam import Opening, Source
from pramana_proto.credential_names import KEY_ENDINGS
from pramana_proto.values import from_tree
from pramana_proto.words import Kind, Outcome, RunKind

PARENT = "PRAMANA_PARENT"  # the place that started this process, as `trace id:child-N`
_CHILD = Source(Kind.RANDOM, lambda *_: 0, plain=True)
_children = count(1)
_OUTPUT_PER_SPAN = 1 << 18
_LONGEST_LINE = 1 << 24


class Script:
    def __init__(self, at_end: Callable[[], None]) -> None:
        self._at_end = at_end
        self._printed = bytearray()
        self._printing = threading.RLock()
        self._exit_code: Any = ...  # until the program exits of its own accord
        self._stdout = sys.stdout
        self._decoder = codecs.getincrementaldecoder(getattr(sys.stdout, "encoding", None) or "utf-8")("replace")
        self._forking_from = ""

    def open(self) -> None:
        name = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else os.path.basename(sys.argv[0])
        words = [part for word in sys.argv[1:] for part in (word.split("=", 1) if word.startswith("-") else [word])]
        for option, value in pairwise(words):
            if option.endswith(KEY_ENDINGS):
                secrets.add_credential(value)
        screen = {"terminal": found} if (found := terminal.describe()) and Snapshot.revision >= 2 else {}
        given, parent = capture({"argv": sys.argv[1:], **screen}), printable(os.environ.get(PARENT, ""))
        run = self._begin(Opening(RunKind.SCRIPT, printable(name or "python"), NOWHERE, given, parent, automatic=True))
        if run.mode.given is not None:
            recorded = from_tree(run.mode.given)
            sys.argv += recorded["argv"] if len(sys.argv) == 1 else []
            if Snapshot.revision >= 2:
                terminal.pretend(recorded.get("terminal", {}))

    def watch(self) -> None:
        self._tee(self._stdout)
        self._watch_reopening()
        self._watch_exit()
        atexit.register(self.end)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    def add_output(self, data: bytes) -> None:
        run = context.process
        with self._printing:
            self._printed += data
            if run and len(self._printed) > _OUTPUT_PER_SPAN:
                end = self._printed.rfind(b"\n") + 1  # whole lines, so that a secret is not cut in two
                if end or len(self._printed) > _LONGEST_LINE:
                    run.mode.printed(capture(self._take_output(end or len(self._printed))))

    def end(self) -> None:
        run = context.process
        if run is None or run.ended:
            return
        with suppress(Exception):
            sys.stdout.flush()
        if wait := run.mode.last_wait():
            wait.wait()
        # A prompt or a test runner keeps an exception there too, and goes on.
        went_on = hasattr(sys, "ps1") or self._exit_code is not ...
        snapshot, crash = Snapshot(), None if went_on else getattr(sys, "last_value", None)
        code = 0 if self._exit_code is ... else self._exit_code or 0
        result: dict[str, Any] = {"stdout": self._take_output(len(self._printed))}
        result |= {"error": snapshot.take(crash)} if crash else {"value": int(code) if isinstance(code, int) else 1}
        context.end_background_runs()
        outcome, detail = (Outcome.RAISED, type(crash).__qualname__) if crash else (Outcome.RETURNED, "")
        run.end(outcome, snapshot.payload(result, parts=True), detail)
        self._at_end()

    def _begin(self, opening: Opening) -> Run:
        context.process = Run(opening)
        # For child processes that are started by some other way. `os.environ` does not show it.
        os.putenv(PARENT, context.process.mode.trace_id)
        return context.process

    def _take_output(self, end: int) -> str:
        text = self._decoder.decode(bytes(self._printed[:end]))
        del self._printed[:end]
        return text.replace(os.linesep, "\n")

    def _watch_reopening(self) -> None:
        """`sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1)` is how many scripts change its buffering."""
        original = os.fdopen

        @wraps(original)
        def fdopen(fd: int, *args: Any, **kwargs: Any) -> Any:
            stream = original(fd, *args, **kwargs)
            if fd == 1 and Snapshot.revision >= 1:
                self._tee(stream)
            return stream

        os.fdopen = fdopen

    def _tee(self, stdout: Any) -> None:
        """On the stream's own buffer, so that `sys.stdout` stays the object that it was."""
        if not hasattr(stdout, "reconfigure"):
            return
        write = stdout.buffer.write

        def tee(data: Any) -> Any:
            place = here()
            if place and place.run is context.process and not place.hidden and not is_logging(sys._getframe(0)):
                self.add_output(data)
            return write(data)

        stdout.reconfigure(write_through=True)  # text reaches the buffer while its caller is still on the stack
        stdout.buffer.write = tee

    def _watch_exit(self) -> None:
        """`atexit` is not told the exit code. The interpreter reads it off `SystemExit`, with no frame on the stack."""
        member, hard_exit = vars(SystemExit)["code"], os._exit

        def code(error: SystemExit) -> Any:
            value = member.__get__(error)
            if sys._getframe().f_back is None and threading.get_ident() == threading.main_thread().ident:
                self._exit_code = value
            return value

        def exit(status: Any = None, /) -> None:
            raise SystemExit(*() if status is None else (status,))  # the built-in one may never make an instance

        def _exit(status: int) -> None:
            """How `multiprocessing` and preforking servers end their workers."""
            try:
                self._exit_code = status
                self.end()
            finally:
                hard_exit(status)

        patch_builtin_type(SystemExit, "code", property(code, member.__set__))
        sys.exit, os._exit = function_object(sys.exit, exit), function_object(os._exit, _exit)

    def _before_fork(self) -> None:
        self._forking_from = next_child()

    def _after_fork(self) -> None:
        self._printed, self._printing = bytearray(), threading.RLock()
        if self._forking_from:
            self._begin(Opening(RunKind.LINKED, "child process", NOWHERE, NO_INPUT, self._forking_from, automatic=True))


def next_child() -> str:
    """The link for a process that is about to be started. Its number is a read, so a replay knows which one it is."""
    if (place := here()) is None:
        return ""
    mode = place.run.mode
    if place.hidden:
        return f"{mode.trace_id}:{place.step}"
    return f"{mode.trace_id}:child-{mode.read(_CHILD, 'child process', place.lane, NOWHERE, next, _children)}"


script: Script | None = None


def begin(at_end: Callable[[], None]) -> None:
    global script
    script = Script(at_end)
    script.open()
    script.watch()
