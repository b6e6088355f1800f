"""`cluster-tui shell`."""

import os
from argparse import Namespace

from cluster_tui.cli.flags.job_arguments import FLAGS
from cluster_tui.cli.own_jobs.fields import check_flags, errors_by_flag, given_fields
from cluster_tui.cli.own_jobs.session import on_the_cluster
from cluster_tui.cli.terminal.output import remark
from cluster_tui.model.about import Capability
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.shells import FIELDS, Attachment
from cluster_tui.model.text import clean
from cluster_tui.render.jobs.drafts import estimate_sentences
from cluster_tui.services.jobs.composing import checked
from cluster_tui.services.jobs.presets import with_preset
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.shells import preparing
from cluster_tui.services.shells.preparing import NewShell, ShellInJob
from cluster_tui.services.shells.running import Port, run_shell
from cluster_tui.services.source import Origin


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    exit_code = 0

    async def shell(session: JobSession) -> None:
        nonlocal exit_code
        exit_code = await _shell(arguments, session)

    with errors_by_flag(arguments):
        on_the_cluster(arguments, shell, x11=arguments.x11)
    return exit_code


def _check_flags(arguments: Namespace) -> None:
    if arguments.id and not arguments.id[:1].isdecimal():
        raise InputError(f"{arguments.id} is no job's id; to run it, write -- before it")
    if arguments.id:
        given = [FLAGS[field] for field in given_fields(arguments)] + arguments.sbatch_options
        given += [flag for flag in ("--keep", "--preset") if getattr(arguments, flag[2:])]
        if given:
            raise InputError(f"{given[0]} is for a new shell, and not for one inside a job")
    elif arguments.node:
        raise InputError("--node goes with a job's id; for a new shell, write --hosts")
    if arguments.keep and (arguments.program or arguments.x11):
        raise InputError("--keep goes neither with a command nor with --x11")


async def _shell(arguments: Namespace, session: JobSession) -> int:
    cluster, source = session.cluster, session.cluster.source
    only_prints = arguments.dry_run or source.origin is Origin.DEMO
    if not arguments.dry_run:
        session.check_changeable()
    if arguments.keep or arguments.forward:
        _check_steps(arguments, session)
    obstacle = cluster.obstacle(Capability.ENTER if arguments.id else Capability.SHELL)
    has_terminal = os.isatty(0) and os.isatty(1)
    if not (has_terminal or arguments.program or only_prints or obstacle):
        raise InputError("a shell needs a terminal; to run one command, put it after --")
    how = (await preparing.plain_shell(session))._replace(
        command=tuple(arguments.program),
        has_terminal=has_terminal or not arguments.program,
        x11=arguments.x11,
    )
    shell = await (_in_job if arguments.id else _new)(arguments, session, how)
    if only_prints or obstacle:
        await _print(session, shell)
        if obstacle and not arguments.dry_run:
            raise RefusedError(f"{obstacle}; run that line on the cluster's front end")
        return 0
    for line in shell.shown if isinstance(shell, NewShell) else ():
        remark(line)
    ports = [Port(*pair) for pair in arguments.forward]
    ending = await run_shell(StatusReader(session), shell, ports)
    if ending.remark:
        remark(ending.remark)
    return ending.exit_code


def _check_steps(arguments: Namespace, session: JobSession) -> None:
    """Both flags need a way into a running job."""
    flag = "--keep" if arguments.keep else "--forward"
    if obstacle := session.cluster.obstacle(Capability.ENTER):
        raise InputError(f"{flag} needs a way into the job, and {obstacle}")
    if arguments.forward and not session.cluster.source.ssh:
        raise InputError("--forward goes with --ssh: here all users could reach the port")


async def _new(arguments: Namespace, session: JobSession, how: Attachment) -> NewShell:
    await check_flags(arguments, session)
    values = with_preset(arguments.preset, given_fields(arguments))
    values = {key: value for key, value in values.items() if key in FIELDS}
    options, keep = arguments.sbatch_options, arguments.keep
    shell = await preparing.new_shell(session, values, how, options, keep=keep)
    draft = checked(shell.draft, force=arguments.force)
    for words in (f"It asks for {draft.totals}.", *draft.remarks):
        remark(words)
    estimate = await preparing.estimate_of(session, draft)
    remark(f"Could start, by our estimate: {estimate_sentences(draft, estimate)}.")
    return shell


async def _in_job(arguments: Namespace, session: JobSession, how: Attachment) -> ShellInJob:
    job = await preparing.active_job(StatusReader(session), Ref.of(arguments.id))
    return ShellInJob(job, how, arguments.node)


async def _print(session: JobSession, shell: NewShell | ShellInJob) -> None:
    if isinstance(shell, NewShell):
        lines = list(shell.shown)
        if not shell.command:
            lines = [*shell.draft.script.splitlines(), f"# Submit it with: {lines[0]}"]
    elif shell.job.nodes:
        lines = [shell.command(await preparing.shells_of(session)).as_typed()]
    else:
        raise RefusedError(f"job {shell.job.id} has not started")
    print(*map(clean, lines), sep="\n")
