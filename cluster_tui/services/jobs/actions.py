"""Cancelling, holding and releasing jobs.

A client's answer is unreliable, so we look afterwards.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model import clock
from cluster_tui.model.command import Command
from cluster_tui.model.errors import ClusterTuiError, RefusedError, UndecidedError
from cluster_tui.model.job import FINISHED, Job, JobState, Verb
from cluster_tui.model.job_ids import Ref, without_cluster
from cluster_tui.model.tasks import by_number, named, tally
from cluster_tui.schedulers.responses import Response
from cluster_tui.services.acting import Change, act
from cluster_tui.services.jobs import arrivals
from cluster_tui.services.jobs.attempts import Attempts, Lineage
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.store import Store
from cluster_tui.services.jobs.targets import is_whole
from cluster_tui.services.jobs.turns import note_cancellation

DONE = {Verb.CANCEL: "cancelled", Verb.HOLD: "held", Verb.RELEASE: "released"}
_PAUSES = (0, 0.5, 1, 2, 4, 8, 15)  # between looks at whether it worked
_LOOKS_AFTER_A_MESSAGE = 4
_FOR_A_SLOW_DELETION = (15, 15, 30)  # a busy OAR 3 takes over half a minute
_LOOK_MAX_AGE = 1  # seconds
_COMPLAINT = re.compile("error|denied|not exist|unknown job|finished|already", re.IGNORECASE)
_JOB_ID = re.compile(r"\b\d{1,15}(?:[._]\d{1,9}|\[\d{1,9}\])?")


class Action(NamedTuple):
    """A change to some jobs that is prepared, but not yet sent."""

    verb: Verb
    targets: Sequence[Job]
    commands: Sequence[Command]
    skipped: Sequence[str]
    """Says why each of the other named jobs is left alone."""
    looked_at: float
    ends_retries: bool = True
    """A cancellation also stops any `wait --retries` for the job."""


class ActionResult(NamedTuple):
    done: Sequence[Job]
    missed: Sequence[str]
    """Says why the action failed for the other targets."""


async def act_without_asking(
    statuses: StatusReader, verb: Verb, refs: Sequence[Ref], *, follows_reruns: bool = True
) -> tuple[Action, ActionResult]:
    """Prepares and carries out an action without asking for confirmation.

    Cancelling also stops a retry that is due or under way.
    """
    session = statuses.session
    session.check_changeable()
    families = []
    resolved = statuses.resolved(refs)
    if verb is Verb.CANCEL and follows_reruns and _all_tasks_exist(session.store, resolved):
        families = _end_retries(session.store, {ref.number for ref in resolved})
    for family in families:
        await arrivals.wait_for_all(session, family)
    try:
        action = await prepare(statuses, verb, refs, follows_reruns=follows_reruns)
    except RefusedError as error:
        if families:
            raise RefusedError(f"{error}; no retry will follow") from None
        raise error from None
    return action, await carry_out(statuses, action)


def _all_tasks_exist(store: Store, refs: Sequence[Ref]) -> bool:
    records = store.find(ref.number for ref in refs)
    known = (ref for ref in refs if ref.number in records)
    return all(records[ref.number].covers(task) for ref in known for task in ref.tasks)


def _end_retries(store: Store, numbers: Collection[str]) -> list[str]:
    """Notes a cancellation in the families of these jobs, and returns the families."""
    families = list({record.family for record in store.find(numbers).values()})
    for family in families:
        note_cancellation(store, family)
    return families


async def prepare(
    statuses: StatusReader, verb: Verb, refs: Sequence[Ref], *, follows_reruns: bool = False
) -> Action:
    """Finds the jobs that the verb applies to, and writes the commands. Nothing is sent."""
    session = statuses.session
    session.check_changeable()
    targets: dict[str, Job] = {}
    ids, skipped = [], []
    attempts = Attempts(statuses, follows_reruns=follows_reruns)
    for lineage in (await attempts.of(refs, tolerant=True)).values():
        if (owner := lineage.first[0].user) not in ("", session.user):
            skipped.append(f"{named(lineage.first)} is {owner}'s")
            continue
        if not any(_applies(verb, job) for job in lineage.last):
            skipped.append(_why_skipped(lineage))
        for ref, jobs in lineage.attempts.items():
            chosen = [job for job in jobs if _applies(verb, job)]
            is_array = chosen and chosen[0].array_id and is_whole(ref, chosen[0])
            if is_array and session.tracker.acts_on_arrays:
                ids.append(chosen[0].array_id)  # PBS holds no single tasks
            else:
                ids += (job.id for job in chosen)
            targets |= {job.id: job for job in chosen}
    if not targets:
        raise RefusedError(f"nothing to {verb}: {'; '.join(skipped)}")
    commands = session.tracker.commands(verb, list(dict.fromkeys(ids)))
    return Action(verb, list(targets.values()), commands, skipped, clock.monotonic())


async def carry_out(statuses: StatusReader, action: Action) -> ActionResult:
    """Sends the action's commands, and raises unless it is seen to have worked for some target."""
    queued = {target.id: target for target in action.targets}
    if clock.monotonic() - action.looked_at > _LOOK_MAX_AGE:  # the user was asked to confirm
        queued = await _queue(statuses, action.targets)
    change = _Changing(statuses, action, queued)
    return await act(change) if change.targets else change.result("")


