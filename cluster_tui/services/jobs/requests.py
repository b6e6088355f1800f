"""Reading what a user typed for a job, in our terms or in those of the cluster's scheduler."""

import shlex
from collections.abc import Mapping, Sequence

from cluster_tui.batch.request import FOR_A_COMMAND, JobRequest, Problems
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.services.jobs.session import JobSession


async def read_request(
    session: JobSession, values: Mapping[str, object], options: Sequence[str] = ()
) -> tuple[JobRequest, Problems]:
    """Returns the request that the valid values make, and what is wrong with the others.

    A value that only the scheduler's own users write so, such as a walltime of 45, becomes an extra
    option. `options` are words for sbatch, which replace the fields that they mean.
    """
    submitter = await session.submitter()
    request, problems = JobRequest.read(values)
    for field in list(problems):
        typed = values[field]  # a number from a program could as well count seconds or bytes
        if isinstance(typed, str) and (option := submitter.native_option(field, typed.strip())):
            request = request.but(extra=f"{shlex.join(option)} {request.extra}".strip())
            del problems[field]
    if not options:
        return request, problems
    if not submitter.takes_sbatch_options:
        raise InputError(
            f"{options[0].partition('=')[0]} is none of our flags, and this cluster has "
            f"{session.cluster.title}; its own options go in --extra"
        )
    flags, wrong = JobRequest.read({"extra": options})
    if wrong:
        raise InputError(wrong["extra"])
    return submitter.overlaid(request, flags), problems


async def unknown_fields(session: JobSession, request: JobRequest) -> Problems:
    unknown = request.texts().keys() - (await session.submitter()).fields
    return dict.fromkeys(unknown, f"{session.cluster.title} has no such thing")


def overlaid(submitter: Submitter, earlier: JobRequest, later: JobRequest) -> JobRequest:
    """Changes a request. A command and a script each take the place of the other."""
    dropped: set[str] = set()
    if later.script:
        dropped = set(FOR_A_COMMAND)
    elif later.command:
        dropped = {"script", "arguments"}
    return submitter.overlaid(earlier.but(**JobRequest().model_dump(include=dropped)), later)


def raise_first(problems: Problems) -> None:
    if problems:
        key, words = next(iter(problems.items()))
        raise FieldError(key, words)
