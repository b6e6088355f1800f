"""Altering a waiting job in place, and reading back what the scheduler made of it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.request import FOR_A_COMMAND, NO_FILE, JobRequest
from cluster_tui.model.command import Command
from cluster_tui.model.errors import ClusterTuiError, FieldError, RefusedError, UndecidedError
from cluster_tui.model.indexes import spell_array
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
    requests: Sequence[JobRequest]
    """These describe each component as it is now. There are none if the scheduler does not say."""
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
    requests = await _current_requests(session, tasks)
    return Waiting(tasks, not others, requests, any(job.wait for job in others))


def _by_component(tasks: Sequence[Job]) -> list[Sequence[Job]]:
    """Each component of a heterogeneous job has settings of its own."""
    return [[task] for task in tasks] if "+" in tasks[0].id else [tasks]


async def _current_requests(session: JobSession, tasks: Sequence[Job]) -> list[JobRequest]:
    requests = []
    for component in _by_component(tasks):
        if (settings := await session.cluster.ask(JobSettings(component[0]))) is None:
            return []
        fields = dict(settings) | {"script": NO_FILE}
        throttle = fields.pop("throttle", "")
        if indexes := [task.task for task in component if task.task is not None]:
            fields["array"] = spell_array(indexes, throttle)
        requests.append(JobRequest.read(fields)[0])
    return requests


async def described(session: JobSession, requests: Sequence[JobRequest]) -> EffectiveRequest:
    submitter = await session.submitter()
    each = [submitter.effective(request, "", {}) for request in requests]
    return replace(each[0], components=tuple(part.components[0] for part in each))


async def prepare(session: JobSession, job: Waiting, changes: JobRequest) -> Alteration:
    assert job.requests, "only a job whose settings are known can be altered"
    tasks, submitter = job.tasks, await session.submitter()
    in_place = changes.but(**JobRequest().model_dump(include=_ONLY_AT_SUBMISSION))
    if changes.after.refs:
        in_place = in_place.but(dependency=with_last_attempts(session.store, changes.after))
    changed = [
        submitter.overridden(submitter.overlaid(request, in_place), "", {}).job
        for request in job.requests
    ]
    old, new = await described(session, job.requests), await described(session, changed)
    sizes = [[component.size for component in each.components] for each in (old, new)]
    if len(changed) > 1 and sizes[0] != sizes[1]:
        raise FieldError("", f"{tasks[0].number} has several components; a size does not say which")
    if not changes.texts().keys().isdisjoint(_ONLY_AT_SUBMISSION):
        return Alteration(tasks, old, new, None)
    commands: list[Command] = []
    for component, before, after in zip(_by_component(tasks), job.requests, changed, strict=True):
        array = tasks[0].array_id if job.whole else ""
        ids = [array] if array else [task.id for task in component]
        if (more := submitter.alteration(ids, before, after)) is None:
            return Alteration(tasks, old, new, None)
        commands += more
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
        now = await _current_requests(self._session, self._alteration.tasks)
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
        seen = _texts(self._seen) if self._seen else {}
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
                missed.append(f"its {wanted.field} became {found.after or found.unset}")
            else:
                missed.append(f"its {wanted.field} is still {wanted.before or wanted.unset}")
        return Altered(made, missed)


def _is_part_of(shown: str, wanted: str) -> bool:
    """A scheduler drops what is met of a dependency, and has its own spelling for the rest."""
    numbers = [set(re.findall(r"(?:^|[:,?])(\d+)", text)) for text in (shown, wanted)]
    return numbers[0] <= numbers[1]


def _texts(request: EffectiveRequest) -> dict[str, str]:
    """A scheduler shows one core and one task whether or not the job named them."""
    texts = {"cores": "1", **request.texts()}
    return {key: text for key, text in texts.items() if (key, text) != ("tasks", "1 in all")}


def _differences(before: EffectiveRequest, after: EffectiveRequest) -> list[Difference]:
    old, new = _texts(before), _texts(after)
    pairs = (Difference(key, old.get(key, ""), new.get(key, "")) for key in {**old, **new})
    return [pair for pair in pairs if pair.before != pair.after]
