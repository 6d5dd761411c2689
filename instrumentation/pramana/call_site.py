"""Finds the application frame that a decision belongs to."""

import importlib
import linecache
import re
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any
from zlib import crc32

from pramana.context import Lane
from pramana_proto import origin
from pramana_proto.reads import Site


class Role(Enum):
    APPLICATION = auto()
    HELPER = auto()  # reads on behalf of whoever calls it
    FRAMEWORK = auto()  # its generated ids and timestamps can reach a prompt
    PROMPTING = auto()  # it can put the date in a prompt. Its ids also name what it stores, so they stay new
    RETRYING = auto()  # its clock decides whether a step is taken again
    ASYNCIO = auto()
    LOOP = auto()  # the event loop, where a task's stack begins
    LOGGING = auto()
    LIBRARY = auto()


APPLICATION, HELPER, FRAMEWORK, PROMPTING, RETRYING, ASYNCIO, LOOP, LOGGING, LIBRARY = Role
Roles = tuple[Role, ...]
IDS, DATES = (FRAMEWORK,), (FRAMEWORK, PROMPTING)  # the libraries whose reads of these are recorded too

_HELPERS = {
    *("uuid", "random", "secrets", "datetime", "_pydatetime", "calendar", "email", "dataclasses", "functools"),
    *(
        "pydantic",
        "attr",
        "attrs",
        "dateutil",
        "arrow",
        "pendulum",
        "ulid",
        "nanoid",
        "shortuuid",
        "uuid6",
        "uuid_utils",
    ),
    "django.utils.timezone",
    "django.utils.crypto",
    *("opentelemetry.propagate", "opentelemetry.propagators.composite", "opentelemetry.trace.propagation.tracecontext"),
}
# By package or module, from revision 3 of `Record.capture`. An older trace lacks their reads.
_NEWER_ROLES = {
    **dict.fromkeys(("pandas.core.generic", "pandas.core.sample"), HELPER),
    **dict.fromkeys(("sqlmodel", "sqlalchemy.orm.state", "sqlalchemy.orm.instrumentation"), HELPER),
    **dict.fromkeys(("django.db.models.base", "django.db.models.fields"), HELPER),
    **dict.fromkeys(("agno", "autogen_agentchat", "crewai", "haystack", "llama_index"), PROMPTING),
    "litellm": FRAMEWORK,  # it makes up the ids of tool calls that a provider has not numbered
}
_LOOP_FUNCTIONS = {"Handle._run", "BaseEventLoop.run_until_complete", "BaseEventLoop.run_forever", "Runner.run"}
_COMPREHENSIONS = re.compile(r"(\.<locals>)?\.?<(listcomp|dictcomp|setcomp|genexpr)>")
_MOST_CODES = 100_000
being_imported: dict[str, object] = getattr(importlib, "_bootstrap")._module_locks  # noqa: B009

frameworks: set[str] = set()  # packages or modules; their instrumentors add them
# By id, since hashing a code object is slow. `_kept` stops those ids from being reused.
_roles: dict[int, Role] = {}
never_reading: set[int] = set()  # the code of libraries and asyncio, whose reads are their own
# Files with no code of the application or the loop. A model call has ten such frames, and reading a frame's code is
# an audit event, which a replay's hook has to look at.
_passed: set[str] = set()
# Of the application, by the id of the code plus the instruction's offset. A code object holds its own instructions.
sites: dict[int, Site] = {}
_framework_sites: dict[int, Site] = {}
_kept: list[CodeType] = []
_our_helpers: set[CodeType] = set()
_revised = _NEWER_ROLES


def role_of(frame: FrameType) -> Role:
    code = frame.f_code
    role = _roles.get(id(code))
    if role is None:
        if len(_kept) > _MOST_CODES:
            forget()
        _kept.append(code)
        role = _roles[id(code)] = _classify(code, frame.f_globals)
        if role is LIBRARY or role is ASYNCIO:
            never_reading.add(id(code))
    return role


def claim(module: dict[str, Any]) -> None:
    """A module that uses Pramana's API is the application's, even if it is installed like a library."""
    if not origin.is_application(module) and origin.claim(origin.package_of(origin.module_name(module))):
        forget()


def helper(function: Any) -> None:
    """Count a wrapper of ours as reading on behalf of whoever calls it."""
    _our_helpers.add(function.__code__)


