"""Reading the form, in which a field overrides the extra options that say otherwise.

A job that is put into the form has its options in Extra, and the scheduler would prefer those to
what the user then types in a field.
"""

import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cluster_tui.batch.request import NO_FILE, JobRequest, Problems
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.requests import read_request
from cluster_tui.services.jobs.session import JobSession

_WORTH_A_REMARK = ("walltime", "memory", "gpus", "partition", "account", "qos", "name")


class FormReading(NamedTuple):
    request: JobRequest
    problems: Problems
    remarks: tuple[str, ...] = ()


async def read_form(session: JobSession, values: Mapping[str, str]) -> FormReading:
    request, problems = await read_request(session, values)
    if values.get("extra") and "extra" not in problems:
        try:
            return await _with_fields_first(session, values, FormReading(request, problems))
        except FieldError as error:
            problems.setdefault(error.field, error.words)
        except InputError as error:
            problems["extra"] = str(error)
    return FormReading(request, problems)


async def overridden_in_script(session: JobSession, draft: Draft) -> list[str]:
    """Returns a remark on the directives that do not hold, as a field may be from another job."""
    if not draft.job.script or draft.problems:
        return []
    submitter, asked = await session.submitter(), draft.effective.texts()
    in_script = submitter.effective(JobRequest(script=NO_FILE), draft.script, {}).texts()
    changes = [
        f"{key} {asked[key]} for its {in_script[key]}"
        for key in _WORTH_A_REMARK
        if key in in_script and key in asked and asked[key] != in_script[key]
    ]
    return [f"The form overrides the script: {', '.join(changes)}."] if changes else []


async def _with_fields_first(
    session: JobSession, values: Mapping[str, str], as_typed: FormReading
) -> FormReading:
    submitter = await session.submitter()

    async def request_of(keys: Iterable[str]) -> JobRequest:
        return (await read_request(session, {key: values[key] for key in keys}))[0]

    extra, overriding = await request_of(["extra"]), set()
    options = submitter.overlaid(extra, JobRequest()).extra_options  # as overlaying respells them
    for key in values.keys() - {"extra"}:
        try:
            if _dropped(options, submitter.overlaid(extra, await request_of([key]))):
                overriding.add(key)
        except FieldError:  # it can mean two things, unless the other fields settle that
            without_it = await request_of(values.keys() - {key})
            if as_typed.request.script or _ask_the_same(submitter, as_typed.request, without_it):
                overriding.add(key)
    if not overriding:
        return as_typed
    others = await request_of(values.keys() - overriding)
    merged = submitter.overlaid(others, await request_of(overriding))
    if dropped := _dropped(options, merged):
        return FormReading(merged, as_typed.problems, (f"The fields replace {dropped} in Extra.",))
    return as_typed


def _dropped(options: Iterable[tuple[str, ...]], request: JobRequest) -> str:
    """Spells out those of the extra options that the request no longer has."""
    kept = request.extra_options
    gone = (option for option in options if option not in kept)
    return " ".join(map(shlex.join, gone))


def _ask_the_same(submitter: Submitter, one: JobRequest, other: JobRequest) -> bool:
    first, second = (submitter.effective(job.but(script=NO_FILE), "", {}) for job in (one, other))
    return first == second
