"""Trees to values, from classes that are already imported."""

import builtins
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from pramana_proto.errors import DamagedError
from pramana_proto.origin import class_name
from pramana_proto.values import holders
from pramana_proto.values.databases import is_entity, rebuild_entity
from pramana_proto.values.encode import ERROR_FIELDS
from pramana_proto.values.known import BY_TAG
from pramana_proto.values.recipes import NotImportedError, exactly, loading
from pramana_proto.values.shapes import Shape, container_of, is_struct, set_state, shape_of, state_of
from pramana_proto.values.stand_ins import Inert, stand_in_class, stand_in_tuple

_classes: dict[str, type] = {}
_NESTED = (list, dict)
# Names that the tree being rebuilt has searched for in vain. A search takes milliseconds, and a list repeats its name.
_absent: ContextVar[set[str]] = ContextVar("absent")


def from_tree(tree: Any, load: Callable[[], object] = lambda: None) -> Any:
    """`load` is called if a library or an exception's class is missing, and may import it."""
    token, load_token = _absent.set(set()), loading.set(load)
    try:
        return _decode(tree)
    except Exception as error:
        raise DamagedError(f"a recorded value cannot be rebuilt: {type(error).__name__}: {error}") from error
    finally:
        _absent.reset(token)
        loading.reset(load_token)


def restore(target: Any, source: Any) -> Any:
    """Make `target` equal to `source` in place where its type allows, and return whichever now holds the value."""
    cls = type(target)
    if isinstance(source, Inert):
        if "shows" in source._tree:
            _refill(target, from_tree(source._tree["shows"]))
        return target
    if cls is not type(source):
        return source
    if isinstance(target, dict):
        merged = {key: restore(target[key], item) if key in target else item for key, item in source.items()}
        target.clear()
        for key, item in merged.items():
            target[key] = item
    elif isinstance(target, list):
        # Items are matched by place only if none came or went; otherwise an item could be turned into its neighbour.
        same_places = len(target) == len(source)
        target[:] = map(restore, target, source) if same_places else [_twin(item, target) for item in source]
    elif isinstance(target, set):
        target.clear()
        target.update(source)
    elif isinstance(target, tuple) and len(target) == len(source):
        return target if all(restore(old, new) is old for old, new in zip(target, source, strict=True)) else source
    elif cls.__name__ in ("deque", "bytearray"):
        target.clear()
        target.extend(source)
    elif cls.__name__ == "ndarray" and target.shape == source.shape:
        target[...] = source
    elif cls.__name__ in ("DataFrame", "Series"):
        target._update_inplace(source)
    elif shape_of(cls) in (Shape.OBJECT, Shape.MODEL) or cls.__name__ == "SimpleNamespace":
        before, after = state_of(target), state_of(source)
        for name in before.keys() - after.keys():
            object.__delattr__(target, name)
        set_state(target, restore(before, after))
    else:
        return source
    return target


def _refill(target: Any, content: Any) -> None:
    """Of a value that cannot be rebuilt, from what it showed."""
    if type(target) in (io.BytesIO, io.StringIO):
        if not target.closed and type(content) is type(target.getvalue()) and content != target.getvalue():
            target.seek(0)
            target.truncate()
            target.write(content)
    elif holders.place_in(type(target)) and type(live := holders.contents_of(target)) is type(content):
        holders.refill(target, restore(live, content))


def _twin(item: Any, among: list[Any]) -> Any:
    """The live object that a rebuilt one equals, so that other references to it stay true."""
    with suppress(ValueError):
        return among[among.index(item)] if isinstance(item, dict | list) or shape_of(type(item)) else item
    return item


def _decode(tree: Any) -> Any:
    cls = type(tree)
    if cls is list:
        return [_decode(item) if type(item) in _NESTED else item for item in tree]
    if cls is not dict:
        return tree
    tag = tree.get("$")
    if tag is None:
        return {key: _decode(item) if type(item) in _NESTED else item for key, item in tree.items()}
    if tag in _TAGS:
        return _TAGS[tag](tree)
    if type(described := _decode(tree["v"])) is range:
        raise TypeError(f"a {tag} is not made of a range")
    return BY_TAG[tag].rebuild(described)


