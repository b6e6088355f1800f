"""`cluster-tui log`."""

import sys
from argparse import Namespace

from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.cli.terminal.streams import output_failure
from cluster_tui.model import clock
from cluster_tui.model.errors import InputError, SchedulerError
from cluster_tui.model.job_ids import without_cluster
from cluster_tui.model.units import format_size
from cluster_tui.render.layout.line import clip, plain
from cluster_tui.render.logs.text import drawn, raw_lines
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.log_places import ForbiddenLogError, NoLogError
from cluster_tui.services.jobs.logs import WINDOW, Log, task_to_show
from cluster_tui.services.jobs.outages import is_permanent
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)[:1]
    if arguments.follow and (arguments.json or arguments.path):
        raise InputError("--follow does not go with --json or --path")

    async def show(session: JobSession) -> None:
        statuses = StatusReader(session)
        attempts = Attempts(statuses, follows_reruns=not arguments.exact)
        lineages = (await attempts.of(refs, tolerant=True)).values()
        jobs = [job for lineage in lineages for job in lineage.last]
        log = Log(statuses, task_to_show(jobs, arguments.ids[0]), error=arguments.stderr)
        if len(jobs) > 1:
            remark(f"of {len(jobs):,} tasks, this is {log.job.id} ({log.job.state_word})")
        if not any(log.job in lineage.first for lineage in lineages):
            remark(f"this is the log of the rerun {log.job.id}; --exact gives the first one")
        await (_follow if arguments.follow else _print)(arguments, log)

    on_the_cluster(arguments, show)


async def _print(arguments: Namespace, log: Log) -> None:
    try:
        await log.last()
    except NoLogError:
        if not (arguments.path and log.path):
            raise
    text = _first_output(arguments, log).decode(errors="replace").removesuffix("\n")
    lines = raw_lines(text) if log.window.data else []
    if arguments.json:
        plain_lines = [plain(drawn(line)) for line in lines]
        job_id = without_cluster(log.job.id)
        print_document(id=job_id, path=log.path, guessed=log.is_guess, lines=plain_lines)
    elif arguments.path:
        print(log.path)
    else:
        output.write(map(drawn, lines), arguments.color)


def _first_output(arguments: Namespace, log: Log) -> bytes:
    """Returns the end of the log that is printed first, cut to --lines if that is given."""
    if log.is_guess:
        remark(f"{log.path} is a guess, as the scheduler no longer knows where the log is")
    data = log.whole_lines
    if arguments.lines and len(lines := data.split(b"\n")) > arguments.lines + 1:
        # After a final newline, `split` gives an empty piece that is not a line.
        pieces = arguments.lines + 1 if data.endswith(b"\n") else arguments.lines
        return b"\n".join(lines[-pieces:])
    if not (log.at_start or arguments.path):
        size = "" if log.window.floor else f" ({format_size(log.window.size)})"
        remark(f"this is only the end of {log.path}{size}")
    return data


async def _follow(arguments: Namespace, log: Log) -> None:
    writer = _Writer(arguments.color)
    last_problem, is_open = "", False
    while not output_failure():
        has_ended = not log.job.active  # taken before the read, or last lines could be missed
        problem = ""
        try:
            if is_open:
                await _add_what_is_new(log, writer)
            else:
                await log.last()
                writer.add(_first_output(arguments, log))
                is_open = True
        except NoLogError as error:
            if has_ended or log.job.stuck or isinstance(error, ForbiddenLogError):
                raise
            problem = str(error)
        except SchedulerError as error:
            if is_permanent(error):
                raise
            problem = f"{error}; trying on"
        if problem and problem != last_problem:
            remark(problem)
        last_problem = problem
        if has_ended and log.at_end and not problem:
            writer.finish()
            return
        if problem or log.at_end:
            await clock.sleep(log.pause)
            await log.look_at_job()


async def _add_what_is_new(log: Log, writer: "_Writer") -> None:
    replaced = log.replaced
    data = await log.later()
    if log.replaced != replaced:
        writer.finish()
        consequence = (
            "it is read from its start" if not log.window.floor else "lines may be missing"
        )
        remark(f"{log.path} was replaced or cut; {consequence}")
    writer.add(data)


class _Writer:
    """Writes whole lines. A terminal also gets the unfinished last line, which is redrawn."""

    def __init__(self, color: str) -> None:
        self._color = color
        self._rest = b""

    def add(self, data: bytes) -> None:
        if not data:
            return
        done, newline, rest = (self._rest + data).rpartition(b"\n")
        self._rest = rest[-WINDOW:]
        self._erase()
        if newline:
            output.write(map(drawn, raw_lines(done.decode(errors="replace"))), self._color)
        if self._rest and sys.stdout.isatty():
            line = drawn(raw_lines(self._rest.decode(errors="replace"))[0])
            output.write([clip(line, output.screen_width() - 1)], self._color, end="")
        sys.stdout.flush()

    def finish(self) -> None:
        if self._rest:
            self.add(b"\n")

    def _erase(self) -> None:
        if sys.stdout.isatty():
            sys.stdout.write("\r\x1b[K")
