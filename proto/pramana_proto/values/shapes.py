"""Which classes can be taken apart and put together again without running their code."""

import enum
from collections.abc import Callable
from functools import lru_cache
from types import MemberDescriptorType
from typing import Any, TypeVar

from pramana_proto.origin import is_application_class, package_of

_HEAP_TYPE = 1 << 9
CONTAINERS: tuple[type, ...] = (dict, list, tuple, set, frozenset, str, bytes, int, float)


T = TypeVar("T")


def per_class(function: Callable[[type], T]) -> Callable[[Any], T]:
    return lru_cache(maxsize=4096)(function)


def names_of(cls: type) -> list[str]:
    """Its own and its bases', as `package:name`. Libraries move classes between their private modules."""
    return [f"{package_of(str(base.__module__))}:{base.__name__}" for base in cls.__mro__]


def by_base(table: dict[str, T], cls: type) -> T | None:
    return next((table[name] for name in names_of(cls) if name in table), None)


class Shape(enum.StrEnum):
    ENUM = "enum"
    ERROR = "error"
    MODEL = "model"  # pydantic
    OBJECT = "object"  # a dataclass, an attrs class, a msgspec struct, or any plain class of the application
    SUBCLASS = "subclass"  # of a built-in container or scalar, such as a named tuple
    SECRET = "secret"  # pydantic's SecretStr and SecretBytes


@per_class
def shape_of(cls: type) -> Shape | None:
    """None for all else. A library's plain classes are left out: they are clients and handles, and hold credentials."""
    names = {name for base in cls.__mro__ for name in vars(base)}
    if issubclass(cls, enum.Enum):
        return Shape.ENUM
    if issubclass(cls, BaseException):
        return Shape.ERROR
    if "__del__" in names or issubclass(cls, type):
        return None
    if "__pydantic_fields_set__" in names:
        return Shape.MODEL
    if "get_secret_value" in names and cls.__module__.startswith("pydantic."):
        return Shape.SECRET
    if issubclass(cls, CONTAINERS):
        return Shape.SUBCLASS if "_fields" in names or _is_own(cls, container_of(cls)) else None
    if is_struct(cls):
        return None if "__post_init__" in names else Shape.OBJECT  # only its constructor can make one
    if names & {"__dataclass_fields__", "__attrs_attrs__", "_pramana_name"}:
        return Shape.OBJECT if all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1]) else None
    return Shape.OBJECT if cls is not object and _is_own(cls, object) else None


def is_struct(cls: type) -> bool:
    return "msgspec:Struct" in names_of(cls)


def _is_own(cls: type, root: type) -> bool:
    return all(
        base.__flags__ & _HEAP_TYPE and (base.__module__ in ("abc", "typing") or is_application_class(base))
        for base in cls.__mro__
        if base not in (root, object)
    )


def container_of(cls: type) -> Any:
    return next(container for container in CONTAINERS if issubclass(cls, container))


@per_class
def slots_of(cls: type) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for base in cls.__mro__
        if base.__flags__ & _HEAP_TYPE
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    }


def state_of(value: Any) -> dict[str, Any]:
    """An object's attributes, read without its own `__getattr__` or properties."""
    cls = type(value)
    state = dict(object.__getattribute__(value, "__dict__")) if cls.__dictoffset__ else {}
    state.pop("__orig_class__", None)
    for name, member in slots_of(cls).items():
        try:
            state[name] = member.__get__(value)
        except AttributeError:
            continue
    return state


def set_state(value: Any, state: dict[str, Any]) -> None:
    slots = slots_of(type(value))
    for name, item in state.items():
        if name in slots:
            slots[name].__set__(value, item)
        else:
            object.__getattribute__(value, "__dict__")[name] = item
