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
"""Holds the indexes of some tasks. None stands for a plain job."""
_PAUSE = 0.2


class StillActiveError(RefusedError):
    """A rerun could be a second copy. How to ask for one is for the interface to add."""


def expected(session: JobSession, family: str) -> list[Record]:
    """Returns the family's submissions that have no id, and may still become jobs."""
    return list(filter(senders.may_still_arrive, session.store.family(family)))


async def outcome_of(session: JobSession, record: Record) -> Record | None:
    """Waits while a submission is under way, and looks for its job.

    Returns the record as it is then, or None if the submission was withdrawn.
    """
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
    """Looks for a submission's job without awaiting its sender, and says if it may yet appear."""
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
        store.add_notice(_no_answer_message(session, outcome))
    return True


async def wait_for_all(session: JobSession, family: str) -> None:
    """Returns once each of the family's submissions has its id, or has left a notice."""
    for record in expected(session, family):
        if (outcome := await outcome_of(session, record)) and senders.may_still_arrive(outcome):
            session.store.add_notice(_no_answer_message(session, outcome))


def _no_answer_message(session: JobSession, record: Record) -> str:
    until = format_time(senders.last_arrival(record) + 59, session.now)
    return f"a resubmission of {record.name} got no answer, and its job can appear until {until}"


async def check_none_under_way(session: JobSession, family: str, tasks: Tasks, turn: int) -> None:
    """Raises if one of these tasks is being resubmitted, or may yet turn out to have been."""
    for record in expected(session, family):
        await _check_not_resubmitted(session, record, tasks)
    if host := unseen_sender(session.store, family, turn):
        raise StillActiveError(f"it is being resubmitted on {host}, which cannot save its record")


async def check_none_since(
    session: JobSession, family: str, tasks: Tasks, before: int, turn: int
) -> None:
    """Raises if one of these tasks was resubmitted after the turn `before`."""
    for record in session.store.family(family):
        if record.turn > before:
            await _check_not_resubmitted(session, record, tasks)
    await check_none_under_way(session, family, tasks, turn)


async def _check_not_resubmitted(session: JobSession, record: Record, tasks: Tasks) -> None:
    if not any(map(record.covers, tasks)):
        return
    outcome = await outcome_of(session, record)
    if outcome is None:
        return
    if outcome.id:
        raise StillActiveError(f"it has just been submitted again, as {outcome.id}")
    if senders.may_still_arrive(outcome):
        raise StillActiveError(_no_answer_message(session, outcome))


async def check_no_copy(session: JobSession, record: Record, tasks: Tasks) -> None:
    """Raises if the queue has a rerun whose record could not be saved where we see it."""
    store = session.store
    queue = await session.queued()
    wanted = {*tasks, None}  # OAR's tasks have no index without their record
    namesakes = by_number(
        job for job in queue if job.active and job.name == record.name and job.task in wanted
    )
    unrecorded = sorted(namesakes.keys() - store.find(namesakes).keys())
    family_fingerprint = record.fingerprint._replace(mark=record.family)
    for number in unrecorded[-finding.MOST_COMPARED :]:
        first = namesakes[number][0]
        is_later = (first.submit or record.time) >= record.time
        if is_later and await session.recognises(first, family_fingerprint):
            raise StillActiveError(
                f"{named(namesakes[number])} repeats {record.id}, and is still {first.state_word}"
            )
