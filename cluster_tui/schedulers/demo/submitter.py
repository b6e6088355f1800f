"""Submitting in the demo: the script is Slurm's, and is read, never run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cluster_tui.batch.effective import Component
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.job import Verb
from cluster_tui.model.units import GIB, HOUR
from cluster_tui.planning.spec import JobSpec
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import Family, JobKind
from cluster_tui.schedulers.demo.traffic import Traffic
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter
from cluster_tui.schedulers.submitter import Option, Problem, SubmitCommand
from cluster_tui.workload.simulator import Resources

_USUAL_RUNTIME = 20
_MOST_TASKS = 200
_ALTERABLE = re.compile(r"JobId=|JobName=|TimeLimit=\d")


class DemoSubmitter(SlurmSubmitter):
    dialect = "demo"
    fields = SlurmSubmitter.fields - {
        *("qos", "constraint", "start", "reservation", "dependency", "mail", "mail_events")
    }

    def __init__(self, traffic: Traffic | None) -> None:
        super().__init__()
        self._traffic = traffic

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        if job.throttle or len(job.indexes) > _MOST_TASKS:
            yield "array", f"the demo takes up to {_MOST_TASKS} tasks, and no throttle"

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        real = super().command(job, options, script)
        return replace(real, argv=("demo-sbatch", *real.argv[2:]))

    def alteration(
        self, ids: Sequence[str], before: JobRequest, after: JobRequest
    ) -> list[Command] | None:
        """Only the name and the time limit change in place. For the rest a job is replaced."""
        commands = super().alteration(ids, before, after)
        updates = (word for command in commands or () for word in command.argv[2:])
        if commands is None or not all(map(_ALTERABLE.match, updates)):
            return None
        return [Command(("demo-scontrol", *command.argv[1:])) for command in commands]

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Response:
        script, argv = submit_command.command.stdin, submit_command.command.argv
        flags = argv[1 : argv.index("/dev/stdin")] if "/dev/stdin" in argv else argv[1:]
        request = self.effective(JobRequest(script=NO_FILE).with_options([flags]), script, {})
        traffic = self._traffic
        families = traffic.hosts if traffic else ()
        layouts = {family: _layout(family, request.components[0]) for family in families}
        specs = {family: spec for family, spec in layouts.items() if spec}
        if not (specs and traffic):
            return Response("no node of the demo can serve that", refused=True)
        limit = request.components[0].walltime or HOUR
        roomy = (
            family
            for family, spec in specs.items()
            if traffic.could_start(family, spec.nodes, _need(family, spec), limit)
        )
        family = next(roomy, next(iter(specs)))
        spec = specs[family]
        sleep = re.search(r"^sleep (\d{1,6})\b", script, re.MULTILINE)
        ending = re.search(r"(?:\bexit (\d{1,3})|^(false))\s*\Z", script, re.MULTILINE)
        kind = JobKind(request.name, scenario.USER, family, (), (), 0, (), spec.gpus)._replace(
            tasks=1 + len(submit_command.tasks), exit_code=int(ending[1] or 1) if ending else 0
        )
        runtime = int(sleep[1]) if sleep else _USUAL_RUNTIME
        tasks = submit_command.tasks or (1,)
        number = traffic.enter(
            kind, spec.nodes, _need(family, spec), limit, runtime, tasks, spec.hosts
        )
        if self.hold_option[0] in flags or f"#SBATCH {self.hold_option[0]}" in script:
            traffic.act(Verb.HOLD, number, ())
        return Response(ids=(str(number),), succeeded=True, certain=True)


def _need(family: Family, spec: JobSpec) -> Resources:
    cores = family.cores if spec.exclusive else spec.cores_per_node
    return Resources(cores, spec.memory or min(cores, family.gigabytes) * GIB, spec.gpus)


def _layout(family: Family, component: Component) -> JobSpec | None:
    """Returns the layout with the fewest nodes that the family can serve, if there is one."""
    size, names = component.size or Size(), set(family.names)
    if family.partition not in (component.partitions or (scenario.PARTITIONS[0].name,)):
        return None
    if size.gpu_type.lower() not in family.gpu_type or not names.issuperset(component.hosts):
        return None
    capacity = Resources(family.cores, family.gigabytes * GIB, family.gpus)
    for nodes in range(size.node_counts[0], min(size.node_counts[-1], len(names)) + 1):
        spec = component.placed(size.spread_over(nodes))
        if capacity.covers(Resources(spec.cores_per_node, spec.memory, spec.gpus)):
            return spec
    return None
