"""Submitting and following jobs from Python. docs/python.md is its manual."""

import asyncio
import dataclasses
import logging
import os
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import (
    ClusterTuiError,
    FieldError,
    InputError,
    RefusedError,
    SchedulerError,
    UndecidedError,
    suggestion,
)
from cluster_tui.model.job import Job, JobState, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import tally
from cluster_tui.planning.typed_values import parse_count
from cluster_tui.services.cluster import cluster as core
from cluster_tui.services.jobs import actions, changing, rerun
from cluster_tui.services.jobs.arrivals import StillActiveError
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.composing import checked_draft
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.finding import find_unanswered
from cluster_tui.services.jobs.logs import Log, task_to_show
from cluster_tui.services.jobs.presets import with_preset
from cluster_tui.services.jobs.repeating import Changes
from cluster_tui.services.jobs.requests import raise_first, read_request
from cluster_tui.services.jobs.sending import Submission, send
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.waiting import Waiter
from cluster_tui.services.logins import logged_in
from cluster_tui.services.places import only_source, open_sources
from cluster_tui.services.settings import Place, Settings, load_configuration

__all__ = [
    "Cluster",
    "ClusterTuiError",
    "Draft",
    "FieldError",
    "InputError",
    "JobRequest",
    "JobState",
    "RefusedError",
    "Report",
    "SchedulerError",
    "Submission",
    "UndecidedError",
]
T = TypeVar("T")
_log = logging.getLogger("cluster_tui")


class Report(NamedTuple):
    """The state of one attempt at a job or a task. docs/python.md explains each field."""

    id: str
    state: JobState
    exit_code: int | None
    task: int | None
    name: str
    start: int | None
    end: int | None
    reason: str
    cpu_efficiency: float | None
    memory_efficiency: float | None


Id = str | int | Submission | Report
Ids = Id | Iterable[Id]


