"""From fields or a job's id to the very command of a shell, with the checks of a submission."""

import asyncio
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.layouts import Estimate
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.shells import KEPT_NAME, Attachment, is_kept_shell
from cluster_tui.model.tasks import named
from cluster_tui.model.units import HOUR
from cluster_tui.model.user_queries import JobNodes
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.submitter import words_of
from cluster_tui.services.jobs.composing import compose
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.requests import raise_first, read_request
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.shells import keeping, placing


class NewShell(NamedTuple):
    draft: Draft
    how: Attachment
    command: Command | None
    """A kept shell has none, since its draft is submitted as a batch job."""

    @property
    def shown(self) -> Sequence[str]:
        if self.command:
            return [self.command.as_typed()]
        directives = re.findall(r"^#[A-Z]+ (.*)", self.draft.script, re.MULTILINE)
        return [*self.draft.commands, f"SCRIPT holds tmux or screen, with {' '.join(directives)}"]


class ShellInJob(NamedTuple):
    job: Job
    how: Attachment
    node: str = ""
    """By default it is the job's first."""

    @property
    def joins_kept_shell(self) -> bool:
        is_on_first_node = self.node in ("", *self.job.nodes[:1])
        return is_kept_shell(self.job) and is_on_first_node and not self.how.command

    def command(self, shells: Shells) -> Command:
        job, how = self.job, self.how
        if self.node and self.node not in job.nodes:
            raise InputError(f"job {job.id} is on {compress_hosts(job.nodes)}, not on {self.node}")
        if self.joins_kept_shell:
            how = how._replace(command=keeping.joining_command(job.raw_id or job.id))
        return shells.enter(job, self.node or job.nodes[0], how)


async def shells_of(session: JobSession) -> Shells:
    cluster = session.cluster
    if not (shells := (await cluster.scheduler()).shells(cluster.snapshot)):
        raise InputError(f"{cluster.title} has no interactive jobs")
    return shells


async def plain_shell(session: JobSession) -> Attachment:
    return Attachment((await session.cluster.source.environment()).get("SHELL") or "/bin/bash")


async def new_shell(
    session: JobSession,
    values: Mapping[str, object],
    how: Attachment,
    options: Sequence[str] = (),
    *,
    keep: bool = False,
) -> NewShell:
    """Its draft may have refusals."""
    request, problems = await read_request(session, values, options)
    raise_first(problems)
    submitter = await session.submitter()
    name = _name(submitter.effective(request.but(script=NO_FILE), "", {}).name, keep=keep)
    request = submitter.overlaid(request, JobRequest().but(name=name))
    request = request.but(command="true", output="/dev/null")
    asked = await compose(session, request, {}, judged=False)
    raise_first(asked.problems)
    if len(asked.effective.components) > 1 or asked.effective.array or asked.clusters:
        raise InputError("a shell is one plain job on this cluster")
    if asked.name != name:
        raise InputError("give a shell its name with --name")
    await session.cluster.collect(POLL, needed=())
    component = asked.effective.components[0]
    request = request.but(**await placing.defaults_for(session, component))
    is_shortened = not component.walltime and request.spec.walltime < HOUR
    if keep:
        job_id = submitter.variables["j"]
        script = keeping.holding_script(job_id, component.walltime or request.spec.walltime)
        request = request.but(command=script)
    draft = await compose(session, request, {})
    raise_first(draft.problems)
    if is_shortened:
        draft.remarks.append(f"It gets only {request.walltime}, as an hour would start later.")
    if keep:
        return NewShell(draft, how, None)
    command = (await shells_of(session)).start(await _options_of(session, draft), how)
    directory = draft.job.directory if request.directory or session.cluster.source.ssh else ""
    return NewShell(draft, how, replace(command, cwd=directory))


def _name(given: str, *, keep: bool) -> str:
    """A shell that is not kept is found by its name, which no other job may have."""
    if keep:
        return f"{given}-{KEPT_NAME}" if given else KEPT_NAME
    return f"{given or 'shell'}-{secrets.token_hex(3)}"


async def _options_of(session: JobSession, draft: Draft) -> list[str]:
    """Spells out what variables such as SBATCH_ACCOUNT add, since only sbatch reads those."""
    submitter, job = await session.submitter(), draft.job.but(script=NO_FILE, output="")
    if not (job.spec.is_sized or job.extra):
        job = job.but(nodes=1)
    implied = submitter.options_in(await session.cluster.source.environment(), job)
    return words_of([*implied, *submitter.command_line_options(job)])


async def active_job(statuses: StatusReader, ref: Ref) -> Job:
    """Returns the user's job that the id means, with its nodes if it runs."""
    tasks = await statuses.look([ref], tolerant=True)
    running = [task for task in tasks if task.state is JobState.RUNNING]
    active = running or [task for task in tasks if task.wait]
    if not active:
        is_known = tasks[0].state not in (JobState.UNKNOWN, JobState.ENDED)
        state = f"does not run ({tasks[0].state_word})" if is_known else "is not in your queue"
        raise RefusedError(f"{named(tasks)} {state}")
    if (owner := active[0].user) not in ("", statuses.session.user):
        raise RefusedError(f"{named(tasks)} is {owner}'s, and only your own can be entered")
    if len(active) > 1 and active[0].array_id:
        raise InputError(f"name one task, such as {active[0].id}")
    return await with_nodes(statuses.session, active[0]) if running else active[0]


async def with_nodes(session: JobSession, job: Job) -> Job:
    if nodes := job.nodes or await session.cluster.ask(JobNodes(job)):
        return job._replace(nodes=nodes)
    raise RefusedError(f"the nodes of job {job.id} are not known; it may just have ended")


async def estimate_of(session: JobSession, draft: Draft) -> Estimate | None:
    if draft.refusals or draft.why_no_estimate:
        return None
    return await asyncio.to_thread((await session.admission()).layouts.estimate, draft.effective)
