"""Submitting a workload's sleeping jobs on schedule, and following them."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from cluster_tui.model.errors import ClusterTuiError, InputError, LoginError, RefusedError
from cluster_tui.model.job import FINAL, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.units import MIB, spell_duration
from cluster_tui.services.jobs.composing import checked_draft
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.sending import send
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.waiting import Waiter
from cluster_tui.workload.outcome import Served, WorkloadResult
from cluster_tui.workload.scaling import Fitted, Sleeper

MOST_SLEEPERS = 10_000
_REFUSALS_IN_A_ROW = 5
_NO_LAUNCHER = "  # without MPIRUN: one sleep holds all the nodes"
# A job that was cancelled before it started can have the time of its end as a start.
_RAN = FINAL - {JobState.CANCELLED}


class WorkloadRun:
    def __init__(self, session: JobSession, fitted: Fitted, account: str) -> None:
        self.tag = f"wl-{secrets.token_hex(3)}"
        """Each job's name starts with this tag."""
        self.fitted = fitted
        self.sent: dict[str, Sleeper] = {}
        """Holds the submitted jobs by their numbers."""
        self.refused = 0
        self.lateness = 0.0
        """The submission that was furthest behind schedule was this many seconds late."""
        self.tasks: Sequence[Job] = ()
        self._session, self._account = session, account
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        self._stopped.set()

    async def check(self, *, force: bool) -> Draft:
        """Raises unless each shape of job can be asked for, and the largest could run.

        The largest jobs are judged for each pair of partition and QOS. Returns the first job's
        draft.
        """
        jobs = dict(enumerate(self.fitted.sleepers, 1))
        shapes = {(job.partition, job.nodes, job.cores): number for number, job in jobs.items()}
        largest = {
            (job.partition, job.qos, size): number
            for size in ("nodes", "cores", "memory", "walltime")
            for number, job in sorted(jobs.items(), key=lambda item: getattr(item[1], size))
        }
        judged = set(largest.values())
        for number in sorted({*shapes.values(), *judged}):
            try:
                await self._draft(number, force=force, judged=number in judged)
            except (InputError, RefusedError) as error:
                kind = RefusedError if isinstance(error, RefusedError) else InputError
                raise kind(f"job {number} of the workload: {error}") from error
        return await self._draft(1)

    async def run(
        self, statuses: StatusReader, progress: Callable[[], None], notify: Callable[[str], None]
    ) -> None:
        """Runs until all jobs have ended, or until `stop`. A submission under way is finished."""
        waiter = Waiter(statuses, (), notify=notify)
        waiter.expects_more = True

        def on_poll(jobs: Sequence[Job]) -> None:
            self.tasks = jobs
            progress()

        async def watch() -> None:
            try:
                await waiter.run(on_poll)
            except ClusterTuiError as error:
                notify(str(error))
            finally:
                self._stopped.set()

        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watch())
            await self._submit_all(waiter, progress, notify)
            waiter.expects_more = False
            await self._stopped.wait()
            watching.cancel()

    async def look_again(self, statuses: StatusReader) -> None:
        """Updates the jobs that had not ended, since the last look is out of date after a stop."""
        known = {job.number: job for job in self.tasks if job.state in FINAL}
        if refs := [Ref.of(number) for number in self.sent if number not in known]:
            self.tasks = [*known.values(), *await statuses.look(refs)]

    async def leftovers(self) -> list[Job]:
        """Returns the run's active jobs. Going by name also finds one that got no answer."""
        session = self._session
        queued = await session.queued()
        return [job for job in queued if job.active and job.name.startswith(f"{self.tag}-")]

    def outcome(self) -> WorkloadResult | None:
        """Sums up the jobs that have run and ended, by the scheduler's own clock."""
        served = [
            Served(sleeper.job_class, sleeper.nodes * sleeper.cores, job.submit, job.start, job.end)
            for job in self.tasks
            if (sleeper := self.sent.get(job.number)) and job.state in _RAN
            if job.submit and job.start and job.end
        ]
        return WorkloadResult(served, self.fitted.cores) if served else None

    async def _submit_all(
        self, waiter: Waiter, progress: Callable[[], None], notify: Callable[[str], None]
    ) -> None:
        began, in_a_row = time.monotonic(), 0
        for number, sleeper in enumerate(self.fitted.sleepers, 1):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), began + sleeper.due - time.monotonic())
            if self._stopped.is_set():
                return
            self.lateness = max(self.lateness, time.monotonic() - began - sleeper.due)
            try:
                submission = await send(self._session, await self._draft(number))
                ref = Ref.of(submission.full_id)
            except ClusterTuiError as error:
                self.refused += 1
                in_a_row += 1
                notify(f"job {number}: {error}")
                if in_a_row == _REFUSALS_IN_A_ROW or isinstance(error, InputError | LoginError):
                    notify("no more are submitted")
                    self.stop()
            else:
                in_a_row = 0
                self.sent[ref.number] = sleeper
                waiter.add([ref])
            progress()

    async def _draft(self, number: int, *, force: bool = False, judged: bool = False) -> Draft:
        values = await self._values(number)
        return await checked_draft(self._session, values, force=force or not judged, judged=judged)

    async def _values(self, number: int) -> dict[str, object]:
        sleeper = self.fitted.sleepers[number - 1]
        spread = sleeper.nodes > 1  # as MPI tasks, which every scheduler can place
        counts_memory = sleeper.memory and "memory" in (await self._session.form_rules()).fields
        comment = _NO_LAUNCHER if spread else ""
        return {
            "name": f"{self.tag}-{number}",
            "command": f"sleep {sleeper.seconds}{comment}",
            "walltime": spell_duration(sleeper.walltime),
            "nodes": sleeper.nodes,
            "tasks" if spread else "cores": sleeper.cores,
            "memory": f"{sleeper.memory // MIB}M" if counts_memory else "",
            "partition": sleeper.partition,
            "qos": sleeper.qos,
            "account": self._account,
            "output": "/dev/null",
        }
