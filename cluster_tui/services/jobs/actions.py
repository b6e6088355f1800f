"""Cancelling, holding and releasing jobs. Answers are no guide, so the result is looked at."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model import clock
from cluster_tui.model.command import Command
from cluster_tui.model.errors import ClusterTuiError, RefusedError, UndecidedError
from cluster_tui.model.job import FINISHED, Job, JobState, Verb
from cluster_tui.model.job_ids import Ref, without_cluster
from cluster_tui.model.tasks import by_number, named, tally
from cluster_tui.schedulers.answers import Answer
from cluster_tui.services.acting import Change, act
from cluster_tui.services.jobs import arrivals
from cluster_tui.services.jobs.attempts import Attempts, Lineage
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.store import Store
from cluster_tui.services.jobs.targets import is_whole
from cluster_tui.services.jobs.turns import note_cancellation

DONE = {Verb.CANCEL: "cancelled", Verb.HOLD: "held", Verb.RELEASE: "released"}
_PAUSES = (0, 0.5, 1, 2, 4, 8, 15)  # between looks at whether it worked
_PAUSES_AFTER_WORDS = 4
_FRESH = 1  # seconds for which a look will do
_COMPLAINT = re.compile("error|denied|not exist|unknown job|finished|already", re.IGNORECASE)
_JOB_ID = re.compile(r"\b\d{1,15}(?:[._]\d{1,9}|\[\d{1,9}\])?")


class Action(NamedTuple):
    verb: Verb
    targets: Sequence[Job]
    commands: Sequence[Command]
    skipped: Sequence[str]
    """Why the rest of what was named is left alone."""
    looked_at: float


class ActionResult(NamedTuple):
    done: Sequence[Job]
    missed: Sequence[str]
    """Why it was not done to the other targets."""


async def at_once(
    statuses: StatusReader, verb: Verb, refs: Sequence[Ref], *, follows_reruns: bool = True
) -> tuple[Action, ActionResult]:
    """Without a question in between. It also stops a retry that is due or under way."""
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
        raise RefusedError(f"{error}; no retry will follow") if families else error from None
    return action, await carry_out(statuses, action)


def _all_tasks_exist(store: Store, refs: Sequence[Ref]) -> bool:
    records = store.find(ref.number for ref in refs)
    known = (ref for ref in refs if ref.number in records)
    return all(records[ref.number].covers(task) for ref in known for task in ref.tasks)


def _end_retries(store: Store, numbers: Collection[str]) -> list[str]:
    """Returns the families of these jobs."""
    families = list({record.family for record in store.find(numbers).values()})
    for family in families:
        note_cancellation(store, family)
    return families


async def prepare(
    statuses: StatusReader, verb: Verb, refs: Sequence[Ref], *, follows_reruns: bool = False
) -> Action:
    session = statuses.session
    session.check_changeable()
    targets: dict[str, Job] = {}
    ids, skipped = [], []
    attempts = Attempts(statuses, follows_reruns=follows_reruns)
    for lineage in (await attempts.of(refs, tolerant=True)).values():
        if (owner := lineage.first[0].user) not in ("", session.user):
            skipped.append(f"{named(lineage.first)} is {owner}'s")
            continue
        if not any(_applies(verb, report) for report in lineage.last):
            skipped.append(_why_left(lineage))
        for ref, reports in lineage.attempts.items():
            chosen = [report for report in reports if _applies(verb, report)]
            if chosen and chosen[0].array_id and is_whole(ref, chosen[0]):
                ids.append(chosen[0].array_id)  # PBS holds no single tasks
            else:
                ids += (report.id for report in chosen)
            targets |= {report.id: report for report in chosen}
    if not targets:
        raise RefusedError(f"nothing to {verb}: {'; '.join(skipped)}")
    commands = session.tracker.commands(verb, list(dict.fromkeys(ids)))
    return Action(verb, list(targets.values()), commands, skipped, clock.monotonic())


async def carry_out(statuses: StatusReader, action: Action) -> ActionResult:
    """Raises unless it is seen to have worked for some target."""
    now = {target.id: target for target in action.targets}
    if clock.monotonic() - action.looked_at > _FRESH:  # the question was on the screen meanwhile
        now = await _queue(statuses, action.targets)
    change = _Changing(statuses, action, now)
    return await act(change) if change.targets else change.result("")


class _Changing(Change[ActionResult]):
    def __init__(self, statuses: StatusReader, action: Action, now: Mapping[str, Job]) -> None:
        """`now` is the queue as it was last seen."""
        self._statuses, self._action, self._verb, self._now = statuses, action, action.verb, now
        listed = (now[target.id] for target in action.targets if target.id in now)
        self.targets = [report for report in listed if _applies(action.verb, report)]

    async def send(self) -> Answer:
        session, said = self._statuses.session, []
        if self._verb is Verb.CANCEL:
            _end_retries(session.store, {target.number for target in self.targets})
        for position, command in enumerate(self._action.commands):
            try:
                said.append((await session.tracker.send(session.run, command)).words)
            except ClusterTuiError as error:
                if position == 0:
                    raise
                said.append(str(error))
                break
        return Answer("; ".join(dict.fromkeys(filter(None, said))))

    def pauses(self, answer: Answer) -> Sequence[float]:
        is_patient = self._verb is Verb.CANCEL or not answer.words
        return _PAUSES if is_patient else _PAUSES[:_PAUSES_AFTER_WORDS]

    async def look(self, answer: Answer, *, last: bool) -> ActionResult | None:
        now = self._now = await _queue(self._statuses, self.targets)
        if any(each.id in now and _applies(self._verb, now[each.id]) for each in self.targets):
            return None
        return self.result(answer.words)

    def unconfirmed(self, answer: Answer, failure: ClusterTuiError | None) -> ActionResult:
        if failure:
            said = "; ".join(dict.fromkeys(filter(None, [answer.words, str(failure)])))
            which = f"{named(self.targets)} was {DONE[self._verb]}"
            raise UndecidedError(f"{said}, so it is not known whether {which}")
        return self.result(answer.words)

    def result(self, words: str) -> ActionResult:
        verb, now, ended_at = self._verb, self._now, self._statuses.session.now
        denied = _denied(words)
        done = {
            each.id: each
            for each in self.targets
            if _is_done(verb, now.get(each.id)) and (each.id in now or not _is_among(each, denied))
        }
        if verb is Verb.CANCEL:  # a job that never started may leave no trace in the accounts
            gone = (t for t in done.values() if t.state is JobState.PENDING and t.id not in now)
            endings = (
                t._replace(state=JobState.CANCELLED, wait=None, label="", end=ended_at)
                for t in gone
            )
            self._statuses.remember(endings)
        others = (_as_now(each, now) for each in self._action.targets if each.id not in done)
        missed = [_why_not(own) for own in by_number(others).values()]
        if missed and words:
            missed.append(words)
        if not done:
            raise RefusedError(f"not {DONE[verb]}: {'; '.join(missed)}")
        return ActionResult(list(done.values()), missed)


async def _queue(statuses: StatusReader, targets: Sequence[Job]) -> dict[str, Job]:
    session = statuses.session
    refs = {Ref.of(t.id if t.id.isdecimal() else t.array_id or t.id) for t in targets}
    reports = await session.queued(refs)
    return {report.id: report for report in reports}


def _as_now(target: Job, now: Mapping[str, Job]) -> Job:
    later = now.get(target.id)
    return target._replace(
        state=later.state if later else JobState.ENDED, wait=later and later.wait
    )


def _applies(verb: Verb, report: Job) -> bool:
    if verb is Verb.CANCEL:
        return report.active and report.state is not JobState.COMPLETING
    return report.state is JobState.PENDING and report.held == (verb is Verb.RELEASE)


def _is_done(verb: Verb, report: Job | None) -> bool:
    """None for one that has left the queue."""
    if report is None:
        return verb is not Verb.HOLD
    if verb is Verb.CANCEL:
        return report.state in (JobState.CANCELLED, JobState.COMPLETING, JobState.ENDED)
    return report.held == (verb is Verb.HOLD)


def _denied(words: str) -> list[Ref]:
    """The jobs that the client has complained about. One that is gone has then ended by itself."""
    complaints = filter(_COMPLAINT.search, words.split("; "))
    return [Ref.of(job_id) for line in complaints for job_id in _JOB_ID.findall(line)]


def _is_among(report: Job, refs: Sequence[Ref]) -> bool:
    numbers = (without_cluster(report.number), report.id)
    return any(
        ref.number in numbers and report.task in (ref.tasks or [report.task]) for ref in refs
    )


def _why_left(lineage: Lineage) -> str:
    words = _why_not(lineage.last)
    return words if len(lineage.attempts) == 1 else f"{lineage.first[0].number} was rerun; {words}"


def _why_not(reports: Sequence[Job]) -> str:
    first = next((report for report in reports if report.active), reports[0])
    if first.state in (JobState.UNKNOWN, JobState.ENDED):
        return f"{named(reports)} is not in your queue"
    if len({report.state_word for report in reports}) > 1:
        return f"{named(reports)}: {tally(reports)}"
    ended = f"has ended ({first.state_word})" if len(reports) == 1 else "has ended"
    return f"{named(reports)} {ended if first.state in FINISHED else f'is {first.state_word}'}"
