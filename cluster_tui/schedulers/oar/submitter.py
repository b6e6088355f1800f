"""A request as OAR's web interface takes it. It ignores #OAR lines, so we read them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from cluster_tui.batch.effective import Component
from cluster_tui.batch.paths import LogPaths, filled, from_native, letters_of
from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.oar import web
from cluster_tui.schedulers.oar.clock import Clock
from cluster_tui.schedulers.oar.options import JOB_OPTIONS, parse_options
from cluster_tui.schedulers.oar.requested import component, merged, with_size_kept
from cluster_tui.schedulers.oar.resources import PRODUCTION_QUEUES
from cluster_tui.schedulers.oar.scripts import Scripts, launcher
from cluster_tui.schedulers.oar.tracker import task_ids
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.submitter import (
    ALL_FIELDS,
    Option,
    Overridden,
    Problem,
    SubmitCommand,
    Submitter,
    forbidden,
    given,
    interpreter,
    words_of,
)

_WARNING_SECONDS = 60
_USUAL_QUEUES = {"default", "besteffort", "testing", *PRODUCTION_QUEUES}
_DIRECTIVE = re.compile(r"#OAR\s+(--[\w-]+|-\w)[\s=]*(.*?)\s*")
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./% -]*")
_EVENTS = {"begin": "RUNNING", "end": "END", "fail": "ERROR"}
_LETTERS = {"%jobid%": "%j", "%jobname%": "%x"}
_TASKS = "--tasks"  # our own option for the indexes, since OAR's arrays count from 1
_SCRIPT = "SCRIPT"  # stands for the script's file until it is uploaded


class OarSubmitter(Submitter):
    dialect = "oar"
    prefix = "#OAR"
    variables: ClassVar = {"j": "$OAR_JOB_ID", "A": "$OAR_ARRAY_ID", "a": "$OAR_ARRAY_INDEX"}
    flags: ClassVar = {
        **dict.fromkeys(("-n", "--name"), "name"),
        **dict.fromkeys(("-O", "--stdout"), "output"),
        **dict.fromkeys(("-E", "--stderr"), "error"),
        **dict.fromkeys(("-d", "--directory"), "directory"),
        "--array": "count",
    }
    fields = ALL_FIELDS - {"memory", "reservation"}
    labels: ClassVar = {"partition": "Cluster", "qos": "Queue", "account": "Project"}
    constraint_hint = "SQL on the nodes' properties, as in memnode > 100000"
    by_features = False
    hold_option = ("--hold",)

    def __init__(
        self, interface: web.Web, clock: Clock, scripts: Scripts, snapshot: Snapshot
    ) -> None:
        self._web, self._clock, self._scripts = interface, clock, scripts
        queues = _USUAL_QUEUES | {job.qos for job in snapshot.jobs}
        self._queues = queues.difference(snapshot.partition_by_name)
        self._hosts = {node.name.partition(".")[0]: node.name for node in snapshot.nodes}
        self._models = {gpus.type for node in snapshot.nodes for gpus in node.gpus}
        self._nodes = snapshot.nodes
        with_gpus = (node for node in snapshot.nodes if node.gpus_total)
        self._cores_per_gpu = max((n.cores_total // n.gpus_total for n in with_gpus), default=0)

    def settle(self, job: JobRequest) -> JobRequest:
        if job.partition and job.partition in self._queues and not job.qos:
            return job.but(partition="", qos=job.partition)
        return job

    def redirects(self, job: JobRequest) -> bool:
        return not job.script and not (_is_plain(job.output) and _is_plain(job.error))

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        why = "OAR would expand the {}, or fail to start the job"
        yield from forbidden(job, "name directory", r"[$`\\']", why)
        yield from forbidden(job, "constraint extra", web.EXPANDED.pattern, why)
        if job.directory.startswith("~/"):
            yield "directory", "OAR does not tell your home; write the whole path"
        for field in ("output", "error"):
            if job.script and not _is_plain(getattr(job, field)):
                yield field, "for your own script, OAR takes A-Z, 0-9, _ . / - and %j only"
        if job.throttle:
            yield "array", "OAR cannot limit how many tasks run at once"
        if job.after.conditions not in ([], ["afterany"]):
            yield "dependency", "OAR takes no condition; give only the id"
        if any(ref.array for ref in job.after.refs):
            yield "dependency", "on OAR each task is a job; name their ids"
        if job.dependency and len(job.indexes) > 1:
            yield "dependency", "OAR would drop it from an array, and start the tasks at once"
        if job.start and (job.array or job.dependency):
            yield "start", "on OAR that is a reservation, which has no tasks and no dependency"
        if job.start and self._clock.problem:
            yield "start", self._clock.problem
        if job.events and not job.mail:
            yield "mail", "OAR needs an address"
        try:
            parse_options(words_of(job.extra_options), JOB_OPTIONS)
        except InputError as error:
            yield "extra", str(error)

    async def refusals(
        self, asker: Asker, snapshot: Snapshot, component: Component
    ) -> list[Problem]:
        size = component.size or Size()
        most = size.gpus_per_node * self._cores_per_gpu
        if size.cores(1) > most > 0 and not size.exclusive:
            message = f"On OAR cores come with their GPU: it would get {most} at most."
            return [("cores" if size.cores_per_task else "tasks", message)]
        return []

    def overridden(self, job: JobRequest, script: str, variables: Mapping[str, str]) -> Overridden:
        if job.script:
            job = with_size_kept(job, list(self.script_options(script)))
        return Overridden(job, script)

    def component(self, options: Sequence[Option]) -> Component:
        return component(options)

    def options(self, job: JobRequest) -> list[Option]:
        paths = ("/dev/null", "") if self.redirects(job) else (job.output, job.error)
        output, error = (filled(path, {"j": "%jobid%"}) for path in paths)
        options = given(n=job.name, q=job.qos, l=self._resources(job))
        options += given(p=" AND ".join(self._conditions(job)))
        if self._needs_exotic_nodes(job):
            options.append(("-t", "exotic"))
        if job.account:
            options.append(("--project", job.account))
        if job.mail:
            events = ",".join(_EVENTS[event] for event in job.events)
            options.append(("--notify", f"[{events}]mail:{job.mail}"))
        if job.scratch:  # a warning signal comes this long before the kill
            seconds = min(_WARNING_SECONDS, job.spec.walltime // 2 or _WARNING_SECONDS)
            options.append(("--checkpoint", str(seconds)))
        if not job.script:
            options += given(d=job.directory.removeprefix("~"))
        return options + given(O=output, E=error or output)

    def _needs_exotic_nodes(self, job: JobRequest) -> bool:
        """Grid'5000 keeps other jobs off them. A job needs them by name, or if no other fits."""
        exotic = [node for node in self._nodes if "exotic" in node.features]
        named = {*job.partition.split(","), *(self._hosts.get(n, n) for n in job.spec.hosts)}
        if any(named.intersection([node.name, *node.partitions]) for node in exotic):
            return True
        wanted = job.spec.gpu_type.lower()
        fitting = [n for n in self._nodes if any(wanted in gpus.type.lower() for gpus in n.gpus)]
        return bool(job.spec.gpus and fitting) and all("exotic" in n.features for n in fitting)

    def _resources(self, job: JobRequest) -> str:
        """Returns the value of -l. It is empty if the user's own script is left to decide."""
        spec, parts = job.spec, []
        if spec.is_sized or not job.script:
            nodes = f"/nodes={spec.node_count}"
            if not job.exclusive:
                nodes += f"/gpu={spec.gpus}" if spec.gpus else f"/core={spec.cores_per_node}"
            parts.append(nodes)
        if job.walltime:
            parts.append(f"walltime={clock_duration(spec.walltime)}")
        return ",".join(parts)

    def _conditions(self, job: JobRequest) -> Iterator[str]:
        wanted = job.spec.gpu_type.lower()
        models = [model for model in sorted(self._models) if wanted and wanted in model.lower()]
        for column, names in {
            "cluster": job.partition.split(",") if job.partition else [],
            "network_address": [self._hosts.get(name, name) for name in job.spec.hosts],
            "gpu_model": [model for model in models if model.lower() == wanted] or models,
        }.items():
            if names:
                yield f"{column} IN ({','.join(map(web.literal, names))})"
        if job.spec.gpus:  # the cores without one would otherwise count as a GPU
            yield "gpu > 0"
        if job.constraint:
            yield f"({job.constraint})"

    def directory_option(self, path: str) -> Option:
        return () if path == "~" else ("-d", path)

    def fits_a_script(self, tasks: Sequence[int]) -> bool:
        return tasks[-1] == len(tasks) and tasks[0] == 1

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        return [("--array", str(len(tasks)))]

    def submit_commands(
        self, job: JobRequest, script: str, tasks: Sequence[int], once: Sequence[Option] = ()
    ) -> list[SubmitCommand]:
        options = [*self.command_line_options(job), *once]
        if tasks:
            options += [*self.array_options(tasks, 0), (_TASKS, " ".join(map(str, tasks)))]
        return [SubmitCommand(self.command(job, options, script), tuple(tasks), script)]

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        self._scripts.check(script)
        in_script = parse_options(words_of(self.script_options(script)), JOB_OPTIONS)
        requested = parse_options(
            words_of(option for option in options if option[0] != _TASKS), JOB_OPTIONS
        )
        body: dict[str, Any] = in_script | requested
        if "type" in body:
            body["type"] = list(dict.fromkeys(in_script.get("type", []) + body["type"]))
        if "resource" in in_script and "resource" in requested:
            body["resource"] = [
                merged(resource, requested["resource"][0]) for resource in in_script["resource"]
            ]
        if begin := job.spec.start:
            body["reservation"] = self._clock.spell(begin)
        if job.dependency:
            body["anterior"] = [ref.number for ref in job.after.refs]
        tasks = next((option[1].split() for option in options if option[0] == _TASKS), [])
        return self._web.post(body, launcher(interpreter(script), _SCRIPT, tasks))

    def log_paths(self, job: JobRequest, declared: Mapping[str, str]) -> LogPaths:
        usual = "OAR.%x.%j" if declared.get("name") else "OAR.%j"
        output = from_native(declared.get("output", ""), _LETTERS) or f"{usual}.stdout"
        error = from_native(declared.get("error", ""), _LETTERS) or f"{usual}.stderr"
        return LogPaths(output, "" if error == output else error)

    def quote(self, word: str) -> str:
        """Leaves the word as it is, since a directive's value is the rest of its line."""
        return word

    def script_options(self, script: str) -> Iterator[Option]:
        for line in script.split("\n"):
            if match := _DIRECTIVE.fullmatch(line):
                value = re.sub(r"""^(["'])(.*)\1$""", r"\2", match[2])
                yield (match[1], value) if value else (match[1],)

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Response:
        """Names the script's file after the mark, which so ends up in the job's command."""
        file = await self._scripts.deliver(run, submit_command.script, mark)
        program = self._web.program_of(json.loads(submit_command.command.stdin))
        before, _, after = program.rpartition(_SCRIPT)
        command = self._web.with_program(submit_command.command, before + file + after)
        response = await web.send(run, command)
        if self._web.is_3 and response.ids and submit_command.tasks:  # it names only the first
            ids = await task_ids(run, response.ids[0], len(submit_command.tasks))
            return response._replace(task_ids=ids)
        return response

    def shown(self, command: Command) -> str:
        return self._web.as_oarsub(json.loads(command.stdin))


def _is_plain(path: str) -> bool:
    return bool(_PLAIN_PATH.fullmatch(path)) and letters_of(path) <= {"j"} and "%%" not in path
