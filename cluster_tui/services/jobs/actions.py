"""Cancelling, holding and releasing. Answers are no guide, so the result is looked at."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.command import Command
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import FINISHED, JobState
from cluster_tui.model.report import Ref, Report, Verb, by_number, named
from cluster_tui.services.jobs.tracking import Tracking

DONE = {Verb.CANCEL: "cancelled", Verb.HOLD: "held", Verb.RELEASE: "released"}
_PAUSES = (0, 0.5, 1, 2, 4, 8, 15)  # between looks at whether it worked
_PAUSES_AFTER_WORDS = 4


class Action(NamedTuple):
    verb: Verb
    targets: Sequence[Report]
    commands: Sequence[Command]
    skipped: Sequence[str]
    """Why the rest of what was named is left alone."""


async def prepare(tracking: Tracking, verb: Verb, refs: Sequence[Ref]) -> Action:
    session = tracking.session
    session.check_changeable()
    targets, ids, skipped = [], [], []
    whole = {ref.number for ref in tracking.whole(refs) if ref.array or not ref.exact}
    whole -= {ref.number for ref in tracking.whole(refs) if ref.tasks}
    for number, reports in by_number(await tracking.look(refs)).items():
        own = reports[0].user in ("", session.user)
        chosen = [report for report in reports if own and _applies(verb, report)]
        if not chosen:
            skipped.append(_why_not(reports) if own else f"{named(reports)} is {reports[0].user}'s")
        # Named one by one, tasks that start meanwhile could be missed, and PBS holds none.
        elif number in whole and chosen[0].array_id:
            ids.append(chosen[0].array_id)
        else:
            ids += (report.id for report in chosen)
        targets += chosen
    if not targets:
        raise RefusedError(f"nothing to {verb}: {'; '.join(skipped)}")
    return Action(verb, targets, session.tracker.commands(verb, ids), skipped)


async def carry_out(tracking: Tracking, action: Action) -> None:
    """Returns once it is seen to have worked for every target."""
    session, verb = tracking.session, action.verb
    tracker, run = session.tracker, session.run
    said = [await tracker.act(run, command) for command in action.commands]
    words = "; ".join(dict.fromkeys(filter(None, said)))
    refs = list(
        {Ref(t.id) if t.id.isdecimal() else Ref.of(t.array_id or t.id) for t in action.targets}
    )
    patient = verb is Verb.CANCEL or not words
    for pause in _PAUSES if patient else _PAUSES[:_PAUSES_AFTER_WORDS]:
        await asyncio.sleep(pause)
        now = {report.id: report for report in await tracker.queued(run, session.user, refs)}
        left = [now[t.id] for t in action.targets if t.id in now and _applies(verb, now[t.id])]
        if not left:
            break
    if verb is Verb.CANCEL:  # a job that never started may leave no trace in the accounts
        gone = (t for t in action.targets if t.state is JobState.PENDING and t.id not in now)
        tracking.remember(
            t._replace(state=JobState.CANCELLED, wait=None, end=session.now) for t in gone
        )
    if verb is Verb.HOLD:  # it may have started first
        late = (now.get(t.id) or t._replace(state=JobState.ENDED) for t in action.targets)
        left = [report for report in late if not report.held] if len(action.targets) == 1 else left
    if left:
        raise RefusedError(
            f"{named(left)} is not {DONE[verb]}: {words or f'it is {left[0].status}'}"
        )


def _applies(verb: Verb, report: Report) -> bool:
    if verb is Verb.CANCEL:
        return report.active and report.state is not JobState.COMPLETING
    return report.state is JobState.PENDING and report.held == (verb is Verb.RELEASE)


def _why_not(reports: Sequence[Report]) -> str:
    first = next((report for report in reports if report.active), reports[0])
    if first.state in (JobState.UNKNOWN, JobState.ENDED):
        return f"{named(reports)} is not in your queue"
    ended = f"has ended ({first.status})" if len(reports) == 1 else "has ended"
    return f"{named(reports)} {ended if first.state in FINISHED else f'is {first.status}'}"
