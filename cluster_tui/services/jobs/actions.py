"""Cancelling, holding and releasing. Answers are no guide, so the result is looked at."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model.command import Command
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import FINISHED, JobState
from cluster_tui.model.report import Ref, Report, Verb, by_number, named
from cluster_tui.services.jobs.targets import is_whole
from cluster_tui.services.jobs.tracking import Tracking

DONE = {Verb.CANCEL: "cancelled", Verb.HOLD: "held", Verb.RELEASE: "released"}
_PAUSES = (0, 0.5, 1, 2, 4, 8, 15)  # between looks at whether it worked
_PAUSES_AFTER_WORDS = 4
_FRESH = 1  # seconds for which a look will do


class Action(NamedTuple):
    verb: Verb
    targets: Sequence[Report]
    commands: Sequence[Command]
    skipped: Sequence[str]
    """Why the rest of what was named is left alone."""
    looked_at: float


class Result(NamedTuple):
    done: Sequence[Report]
    missed: Sequence[str]
    """Why it was not done to the other targets."""


async def prepare(tracking: Tracking, verb: Verb, refs: Sequence[Ref]) -> Action:
    session = tracking.session
    session.check_changeable()
    targets: dict[str, Report] = {}
    ids, skipped = [], []
    for ref, reports in (await tracking.look_each(tracking.resolved(refs))).items():
        own = reports[0].user in ("", session.user)
        chosen = [report for report in reports if own and _applies(verb, report)]
        if not chosen:
            skipped.append(_why_not(reports) if own else f"{named(reports)} is {reports[0].user}'s")
        elif chosen[0].array_id and is_whole(ref, chosen[0]):  # PBS holds no single tasks
            ids.append(chosen[0].array_id)
        else:
            ids += (report.id for report in chosen)
        targets |= {report.id: report for report in chosen}
    if not targets:
        raise RefusedError(f"nothing to {verb}: {'; '.join(skipped)}")
    commands = session.tracker.commands(verb, list(dict.fromkeys(ids)))
    return Action(verb, list(targets.values()), commands, skipped, time.monotonic())


async def carry_out(tracking: Tracking, action: Action) -> Result:
    """Raises unless it is seen to have worked for some target."""
    session, verb, targets = tracking.session, action.verb, action.targets
    now = {target.id: target for target in targets}
    if time.monotonic() - action.looked_at > _FRESH:  # the question was on the screen meanwhile
        now = await _queue(tracking, targets)
    targets = [now[t.id] for t in targets if t.id in now and _applies(verb, now[t.id])]
    words = ""
    if targets:
        said = [await session.tracker.act(session.run, command) for command in action.commands]
        words = "; ".join(dict.fromkeys(filter(None, said)))
        patient = verb is Verb.CANCEL or not words
        for pause in _PAUSES if patient else _PAUSES[:_PAUSES_AFTER_WORDS]:
            await asyncio.sleep(pause)
            now = await _queue(tracking, targets)
            if not any(t.id in now and _applies(verb, now[t.id]) for t in targets):
                break
    done = {target.id: target for target in targets if _is_done(verb, now.get(target.id))}
    if verb is Verb.CANCEL:  # a job that never started may leave no trace in the accounts
        gone = (t for t in targets if t.state is JobState.PENDING and t.id not in now)
        ending = (t._replace(state=JobState.CANCELLED, wait=None, end=session.now) for t in gone)
        tracking.remember(ending)
    others = (_as_now(target, now) for target in action.targets if target.id not in done)
    missed = [_why_not(own) for own in by_number(others).values()]
    missed += [words] * bool(missed and words)
    if not done:
        raise RefusedError(f"not {DONE[verb]}: {'; '.join(missed)}")
    return Result(list(done.values()), missed)


async def _queue(tracking: Tracking, targets: Sequence[Report]) -> dict[str, Report]:
    session = tracking.session
    refs = {Ref.of(t.id if t.id.isdecimal() else t.array_id or t.id) for t in targets}
    reports = await session.tracker.queued(session.run, session.user, list(refs))
    return {report.id: report for report in reports}


def _as_now(target: Report, now: Mapping[str, Report]) -> Report:
    later = now.get(target.id)
    return target._replace(
        state=later.state if later else JobState.ENDED, wait=later and later.wait
    )


def _applies(verb: Verb, report: Report) -> bool:
    if verb is Verb.CANCEL:
        return report.active and report.state is not JobState.COMPLETING
    return report.state is JobState.PENDING and report.held == (verb is Verb.RELEASE)


def _is_done(verb: Verb, report: Report | None) -> bool:
    """None for one that has left the queue."""
    if report is None:
        return verb is not Verb.HOLD
    if verb is Verb.CANCEL:
        return not _applies(verb, report) and report.state is not JobState.COMPLETED
    return report.held == (verb is Verb.HOLD)


def _why_not(reports: Sequence[Report]) -> str:
    first = next((report for report in reports if report.active), reports[0])
    if first.state in (JobState.UNKNOWN, JobState.ENDED):
        return f"{named(reports)} is not in your queue"
    ended = f"has ended ({first.status})" if len(reports) == 1 else "has ended"
    return f"{named(reports)} {ended if first.state in FINISHED else f'is {first.status}'}"
