"""The questions before a booking or its cancellation, and the list of the user's bookings."""

from collections.abc import Sequence

from cluster_tui.model.booking import Booking, bookings_of
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.errors import RefusedError
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.render.plan.bookings import (
    BOOKING_TITLES,
    booked_facts,
    booking_row,
    proposal_facts,
    sharing_facts,
)
from cluster_tui.render.plan.summary import FIRST_SLOT
from cluster_tui.services.booking import book
from cluster_tui.services.proposal import SlotLostError, propose
from cluster_tui.services.releasing import release, release_commands
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.views.base import View
from cluster_tui.ui.views.confirm import ConfirmView, Stage


class _BookingView(ConfirmView):
    def __init__(self, background_planner: BackgroundPlanner, window: Window) -> None:
        self._background_planner = background_planner
        super().__init__(window)

    def offers(self, action: str) -> bool:
        return self.stage is Stage.OVER if action == "bookings" else super().offers(action)


class BookView(_BookingView):
    question = "Book this slot? y books it, esc goes back"
    working = "Checking it again, and booking…"

    def __init__(
        self, background_planner: BackgroundPlanner, window: Window, subject: Subject
    ) -> None:
        self._subject = subject
        super().__init__(background_planner, window)

    async def prepare(self) -> None:
        background_planner = self._background_planner
        await background_planner.answered()  # the request's last letters may be new
        if background_planner.problem:
            raise background_planner.problem
        if not (plan := background_planner.plan):
            raise RefusedError("there is no plan")
        if not (slot := plan.slot_named(self._subject.name)):
            raise RefusedError(f"there is no slot. {plan.cause}")
        self._proposal = await propose(background_planner.planners, slot, plan.request.details)
        self._facts = list(proposal_facts(self._proposal))
        self._proposal.check_changeable()

    async def carry_out(self) -> Stage:
        try:
            self._outcome = list(booked_facts(await book(self._proposal)))
        except SlotLostError as error:
            await self._background_planner.publish()
            self._background_planner.ask_again()
            self._subject, self._facts = FIRST_SLOT, []
            await self.prepare()
            self._facts.insert(0, ("Changed", f"{error}. This is the next slot.", styles.WARNING))
            return Stage.ASKING
        finally:
            await self._background_planner.publish()
        return Stage.OVER


class CancelView(_BookingView):
    question = "Cancel this, with any job in it? y cancels it, esc goes back"
    working = "Cancelling…"

    def __init__(
        self,
        background_planner: BackgroundPlanner,
        window: Window,
        monitor: JobMonitor,
        booking: Booking,
    ) -> None:
        self._monitor, self._booking = monitor, booking
        super().__init__(background_planner, window)

    async def prepare(self) -> None:
        planner = self._planner = await self._background_planner.planner_of(self._monitor.feed)
        row = booking_row(planner.name, self._booking, planner.now)
        commands = await release_commands(planner, self._booking)
        cells = zip(BOOKING_TITLES, row, strict=True)
        self._facts = [
            *((title.capitalize(), cell, styles.PLAIN) for title, cell in cells),
            *(("Runs", command, styles.ACCENT) for command in commands),
            *sharing_facts(self._booking),
        ]
        planner.check_changeable()

    async def carry_out(self) -> Stage:
        try:
            await release(self._planner, self._booking)
            if self._booking.as_job:
                self._monitor.skip_announcing([self._booking.id])
        finally:
            await self._background_planner.publish()
        self._outcome = [("Cancelled", self._booking.id, styles.FREE)]
        return Stage.OVER


class BookingsView(View):
    scope = Scope.BOOKINGS

    def __init__(self, feeds: Sequence[Feed]) -> None:
        super().__init__()
        self._feeds = feeds
        self.bookings: dict[Subject, tuple[Feed, Booking]] = {}

    def draw(self) -> Sheet:
        self.bookings = {}
        for feed in self._feeds:
            snapshot = feed.index.snapshot
            for booking in bookings_of(snapshot, feed.cluster.user):
                subject = Subject(SubjectKind.BOOKING, f"{snapshot.name}:{booking.id}")
                self.bookings[subject] = feed, booking
        page = Page(self.scene.width)
        page.title("My reservations")
        rows = [
            booking_row(feed.index.snapshot.name, booking, self.scene.now)
            for feed, booking in self.bookings.values()
        ]
        if rows:
            page.table(BOOKING_TITLES, rows, list(self.bookings))
        snapshots = (feed.index.snapshot for feed in self._feeds)
        if silent := [snapshot.name for snapshot in snapshots if not snapshot.has(JOBS)]:
            page.text(f"Not known on {', '.join(silent)}: no answer has come.", styles.WARNING)
        elif not rows:
            page.text("None. In the plan view, a slot can be booked.", styles.FAINT)
        return page

    def offers(self, action: str) -> bool:
        return bool(self.bookings) if action == "open" else action not in ("mine", "edit_filter")
