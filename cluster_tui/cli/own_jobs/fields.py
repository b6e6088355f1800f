"""The fields of a request as the command line gives them, and errors that name their flags."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from cluster_tui.cli.flags.job_arguments import FLAGS
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.services.jobs.repeating import Changes
from cluster_tui.services.jobs.requests import raise_first, read_request
from cluster_tui.services.jobs.session import JobSession

_DIFFERENT_IN_SBATCH = {
    "-w": ("walltime", "Here -w is the walltime; for sbatch's -w, write --nodelist"),
    "--input": ("input", "For sbatch's --input, write -i"),
}


def given_fields(arguments: Namespace) -> dict[str, object]:
    values = {key: getattr(arguments, key, None) for key in (*FLAGS, "script", "arguments")}
    return {key: value for key, value in values.items() if value is not None}


async def check_flags(arguments: Namespace, session: JobSession) -> None:
    """Refuses flags that contradict each other, and a -q that is meant as sbatch's."""
    if not (await session.submitter()).takes_sbatch_options:
        return
    partitions, named = session.cluster.snapshot.partition_by_name, arguments.partition
    if "-q" in arguments.typed_flags and partitions and not partitions.keys() & named.split(","):
        raise InputError(
            f"-q: here it names a partition, and there is no {named}; "
            f"for sbatch's -q, write --qos {named}"
        )
    fields = given_fields(arguments)
    alone, _ = await read_request(session, fields)
    for option in arguments.sbatch_options:
        if option.startswith("--"):
            request, _ = await read_request(session, fields, [option])
            for field in sorted(alone.texts().keys() - request.texts().keys() - {"extra"}):
                raise InputError(f"{FLAGS[field]} does not go with {option}; keep one of the two")


async def given_changes(arguments: Namespace, session: JobSession) -> Changes:
    await check_flags(arguments, session)
    fields, problems = await read_request(
        session, given_fields(arguments), arguments.sbatch_options
    )
    raise_first(problems)
    return Changes(fields, arguments.throttle, arguments.force)


@contextmanager
def errors_by_flag(arguments: Namespace) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        flag = "the script's arguments" if error.field == "arguments" else FLAGS.get(error.field)
        words = f"{flag}: {error.words}" if flag else error.words
        for typed, (field, advice) in _DIFFERENT_IN_SBATCH.items():
            if field == error.field and typed in arguments.typed_flags:
                words += f". {advice}"
        raise InputError(words) from error