def _find(name: str, shape: Shape) -> Any:
    return found if (found := _class_named(name)) and shape_of(found) is shape else None


def _class_named(name: str) -> type | None:
    """Search the classes that exist, which also finds local ones and never triggers a lazy import."""
    if name not in _classes and name not in _absent.get():
        _absent.get().add(name)
        qualified, seen, pending = name.partition(":")[2], set(), [object]
        while pending:
            for cls in type.__subclasses__(pending.pop()):
                if id(cls) not in seen:
                    seen.add(id(cls))
                    pending.append(cls)
                    is_real = cls.__qualname__ == qualified and "_pramana_name" not in vars(cls)
                    # A class may have the name of its base, as one that extends a named tuple often has.
                    if is_real and class_name(cls) == name and cls not in _classes.get(name, object).__mro__:
                        _classes[name] = cls
    return _classes.get(name)


def _stand_in(tree: Any, base: Any = object) -> Any:
    cls = stand_in_class(tree["type"], base)
    value = base.__new__(cls)
    vars(value)["_pramana_tree"] = tree
    return value


def _inert(tree: Any) -> Inert:
    return Inert(exactly(str, tree["type"]), exactly(dict, _decode(tree.get("v", {}))), tree.get("shows"))


def _object(tree: Any) -> Any:
    cls, state = _find(tree["type"], Shape.OBJECT), _decode(tree["v"])
    if cls and is_struct(cls):
        value = cls(**{name: state[name] for name in cls.__struct_fields__ if name in state})
        state = {name: item for name, item in state.items() if name not in cls.__struct_fields__}
    else:
        value = object.__new__(cls or stand_in_class(tree["type"]))
    set_state(value, state)
    return value


def _model(tree: Any) -> Any:
    cls = _find(tree["type"], Shape.MODEL) or _parametrised(tree["type"])
    value = object.__new__(cls) if cls else _stand_in(tree)
    internals = {
        "__pydantic_fields_set__": {exactly(str, name) for name in tree["given"]},
        "__pydantic_extra__": exactly(dict, _decode(tree["extra"])) if "extra" in tree else None,
        "__pydantic_private__": _decode(tree.get("private")),
    }
    set_state(value, _decode(tree["v"]) | internals)
    return value


def _parametrised(name: str) -> Any:
    """pydantic makes `Page[Order]` on first use, which may be inside the tool. A subclass of `Page` does as well."""
    generic, bracket, _ = name.partition("[")
    base = _find(generic, Shape.MODEL) if bracket else None
    if base is None or not getattr(base, "__parameters__", ()):
        return None
    qualified = name.partition(":")[2]
    cls = _classes[name] = type(base)(qualified, (base,), {"__module__": base.__module__, "__qualname__": qualified})
    return cls


def _entity(tree: Any) -> Any:
    if (cls := _class_named(tree["type"])) and is_entity(cls):
        return rebuild_entity(cls, exactly(dict, _decode(tree["v"])))
    set_state(value := _stand_in(tree), _decode(tree["v"]))
    return value


def _enum(tree: Any) -> Any:
    cls = _find(tree["type"], Shape.ENUM)
    return cls(_decode(tree["v"])) if cls else _stand_in(tree)


def _subclass(tree: Any) -> Any:
    cls, content = _find(tree["type"], Shape.SUBCLASS), _decode(tree["v"])
    if (fields := tuple(tree.get("fields", ()))) and getattr(cls, "_fields", None) != fields:
        cls = stand_in_tuple(tree["type"], fields)
    if cls is None:
        return content
    container = container_of(cls)
    if content.__class__ != container:
        raise TypeError(f"{tree['type']} is not a {type(content).__name__}")
    value = container.__new__(cls, content)
    if issubclass(cls, dict | list | set):
        container.__init__(value, content)
    set_state(value, _decode(tree.get("state", {})))
    return value


