"""The one object through which a cluster's scheduler is asked."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import JOBS, NODES, POLL
from cluster_tui.model.command import Runner
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    LoginError,
    MissingError,
    SchedulerError,
    UnreadableError,
)
from cluster_tui.model.query import Lane, ListQuery, Parsed, Query
from cluster_tui.model.snapshot import Reading, Snapshot
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.cluster.dispatcher import Dispatcher
from cluster_tui.services.cluster.poller import Attempt, Listener, Pacer, Poller
from cluster_tui.services.source import Source
from cluster_tui.transport.shared import Borrower

T = TypeVar("T")
Publisher = Callable[[Snapshot], Coroutine[Any, Any, None]]


class Cluster:
    """Runs every query: one at a time in each lane, shared between dashboards, and backed off.

    `ask` runs a query now, `need` runs it unless it has been answered, and `subscribe` has it
    polled for as long as something looks at it.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.settings = source.settings
        self.gave_up = False
        """The latest `collect` ended early."""
        self._pollers = {lane: Poller(source.settings) for lane in Lane}
        self._dispatcher = Dispatcher(source, self._pollers)
        self._store = self._dispatcher.store
        self._left: dict[type, Query[Any]] = {}
        """For each kind of query, the one that last lost its subscribers."""
        self._publishing: asyncio.Task[None] | None = None

    @property
    def snapshot(self) -> Snapshot:
        return self._store.snapshot

    @property
    def title(self) -> str:
        adapter = self._dispatcher.adapter
        return adapter.title if adapter else ""

    @property
    def user(self) -> str:
        source, user = self.source, self._dispatcher.user
        return source.anonymizer.alias("user", user) if source.anonymizer else user

    def now(self) -> float:
        return self._store.now()

    def obstacle(self, capability: Capability) -> str:
        """Says why the cluster lacks a capability. It is empty if it has it, or may yet have."""
        adapter = self._dispatcher.adapter
        if adapter and capability not in adapter.capabilities:
            return f"{capability.value} is not possible on {self.title}"
        if self.source.anonymizer and capability not in (Capability.PLAN, Capability.LIMITS):
            return "this does not work under --anonymize, whose names are not real"
        if self.source.is_saved and capability is Capability.FOLLOW:
            return "a saved picture does not tell how its jobs went on"
        return ""

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(each for each in Capability if not self.obstacle(each))

    def require(self, capability: Capability) -> None:
        if obstacle := self.obstacle(capability):
            raise InputError(obstacle)

    def can_answer(self, query: Query[Any]) -> bool:
        """Says whether the adapter answers the query, and it may be asked of this source."""
        adapter = self._dispatcher.adapter
        if not (adapter and adapter.handler_for(query)):
            return False
        return isinstance(query, ListQuery) or not (self.source.is_saved or self.source.anonymizer)

    async def scheduler(self) -> Scheduler:
        """Returns the adapter, and detects the scheduler first if need be."""
        return await self._dispatcher.scheduler()

    async def tracker(self) -> Tracker:
        await self.scheduler()
        self.require(Capability.FOLLOW)
        tracker = await self._dispatcher.tracker(self)
        assert tracker, "an adapter that declares FOLLOW has a tracker"
        return tracker

    # Asking

    async def ask(self, query: Query[T], *, keep: bool = False) -> T:
        """Runs the query as soon as its lane is free. A list also goes into the snapshot."""
        self._check_allowed(query)
        poller = self._pollers[query.lane]
        async with poller.turn:
            began = time.monotonic()
            try:
                answer = await self._dispatcher.run(query, self.source.run, self.now(), keep=keep)
            except ClusterTuiError:
                poller.schedule.server_failed(time.monotonic() - began, time.monotonic())
                self._dispatcher.doubt_detection()
                raise
        poller.schedule.server_answered()
        return self._as_shown(query, answer)

    async def need(self, query: Query[T]) -> T:
        """Returns the latest answer to the query, and asks it first if there is none yet."""
        if query in self._store:
            return self._as_shown(query, self._store[query])
        return await self.ask(query, keep=True)

    async def fetch(self, query: ListQuery[Any]) -> ClusterTuiError | None:
        """Asks for a list, and returns the error instead of raising it."""
        try:
            await self.ask(query)
        except ClusterTuiError as error:
            return error
        return None

    async def collect(
        self, queries: Collection[ListQuery[Any]], needed: Collection[ListQuery[Any]]
    ) -> Snapshot:
        """Asks for each list that has not been asked for. Only a needed one can make this raise."""
        self.gave_up = True
        wanted = set(queries)
        with suppress(SchedulerError):  # the first query meets it again, and notes it
            wanted |= (await self.scheduler()).assembled_from
        for query in dict.fromkeys((*POLL, *queries)):
            error = None
            if (adapter := self._dispatcher.adapter) and NODES in wanted:
                wanted.update(adapter.also_needs(self.snapshot.about))
            if query in wanted and query not in self._store.readings:
                error = await self.fetch(query)
            elif query in needed and not self.snapshot.has(query):  # it has failed before
                error = self._store.failures[query].error
            if error is None or isinstance(error, MissingError):
                continue
            if self.source.is_saved and isinstance(error, UnreadableError):
                if not query.optional:
                    raise InputError(f"the saved {query} of {self.source.name}: {error}") from error
            elif query in needed or isinstance(error, InputError | LoginError):
                raise error
        self.gave_up = False
        return self.snapshot

    def last(self, query: Query[T]) -> T | None:
        """Returns the latest good answer to a query that is subscribed to, or None."""
        return self._as_shown(query, self._store[query]) if query in self._store else None

    def reading(self, query: Query[Any]) -> Reading:
        return self._store.readings.get(query, Reading())

    def pacer(self) -> Pacer:
        return Pacer(self.settings, self._pollers[Lane.OWN_JOBS].schedule)

    def _as_shown(self, query: Query[T], answer: T) -> T:
        """Under --anonymize only the adapter gets to see real names."""
        if self.source.anonymizer and isinstance(query, ListQuery):
            return cast(T, Parsed(self.snapshot.records(query)))
        return answer

    def _check_allowed(self, query: Query[Any]) -> None:
        if self.source.anonymizer and not isinstance(query, ListQuery):
            raise MissingError("this is not asked under --anonymize")

    # Subscribing

    def subscribe(self, query: Query[Any], listener: Listener = lambda: None) -> Callable[[], None]:
        """Has `poll` keep the query current, and returns the function that ends that.

        The listener is called after each answer and each failure.
        """
        self._check_allowed(query)
        self._pollers[query.lane].subscribe(query, listener)
        return partial(self._unsubscribe, query, listener)

    def _unsubscribe(self, query: Query[Any], listener: Listener) -> None:
        """Keeps the answer for a view that is opened again, but only one of each kind."""
        poller = self._pollers[query.lane]
        poller.unsubscribe(query, listener)
        self._forget_unwanted_failure(query)
        older, self._left[type(query)] = self._left.get(type(query), query), query
        if older != query and older not in poller.listeners:
            self._store.forget(older)
            poller.schedule.forget(older)

    def _forget_unwanted_failure(self, query: Query[Any]) -> bool:
        """Nothing would clear the notice of a failed list that is no longer polled."""
        is_polled = query in self._pollers[query.lane].listeners
        is_unwanted = (
            isinstance(query, ListQuery) and query in self._store.failures and not is_polled
        )
        if is_unwanted:
            self._store.forget(query)
        return is_unwanted

    async def poll(self, publish: Publisher) -> None:
        """Polls what is subscribed to until it is cancelled, and publishes each new snapshot."""
        async with asyncio.TaskGroup() as group:
            poll_one = partial(self._poll_one, publish, group)
            for poller in self._pollers.values():
                group.create_task(poller.run(poll_one, once=self.source.is_saved))

    def refresh(self) -> float:
        """Polls early. Returns the seconds until the lists of the cluster may be asked for."""
        for poller in self._pollers.values():
            poller.refresh()
        return self.seconds_to_next_poll()

    def renew(self, query: Query[Any]) -> None:
        """Polls one query that is subscribed to as soon as it may be repeated."""
        self._pollers[query.lane].renew(query)

    def seconds_to_next_poll(self) -> float:
        return self._pollers[Lane.CLUSTER].seconds_to_next_poll()

    def touch(self) -> None:
        """Notes that somebody is there, which ends the slower polling."""
        for poller in self._pollers.values():
            poller.touch()

    async def _poll_one(
        self, publish: Publisher, group: asyncio.TaskGroup, query: Query[Any], max_age: float
    ) -> Attempt:
        """One snapshot is published while the next query runs."""
        before = self.snapshot
        attempt = await self.poll_now(query, max_age)
        if self._forget_unwanted_failure(query):
            await self._store.assemble(self._dispatcher.adapter)
        if isinstance(query, ListQuery) and _is_news(before, self.snapshot, query):
            while self._publishing and not self._publishing.done():
                await self._publishing
            self._publishing = group.create_task(publish(self.snapshot))
        return attempt

    async def poll_now(self, query: Query[Any], max_age: float) -> Attempt:
        """Polls once. A reply to another dashboard will do if it is not older than `max_age`."""
        async with self._pollers[query.lane].turn:
            began = time.monotonic()
            try:
                async with self._sharing(query, max_age) as run:
                    if not isinstance(run, Borrower):
                        await self._dispatcher.run(query, run, self.now())
                        return Attempt(None, time.monotonic() - began)
                    await self._dispatcher.run(query, run, run.bundle.asked_at)
                    age = time.time() - run.bundle.asked_at
                    return Attempt(None, run.bundle.cost, time.monotonic() - age)
            except ClusterTuiError as error:
                if query not in self._store.failures or self._store.failures[query].at < began:
                    await self._dispatcher.note_failure(query, error)  # the query never ran
                self._dispatcher.doubt_detection()
                return Attempt(error, time.monotonic() - began)

    @asynccontextmanager
    async def _sharing(self, query: Query[Any], max_age: float) -> AsyncIterator[Runner]:
        """Yields a runner that uses a recent reply to another dashboard, or lends ours to them."""
        source = self.source
        if not (source.shared and query.shared):
            yield source.run
            return
        scheduler = await self.scheduler()
        if source.ssh:  # connecting finds out who the user is over there
            await source.ssh.connect()
        since = max(self.now() - max_age, self.reading(query).taken_at or 0)
        async with source.shared.turn(f"{scheduler.name}-{query.key}", source.run, since) as run:
            yield run
            if isinstance(run, Borrower) and source.journal:
                source.journal.borrowed(run.answered, run.bundle.asked_at, run.bundle.cost)


def _is_news(before: Snapshot, after: Snapshot, query: ListQuery[Any]) -> bool:
    """Each snapshot is indexed and laid out afresh, so one that says nothing new is held back."""
    if query in (NODES, JOBS):  # the age of these is on the screen
        return True
    old, new = (snapshot.reading(query)._replace(taken_at=None) for snapshot in (before, after))
    return old != new or before.records(query) != after.records(query)
