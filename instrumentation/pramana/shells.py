"""Thin shells that run a function, coroutine or generator under a `Watch`, keeping its kind and its laziness."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import AsyncGeneratorType, BuiltinFunctionType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any, Protocol

from wrapt import ObjectProxy

from pramana.context import Place, current
from pramana.seam import Wait
from pramana_proto.words import Outcome

WRAPPED = "_pramana_wrapped"  # the attribute in which a wrapper has its `Tool`
_BARE = (FunctionType, MethodType, BuiltinFunctionType, functools.partial)  # nothing but something to call


class Watch:
    """Is told what happens to one call, which runs at `place`."""

    __slots__ = ("place",)
    place: Place

    def deferred(self, style: str) -> None:
        """The call gave a `coroutine`, `generator` or `async generator`, and its work is still to come."""

    def expect(self, sent: Any = None) -> None:
        """The caller is about to await or ask for the next item."""

    def yielded(self, item: Any) -> None: ...

    def last_wait(self) -> Wait | None:
        """What to wait for before the caller sees the end."""
        return None

    def returned(self, value: Any) -> None: ...

    def raised(self, error: BaseException) -> None: ...


class Served(Protocol):
    """Answers in place of the function."""

    def call(self) -> Any: ...

    def coroutine(self) -> Awaitable[Any]: ...

    def generator(self) -> Generator[Any, Any, Any]: ...

    def async_generator(self) -> AsyncGenerator[Any, Any]: ...


Begun = Watch | Served | None  # None calls through
Begin = Callable[[list[Any], dict[str, Any]], Begun]  # it may replace the arguments in place
AsyncBegin = Callable[[list[Any], dict[str, Any]], Awaitable[Begun]]


def outcome_of(error: BaseException) -> Outcome:
    if isinstance(error, GeneratorExit):
        return Outcome.ABANDONED
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task() if asyncio._get_running_loop() else None
        return Outcome.CANCELLED if task and task.cancelling() else Outcome.RAISED
    return Outcome.RAISED


def wrap(function: Any, begin: Begin, abegin: AsyncBegin) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, begin, abegin))

    def plain(*args: Any, **kwargs: Any) -> Any:
        return call(begin(given := [*args], kwargs), function, given, kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await acall(await abegin(given := [*args], kwargs), function, given, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        begun = begin(given := [*args], kwargs)
        if begun is None:
            return (yield from function(*given, **kwargs))
        return (yield from call(begun, function, given, kwargs) if isinstance(begun, Watch) else begun.generator())

    async def start(*args: Any, **kwargs: Any) -> tuple[Watch | None, Any]:
        begun = await abegin(given := [*args], kwargs)
        if begun is None or isinstance(begun, Watch):
            return begun, functools.partial(function, *given, **kwargs)
        return None, begun.async_generator

    shell: Any = plain
    if inspect.iscoroutinefunction(function):
        shell = coroutine
    elif inspect.isgeneratorfunction(function):
        shell = generator
    elif inspect.isasyncgenfunction(function):
        shell = _async_generator_function(start)
    return functools.wraps(function)(shell) if type(function) in _BARE else _CallableObject(function, shell)


class _CallableObject(ObjectProxy):  # type: ignore[type-arg]
    """A cache, a class or a queue's task keeps its type and its other methods. It is copied as a function would be."""

    _pramana_wrapped = None  # so that it is set here, and not on the object

    def __init__(self, wrapped: Any, shell: Callable[..., Any]) -> None:
        super().__init__(wrapped)
        self._self_shell = shell

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._self_shell(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return MethodType(self, instance) if instance is not None and hasattr(self.__class__, "__get__") else self

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__wrapped__)

    def __deepcopy__(self, _: object = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def __reduce_ex__(self, protocol: object) -> Any:
        return getattr(self, "__qualname__", None) or (_CallableObject, (self.__wrapped__, self._self_shell))


def call(begun: Begun, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if begun is None:
        return function(*args, **kwargs)
    if not isinstance(begun, Watch):
        return begun.call()
    token = current.set(begun.place)
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        _wait(begun)
        begun.raised(error)
        raise
    finally:
        current.reset(token)
    if type(result) in _DEFERRED:
        style, resume = _DEFERRED[type(result)]
        begun.deferred(style)
        return resume(begun, result)
    _wait(begun)
    begun.returned(result)
    return result


async def acall(begun: Begun, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if begun is None:
        return await function(*args, **kwargs)
    if not isinstance(begun, Watch):
        return await begun.coroutine()
    begun.expect()
    outer = current.get()
    current.set(begun.place)
    try:
        try:
            result = await function(*args, **kwargs)
        except Exception:
            await _await(begun)
            raise
        await _await(begun)
    except BaseException as error:
        begun.raised(error)
        raise
    finally:
        # Not `reset`: a coroutine that is collected unfinished is closed in whichever context is current.
        if current.get() is begun.place:
            current.set(outer)
    begun.returned(result)
    return result


def _wait(watch: Watch) -> None:
    if wait := watch.last_wait():
        wait.wait()


async def _await(watch: Watch) -> None:
    if wait := watch.last_wait():
        await wait.await_()


def _generator(watch: Watch, inner: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    resume: Callable[[Any], Any] = inner.send
    given, place = None, watch.place
    while True:
        token = current.set(place)
        try:
            item = resume(given)
        except StopIteration as stop:
            watch.returned(stop.value)
            return stop.value
        except BaseException as error:
            watch.raised(error)
            raise
        finally:
            place = current.get() or place  # it may be inside `pramana.agent` as it yields
            current.reset(token)
        watch.yielded(item)
        try:
            resume, given = inner.send, (yield item)
        except BaseException as thrown:
            resume, given = inner.throw, thrown
        watch.expect(given)


def _async_generator_function(start: Callable[..., Awaitable[tuple[Watch | None, Any]]]) -> Any:
    """There is no `yield from` for these, so one loop both watches and merely delegates."""

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        watching, make = await start(*args, **kwargs)
        watch, place = watching or Watch(), watching and watching.place
        inner, given, thrown = None, None, False
        while True:
            watch.expect(given)
            outer = current.get()
            current.set(place or outer)
            try:
                inner = inner or make()
                item = await (inner.athrow(given) if thrown else inner.asend(given))
            except StopAsyncIteration:
                watch.returned(None)
                return
            except BaseException as error:
                watch.raised(error)
                raise
            finally:
                if place:
                    place = current.get()
                    current.set(outer)
            watch.yielded(item)
            try:
                given, thrown = (yield item), False
            except BaseException as error:
                given, thrown = error, True

    return async_generator


async def _started(watch: Watch, inner: Any) -> tuple[Watch, Any]:
    return watch, lambda: inner


_DEFERRED: dict[type, tuple[str, Callable[[Watch, Any], Any]]] = {
    CoroutineType: ("coroutine", lambda watch, inner: acall(watch, lambda: inner, (), {})),
    GeneratorType: ("generator", _generator),
    AsyncGeneratorType: ("async generator", _async_generator_function(_started)),
}
