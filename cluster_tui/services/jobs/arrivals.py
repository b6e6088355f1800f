"""Reruns that the records do not show as jobs: those under way, and those without a record."""

from collections.abc import Collection

from cluster_tui.model import clock
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.tasks import by_number, named
from cluster_tui.model.units import format_time
from cluster_tui.services.jobs import finding, senders
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.turns import unseen_sender

Tasks = Collection[int | None]
"""None stands for a plain job."""
_PAUSE = 0.2


class StillActiveError(RefusedError):
    """A rerun could be a second copy. How to ask for one is for the interface to add."""


def expected(session: JobSession, family: str) -> list[Record]:
    """The family's submissions that have no id, and may still become jobs."""
    return list(filter(senders.may_still_arrive, session.store.family(family)))


async def outcome_of(session: JobSession, record: Record) -> Record | None:
    """Waits while a submission is under way, and looks for its job. None if it was withdrawn."""
    store = session.store
    while (current := store.current(record)) and senders.is_in_flight(store, current):
        if not senders.runs_here(current):  # its sender may be dead, and its job there already
            await finding.search(session, current, finished=False)
            await clock.sleep(session.cluster.settings.min_interval)
        await clock.sleep(_PAUSE)
    for pause in finding.PAUSES:
        await clock.sleep(pause)
        if not (current := store.current(record)) or current.id:
            return current
        found, doubtful = await finding.search(session, current, finished=True)
        if found:
            return found
    if current and not doubtful and senders.was_killed(store, current):
        return senders.stop_waiting(store, current, never_sent=True)
    return current


async def look_and_still_expect(session: JobSession, record: Record) -> bool:
    """Looks for a submission's job without waiting for its sender. True if it may yet appear."""
    store = session.store
    if senders.runs_here(record):
        return True
    if senders.was_killed(store, record):
        outcome = await outcome_of(session, record)
    else:
        outcome = (await finding.search(session, record, finished=True)).found or record
    if not (outcome and senders.may_still_arrive(outcome)):
        return False
    if not senders.is_in_flight(store, outcome):
        store.add_notice(_in_doubt(session, outcome))
    return True


async def wait_for_all(session: JobSession, family: str) -> None:
    """Returns once each of the family's submissions has its id, or has left a notice."""
    for record in expected(session, family):
        if (outcome := await outcome_of(session, record)) and senders.may_still_arrive(outcome):
            session.store.add_notice(_in_doubt(session, outcome))


def _in_doubt(session: JobSession, record: Record) -> str:
    until = format_time(senders.last_arrival(record) + 59, session.now)
    return f"a resubmission of {record.name} got no answer, and its job can appear until {until}"


async def check_none_under_way(session: JobSession, family: str, tasks: Tasks, turn: int) -> None:
    """Raises if one of these tasks is being resubmitted, or may yet turn out to have been."""
    for record in expected(session, family):
        await _check(session, record, tasks)
    if host := unseen_sender(session.store, family, turn):
        raise StillActiveError(f"it is being resubmitted on {host}, which cannot save its record")


async def check_none_since(
    session: JobSession, family: str, tasks: Tasks, before: int, turn: int
) -> None:
    """Raises if one of these tasks was resubmitted after the turn `before`."""
    for record in session.store.family(family):
        if record.turn > before:
            await _check(session, record, tasks)
    await check_none_under_way(session, family, tasks, turn)


async def _check(session: JobSession, record: Record, tasks: Tasks) -> None:
    if not any(map(record.covers, tasks)) or not (outcome := await outcome_of(session, record)):
        return
    if outcome.id:
        raise StillActiveError(f"it has just been submitted again, as {outcome.id}")
    if senders.may_still_arrive(outcome):
        raise StillActiveError(_in_doubt(session, outcome))


async def check_no_copy(session: JobSession, record: Record, tasks: Tasks) -> None:
    """Raises if the queue has a rerun whose record could not be saved where we see it."""
    store = session.store
    queue = await session.queued()
    wanted = {*tasks, None}  # OAR's tasks have no index without their record
    alike = by_number(r for r in queue if r.active and r.name == record.name and r.task in wanted)
    strangers = sorted(alike.keys() - store.find(alike).keys())
    of_its_family = record.fingerprint._replace(mark=record.family)
    for number in strangers[-finding.MOST_COMPARED :]:
        first = alike[number][0]
        is_later = (first.submit or record.time) >= record.time
        if is_later and await session.recognises(first, of_its_family):
            raise StillActiveError(
                f"{named(alike[number])} repeats {record.id}, and is still {first.state_word}"
            )
