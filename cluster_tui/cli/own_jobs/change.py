"""`cluster-tui change`."""

from argparse import Namespace
from collections.abc import Sequence

from cluster_tui.cli.own_jobs.fields import errors_by_flag, given_changes, given_fields
from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal.asking import agreed, can_ask
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.cli.terminal.streams import note_result_on_cluster
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job_ids import without_cluster
from cluster_tui.model.tasks import named
from cluster_tui.model.text import clean
from cluster_tui.services.jobs import changing
from cluster_tui.services.jobs.changing import Changed, JobChange
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)
    if not (given_fields(arguments) or arguments.sbatch_options or arguments.throttle is not None):
        raise InputError("say what is to change, as in --walltime 2h")

    async def change(session: JobSession) -> None:
        if not arguments.dry_run:
            session.check_changeable()
        statuses, changes = StatusReader(session), await given_changes(arguments, session)
        jobs, failures = await changing.waiting_jobs(
            statuses, refs, follows_reruns=not arguments.exact
        )
        prepared = [await changing.prepare(statuses, job, changes) for job in jobs]
        if arguments.dry_run:
            _preview(arguments, prepared)
        else:
            failures += await _carry_out(arguments, statuses, prepared)
        if failures:
            raise RefusedError("; ".join(failures))

    with errors_by_flag(arguments):
        on_the_cluster(arguments, change)


def _preview(arguments: Namespace, prepared: Sequence[JobChange]) -> None:
    for change in prepared:
        how = ", by replacing it" if change.replacement else ""
        remark(f"{named(change.waiting.tasks)}{how}: {', '.join(map(str, change.differences))}")
        for words in (*change.refusals.values(), *change.remarks):
            remark(words)
    commands = [command for change in prepared for command in change.commands]
    if arguments.json:
        print_document(changed=[], replaced={}, commands=commands)
    else:
        print(*map(clean, commands), sep="\n")


async def _carry_out(
    arguments: Namespace, statuses: StatusReader, prepared: Sequence[JobChange]
) -> list[str]:
    """Changes one job after the other, and returns what went wrong."""
    changed: list[str] = []
    replaced, failures = {}, []
    try:
        for change in prepared:
            try:
                _check_wanted(arguments, change)
                result = await changing.carry_out(statuses, change)
            except RefusedError as error:
                failures.append(str(error))
                continue
            _report(arguments, change, result)
            changed += map(without_cluster, result.ids)
            failures += result.missed
            if change.replacement:
                replaced[without_cluster(change.waiting.tasks[0].number)] = changed[-1]
    finally:
        if arguments.json and changed:
            print_document(changed=changed, replaced=replaced)
    return failures


def _check_wanted(arguments: Namespace, change: JobChange) -> None:
    job = named(change.waiting.tasks)
    if change.refusals and not arguments.force:
        words = " ".join(change.refusals.values())
        raise RefusedError(f"{job} could then not run (--force changes it anyway): {words}")
    if change.replacement and not arguments.replace:
        question = f"This change needs a new job, at the end of the queue. Replace {job}?"
        for caveat in change.remarks:
            remark(caveat)
        if arguments.json or not (can_ask() and agreed(question)):
            raise RefusedError(
                f"this change needs a new job; --replace submits it and cancels {job}"
            )


def _report(arguments: Namespace, change: JobChange, result: Changed) -> None:
    job = named(change.waiting.tasks)
    done = f"replaced {job} with {result.ids[0]}" if change.replacement else f"changed {job}"
    if not (result.made or change.replacement):
        done = f"{job} already has those values"
    if not arguments.json:
        print(f"{done}: {', '.join(map(str, result.made))}".removesuffix(": "))
    note_result_on_cluster(done)
    for words in (f"It asks for {change.totals}.", *result.remarks):
        remark(words)
