"""Types that have a plain description.

Each is keyed by `module:name`, so that no library is imported for its sake.
"""

import collections
import io
import types
from importlib import import_module
from typing import Any

from pramana_proto.values import arrays, clients, databases, moments, responses
from pramana_proto.values.recipes import Known, exactly, library
from pramana_proto.values.shapes import names_of


def _as_text(tag: str, module: str, name: str) -> Known:
    return Known(tag, str, lambda text: getattr(import_module(module), name)(text))


def _buffer(cls: Any) -> Known:
    def rebuild(described: Any) -> Any:
        content, position = described
        buffer = cls(content, newline="") if cls is io.StringIO else cls(exactly(bytes, content))
        buffer.seek(position)
        return buffer

    return Known(cls.__name__, lambda b: NotImplemented if b.closed else [b.getvalue(), b.tell()], rebuild)


def _holder(cls: Any, content: type) -> Known:
    return Known(cls.__name__, content, lambda items: cls(exactly(content, items)))


def _validation_error(described: Any) -> Any:
    core = library("pydantic_core")

    def line(error: Any) -> Any:
        return (
            error if error.pop("url", None) else error | {"type": core.PydanticCustomError(error["type"], error["msg"])}
        )

    lines = [line(error) for error in described["errors"]]
    return core.ValidationError.from_exception_data(described["title"], lines, hide_input=described["hidden"])


def _describe_validation_error(error: Any) -> Any:
    hidden = "input_value=" not in str(error)  # `hide_input_in_errors`, which is for secrets
    errors = [line | {"input": None} if hidden else line for line in error.errors()]
    return {"title": error.title, "errors": errors, "hidden": hidden}


_REQUEST = Known("request", responses.describe_request, responses.rebuild_request, responses.credentials_in)
_RESPONSE = Known("response", responses.describe_response, responses.rebuild_response, responses.credentials_in)
_FACTORIES = {factory.__name__: factory for factory in (list, dict, set, int, float, str, tuple, bool)}

KNOWN = {
    "builtins:complex": Known("complex", lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
    "builtins:range": Known("range", lambda r: [r.start, r.stop, r.step], lambda parts: range(*parts)),
    "builtins:bytearray": Known("bytearray", bytes, lambda data: bytearray(b"" + data)),
    "builtins:ellipsis": Known("ellipsis", lambda _: None, lambda _: ...),
    "collections:OrderedDict": Known("ordered", dict, lambda items: collections.OrderedDict(exactly(dict, items))),
    "collections:Counter": Known("counter", dict, collections.Counter),
    "collections:defaultdict": Known(
        "defaultdict",
        lambda d: [dict(d), getattr(d.default_factory, "__name__", None)],
        lambda parts: collections.defaultdict(_FACTORIES.get(parts[1]), exactly(dict, parts[0])),
    ),
    "collections:deque": Known(
        "deque", lambda d: [list(d), d.maxlen], lambda p: collections.deque(list.copy(p[0]), p[1])
    ),
    "subprocess:CompletedProcess": Known(
        "process",
        lambda done: [done.args, done.returncode, done.stdout, done.stderr],
        lambda parts: library("subprocess").CompletedProcess(*exactly(list, parts)),
        revision=1,
    ),
    "types:SimpleNamespace": Known("namespace", vars, lambda fields: types.SimpleNamespace(**fields)),
    "decimal:Decimal": _as_text("decimal", "decimal", "Decimal"),
    "fractions:Fraction": Known(
        "fraction",
        lambda f: [f.numerator, f.denominator],
        lambda p: import_module("fractions").Fraction(p[0], p[1] + 0),
    ),
    "uuid:UUID": _as_text("uuid", "uuid", "UUID"),
    "pathlib:PosixPath": _as_text("path", "pathlib", "Path"),
    "pathlib:WindowsPath": _as_text("path", "pathlib", "Path"),
    "pathlib:PurePosixPath": _as_text("posix_path", "pathlib", "PurePosixPath"),
    "pathlib:PureWindowsPath": _as_text("windows_path", "pathlib", "PureWindowsPath"),
    "ipaddress:IPv4Address": _as_text("ip_address", "ipaddress", "ip_address"),
    "ipaddress:IPv6Address": _as_text("ip_address", "ipaddress", "ip_address"),
    "ipaddress:IPv4Network": _as_text("ip_network", "ipaddress", "ip_network"),
    "ipaddress:IPv6Network": _as_text("ip_network", "ipaddress", "ip_network"),
    "pydantic:AnyUrl": Known(
        "url",
        lambda url: [str(url), type(url).__name__],
        lambda parts: _url_class(parts[1])(parts[0]),
    ),
    "pydantic_core:ValidationError": Known("invalid", _describe_validation_error, _validation_error),
    "builtins:mappingproxy": Known("mappingproxy", dict, types.MappingProxyType),
    "uuid_utils:UUID": Known("uuid_utils", str, lambda text: library("uuid_utils").UUID(text)),
    **dict.fromkeys(("httpx:Request", "httpx2:Request", "requests:PreparedRequest"), _REQUEST),
    **dict.fromkeys(("httpx:Response", "httpx2:Response", "requests:Response"), _RESPONSE),
    "builtins:dict_keys": Known("keys", list, lambda keys: dict.fromkeys(exactly(list, keys)).keys(), revision=2),
    "builtins:dict_values": Known("values", list, lambda v: dict(enumerate(exactly(list, v))).values(), revision=2),
    "builtins:dict_items": Known("items", list, lambda pairs: dict(exactly(list, pairs)).items(), revision=2),
    **arrays.KNOWN,
    **clients.KNOWN,
    **databases.KNOWN,
    **moments.KNOWN,
}
# As arguments these are described, so that what a tool changes can be put back into the caller's own.
RESULTS: dict[type, Known] = {
    io.BytesIO: _buffer(io.BytesIO),
    io.StringIO: _buffer(io.StringIO),
    collections.UserDict: _holder(collections.UserDict, dict),
    collections.UserList: _holder(collections.UserList, list),
}
BY_TAG = {known.tag: known for known in (*KNOWN.values(), *RESULTS.values())}
_WITH_SUBCLASSES = (*arrays.WITH_SUBCLASSES, *clients.WITH_SUBCLASSES, "pydantic:AnyUrl")


def _url_class(name: str) -> Any:
    networks = library("pydantic.networks")
    found = vars(networks).get(name)
    return found if isinstance(found, type) and issubclass(found, networks.AnyUrl) else networks.AnyUrl


def known_for(cls: type) -> Known | None:
    names = names_of(cls)
    return KNOWN.get(names[0]) or next((KNOWN[name] for name in names if name in _WITH_SUBCLASSES), None)