class _Changing(Change[ActionResult]):
    def __init__(self, statuses: StatusReader, action: Action, queued: Mapping[str, Job]) -> None:
        """`queued` is the queue as it was last seen."""
        self._statuses = statuses
        self._action = action
        self._verb = action.verb
        self._queued = queued
        listed = (queued[target.id] for target in action.targets if target.id in queued)
        self.targets = [job for job in listed if _applies(action.verb, job)]

    async def send(self) -> Response:
        session, responses = self._statuses.session, []
        if self._verb is Verb.CANCEL and self._action.ends_retries:
            _end_retries(session.store, {target.number for target in self.targets})
        for position, command in enumerate(self._action.commands):
            try:
                responses.append(await session.tracker.send(session.run, command))
            except ClusterTuiError as error:
                if position == 0:
                    raise
                responses.append(Response(str(error)))
                break
        words = "; ".join(dict.fromkeys(each.words for each in responses if each.words))
        return Response(words, succeeded=all(each.succeeded for each in responses))

    def pauses(self, response: Response) -> Sequence[float]:
        if self._verb is Verb.CANCEL and response.succeeded:
            return (*_PAUSES, *_FOR_A_SLOW_DELETION)
        is_patient = self._verb is Verb.CANCEL or not response.words
        return _PAUSES if is_patient else _PAUSES[:_LOOKS_AFTER_A_MESSAGE]

    async def look(self, response: Response, *, last: bool) -> ActionResult | None:
        queued = self._queued = await _queue(self._statuses, self.targets)
        if any(job.id in queued and _applies(self._verb, queued[job.id]) for job in self.targets):
            return None
        return self.result(response.words)

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> ActionResult:
        if failure:
            message = "; ".join(dict.fromkeys(filter(None, [response.words, str(failure)])))
            which = f"{named(self.targets)} was {DONE[self._verb]}"
            raise UndecidedError(f"{message}, so it is not known whether {which}")
        if self._verb is Verb.CANCEL and response.succeeded and not response.words:
            return self.result("the scheduler has accepted the request, and may still carry it out")
        return self.result(response.words)

    def result(self, words: str) -> ActionResult:
        verb, queued, ended_at = self._verb, self._queued, self._statuses.session.now
        denied = _complained_about(words)
        done = {}
        for target in self.targets:
            ended_by_itself = target.id not in queued and _is_among(target, denied)
            if _is_done(verb, queued.get(target.id)) and not ended_by_itself:
                done[target.id] = target
        if verb is Verb.CANCEL:  # accounting may have no trace of it, or not say who killed it
            names_deletions = self._statuses.session.tracker.names_deletions
            gone = (
                job
                for job in done.values()
                if job.id not in queued and (job.state is JobState.PENDING or not names_deletions)
            )
            endings = (
                job.after_the_queue(JobState.CANCELLED)._replace(end=ended_at) for job in gone
            )
            self._statuses.remember(endings)
        others = (
            _with_current_state(other, queued)
            for other in self._action.targets
            if other.id not in done
        )
        missed = [_why_not(tasks) for tasks in by_number(others).values()]
        if missed and words:
            missed.append(words)
        if not done:
            raise RefusedError(f"not {DONE[verb]}: {'; '.join(missed)}")
        return ActionResult(list(done.values()), missed)


async def _queue(statuses: StatusReader, targets: Sequence[Job]) -> dict[str, Job]:
    session = statuses.session
    refs = {Ref.of(job.id if job.id.isdecimal() else job.array_id or job.id) for job in targets}
    jobs = await session.queued(refs)
    return {job.id: job for job in jobs}


def _with_current_state(target: Job, queued: Mapping[str, Job]) -> Job:
    current = queued.get(target.id)
    if current is None:
        return target._replace(state=JobState.ENDED, wait=None)
    return target._replace(state=current.state, wait=current.wait)


def _applies(verb: Verb, job: Job) -> bool:
    if verb is Verb.CANCEL:
        return job.active and job.state is not JobState.COMPLETING
    return job.state is JobState.PENDING and job.held == (verb is Verb.RELEASE)


def _is_done(verb: Verb, job: Job | None) -> bool:
    """Says whether the verb has taken effect. The job is None if it has left the queue."""
    if job is None:
        return verb is not Verb.HOLD
    if verb is Verb.CANCEL:
        return job.state in (JobState.CANCELLED, JobState.COMPLETING, JobState.ENDED)
    return job.held == (verb is Verb.HOLD)


def _complained_about(words: str) -> list[Ref]:
    """Returns the jobs that the client complained about. If one is gone, it ended by itself."""
    complaints = filter(_COMPLAINT.search, words.split("; "))
    return [Ref.of(job_id) for line in complaints for job_id in _JOB_ID.findall(line)]


def _is_among(job: Job, refs: Sequence[Ref]) -> bool:
    numbers = (without_cluster(job.number), job.id)
    return any(ref.number in numbers and job.task in (ref.tasks or [job.task]) for ref in refs)


def _why_skipped(lineage: Lineage) -> str:
    words = _why_not(lineage.last)
    return words if len(lineage.attempts) == 1 else f"{lineage.first[0].number} was rerun; {words}"


def _why_not(jobs: Sequence[Job]) -> str:
    first = next((job for job in jobs if job.active), jobs[0])
    if first.state in (JobState.UNKNOWN, JobState.ENDED):
        return f"{named(jobs)} is not in your queue"
    if len({job.state_word for job in jobs}) > 1:
        return f"{named(jobs)}: {tally(jobs)}"
    if first.state not in FINISHED:
        return f"{named(jobs)} is {first.state_word}"
    if len(jobs) == 1:
        return f"{named(jobs)} has ended ({first.state_word})"
    return f"{named(jobs)} has ended"
