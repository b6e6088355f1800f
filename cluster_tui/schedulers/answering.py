"""How an adapter says which queries it answers, and what it is handed to answer them."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import MissingError
from cluster_tui.model.query import Query

T = TypeVar("T")


class Asker(Protocol):
    async def need(self, query: Query[T]) -> T:
        """Returns the latest answer to the query, and asks it first if there is none yet."""


class Connection(Asker, Protocol):
    """An adapter is handed a connection with each query, and itself remembers nothing."""

    @property
    def run(self) -> Runner: ...

    @property
    def user(self) -> str:
        """Returns the user's real name on the cluster."""

    @property
    def only_own_jobs(self) -> bool:
        """Says whether the job list may leave out other users' jobs."""

    @property
    def cache(self) -> dict[str, Any]:
        """Holds what only saves work. An answer must be the same if this is emptied."""

    def last(self, query: Query[T]) -> T | None:
        """Returns the latest answer to the query without asking, or None."""


_Method = Callable[[Any, Any, Connection], Awaitable[T]]
Handler = Callable[[Connection], Awaitable[T]]


def answers(kind: type[Query[T]]) -> Callable[[_Method[T]], _Method[T]]:
    """Marks a method `(self, query, connection)` as the one that answers this kind of query."""

    def mark(method: _Method[T]) -> _Method[T]:
        vars(method)["answers"] = kind
        return method

    return mark


class Answering:
    """Subclasses answer queries in methods that are marked with `@answers`."""

    _method_names: ClassVar[Mapping[type, str]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        marked = {
            method.answers: name for name, method in vars(cls).items() if hasattr(method, "answers")
        }
        cls._method_names = {**cls._method_names, **marked}

    def handler_for(self, query: Query[T]) -> Handler[T] | None:
        """Returns the method that answers the query, or None if there is no such method."""
        name = next(filter(None, map(self._method_names.get, type(query).__mro__)), None)
        return partial(getattr(self, name), query) if name else None


class DirectConnection:
    """Answers a few queries outside any `Cluster`, as when a scheduler is detected."""

    only_own_jobs = False

    def __init__(self, run: Runner, *adapters: Answering) -> None:
        self.run, self.user = run, ""
        self.cache: dict[str, Any] = {}
        self._adapters = adapters
        self._answers: dict[Query[Any], Any] = {}

    def last(self, query: Query[T]) -> T | None:
        return self._answers.get(query)

    async def need(self, query: Query[T]) -> T:
        if query not in self._answers:
            handlers = (adapter.handler_for(query) for adapter in self._adapters)
            handler = next(filter(None, handlers), None)
            if handler is None:
                raise MissingError(f"the scheduler does not report {query}")
            self._answers[query] = await handler(self)
        answer: T = self._answers[query]
        return answer
