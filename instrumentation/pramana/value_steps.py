"""A step whose input and result are Python values, as it is performed and as it is served."""

from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

import orjson

from pramana.capture import Snapshot, served_tree
from pramana.context import inside
from pramana.seam import Call, Ticket
from pramana.shells import Watch, outcome_of
from pramana_proto.errors import DamagedError
from pramana_proto.values import SCALARS, from_tree, restore
from pramana_proto.words import Outcome

_RETURNED = Outcome.RETURNED  # Python 3.11 is slow to look up an enum's member


class Performed(Watch):
    """`arguments` are the live ones and `before` their trees, to see what the step changes."""

    __slots__ = ("_arguments", "_before", "_output", "_snapshot", "_ticket", "fields")

    def __init__(self, call: Call, ticket: Ticket, arguments: dict[str, Any], before: dict[str, Any]) -> None:
        self.place = inside(call, ticket.number)
        self.fields: dict[str, Any] = {}  # for the end record
        self._ticket, self._arguments, self._before = ticket, arguments, before
        self._snapshot = Snapshot()
        self._output: dict[str, Any] = {}

    def deferred(self, style: str) -> None:
        self._output["style"] = style

    def expect(self, sent: Any = None) -> None:
        if sent is not None and self._snapshot.item_count and not isinstance(sent, GeneratorExit):
            self._output.setdefault("sent", []).append([self._snapshot.item_count, self._snapshot.take(sent)])
        self._ticket.expect()

    def yielded(self, item: Any) -> None:
        self._ticket.cut_short = lambda: self._finish(Outcome.ABANDONED)
        if self._snapshot.add_item(item, whole=self.place.hidden):
            self._ticket.piece(self._snapshot.item_count - 1)

    def returned(self, value: Any) -> None:
        self._output["value"] = self._snapshot.take(value, whole=self.place.hidden)
        self._finish(_RETURNED)

    def raised(self, error: BaseException) -> None:
        if (outcome := outcome_of(error)) is Outcome.RAISED:
            self._output["error"] = self._snapshot.take(error)
            self.fields["detail"] = type(error).__qualname__
        self._finish(outcome)

    def _finish(self, outcome: Outcome) -> None:
        snapshot, output = self._snapshot, self._output
        for name, value in self._arguments.items():
            if type(value) not in SCALARS and _differ(after := snapshot.take(value), self._before.get(name)):
                output.setdefault("changed", {})[name] = after
        self._ticket.finish(outcome, snapshot.payload(output, parts=True), **self.fields)


def _differ(one: Any, other: Any) -> bool:
    """`!=` would miss a 20 that has become 20.0, and a dict that has been put in another order."""
    try:
        return orjson.dumps(one) != orjson.dumps(other)
    except TypeError:  # too deep, which ends in a gap
        return True


class Answered:
    def __init__(self, call: Call, ticket: Ticket, arguments: dict[str, Any], functions: Iterable[Any] = ()) -> None:
        self._lane, self._ticket, self._arguments, self._functions = call.place.lane, ticket, arguments, functions
        self._output: dict[str, Any] = served_tree(ticket.payload) if ticket.payload else {}

    def call(self) -> Any:
        match self._output.get("style"):
            case "coroutine":
                return self.coroutine()
            case "generator":
                return self.generator()
            case "async generator":
                return self.async_generator()
        self._ticket.wait()
        return self._end()

    async def coroutine(self) -> Any:
        await self._ticket.await_()
        return self._end()

    def generator(self) -> Generator[Any, Any, Any]:
        for index, item in enumerate(self._output.get("items", ())):
            self._ticket.wait(index)
            try:
                self._check_sent(index, (yield self._rebuilt(item)))
            except BaseException as thrown:
                self._thrown(index, thrown)
        self._ticket.wait()
        return self._end()

    async def async_generator(self) -> AsyncGenerator[Any, Any]:
        for index, item in enumerate(self._output.get("items", ())):
            await self._ticket.await_(index)
            try:
                self._check_sent(index, (yield self._rebuilt(item)))
            except BaseException as thrown:
                self._thrown(index, thrown)
        await self._ticket.await_()
        self._end()

    def _rebuilt(self, tree: Any) -> Any:
        try:
            return from_tree(tree, self._import_libraries)
        except DamagedError as error:
            self._ticket.mismatch(str(error))  # or the agent could catch it, and go on
            raise

    def _import_libraries(self) -> None:
        from pramana.tool_imports import import_as

        functions, self._functions = self._functions, ()
        import_as(functions)

    def _thrown(self, index: int, thrown: BaseException) -> None:
        if not isinstance(thrown, GeneratorExit):
            return self._check_sent(index, thrown)
        if index + 1 < len(self._output["items"]) or self._ticket.outcome != Outcome.ABANDONED:
            self._ticket.mismatch(f"it was closed after {index + 1} items, and the recording read on")
        self._ticket.drop()
        self._restore_arguments()
        raise thrown

    def _check_sent(self, index: int, sent: Any) -> None:
        recorded = next((tree for after, tree in self._output.get("sent", ()) if after == index + 1), None)
        if recorded != Snapshot().take(sent):
            self._ticket.mismatch(f"it was sent another value after item {index + 1}")

    def _restore_arguments(self) -> None:
        for name, tree in self._output.get("changed", {}).items():
            if name in self._arguments:
                restore(self._arguments[name], self._rebuilt(tree))

    def _end(self) -> Any:
        self._restore_arguments()
        if "error" in self._output:
            self._lane.backing_off = True
            raise self._rebuilt(self._output["error"])
        return self._rebuilt(self._output.get("value"))