def _secret(tree: Any) -> Any:
    cls = _find(tree["type"], Shape.SECRET)
    return cls(_decode(tree["v"])) if cls else _stand_in(tree)


def _error(tree: Any) -> BaseException:
    """The same class if it can be made to say the same; otherwise a subclass, of it or of its nearest base."""
    if not _class_named(tree["type"]):
        loading.get()()
        _absent.get().discard(tree["type"])
    for name in (tree["type"], *tree["bases"]):
        if cls := _find(name, Shape.ERROR):
            if name == tree["type"]:
                with suppress(Exception):
                    error = _fill(cls, tree)
                    if str(error) == _decode(tree["text"]):
                        return error
            with suppress(Exception):
                error = _fill(stand_in_class(tree["type"], cls), tree)
                vars(error)["_pramana_tree"] = tree
                return error
    raise TypeError(f"{tree['type']} is not an exception")


def _error_state(state: dict[str, Any]) -> Any:
    """Most agents use only an error's text, so a part that needs a missing library does not stop it."""
    if "$" in state:
        return _decode(state)
    parts = {}
    for name, part in state.items():
        try:
            parts[name] = _decode(part)
        except NotImportedError:
            parts[name] = Inert(name)
    return parts


def _fill(cls: Any, tree: Any) -> BaseException:
    args, state = exactly(list, _decode(tree["v"])), _error_state(tree["state"])
    if cls.__module__.startswith("pydantic_core") and "errors" in state:
        return _validation_error(cls, state)
    built_in: Any = next(base for base in cls.__mro__ if vars(builtins).get(base.__name__) is base)
    grouped = issubclass(cls, BaseExceptionGroup)
    if grouped and range in map(type, args):
        raise TypeError("a group is not made of a range")
    error: BaseException = built_in.__new__(cls, *(args if grouped else ()))
    error.args = tuple(args)
    for base, names in ERROR_FIELDS.items():
        if issubclass(cls, base):
            for name in state.keys() & names:
                object.__setattr__(error, name, state.pop(name))
    set_state(error, state)
    if isinstance(cause := _decode(tree.get("cause")), BaseException):
        error.__cause__ = cause
    return error


def _validation_error(cls: Any, state: dict[str, Any]) -> BaseException:
    """pydantic's can only be made by its own factory, and cannot be subclassed."""
    core, problems = sys.modules["pydantic_core"], []
    for problem in state["errors"]:
        try:
            core.PydanticKnownError(problem["type"], problem.get("ctx"))
        except (KeyError, TypeError):
            problem["type"] = core.PydanticCustomError(problem["type"], problem["msg"], problem.get("ctx"))
        problems.append(problem)
    error: BaseException = cls.from_exception_data(state["title"], problems)
    return error


def _set(tree: Any) -> Any:
    cls = set if tree["$"] == "set" else frozenset
    items = [item for _, item in sorted(zip(tree["order"], _decode(tree["v"]), strict=False), key=lambda pair: pair[0])]
    # Iteration order depends on how a set was built. Try the usual ways for one that iterates as recorded.
    attempts = (cls(items), cls(dict.fromkeys(items)), cls(items[::-1]), cls(dict.fromkeys(items[::-1])))
    return next((attempt for attempt in attempts if list(attempt) == items), attempts[0])


_TAGS: dict[str, Callable[[Any], Any]] = {
    "int": lambda tree: int(tree["v"], 16),
    "float": lambda tree: float(tree["v"]),
    "text": lambda tree: "".join(part if isinstance(part, str) else chr(part) for part in tree["v"]),
    "bytes": lambda tree: tree["v"].encode(),
    "binary": lambda tree: tree["v"].encode("latin-1"),
    "tuple": lambda tree: tuple(_decode(item) for item in tree["v"]),
    "dict": lambda tree: {_decode(key): _decode(item) for key, item in tree["v"]},
    "set": _set,
    "frozenset": _set,
    "opaque": _inert,
    "object": _object,
    "model": _model,
    "entity": _entity,
    "enum": _enum,
    "subclass": _subclass,
    "secret": _secret,
    "error": _error,
}
