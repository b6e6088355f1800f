"""The answers to a request, as a page whose slots and alternatives can be chosen."""

from collections.abc import Sequence

from cluster_tui.planning.alternatives import Alternative
from cluster_tui.planning.answer import Answer, Verdict
from cluster_tui.planning.at_once import Room
from cluster_tui.planning.plan import BEHIND, FIRST, Plan
from cluster_tui.planning.request import Mode
from cluster_tui.planning.search import Option
from cluster_tui.planning.slot import Slot
from cluster_tui.render.forecast import add_likely, wait_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, first_fitting, fit, span
from cluster_tui.render.layout.page import LABEL_WIDTH, Page
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.plan.words import (
    place_words,
    request_words,
    room_words,
    slot_lines,
    start_words,
    why_no_start,
    why_then,
)

FIRST_SLOT = Subject(SubjectKind.SLOT, FIRST)
_FEW_ROWS = 2
_BEHIND = "Behind queue"


class Summary(Page):
    def __init__(self, plan: Plan, width: int, most: int) -> None:
        """`most` is how many rows each list may have."""
        super().__init__(width)
        self.plan = plan
        self.slots: dict[Subject, tuple[Slot, Option | None]] = {}
        self.alternatives: dict[Subject, Alternative] = {}
        self.text(request_words(plan.request), styles.TITLE)
        has_slot = bool(plan.slot)
        if plan.answer and plan.is_for_a_job:
            has_slot = bool(plan.answer.slot)
            self._add_answer(plan.answer)
        elif plan.slot:
            self._add_slots(most)
        else:
            self.text(f"No slot. {plan.cause}", styles.BAD)
        now, by_limits = plan.calendars[0].now, plan.answer.start if plan.answer else 0
        add_likely(self, plan.likely, now, chart=most > _FEW_ROWS, by_limits=by_limits)
        label = "Sooner" if has_slot else "Nearest"
        alternatives = plan.alternatives
        if plan.is_for_a_job and has_slot:
            alternatives = sorted(alternatives, key=lambda each: each.likely_end)
        for position, alternative in enumerate(alternatives[:most]):
            self._add_alternative(alternative, label if position == 0 else "")
        if most:
            self._add_rooms(most + 1)

    def _row(self, label: str, choices: Sequence[Line], leads_to: Subject | None = None) -> None:
        words = first_fitting(choices, self.width - LABEL_WIDTH - 1)
        self.add(fit(span(label, styles.FAINT), LABEL_WIDTH) + words, leads_to)

    def _add_slot(
        self, label: str, key: str, slot: Slot, option: Option | None, lead: str = ""
    ) -> None:
        subject = Subject(SubjectKind.SLOT, key)
        self.slots[subject] = slot, option
        self._row(label, [span(lead) + line for line in slot_lines(slot, self.plan)], subject)

    def _add_answer(self, answer: Answer) -> None:
        """Gives the start of a job first, and that of the bare nodes only if it is sooner."""
        plan = self.plan
        if answer.slot:
            lead = "" if answer.complete or answer.verdict is Verdict.NOW else "not before "
            self._add_slot("Starts", BEHIND, answer.slot, answer.option, lead)
            self.fact("", why_then(answer, plan))
        else:
            style = styles.BAD if answer.verdict is Verdict.NEVER else styles.WARNING
            self.fact("Starts", why_no_start(answer), style)
        for words in answer.unknowns:
            self.fact("", words, styles.WARNING)
        if plan.slot and plan.slot.start < answer.start:
            self._add_slot("Reservable" if plan.can_reserve else "Nodes free", "0", *plan.ranked[0])

    def _add_slots(self, most: int) -> None:
        plan = self.plan
        first = "Most nodes" if plan.request.mode is Mode.MAX else "Earliest"
        self._add_slot(first, "0", *plan.ranked[0])
        self._add_behind(plan.answer)
        shown = [(slot.start, slot.nodes) for slot, _ in self.slots.values()]
        ranks = [
            rank
            for rank, (slot, _) in enumerate(plan.ranked)
            if (slot.start, slot.nodes) not in shown
        ]
        for rank in ranks[: max(0, most - 1)]:
            self._add_slot("Or" if rank == ranks[0] else "", str(rank), *plan.ranked[rank])

    def _add_behind(self, behind: Answer | None) -> None:
        if behind is None:
            self._row(_BEHIND, [span("working it out…", styles.FAINT)])
        elif behind.slot is None:
            self._row(_BEHIND, [span(why_no_start(behind), styles.WARNING)])
        elif not behind.complete and self.plan.request.mode is not Mode.MAX:
            lines = (
                start_words(behind.slot, self.plan, distance=distance) for distance in (True, False)
            )
            self._row(_BEHIND, [span("not before ", styles.WARNING) + line for line in lines])
        elif behind.complete and _start_and_size(behind.slot) == _start_and_size(
            self.plan.ranked[0][0]
        ):
            self._row(_BEHIND, [span("no later: the queue is not in the way", styles.FAINT)])
        else:
            lead = "" if behind.complete else "at best "
            self._add_slot(_BEHIND, BEHIND, behind.slot, behind.option, lead)

    def _add_alternative(self, alternative: Alternative, label: str) -> None:
        subject = Subject(SubjectKind.SLOT, alternative.words)
        self.slots[subject] = alternative.slot, None
        self.alternatives[subject] = alternative
        start = start_words(alternative.slot, self.plan, distance=False)
        line = span(f"{alternative.words}: starts ") + start
        if likely := alternative.likely:
            soon = wait_words(likely.p50, self.plan.calendars[0].now)
            line += span(f", likely in {soon}", styles.GOOD)
        place = span(f" · {place_words(alternative.slot, self.plan)}", styles.FAINT)
        self._row(label, [line + place, line], subject)

    def _add_rooms(self, most: int) -> None:
        rooms = self.plan.rooms
        if all(room.at_limit for room in rooms):
            return
        if len(rooms) > most + 1:  # a single extra room takes no more space than "and 1 more"
            rooms = rooms[:most]
        names = [self._room_name(room) for room in rooms]
        width = max(map(len, names), default=0) + 2
        for position, (name, room) in enumerate(zip(names, rooms, strict=True)):
            words = span(room_words(room), styles.GOOD if room.job_sizes else styles.FAINT)
            self._row("Right now" if position == 0 else "", [fit(span(name), width) + words])
        if more := len(self.plan.rooms) - len(rooms):
            self._row("", [span(f"and {more} more", styles.FAINT)])

    def _room_name(self, room: Room) -> str:
        cluster = room.cluster if len(self.plan.calendars) > 1 else ""
        return " ".join(filter(None, (cluster, room.partition))) or "all"


def _start_and_size(slot: Slot) -> tuple[int, int]:
    return slot.start, len(slot.nodes)
