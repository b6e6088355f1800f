"""The job that takes a slot, or that runs the user's program in a reservation.

It is an ordinary request: it has the form's directives, the site's template, and a record.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.slots import spec_for
from cluster_tui.model.booking import NEW_ID, NodeShare, ReservationCommand, ReservationRequest
from cluster_tui.model.errors import InputError
from cluster_tui.services.jobs.composing import compose
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.sending import send
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.planner import Planner


class SlotJob:
    def __init__(self, session: JobSession, draft: Draft, usage: str = "") -> None:
        self.draft = draft
        self.usage = usage
        """Explains how to use the job, with NEW_ID in place of its id."""
        self._session = session

    @classmethod
    async def holding(
        cls, planner: Planner, slot_request: ReservationRequest, shares: Sequence[NodeShare]
    ) -> "SlotJob":
        """Makes a job with a start time on the slot's nodes.

        Without a program it just holds them.
        """
        session = await JobSession.for_planner(planner)
        submitter, program = await session.submitter(), slot_request.details.program
        needs_a_start = not (slot_request.at_once and submitter.slot_options)
        fields = {
            "command": program or f"sleep {slot_request.walltime}",
            "output": "" if program else "/dev/null",
            "extra": shlex.join([*submitter.slot_options, *slot_request.details.options]),
        }
        request = await _request(session, slot_request, shares, fields, timed=needs_a_start)
        return cls(session, await _draft(session, request), "" if program else submitter.slot_usage)

    @classmethod
    async def inside(
        cls, planner: Planner, slot_request: ReservationRequest, command: ReservationCommand
    ) -> "SlotJob":
        """Makes the job that runs the user's program in a reservation."""
        session = await JobSession.for_planner(planner)
        fields = {
            "command": slot_request.details.program,
            "reservation": NEW_ID,
            **(command.job_fields or {}),
        }
        request = await _request(session, slot_request, command.node_shares, fields, timed=False)
        return cls(session, await _draft(session, request))

    @property
    def runnable(self) -> str:
        """Returns the command with its script, as one line for a shell."""
        return self.draft.submit_commands[0].command.as_typed()

    async def submit(self, reservation: str = "") -> tuple[str, list[str]]:
        """Submits the job, and returns its id and remarks. `reservation` replaces NEW_ID."""
        session, draft = self._session, self.draft
        if reservation:
            draft = await _draft(session, draft.request.but(reservation=reservation))
        submission = await send(session, draft)
        remarks = [remark for remark in submission.remarks if remark not in draft.remarks]
        return submission.full_id, [*remarks, *session.store.take_notices()]


async def _request(
    session: JobSession,
    slot_request: ReservationRequest,
    shares: Sequence[NodeShare],
    fields: Mapping[str, str],
    *,
    timed: bool,
) -> JobRequest:
    rules = await session.form_rules()
    spec = spec_for(
        shares, slot_request.walltime, rules.identity, can_be_exclusive=rules.whole_nodes
    )
    spec = replace(spec, start=slot_request.start if timed else None)
    request, problems = JobRequest.read({"name": slot_request.details.name or "slot", **fields})
    _raise_first(problems)
    return request.with_spec(spec).but(**{key: getattr(request, key) for key in fields})


async def _draft(session: JobSession, request: JobRequest) -> Draft:
    """Composes the job without judging it, since the planner has judged the slot already."""
    draft = await compose(session, request, {}, judged=False)
    _raise_first(draft.problems)
    return draft


def _raise_first(problems: Mapping[str, str]) -> None:
    if problems:
        field, words = next(iter(problems.items()))
        raise InputError(f"the job for this slot: {field}: {words}" if field else words)
