"""`cluster-tui submit`."""

import sys
from argparse import Namespace

from cluster_tui.cli.own_jobs import wait
from cluster_tui.cli.own_jobs.fields import check_flags, errors_by_flag, given_fields
from cluster_tui.cli.own_jobs.session import on_the_cluster, remark_on_records
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.cli.terminal.streams import note_result_on_cluster
from cluster_tui.model.errors import InputError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.services.jobs.composing import checked_draft
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.presets import with_preset
from cluster_tui.services.jobs.rerun import resubmit
from cluster_tui.services.jobs.sending import send
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


def run(arguments: Namespace) -> None:
    values = with_preset(arguments.preset, given_fields(arguments))
    if not (values.get("command") or values.get("script")):
        raise InputError("give a script, or a command with --wrap")
    if arguments.grow and not arguments.retries:
        raise InputError("--grow goes with --retries")

    async def submit(session: JobSession) -> None:
        if not arguments.dry_run:
            session.check_changeable()
        await check_flags(arguments, session)
        options = arguments.sbatch_options
        draft = await checked_draft(session, values, options, force=arguments.force)
        await carry_out(arguments, session, draft)

    with errors_by_flag(arguments):
        on_the_cluster(arguments, submit)


async def carry_out(arguments: Namespace, session: JobSession, draft: Draft) -> None:
    """Submits the draft or previews it, and waits for the job if the arguments say so."""
    if arguments.dry_run:
        _preview(arguments, draft)
        return
    if draft.turn:
        submission = await resubmit(StatusReader(session), draft)
    else:
        submission = await send(session, draft)
    for words in (f"It asks for {draft.totals}.", *submission.remarks):
        remark(words)
    remark_on_records(session)
    document = {
        "id": submission.id,
        "ids": submission.ids,
        "tasks": submission.tasks,
        "output": submission.output,
        "cluster": submission.cluster or None,
    }
    if not arguments.json:
        print(submission.id)
        note_result_on_cluster(f"submitted {submission.id}")
    if arguments.wait or arguments.retries:
        if arguments.json:  # the JSON comes only at the end, if at all
            remark(f"submitted {submission.id}")
        await wait.wait_for(
            arguments, StatusReader(session), [Ref.of(submission.full_id)], document
        )
    elif arguments.json:
        print_document(**document)
        note_result_on_cluster(f"submitted {submission.id}")


def _preview(arguments: Namespace, draft: Draft) -> None:
    """Prints the script, with its commands as comments, so that it can be submitted by hand."""
    for words in (f"It asks for {draft.totals}.", *draft.remarks):
        remark(words)
    if arguments.json:
        print_document(id=None, ids=[], script=draft.script, commands=draft.commands)
        return
    if sys.stdout.isatty():
        sys.stdout.writelines(clean(line.expandtabs()) + "\n" for line in draft.script.splitlines())
    else:  # the bytes that would be sent, whatever the locale
        sys.stdout.buffer.write(draft.script.encode(errors="surrogateescape"))
    sys.stdout.writelines(f"\n# Submit it with: {clean(command)}\n" for command in draft.commands)
