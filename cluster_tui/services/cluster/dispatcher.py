"""Handing each query to the adapter's method for it, and storing what comes back."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any, TypeVar

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import ClusterTuiError, MissingError
from cluster_tui.model.query import Lane, ListQuery, Query
from cluster_tui.schedulers.answering import Asker, Handler
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.schedulers.detection import detect
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.cluster.answers import AnswerStore
from cluster_tui.services.cluster.poller import Listener, Poller
from cluster_tui.services.source import Source, adapter_options

T = TypeVar("T")


class Dispatcher:
    """Knows the cluster's adapter. It does not decide when a query runs; `Cluster` does."""

    def __init__(self, source: Source, pollers: Mapping[Lane, Poller]) -> None:
        self.store = AnswerStore(source)
        self.adapter = source.scheduler
        """This is None until the scheduler has been detected."""
        self.cache: dict[str, Any] = {}
        self.only_own_jobs = source.only_own_jobs
        self._source = source
        self._pollers = pollers
        self._tracker: Tracker | None = None
        self._detecting = asyncio.Lock()
        self._tokens_user: str | None = None

    @property
    def user(self) -> str:
        return self._source.ssh.user if self._source.ssh else self._tokens_user or self._source.user

    async def scheduler(self) -> Scheduler:
        source = self._source
        async with self._detecting:
            if self.adapter is None:
                if source.ssh:  # or a dead link would pass for a sick scheduler
                    await source.ssh.connect()
                self.adapter = await detect(source.run, adapter_options(source.settings))
            if source.has_token and self._tokens_user is None:
                self._tokens_user = await self.adapter.user_of_the_login(source.run)
            return self.adapter

    def doubt_detection(self) -> None:
        """A scheduler that was detected is trusted only once it has answered, if only to refuse."""
        failures = self.store.failures.values()
        has_refused = any(isinstance(failure.error, MissingError) for failure in failures)
        if not (
            self._source.scheduler or self._tracker or has_refused or self.store.has_any_list()
        ):
            self.adapter = None

    async def tracker(self, asker: Asker) -> Tracker | None:
        if self._tracker is None:
            self._tracker = await (await self.scheduler()).tracker(asker)
        return self._tracker

    async def run(self, query: Query[T], run: Runner, asked_at: float, *, keep: bool = False) -> T:
        """Has the adapter answer the query. Lists and what is subscribed to are always kept."""
        keep = keep or isinstance(query, ListQuery) or bool(self._listeners(query))
        connection = _Connection(self, run, asked_at)
        try:
            handler = await self._handler_for(query, connection)
            answer = await handler(connection)
        except ClusterTuiError as error:
            if keep:
                await self.note_failure(query, error)
            raise
        if not keep:
            return answer
        await self.store.add(query, answer, asked_at)
        answer = self.store[query]
        await self._announce(query)
        return answer

    async def note_failure(self, query: Query[Any], error: ClusterTuiError) -> None:
        self.store.add_failure(query, error)
        await self._announce(query)

    def standing_error(self, query: Query[Any]) -> ClusterTuiError | None:
        """Returns a query's last error, unless it is time to try that query again."""
        failure = self.store.failures.get(query)
        if failure is None:
            return None
        is_polled = bool(self._listeners(query))  # the poller then decides when to try again
        is_recent = time.monotonic() - failure.at < self._source.settings.min_interval
        if is_polled or is_recent or isinstance(failure.error, MissingError):
            return failure.error
        return None

    async def _handler_for(self, query: Query[T], asker: Asker) -> Handler[T]:
        scheduler = await self.scheduler()
        handler = scheduler.handler_for(query)
        if handler is None and (tracker := await self.tracker(asker)):
            handler = tracker.handler_for(query)
        if handler is None:
            raise MissingError(f"{scheduler.title} does not report {query}")
        return handler

    def _listeners(self, query: Query[Any]) -> list[Listener]:
        return list(self._pollers[query.lane].listeners.get(query, ()))

    async def _announce(self, query: Query[Any]) -> None:
        if isinstance(query, ListQuery):
            await self.store.assemble(self.adapter)
        for listener in self._listeners(query):
            listener()


class _Connection:
    """The `Connection` for one query. What that query needs is asked within its turn."""

    def __init__(self, dispatcher: Dispatcher, run: Runner, asked_at: float) -> None:
        self.run = run
        self.cache = dispatcher.cache
        self._dispatcher = dispatcher
        self._asked_at = asked_at

    @property
    def user(self) -> str:
        return self._dispatcher.user

    @property
    def only_own_jobs(self) -> bool:
        return self._dispatcher.only_own_jobs

    def last(self, query: Query[T]) -> T | None:
        return self._dispatcher.store.get(query)

    async def need(self, query: Query[T]) -> T:
        dispatcher = self._dispatcher
        if query in dispatcher.store:
            return dispatcher.store[query]
        if error := dispatcher.standing_error(query):
            raise error
        return await dispatcher.run(query, self.run, self._asked_at, keep=True)