def follow(revision: int) -> None:
    global _revised
    if (wanted := _NEWER_ROLES if revision >= 3 else {}) != _revised:
        _revised = wanted
        forget()


def forget() -> None:
    _roles.clear()
    never_reading.clear()
    _passed.clear()
    sites.clear()
    _framework_sites.clear()
    _kept.clear()


def step_site(frame: FrameType | None, lane: Lane) -> Site:
    """The nearest application frame in the lane, else the site that started the lane."""
    while frame is not None:
        if (file := frame.f_globals.get("__file__")) not in _passed:
            if site := sites.get(id(frame.f_code) + frame.f_lasti):
                return site
            if (role := role_of(frame)) is APPLICATION:
                return _site_at(frame)
            if role is LOOP:
                break
            if file and role is not ASYNCIO and not origin.is_application(frame.f_globals):
                _passed.add(file)
        frame = frame.f_back
    return lane.site


def read_site(frame: FrameType | None, also: Roles = ()) -> Site | None:
    """Where application code reads, itself or through helpers, or a library for retries or of those roles does."""
    while frame is not None:
        role = _roles.get(code := id(frame.f_code)) or role_of(frame)
        if role is APPLICATION:
            return _site_at(frame)
        if role is RETRYING or role in also:
            return _framework_sites.get(code) or _framework_sites.setdefault(code, Site(*_identity(frame)))
        if role is not HELPER:
            break
        frame = frame.f_back
    return None


def asyncio_site(frame: FrameType | None, lane: Lane) -> Site | None:
    """Where application code calls into asyncio, or started the task that is nothing but such a call."""
    while frame is not None and (role := role_of(frame)) is not LOOP:
        if role is not ASYNCIO and role is not HELPER:
            return _site_at(frame) if role is APPLICATION else None
        frame = frame.f_back
    return lane.site if lane.direct else None


def is_importing(frame: FrameType | None) -> bool:
    if being_imported:
        while frame is not None:
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
                return True
            frame = frame.f_back
    return False


def is_logging(frame: FrameType | None) -> bool:
    while frame is not None:
        if role_of(frame) is LOGGING:
            return True
        frame = frame.f_back
    return False


def _site_at(frame: FrameType) -> Site:
    if (site := sites.get(key := id(frame.f_code) + frame.f_lasti)) is None:
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        site = sites[key] = Site(*_identity(frame), printable(file), line, line_mark(file, line))
    return site


def _identity(frame: FrameType) -> tuple[str, str]:
    function = _COMPREHENSIONS.sub("", frame.f_code.co_qualname) or "<module>"
    return printable(origin.module_name(frame.f_globals)), function


def site_of(function: Any) -> Site:
    """Where a function is defined."""
    code, name = getattr(function, "__code__", None), getattr(function, "__qualname__", type(function).__qualname__)
    module = origin.module_name(getattr(function, "__globals__", {}))
    return Site(module, name, printable(code.co_filename), code.co_firstlineno) if code else Site(module, name)


def line_mark(file: str, line: int) -> int:
    return crc32(b"".join(linecache.getline(file, line).encode(errors="replace").split()))


def printable(text: str) -> str:
    """For a record's own fields, which cannot hold a lone surrogate or, in some stores, a NUL."""
    return text if text.isprintable() else text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def _classify(code: CodeType, module: dict[str, Any]) -> Role:
    if code.co_filename.startswith(("<string>", "<attrs")) and code.co_name == "__init__":
        return HELPER  # generated for a dataclass, whose default factories it calls
    if origin.is_application(module):
        return APPLICATION
    if code in _our_helpers:
        return HELPER
    name = str(module.get("__name__", ""))
    package = origin.package_of(name)
    if package in ("asyncio", "uvloop"):
        return LOOP if code.co_qualname in _LOOP_FUNCTIONS else ASYNCIO
    if package in ("logging", "structlog", "loguru"):
        return LOGGING
    if package in ("tenacity", "backoff"):
        return RETRYING
    if package in frameworks or name in frameworks:
        return FRAMEWORK
    if role := _revised.get(name) or _revised.get(package):
        return role
    if name == "tempfile":  # its search for a folder draws a name too, on behalf of whoever happens to come first
        return LIBRARY if code.co_name in ("_get_default_tempdir", "rng") else HELPER
    return HELPER if package in _HELPERS or name in _HELPERS else LIBRARY
