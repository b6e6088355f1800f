"""Running a shell: waiting for its job, lending it the terminal, and leaving nothing behind."""

import asyncio
import re
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import NamedTuple

from cluster_tui.model import clock
from cluster_tui.model.command import Channel, Command
from cluster_tui.model.errors import ClusterTuiError, RefusedError, SchedulerError, UndecidedError
from cluster_tui.model.job import Job, JobState, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.shells import Attachment, is_kept_shell
from cluster_tui.model.units import format_duration, format_time
from cluster_tui.schedulers.responses import Response
from cluster_tui.services.acting import Change, act
from cluster_tui.services.jobs.actions import act_without_asking
from cluster_tui.services.jobs.sending import send
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.shells import keeping
from cluster_tui.services.shells.preparing import NewShell, ShellInJob, shells_of, with_nodes
from cluster_tui.transport.console import Console
from cluster_tui.transport.tunnel import FAR_END, Tunnel

_FIRST_PAUSES = (1, 1, 2, 3)  # seconds; most shells start at once
_ENDING_PAUSES = (1, 1, 2, 3, 5, 8, 10)  # seconds; a site's epilog can take a while
_LINK_LOST = 255
_CUT_SHORT = (JobState.TIMEOUT, JobState.CANCELLED, JobState.PREEMPTED, JobState.OUT_OF_MEMORY)
_COMPLAINT = re.compile(r"(srun|qrsh|qsub|slurmstepd[^:]*|error): (?!.* Exited with)|Unable to run")
_NO_PROGRAM = "the node has neither tmux nor screen, so no shell can be kept; its job has ended"


class Ending(NamedTuple):
    exit_code: int
    remark: str = ""
    complaint: str = ""
    """The scheduler's client printed this last. It is still on the terminal."""


class Port(NamedTuple):
    here: int
    there: int


async def run_shell(
    statuses: StatusReader, shell: NewShell | ShellInJob, ports: Sequence[Port], greeting: str = ""
) -> Ending:
    """Cancelling this hangs up on the shell, and returns only once that is cleaned up."""
    statuses.session.check_changeable()
    console = Console()
    if greeting:
        console.say(greeting)
    task = asyncio.ensure_future(_Shell(statuses, console).run(shell, ports))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        console.stop(signal.SIGHUP)
        await asyncio.wait([task])
        if not task.cancelled() and (words := task.exception() or task.result().remark):
            console.say(str(words))
        raise


class _Shell:
    def __init__(self, statuses: StatusReader, console: Console) -> None:
        self._statuses, self._session, self._console = statuses, statuses.session, console
        self._job: Job | None = None
        self._node = self._name = ""
        """An interactive job prints no id, so it is found by its unique name."""
        self._has_attached = False

    async def _look(self) -> Job | None:
        if self._name:
            jobs = await self._session.queued()
            return next((job for job in jobs if job.name == self._name), None)
        if not self._job:
            return None
        ref = Ref.of(self._job.id, exact=True)
        return (await self._statuses.look([ref], tolerant=True))[0]

    async def run(self, shell: NewShell | ShellInJob, ports: Sequence[Port]) -> Ending:
        async with AsyncExitStack() as stack:
            for port in ports:
                tunnel = Tunnel(partial(self._far_end, port.there), self._console.say)
                stack.push_async_callback(tunnel.close)
                await tunnel.listen(port.here)
                self._console.say(f"the job's port {port.there} is at localhost:{port.here}")
            stack.enter_context(self._console.lent())
            if isinstance(shell, ShellInJob):
                return await self._enter(shell, "Ctrl-C leaves it")
            if shell.command:
                return await self._start(shell.command, shell.draft.name)
            return await self._start_kept(shell)

    async def _far_end(self, port: int) -> Channel:
        if not self._job or self._job.wait:
            self._job = await self._look()
        if not (job := self._job) or job.wait:
            raise RefusedError("the job does not run yet")
        job = await with_nodes(self._session, job)
        how = Attachment("", ("python3", "-c", FAR_END, str(port)), False, is_helper=True)
        shells = await shells_of(self._session)
        command = shells.enter(job, self._node or job.nodes[0], how)
        return await self._session.cluster.source.channel(command)

    async def _start(self, command: Command, name: str) -> Ending:
        self._name = name

        async def attach() -> Ending:
            waiting = asyncio.create_task(self._wait("Ctrl-C withdraws it"))
            try:
                return await self._attach(command)
            finally:
                waiting.cancel()

        return await act(_Interactive(self._statuses, self._console, attach, self._look, name))

    async def _start_kept(self, shell: NewShell) -> Ending:
        submission = await send(self._session, shell.draft)
        job = Job.sparse(submission.id, JobState.PENDING, name=shell.draft.name)
        try:
            ending = await self._enter(ShellInJob(job, shell.how), "Ctrl-C withdraws it")
        except SchedulerError as error:
            raise UndecidedError(f"{error}; {_how_to_return(job)}") from error
        if self._console.was_interrupted and not self._has_attached:
            await act_without_asking(self._statuses, Verb.CANCEL, [Ref.of(job.id, exact=True)])
            return ending._replace(remark=f"job {job.id} is withdrawn")
        return ending

    async def _enter(self, shell: ShellInJob, hint: str) -> Ending:
        console = self._console
        self._job, self._node = shell.job, shell.node
        if shell.job.state is not JobState.RUNNING:
            waiting = asyncio.create_task(self._wait(hint))
            waits = waiting, asyncio.create_task(console.stopped.wait())
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            for each in waits:
                each.cancel()
            if waiting.done():
                waiting.result()
        job = self._job or shell.job
        comes_back = _how_to_return(job)
        if console.stopped.is_set():
            return Ending(128 + console.stopped_by, comes_back)
        _check_runs(await self._with_outcome(job))
        shell = shell._replace(job=await with_nodes(self._session, job))
        command = shell.command(await shells_of(self._session))
        if shell.joins_kept_shell:
            console.say(f"joining job {job.id}; to leave it running, {keeping.HOW_TO_DETACH}")
        else:
            console.say(command.as_typed())
        ending = await self._attach(command)
        if not shell.joins_kept_shell:
            return ending
        if ending.exit_code == 0:
            return Ending(0, comes_back if keeping.DETACHED in console.last_lines else "")
        if ending.exit_code == keeping.NO_PROGRAM:
            raise RefusedError(_NO_PROGRAM)
        with suppress(SchedulerError):
            _check_runs(await self._with_outcome(await self._look() or job))
        return ending._replace(remark="; ".join(filter(None, [ending.remark, comes_back])))

    async def _with_outcome(self, job: Job) -> Job:
        """Waits while a job's nodes are cleaned up, as only then is it told how the job ended."""
        words = f"Job {job.id} is ending. Waiting to learn why; Ctrl-C leaves it"
        for pause in _ENDING_PAUSES:
            if job.state is not JobState.COMPLETING or self._console.stopped.is_set():
                break
            self._console.show_status(lambda: words)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._console.stopped.wait(), pause)
            with suppress(SchedulerError):
                job = await self._look() or job
        self._console.hide_status()
        return job

    async def _attach(self, command: Command) -> Ending:
        source, console = self._session.cluster.source, self._console
        async with source.attached(command, has_terminal=console.has_terminal) as local:
            self._has_attached = True
            exit_code = await console.run(local)
        if source.ssh and exit_code == _LINK_LOST and console.has_terminal:
            return Ending(exit_code, f"the connection to {source.ssh.host} may have been lost")
        complaints = filter(_COMPLAINT.match, console.last_lines)
        return Ending(exit_code, complaint=next(iter(complaints), ""))

    async def _wait(self, hint: str) -> None:
        """Says why the job waits, until it no longer does. It rides out an outage."""
        console, pacer = self._console, self._session.cluster.pacer()
        said: set[str] = set()  # a reason can go back and forth
        first_pauses, began, failed = iter(_FIRST_PAUSES), clock.monotonic(), False
        while True:
            pause = next(first_pauses, None)
            await (pacer.pause(failed=failed) if pause is None else clock.sleep(pause))
            outputs = console.outputs
            try:
                job, failed = await self._look(), False
            except SchedulerError:
                job, failed = None, True
            if job is None:
                continue
            self._job = job
            if not job.wait:
                console.hide_status()
                return
            if console.outputs == outputs:  # or the shell may have started meanwhile
                if job.explanation not in said:
                    said.add(job.explanation)
                    console.say(_why(job, self._session.now))
                console.show_status(partial(_waiting_words, job, began, hint))