class Cluster:
    """One cluster, chosen as on the command line. Use it in a `with` block."""

    def __init__(
        self,
        name: str = "",
        *,
        scheduler: str | None = None,
        ssh: str | None = None,
        url: str | None = None,
        demo: bool = False,
        config: str | os.PathLike[str] | None = None,
        **settings: object,
    ) -> None:
        known = [field.name for field in dataclasses.fields(Settings)]
        if unknown := settings.keys() - known:
            key = next(iter(unknown))
            raise InputError(f"{key} is not a setting; {suggestion(key, known)}")
        configuration = load_configuration(Path(config) if config else None, settings)
        place = Place(scheduler, ssh, url, demo=demo)
        source = only_source(open_sources(configuration, place, [name] if name else [], None))
        with ExitStack() as stack:
            stack.enter_context(logged_in([source]))
            # With a loop of its own, this also works where one is running, as in a notebook.
            self._loop = asyncio.new_event_loop()
            thread = self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            thread.start()
            stack.callback(self._loop.close)
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self._session = self._run(JobSession.open(core.Cluster(source)))
            self._statuses = StatusReader(self._session)
            self._run(find_unanswered(self._session))
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def preview(self, request: JobRequest | None = None, /, **fields: object) -> Draft:
        """Returns the script and the commands without submitting. It takes what `submit` takes."""
        force, preset = bool(fields.pop("force", False)), str(fields.pop("preset", ""))
        values = with_preset(preset, (request.texts() if request else {}) | _with_ids(fields))
        return self._run(checked_draft(self._session, values, force=force))

    def submit(self, request: JobRequest | None = None, /, **fields: object) -> Submission:
        """Submits a job. The fields are those of JobRequest, and `preset` and `force`."""
        return self._run(send(self._session, self.preview(request, **fields)))

    def status(self, jobs: Ids) -> list[Report]:
        listed = _listed(jobs)
        return _reports(self._run(self._attempts(listed).last(_refs(listed), thorough=True)))

    def wait(
        self,
        jobs: Ids,
        *,
        retries: int = 0,
        delay: float = 0,
        grow: bool = False,
        timeout: float | None = None,
        progress: Callable[[Sequence[Report]], None] = lambda _: None,
    ) -> list[Report]:
        """Returns a report on each task's last attempt. Raises TimeoutError after `timeout`."""
        listed = _listed(jobs)
        waiter = Waiter(
            self._statuses,
            _refs(listed),
            retries=retries,
            delay=delay,
            grows=grow,
            follows_reruns=bool(retries) or _includes_reruns(listed),
            notify=_log.info,
        )
        work = waiter.run(lambda tasks: progress(_reports(tasks)))
        try:
            return _reports(self._run(asyncio.wait_for(work, timeout)))
        except TimeoutError:
            raise TimeoutError(f"not over after {timeout} s: {tally(waiter.tasks)}") from None

    def cancel(self, jobs: Ids) -> None:
        self._act(Verb.CANCEL, jobs)

    def hold(self, jobs: Ids) -> None:
        self._act(Verb.HOLD, jobs)

    def release(self, jobs: Ids) -> None:
        self._act(Verb.RELEASE, jobs)

    def change(self, job: Id, *, replace: bool = False, **fields: object) -> str:
        """Changes a waiting job, and returns its id, which is a new one if it was replaced."""
        statuses, changes = self._statuses, self._changes(fields)
        self._session.check_changeable()
        work = changing.waiting_jobs(statuses, _refs(job), follows_reruns=_includes_reruns(job))
        jobs, skipped = self._run(work)
        if not jobs:
            raise RefusedError("; ".join(skipped))
        changed = _id(job)
        for waiting in jobs:
            change = self._run(changing.prepare(statuses, waiting, changes))
            if change.refusals and not changes.force:
                raise RefusedError(f"it could then not run: {' '.join(change.refusals.values())}")
            if change.replacement and not replace:
                raise RefusedError("this change needs a new job; replace=True submits it")
            result = self._run(changing.carry_out(statuses, change))
            if result.missed:
                raise RefusedError("; ".join(result.missed))
            if change.replacement:
                changed = result.ids[0]
        return changed

    def resubmit(
        self, job: Id, *, everything: bool = False, copy: bool = False, **fields: object
    ) -> Submission:
        """Submits a job again, with any fields that are to be different.

        Only the tasks of an array that did not complete run again, unless `everything` is set.
        """
        refs, changes = _refs(job), self._changes(fields)
        prepared = rerun.prepare(self._statuses, refs, changes, everything=everything, copy=copy)
        try:
            return self._run(rerun.resubmit(self._statuses, self._run(prepared).draft))
        except StillActiveError as error:
            words = f"not resubmitted: {error}; copy=True submits a second copy"
            raise RefusedError(words) from error

    def log(self, job: Id, *, stderr: bool = False) -> str:
        """Returns the last megabyte of the log, as the job wrote it."""
        tasks = self._run(self._attempts(job).last(_refs(job)))
        log = Log(self._statuses, task_to_show(tasks, str(job)), error=stderr)
        self._run(log.last())
        return log.window.data.decode(errors="replace")

    def _changes(self, fields: dict[str, object]) -> Changes:
        force, throttle = bool(fields.pop("force", False)), fields.pop("throttle", None)
        request, problems = self._run(read_request(self._session, _with_ids(fields)))
        raise_first(problems)
        return Changes(request, None if throttle is None else parse_count(str(throttle), 0), force)

    def _attempts(self, jobs: object) -> Attempts:
        return Attempts(self._statuses, follows_reruns=_includes_reruns(jobs))

    def _act(self, verb: Verb, jobs: Ids) -> None:
        if not (listed := _listed(jobs)):
            return
        follows = _includes_reruns(listed)
        work = actions.act_without_asking(
            self._statuses, verb, _refs(listed), follows_reruns=follows
        )
        _, result = self._run(work)
        if result.missed:
            raise RefusedError(f"not {actions.DONE[verb]}: {'; '.join(result.missed)}")

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is self._thread:
            work.close()
            raise InputError(
                "`progress` cannot use the cluster; raise an exception to stop waiting"
            )
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C
            if hasattr(self, "_session"):  # it is not there yet while the cluster is opened
                for notice in self._session.store.take_notices():
                    _log.warning(notice)


def _reports(jobs: Iterable[Job]) -> list[Report]:
    return [
        Report(
            id=job.id,
            state=job.state,
            exit_code=job.exit_code,
            task=job.task,
            name=job.name,
            start=job.start,
            end=job.end,
            reason=job.explanation,
            cpu_efficiency=job.cpu_efficiency,
            memory_efficiency=job.memory_efficiency,
        )
        for job in jobs
    ]


def _with_ids(fields: dict[str, object]) -> dict[str, object]:
    """A dependency can be given as submissions or reports."""
    if isinstance(after := fields.get("dependency"), str | None):
        return fields
    return fields | {"dependency": [_id(job) for job in _listed(after)]}


def _refs(jobs: object) -> list[Ref]:
    return [Ref.of(_id(job), exact=isinstance(job, Report)) for job in _listed(jobs)]


def _includes_reruns(jobs: object) -> bool:
    """A `Report` means one attempt, while any other id also means the job's reruns."""
    return not all(isinstance(job, Report) for job in _listed(jobs))


def _listed(jobs: object) -> list[object]:
    return list(jobs) if isinstance(jobs, Iterable) and not isinstance(jobs, Id) else [jobs]


def _id(job: object) -> str:
    if isinstance(job, Submission):
        return job.full_id
    return job.id if isinstance(job, Report) else str(job)
