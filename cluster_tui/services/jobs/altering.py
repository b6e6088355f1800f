"""Altering a waiting job in place, and reading back what the scheduler made of it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.request import FOR_A_COMMAND, NO_FILE, JobRequest
from cluster_tui.model.command import Command
from cluster_tui.model.errors import ClusterTuiError, FieldError, RefusedError, UndecidedError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import Ref, joined
from cluster_tui.model.tasks import named
from cluster_tui.model.user_queries import JobSettings
from cluster_tui.schedulers.responses import Response
from cluster_tui.services.acting import Change, act
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.targets import with_last_attempts

_ONLY_AT_SUBMISSION = {*FOR_A_COMMAND, "script", "arguments", "directory", "start"}
_PAUSES = (0, 1, 2)
_WITHOUT_A_DEFAULT = ("dependency", "gpus", "constraint", "reservation", "hosts")


class Difference(NamedTuple):
    field: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.field} {self.before or self.unset} → {self.after or self.unset}"

    @property
    def unset(self) -> str:
        return "none" if self.field in _WITHOUT_A_DEFAULT else "default"


class Waiting(NamedTuple):
    """Some waiting tasks of one job."""

    tasks: Sequence[Job]
    whole: bool
    """No other task of the job is active."""
    request: JobRequest | None
    """This describes the job as it is now, if the scheduler says that much."""
    others_wait: bool = False
    """The job has further waiting tasks."""

    @property
    def refs(self) -> list[Ref]:
        if self.whole and self.tasks[0].array_id:  # PBS holds no single tasks
            return [Ref(self.tasks[0].number, array=True, exact=True)]
        return joined(Ref.of(task.id, exact=True) for task in self.tasks)


class Alteration(NamedTuple):
    """A change to the waiting tasks of one job that is prepared, but not yet sent."""

    tasks: Sequence[Job]
    before: EffectiveRequest
    after: EffectiveRequest
    commands: Sequence[Command] | None
    """There are no commands if the scheduler cannot make the change in place."""

    @property
    def differences(self) -> list[Difference]:
        return _differences(self.before, self.after)


class Altered(NamedTuple):
    made: Sequence[Difference]
    missed: Sequence[str]
    """Says what did not come out as it was asked for."""


async def waiting(session: JobSession, tasks: Sequence[Job]) -> Waiting:
    first = tasks[0]
    listed = await session.queued([Ref(first.number, array=True)]) if first.array_id else []
    ids = {job.id for job in tasks}
    active = (job for job in listed if job.active and job.number == first.number)
    others = [job for job in active if job.id not in ids]
    request = await _current_request(session, tasks)
    return Waiting(tasks, not others, request, any(job.wait for job in others))


async def _current_request(session: JobSession, tasks: Sequence[Job]) -> JobRequest | None:
    """Returns a request that describes the job as it is now, if the scheduler says that much."""
    if (settings := await session.cluster.ask(JobSettings(tasks[0]))) is None:
        return None
    fields = dict(settings)
    throttle = fields.pop("throttle", "")
    if indexes := [task.task for task in tasks if task.task is not None]:
        fields["array"] = f"{spell_indexes(indexes)}%{throttle}".removesuffix("%")
    return JobRequest.read(fields | {"script": NO_FILE})[0]


async def described(session: JobSession, request: JobRequest) -> EffectiveRequest:
    return (await session.submitter()).effective(request, "", {})


async def prepare(session: JobSession, job: Waiting, changes: JobRequest) -> Alteration:
    tasks, whole, before, _ = job
    assert before, "only a job whose settings are known can be altered"
    submitter = await session.submitter()
    in_place = changes.but(**JobRequest().model_dump(include=_ONLY_AT_SUBMISSION))
    if changes.after.refs:
        in_place = in_place.but(dependency=with_last_attempts(session.store, changes.after))
    after, *_ = submitter.overridden(submitter.overlaid(before, in_place), "", {})
    old, new = await described(session, before), await described(session, after)
    if "+" in tasks[0].id and new.components[0].size != old.components[0].size:
        raise FieldError("", f"{tasks[0].number} has several components; a size does not say which")
    ids = [tasks[0].array_id] if whole and tasks[0].array_id else [task.id for task in tasks]
    commands = None
    if changes.texts().keys().isdisjoint(_ONLY_AT_SUBMISSION) and after.indexes == before.indexes:
        commands = submitter.alteration(ids, before, after)
    return Alteration(tasks, old, new, commands)


async def carry_out(session: JobSession, alteration: Alteration) -> Altered:
    """Sends the commands, and raises unless the scheduler then shows some of the change."""
    session.check_changeable()
    return await act(_Altering(session, alteration))


class _Altering(Change[Altered]):
    def __init__(self, session: JobSession, alteration: Alteration) -> None:
        self._session, self._alteration = session, alteration
        self._seen: EffectiveRequest | None = alteration.before

    async def send(self) -> Response:
        session, responses = self._session, []
        for command in self._alteration.commands or ():
            responses.append(await session.tracker.send(session.run, command))
        words = "; ".join(response.words for response in responses if not response.succeeded)
        return Response(words, succeeded=all(response.succeeded for response in responses))

    def pauses(self, response: Response) -> Sequence[float]:
        return _PAUSES if response.succeeded else _PAUSES[:2]

    async def look(self, response: Response, *, last: bool) -> Altered | None:
        now = await _current_request(self._session, self._alteration.tasks)
        self._seen = await described(self._session, now) if now else None
        result = self._result(response)
        return None if result.missed else result

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> Altered:
        job = named(self._alteration.tasks)
        if failure or self._seen is None:
            cause = "; ".join(
                filter(None, [response.words, str(failure or "it has left the queue")])
            )
            raise UndecidedError(f"{cause}, so it is not known whether {job} was changed")
        result = self._result(response)
        if not result.made:
            raise RefusedError(
                f"{job} was not changed: {response.words or '; '.join(result.missed)}"
            )
        return result._replace(missed=[*result.missed, *filter(None, [response.words])])

    def _result(self, response: Response) -> Altered:
        seen = self._seen.texts() if self._seen else {}
        made, missed = [], []
        for wanted in self._alteration.differences:
            found = wanted._replace(after=seen.get(wanted.field, ""))
            is_taken = wanted.field == "dependency" and response.succeeded and self._seen
            if (
                is_taken and _is_part_of(found.after, wanted.after)
            ) or found.after.lower() == wanted.after.lower():
                made.append(found)
            elif found.after != wanted.before and self._seen:
                made.append(found)
                missed.append(f"its {wanted.field} became {found.after}, not {wanted.after}")
            else:
                missed.append(f"its {wanted.field} is still {wanted.before or wanted.unset}")
        return Altered(made, missed)


def _is_part_of(shown: str, wanted: str) -> bool:
    """A scheduler drops what is met of a dependency, and has its own spelling for the rest."""
    numbers = [set(re.findall(r"(?:^|[:,?])(\d+)", text)) for text in (shown, wanted)]
    return numbers[0] <= numbers[1]


def _differences(before: EffectiveRequest, after: EffectiveRequest) -> list[Difference]:
    old, new = before.texts(), after.texts()
    pairs = (Difference(key, old.get(key, ""), new.get(key, "")) for key in {**old, **new})
    return [pair for pair in pairs if pair.before != pair.after]