def _how_to_return(job: Job) -> str:
    return f"job {job.id} goes on; `cluster-tui shell {job.id}` enters it"


def _how_it_ended(job: Job) -> str:
    how = "" if job.state is JobState.COMPLETING else f": {job.explanation or job.state_word}"
    return f"job {job.id} has ended{how}"


def _why(job: Job, now: int) -> str:
    never = " It never starts as it is." if job.stuck else ""
    start = f" The scheduler expects it at {format_time(job.start, now)}." if job.start else ""
    return f"job {job.id} waits. {job.explanation}{never}{start}"


def _waiting_words(job: Job, began: float, hint: str) -> str:
    waited = format_duration(clock.monotonic() - began)
    return f"Waiting for {waited} ({job.wait.summary if job.wait else ''}); {hint}"


def _check_runs(job: Job) -> None:
    if job.exit_code == keeping.NO_PROGRAM and is_kept_shell(job):
        raise RefusedError(_NO_PROGRAM)
    if job.state is not JobState.RUNNING:
        raise RefusedError(_how_it_ended(job))


class _Interactive(Change[Ending]):
    """Its command lasts as long as the shell. What is confirmed is that the job has ended."""

    def __init__(
        self,
        statuses: StatusReader,
        console: Console,
        attach: Callable[[], Awaitable[Ending]],
        find: Callable[[], Awaitable[Job | None]],
        name: str,
    ) -> None:
        self._statuses, self._console, self._name = statuses, console, name
        self._attach, self._find = attach, find
        self._ending, self._looks = Ending(1), 0

    async def send(self) -> Response:
        self._ending = await self._attach()
        return Response(succeeded=True)

    def pauses(self, response: Response) -> Sequence[float]:
        return 0, 1, 2, 2, 4

    async def look(self, response: Response, *, last: bool) -> Ending | None:
        """A job that was left in the usual way gets some seconds to end by itself."""
        job, self._looks = await self._find(), self._looks + 1
        if job and job.active and job.state is not JobState.COMPLETING:
            if self._console.stopped.is_set() or self._looks > 2:
                with suppress(RefusedError):  # it has just ended
                    ref = Ref.of(job.id, exact=True)
                    await act_without_asking(self._statuses, Verb.CANCEL, [ref])
            return None
        if job and job.state is JobState.COMPLETING and self._ending.complaint and not last:
            return None  # how it has ended is not told yet
        if job and job.state in _CUT_SHORT and not self._console.stopped.is_set():
            return Ending(self._ending.exit_code or 1, _how_it_ended(job))
        if not response.succeeded:
            raise RefusedError(f"the shell did not start: {response.words}")
        if self._console.was_interrupted:
            return self._ending._replace(remark="the job is withdrawn")
        return self._ending

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> Ending:
        cause = failure or "it is still in the queue"
        raise UndecidedError(
            f"it is not known whether the shell's job has ended ({cause}); "
            f"look for a job named {self._name}"
        )
