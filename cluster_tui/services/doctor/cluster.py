"""Checks of one cluster: how it is found, what a poll costs, and what it keeps from the user."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import CONFIGURATION, JOBS, POLL
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    LoginError,
    MissingError,
    NotInstalledError,
    SchedulerError,
    SlowError,
    UnreadableError,
)
from cluster_tui.model.query import ListQuery
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import DAY
from cluster_tui.model.user_queries import JobHistory
from cluster_tui.schedulers.detection import candidates, probe
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.cluster.schedule import intervals_between
from cluster_tui.services.doctor.findings import CheckGroup, Cost, Finding
from cluster_tui.services.forecast.forecasts import Forecasts
from cluster_tui.services.logins import logged_in
from cluster_tui.services.source import Origin, Source, adapter_options
from cluster_tui.transport.journal import Journal

_PLEASE_REPORT = (
    "Please report it, with a folder from `cluster-tui capture DIR`; that holds real names."
)
_ASK_THE_SITE = "Only the site's administrators can change that."


class ClusterCheck:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._journal = Journal(source.run)
        self._cluster = Cluster(replace(source, run=self._journal))
        self._group = CheckGroup(f"Cluster {source.name}")

    def run(self) -> CheckGroup:
        source = self._source
        ways = {Origin.DEMO: "simulated", Origin.SAVED: "a saved picture"}
        where = f"over SSH, on {source.address}" if source.ssh else source.address
        self._group.add("Reached", ways.get(source.origin) or where or "on this machine")
        try:
            with logged_in([source]):
                asyncio.run(self._examine())
        except ClusterTuiError as error:
            self._fault("Scheduler", error)
        return self._group

    async def _examine(self) -> None:
        source, cluster, group = self._source, self._cluster, self._group
        if source.ssh:
            await source.ssh.connect()
        if source.scheduler is None:
            await self._probe()
        scheduler = await cluster.scheduler()
        position = len(group.findings)
        # The configuration goes first, or its cost would be counted for a query that needs it.
        for query in dict.fromkeys((CONFIGURATION, *POLL)):
            if not await self._ask(query):
                return
        snapshot = cluster.snapshot
        group.title = f"Cluster {snapshot.name}"
        group.findings[position:position] = [
            Finding("Scheduler", f"{scheduler.title} {snapshot.about.version}".strip()),
            Finding("You", cluster.user or "not known"),
        ]
        self._report_hidden(snapshot)
        if source.origin is Origin.LIVE and Capability.FOLLOW in cluster.capabilities:
            await self._ask_accounting()
            await self._report_forecasts()
        if source.settings.read_only:
            group.note("Changes", "read_only is on: nothing is submitted, booked or cancelled")

    async def _probe(self) -> None:
        for scheduler in candidates(adapter_options(self._source.settings)):
            error = await probe(scheduler, self._journal)
            if isinstance(error, NotInstalledError):
                words = f"no: {error}"
            elif error:
                words = f"found, but {error}"
            else:
                words = "found"
            self._group.add(scheduler.title, words)

    async def _ask(self, query: ListQuery[Any]) -> bool:
        """Times one query, and says whether to go on: a failing scheduler is not asked again."""
        self._journal.entries.clear()
        began = time.monotonic()
        error = await self._cluster.fetch(query)
        seconds, subject = time.monotonic() - began, query.name.capitalize()
        snapshot, live = self._cluster.snapshot, self._source.origin is Origin.LIVE
        if isinstance(error, MissingError):
            self._group.note(subject, str(error), _ASK_THE_SITE if live else "")
        elif error:
            self._fault(subject, error)
            return isinstance(error, UnreadableError)
        elif live and self._journal.entries:
            interval = self._source.settings.interval
            commands = tuple(" ".join(entry.argv) for entry in self._journal.entries)
            records = None if query == CONFIGURATION else len(snapshot.records(query))
            every = intervals_between(query, seconds, interval) * interval
            self._group.costs.append(Cost(query.name, commands, seconds, records, every))
        for notice in snapshot.reading(query).notices:
            self._group.note(
                subject, notice, _PLEASE_REPORT if notice.startswith("skipped") else ""
            )
        return True

    def _report_hidden(self, snapshot: Snapshot) -> None:
        hidden = set(snapshot.hidden_lists)
        if snapshot.jobs_hidden:
            hidden.add(JOBS.name)
        if hidden:
            words = (
                f"other users' {' and '.join(sorted(hidden))}. Free cores are still right; "
                "owners, usage and start estimates are incomplete"
            )
            self._group.note("Hidden", words, _ASK_THE_SITE)
        elif not any(snapshot.reading(query).error for query in POLL):
            self._group.add("Hidden", "nothing, as far as can be told")

    async def _ask_accounting(self) -> None:
        try:
            cluster = self._cluster
            ended = await cluster.ask(JobHistory(cluster.user, int(cluster.now()) - DAY))
        except SchedulerError as error:
            fix = "How jobs ended may stay unknown. Tell the site's administrators."
            self._group.note("Accounts", str(error), fix)
            return
        found = f"{counted(len(ended), 'job')} of yours ended in the last day"
        none = "no job of yours ended in the last day, or the site keeps no accounts"
        self._group.add("Accounts", found if ended else none)

    async def _report_forecasts(self) -> None:
        """Reads what was last learnt, and asks for nothing."""
        forecasts = Forecasts(self._cluster)
        await forecasts.read()
        learnt, none = forecasts.learnt, forecasts.why_none()
        if not forecasts.is_on:
            words = "off, by the setting forecast"
        elif not learnt.next_fetch:
            words = "none has been looked at yet"
        elif none:
            words = f"none: {none.remark}"
        else:
            score = learnt.score
            words = (
                f"tried on the last {counted(score.jobs, 'job')}: {score.within[2]:.0%} started by "
                f'the "9 in 10" time, and {score.within_double:.0%} waited between half and twice '
                'the "likely" time'
            )
        self._group.add("Forecasts", words)

    def _fault(self, subject: str, error: ClusterTuiError) -> None:
        if self._source.is_saved:
            self._group.fault(subject, str(error), "Save that reply again.", InputError.exit_code)
        else:
            self._group.fault(subject, str(error), _fix(error, self._source), error.exit_code)


def _fix(error: ClusterTuiError, source: Source) -> str:
    """Returns advice on how to mend the error."""
    if isinstance(error, UnreadableError):
        return _PLEASE_REPORT
    if isinstance(error, SlowError):
        return f"If it is only slow, allow it more time: --timeout {3 * source.settings.timeout:g}."
    if isinstance(error, NotInstalledError):
        if source.ssh:
            return "Have your login scripts on that host put the scheduler's commands on the PATH."
        return (
            "On a login node, load the scheduler's module. From elsewhere, use --ssh HOST, "
            "or --url URL for OAR. To look around without a cluster, use --demo."
        )
    if source.ssh and not source.ssh.user:
        return f"Check that `ssh {source.ssh.host}` logs you in."
    if isinstance(error, LoginError):
        return "Check the login in CLUSTER_TUI_USERNAME and _PASSWORD, _TOKEN, or ~/.netrc."
    if source.address and not source.ssh:
        return "Check the address. If the site has its own certificate authority, give --ca-file."
    return "Run that command yourself; if it fails too, tell the site's administrators."
